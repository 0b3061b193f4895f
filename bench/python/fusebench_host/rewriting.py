"""Puts the planner's regions and clusters into an FX graph."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import fx

from . import native
from .graphs import Described, describe

aten = torch.ops.aten


def drop_aliases(graph: fx.Graph) -> None:
    """Autograd has had its say, so these only stand between a layer and its tail."""
    for node in list(graph.nodes):
        if node.target in (aten.detach.default, aten.alias.default):
            node.replace_all_uses_with(node.args[0], lambda user: user.op != "output")
            if not node.users:
                graph.erase_node(node)


def last_size(graph: fx.Graph, tensor: fx.Node, example: torch.Tensor) -> Any:
    size = example.shape[-1]
    if isinstance(size, int):
        return size
    node = graph.call_function(aten.sym_size.int, (tensor, example.dim() - 1))
    node.meta["val"] = size
    return node


def insert_region(
    graph: fx.Graph,
    described: Described,
    op: str,
    text: str,
    inputs: list[int],
    outputs: list[int],
    view: fx.Node | None,
) -> None:
    tensors = [described.holders[value][0] for value in inputs]
    if view is not None:
        sizes: Any = view.args[1]
        depth = last_size(graph, tensors[0], tensors[0].meta["val"])
        tensors[0] = graph.call_function(aten.view.default, (tensors[0], [*sizes[:-1], depth]))
    results = graph.call_function(getattr(torch.ops.fusebench, op).default, (tensors, text))
    for index, value in enumerate(outputs):
        old = described.holders[value]
        new = graph.call_function(operator.getitem, (results, index))
        if view is not None and old[0] is view.args[0]:
            new = graph.call_function(aten.view.default, (new, [-1, last_size(graph, new, view.meta["val"])]))
        new.meta.update(old[0].meta)
        for node in old:
            node.replace_all_uses_with(new)
        described.holders[value] = [new]


def restore_order(graph: fx.Graph) -> None:
    """A cluster stands in the place of its last call, and a call before that may read one of its results."""
    placed: set[fx.Node] = set()
    waiting: list[fx.Node] = []
    for node in list(graph.nodes):
        waiting.append(node)
        last = node
        for call in [node, *waiting[:-1]]:
            if placed.issuperset(call.all_input_nodes):
                if call is not node:
                    last.append(call)
                waiting.remove(call)
                placed.add(call)
                last = call


def apply_plan(module: fx.GraphModule, planner: Callable[[Described], native.Plan]) -> str:
    """Rewrites the module, and returns what its plan says."""
    graph = module.graph
    drop_aliases(graph)
    described = describe(module)
    regions, description = planner(described)
    for op, text, members, inputs, outputs, reshape in regions:
        nodes = [described.nodes[member] for member in members]
        with graph.inserting_before(nodes[-1].next):
            insert_region(
                graph,
                described,
                op,
                text,
                inputs,
                outputs,
                None if reshape is None else described.nodes[reshape],
            )
        for node in reversed(nodes):
            for unused_item in list(node.users):
                graph.erase_node(unused_item)
            graph.erase_node(node)
    restore_order(graph)
    graph.lint()
    module.recompile()
    return description
