"""An FX graph of ATen calls, in the form that the C++ planner reads."""

from __future__ import annotations

import operator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import torch
from torch import Tensor, fx


class Value(NamedTuple):
    sizes: list[int]
    strides: list[int]
    dtype: torch.dtype
    device: torch.device
    constant: float | None


class Argument(NamedTuple):
    name: str
    constant: object
    values: list[int]


class Call(NamedTuple):
    op: str
    arguments: list[Argument]
    outputs: list[int]
    mutates: bool


def hint(size: Any) -> int | None:
    """A symbolic size as in the call that is being compiled. One that depends on values has none."""
    value = size.node.hint if isinstance(size, torch.SymInt) else size
    return None if value is None else int(value)


def value_of(example: object, constant: float | None = None) -> Value | None:
    if not isinstance(example, Tensor) or example.layout != torch.strided or example.is_nested:
        return None
    known = [size for size in map(hint, (*example.shape, *example.stride())) if size is not None]
    if len(known) < 2 * example.dim():
        return None
    return Value(known[: example.dim()], known[example.dim() :], example.dtype, example.device, constant)


def constant_of(given: object) -> object:
    if isinstance(given, (list, tuple)):
        return list(given) if all(type(item) is int for item in given) else str(given)
    return given if not isinstance(given, int) or abs(given) < 2**63 else str(given)


@dataclass
class Described:
    """`nodes` goes with `calls`, and `holders` with `values`: the FX nodes that stand for each."""

    values: list[Value | None] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    nodes: list[fx.Node] = field(default_factory=list)
    holders: list[list[fx.Node]] = field(default_factory=list)
    ids: dict[fx.Node, list[int]] = field(default_factory=dict)
    has_fixed_sizes: bool = True

    def define(self, node: fx.Node, constant: float | None = None) -> list[int]:
        example = node.meta.get("val")
        is_several = isinstance(example, (list, tuple))
        self.ids[node] = []
        for item in example if isinstance(example, (list, tuple)) else [example]:
            self.ids[node].append(len(self.values))
            self.values.append(value_of(item, constant))
            if isinstance(item, Tensor) and self.values[-1] is not None:
                self.has_fixed_sizes &= all(type(size) is int for size in (*item.shape, *item.stride()))
            self.holders.append([] if is_several else [node])
        return self.ids[node]

    def argument(self, name: str, given: Any) -> Argument:
        nodes: list[fx.Node] = []
        fx.map_arg(given, nodes.append)
        is_tensor = isinstance(given, fx.Node) and isinstance(given.meta.get("val"), Tensor)
        return Argument(
            name, None if is_tensor else constant_of(given), [i for node in nodes for i in self.ids[node]]
        )

    def add_call(self, node: fx.Node) -> None:
        schema = (
            getattr(node.target, "_schema", None) if isinstance(node.target, torch._ops.OpOverload) else None
        )
        if schema is None:
            arguments = [self.argument("", (node.args, node.kwargs))]
            gives_a_size = isinstance(
                node.meta.get("val"), (torch.SymInt, torch.SymFloat, torch.SymBool, int)
            )
            op, mutates = "" if gives_a_size else str(node.target), not gives_a_size
        else:
            given = dict(
                zip((formal.name for formal in schema.arguments), node.args, strict=False), **node.kwargs
            )
            arguments = [
                self.argument(formal.name, given.get(formal.name, formal.default_value))
                for formal in schema.arguments
            ]
            op, mutates = schema.name, schema.is_mutable
        self.calls.append(Call(op, arguments, self.define(node), mutates))
        self.nodes.append(node)


def number_in(module: fx.GraphModule, node: fx.Node) -> float | None:
    """A tensor that the function writes as a literal."""
    held = operator.attrgetter(str(node.target))(module)
    is_literal = (
        type(held) is Tensor
        and held.dim() == 0
        and held.is_cpu
        and str(node.target).startswith("_tensor_constant")
    )
    if not is_literal or held.is_complex():
        return None
    with torch.utils._python_dispatch._disable_current_modes():
        return float(held)


def describe(module: fx.GraphModule) -> Described:
    described = Described()
    for node in module.graph.nodes:
        if node.op == "placeholder":
            described.define(node)
        elif node.op == "get_attr":
            described.define(node, number_in(module, node))
        elif node.op == "output":
            described.outputs = described.argument("", node.args).values
        elif node.target is operator.getitem and isinstance(node.args[0].meta.get("val"), (list, tuple)):
            described.ids[node] = [described.ids[node.args[0]][node.args[1]]]
            described.holders[described.ids[node][0]].append(node)
        else:
            described.add_call(node)
    return described
