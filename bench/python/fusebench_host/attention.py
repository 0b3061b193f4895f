"""Drops attention masks that mask nothing, from Dynamo's graph, before PyTorch picks each call's kernel.

Where eager transformers passes no mask, under torch.compile it builds one from `arange`. That one is expanded
along its last dimension, which no fused CUDA kernel takes, so the whole matrix of scores would be written.
"""

from __future__ import annotations

import operator

import torch
from torch import fx

# They draw nothing and write to no argument. A name is that of a method.
PURE = (
    *(torch.arange, torch.ones, torch.zeros, torch.full),
    *(operator.add, operator.sub, operator.and_, operator.or_, operator.getitem),
    *(operator.ge, operator.gt, operator.le, operator.lt),
    *("expand", "unsqueeze", "view", "to"),
)


def is_attention(node: fx.Node) -> bool:
    return node.target is torch.nn.functional.scaled_dot_product_attention


def constants_of(graph: fx.Graph) -> set[fx.Node]:
    found: set[fx.Node] = set()
    for node in graph.nodes:
        is_pure = (
            node.op in ("call_function", "call_method") and node.target in PURE and "out" not in node.kwargs
        )
        if is_pure and found.issuperset(node.all_input_nodes):
            found.add(node)
    return found


def family_of(mask: fx.Node, constants: set[fx.Node]) -> set[fx.Node] | None:
    """The constants that may share its memory. None if another call sees one, since it might write to it."""
    family, waiting = set(), [mask]
    while waiting:
        node = waiting.pop()
        if node not in constants:
            return None
        if node not in family:
            family.add(node)
            waiting += [*node.all_input_nodes, *(user for user in node.users if not is_attention(user))]
    return family


def masks_nothing(module: fx.GraphModule, mask: fx.Node, constants: set[fx.Node]) -> bool:
    family = family_of(mask, constants)
    if family is None:
        return False
    interpreter = fx.Interpreter(module)
    for node in module.graph.nodes:
        if node in family:
            interpreter.env[node] = interpreter.run_node(node)
    values = interpreter.env[mask]
    if values.requires_grad or values.is_meta:
        return False
    return bool(values.all()) if values.dtype == torch.bool else not values.any()


def drop_empty_masks(module: fx.GraphModule) -> None:
    constants = constants_of(module.graph)
    is_empty: dict[fx.Node, bool] = {}
    for node in filter(is_attention, module.graph.nodes):
        is_positional = len(node.args) > 3
        mask = node.args[3] if is_positional else node.kwargs.get("attn_mask")
        if mask not in constants:
            continue
        if mask not in is_empty:
            is_empty[mask] = masks_nothing(module, mask, constants)
        if is_empty[mask] and is_positional:
            node.update_arg(3, None)
        elif is_empty[mask]:
            node.update_kwarg("attn_mask", None)
    if any(is_empty.values()):
        module.recompile()
