"""The checker knows real tensors only, so it sees a complex one as pairs of reals."""

from __future__ import annotations

import torch
from torch import Tensor


def as_pairs(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def in_form_of(template: Tensor, given: Tensor) -> Tensor:
    """Undoes as_pairs(template), without a copy unless the dtype or the layout has no complex form."""
    if not template.is_complex():
        return given
    pairs = given.to(torch.promote_types(given.dtype, torch.float32))
    if pairs.stride(-1) != 1 or any(step % 2 for step in (*pairs.stride()[:-1], pairs.storage_offset())):
        pairs = pairs.clone(memory_format=torch.contiguous_format)
    return torch.view_as_complex(pairs)
