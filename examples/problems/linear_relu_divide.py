"""A linear layer, then relu, then a division."""

import torch
from torch import nn

batch = 1024
in_features = 8192
out_features = 8192


class Model(nn.Module):
    def __init__(self, inputs: int, outputs: int, divisor: float) -> None:
        super().__init__()
        self.layer = nn.Linear(inputs, outputs)
        self.divisor = divisor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.relu(self.layer(x)) / self.divisor


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch, in_features)]


def get_init_inputs() -> list[float]:
    return [in_features, out_features, 2.0]
