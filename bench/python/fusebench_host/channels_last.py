"""Makes a network of convolutions channels-last inside an inference graph that is bound for Inductor.

Inductor would do so itself, but it never sees the convolutions that we take. This pass only changes the
example values, from which the planner takes each region's layout, and marks each change of layout with a
clone. Inductor folds a clone into the kernel that makes or reads the value, so few become copies.
"""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, fx

from .graphs import value_of

aten = torch.ops.aten

DEVICE_TYPES = ("cuda",)
# Besides pointwise ops and pooling, these take and give images in any layout.
ANY_LAYOUT = (
    operator.getitem,
    aten.convolution.default,
    aten.cat.default,
    aten.constant_pad_nd.default,
    aten._unsafe_index.Tensor,
    torch.ops.prims.convert_element_type.default,
)


def is_nchw(example: object) -> bool:
    if isinstance(example, (list, tuple)):
        return all(map(is_nchw, example))
    return (
        isinstance(example, Tensor)
        and example.dim() == 4
        and example.device.type in DEVICE_TYPES
        and value_of(example) is not None
        and example.is_contiguous()
    )


def is_ordinary_convolution(node: fx.Node) -> bool:
    if node.target is not aten.convolution.default or not is_nchw(node.meta.get("val")):
        return False
    transposed, _, groups = node.args[6:]
    return not transposed and groups == 1


def takes_any_layout(node: fx.Node) -> bool:
    op = node.target
    if op in ANY_LAYOUT:
        return True
    return (
        isinstance(op, torch._ops.OpOverload)
        and op.namespace in ("aten", "prims")
        and not op._schema.is_mutable
        and (torch.Tag.pointwise in op.tags or "pool" in op.name())
    )


def convolutions_in_sequence(graph: fx.Graph) -> set[fx.Node]:
    """The ordinary ones that feed another or are fed by one. A lone one has no copy to save."""
    ordinary = set(filter(is_ordinary_convolution, graph.nodes))

    def reached(nodes: Iterable[fx.Node], neighbours: str) -> set[fx.Node]:
        found: set[fx.Node] = set()
        for node in nodes:
            if any(other in ordinary or other in found for other in getattr(node, neighbours)):
                found.add(node)
        return found

    return ordinary & (reached(graph.nodes, "all_input_nodes") | reached(reversed(graph.nodes), "users"))


def laid_out(example: Any, layout: torch.memory_format) -> Any:
    if isinstance(example, (list, tuple)):
        return tuple(laid_out(item, layout) for item in example)
    with example.fake_mode:
        return torch.empty_like(example, memory_format=layout)


class Layouts:
    def __init__(self, graph: fx.Graph) -> None:
        self.graph = graph
        self.changed: set[fx.Node] = set()
        self.clones: dict[tuple[fx.Node, torch.memory_format], fx.Node] = {}

    def hand_over(self, value: fx.Node, user: fx.Node, layout: torch.memory_format) -> None:
        """All users get the same clone, so views of one tensor still share their memory."""
        if (value, layout) not in self.clones:
            with self.graph.inserting_before(user):
                clone = self.graph.call_function(aten.clone.default, (value,), {"memory_format": layout})
            clone.meta["val"] = laid_out(value.meta["val"], layout)
            self.clones[value, layout] = clone
        user.replace_input_with(value, self.clones[value, layout])

    def feed(self, convolution: fx.Node) -> None:
        """An argument of the graph is read as it lies, and what is computed may as well be channels-last."""
        x, weight = convolution.args[:2]
        # The library's result is channels-last if either operand is, and the weight is the smaller one.
        reads_nchw = x.op != "call_function" and is_nchw(x.meta["val"])
        for operand in dict.fromkeys((x, weight)):
            wanted = operand.op == "call_function" or (operand is weight and reads_nchw)
            if wanted and operand not in self.changed and is_nchw(operand.meta["val"]):
                self.hand_over(operand, convolution, torch.channels_last)

    def visit(self, node: fx.Node, starts: bool) -> None:
        inputs = [value for value in node.all_input_nodes if value in self.changed]
        if starts or (inputs and takes_any_layout(node) and is_nchw(node.meta.get("val"))):
            if node.target is aten.convolution.default:
                self.feed(node)
            node.meta["val"] = laid_out(node.meta["val"], torch.channels_last)
            self.changed.add(node)
        else:
            # Views, custom ops and the graph's outputs all depend on eager's strides.
            for value in inputs:
                self.hand_over(value, node, torch.contiguous_format)


def make_channels_last(graph: fx.Graph) -> None:
    starts = convolutions_in_sequence(graph)
    layouts = Layouts(graph)
    for node in list(graph.nodes):
        layouts.visit(node, node in starts)


def pin_layouts(graph: fx.Graph) -> None:
    """Or Inductor lays out what it computes for a region as it likes, since it ignores a clone's layout."""
    for node in graph.nodes:
        if node.target in (torch.ops.fusebench._region.default, torch.ops.fusebench._cluster.default):
            tensors, text = node.args
            examples = [tensor.meta.get("val") for tensor in tensors]
            if all(example is not None for example in examples):
                node.meta["eager_input_vals"] = (examples, text), {}
