"""Clamps each element to [-1, 1]."""

import torch
from torch import nn

batch = 4096
features = 393216


class Model(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return nn.functional.hardtanh(x, -1.0, 1.0)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch, features)]


def get_init_inputs() -> list[int]:
    return []
