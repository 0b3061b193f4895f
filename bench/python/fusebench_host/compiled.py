"""torch.compile as a candidate."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from .errors import UserError
from .modules import Forward


def compile_statically(function: Callable[..., Any]) -> Callable[..., Any]:
    return torch.compile(function, dynamic=False)


def compile_builtin(reference: Callable[[Sequence[Tensor]], list[Tensor]]) -> Forward:
    """The compiler cannot read C++, so it gets the ATen calls that the reference is seen to make."""
    from torch.fx.experimental.proxy_tensor import make_fx  # slow to import

    compiled: Callable[..., Any] | None = None

    def forward(tensors: Sequence[Tensor]) -> list[Tensor | None]:
        nonlocal compiled
        if compiled is None:
            with torch.no_grad():
                graph = make_fx(lambda *given: reference(given))(*(tensor.detach() for tensor in tensors))
            compiled = compile_statically(graph)
        return list(compiled(*tensors))

    return forward


class OneSignature:
    """Refuses all sizes and layouts but the first, which are the timed ones.

    Each other would be compiled anew, into code that is never timed, and after a few of them torch.compile
    silently falls back on eager.
    """

    def __init__(self) -> None:
        self.signature: list[object] | None = None

    def restrict(self, forward: Forward) -> Forward:
        def restricted(tensors: Sequence[Tensor]) -> list[Tensor | None]:
            signature: list[object] = [(tensor.shape, tensor.stride()) for tensor in tensors]
            self.signature = self.signature or signature
            if signature != self.signature:
                raise UserError("compiled for the timed sizes and layout only")
            return forward(tensors)

        return restricted
