"""A stride-2 transposed convolution, less a second bias, then tanh."""

import torch
from torch import nn

batch = 32
in_channels = 64
out_channels = 64
height = 256
width = 256


class Model(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.layer = nn.ConvTranspose2d(inputs, outputs, 4, stride=2, padding=1, output_padding=1)
        self.bias = nn.Parameter(torch.randn(outputs, 1, 1))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.tanh(self.layer(x) - self.bias)


def get_inputs() -> list[torch.Tensor]:
    return [torch.rand(batch, in_channels, height, width)]


def get_init_inputs() -> list[int]:
    return [in_channels, out_channels]
