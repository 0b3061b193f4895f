"""Inductor's ways of taking ops apart, changed where another way makes a shorter tail."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

BATCH_NORM = torch.ops.aten._native_batch_norm_legit_no_training.default


def scaled_and_shifted(
    x: Tensor, weight: Tensor | None, bias: Tensor | None, mean: Tensor, variance: Tensor, epsilon: float
) -> Tensor:
    """A batch norm as eager computes it on a CPU. A tail then reads two values for a channel, not four."""
    dtype = torch.promote_types(x.dtype, torch.float32)
    scale = 1 / torch.sqrt(variance.to(dtype) + epsilon)
    if weight is not None:
        scale = scale * weight.to(dtype)
    shift = -mean.to(dtype) * scale
    if bias is not None:
        shift = shift + bias.to(dtype)
    by_channel = [-1] + [1] * (x.dim() - 2)
    return (x * scale.view(by_channel) + shift.view(by_channel)).to(x.dtype)


def for_inference() -> dict[Any, Callable[..., Any]]:
    from torch._inductor.decomposition import select_decomp_table

    table = select_decomp_table()

    def batch_norm(
        x: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        mean: Tensor,
        variance: Tensor,
        momentum: float,
        epsilon: float,
    ) -> tuple[Tensor, ...]:
        _, *statistics = table[BATCH_NORM](x, weight, bias, mean, variance, momentum, epsilon)
        return scaled_and_shifted(x, weight, bias, mean, variance, epsilon), *statistics

    return {**table, BATCH_NORM: batch_norm}
