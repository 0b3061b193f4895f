"""Initialising large parameters on all cores. On one, torch takes seconds for each gigabyte."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode

LEAST_ELEMENTS = 1 << 24
PART_ELEMENTS = 1 << 20

aten = torch.ops.aten
FILLS = (aten.uniform_.default, aten.normal_.default)
FILL_BEHIND = {aten.rand.default: aten.uniform_.default, aten.randn.default: aten.normal_.default}


def is_large(tensor: Tensor) -> bool:
    return tensor.is_cpu and tensor.is_contiguous() and tensor.numel() >= LEAST_ELEMENTS


def fill_in_parts(fill: Any, tensor: Tensor, *parameters: float) -> Tensor:
    """The values follow from the default generator, whatever the number of threads."""
    parts = tensor.detach().view(-1).split(PART_ELEMENTS)
    first_seed = int(torch.randint(1 << 31, (), device="cpu"))

    def fill_part(index: int) -> None:
        fill(parts[index], *parameters, generator=torch.Generator().manual_seed(first_seed + index))

    with ThreadPoolExecutor(torch.get_num_threads()) as threads:
        list(threads.map(fill_part, range(len(parts))))
    return tensor


class LargeDraws(TorchDispatchMode):
    def __torch_dispatch__(self, op: Any, types: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if op in FILL_BEHIND:
            op, arguments, keywords = FILL_BEHIND[op], (aten.empty(*arguments, **keywords),), {}
        if op in FILLS and keywords.get("generator") is None and is_large(arguments[0]):
            return fill_in_parts(op, *arguments)
        return op(*arguments, **keywords)
