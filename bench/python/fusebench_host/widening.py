"""An oracle for a reference that names dtypes, and so refuses float64 arguments as it stands."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map

from .modules import Forward

NARROW = (torch.float32, torch.float16, torch.bfloat16, torch.complex64)


def widen(value: object) -> object:
    if not isinstance(value, Tensor) or value.dtype not in NARROW:
        return value
    return value.to(torch.promote_types(value.dtype, torch.float64))


class Widening(TorchDispatchMode):
    """Every real tensor that an op makes is float64. Random ones are first drawn as asked."""

    def __torch_dispatch__(
        self, op: Any, types: object, args: Sequence[object] = (), kwargs: dict[str, Any] | None = None
    ) -> object:
        kwargs = dict(kwargs or {})
        if op._schema.is_mutable or any(result.alias_info for result in op._schema.returns):
            return op(*args, **kwargs)
        if kwargs.get("dtype") in NARROW and torch.Tag.nondeterministic_seeded not in op.tags:
            kwargs["dtype"] = torch.promote_types(kwargs["dtype"], torch.float64)
        return tree_map(widen, op(*tree_map(widen, args), **tree_map(widen, kwargs)))


def widened(forward: Forward) -> Forward:
    def call(tensors: Sequence[Tensor]) -> list[Tensor | None]:
        with Widening():
            return forward(tensors)

    return call
