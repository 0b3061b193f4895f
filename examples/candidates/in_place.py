"""For problems/linear_relu_divide.py: finishes in the layer's own output, and so allocates once."""

import torch
from torch import nn


class ModelNew(nn.Module):
    def __init__(self, inputs: int, outputs: int, divisor: float) -> None:
        super().__init__()
        self.layer = nn.Linear(inputs, outputs)
        self.divisor = divisor

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y: torch.Tensor = self.layer(x)
        return y.div_(self.divisor).relu_()
