"""A problem file's model and inputs, made for one case."""

from __future__ import annotations

import copy
import random
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn

from . import native
from .files import ProblemFile, required, run_file
from .modules import Binding, Forward, as_function, has_dropout, slots_of, tensors_in


class Reference:
    def __init__(self, file: ProblemFile, sizes: dict[str, int], device: str, seed: int, timed: bool) -> None:
        self.seed = seed
        self.reseed()
        self.module = run_file(file.path, "fusebench_problem", sizes)
        self.init_inputs = required(self.module, "get_init_inputs")()
        self.flops = 0.0
        self.elements = 0.0
        self.rehearse(device, count_flops=timed)

        self.model = self.construct(required(self.module, "Model"))
        # No kernel can be asked to draw the mask that torch's dropout would.
        self.training = self.model.training and not has_dropout(self.model)
        if not self.training:
            self.model.eval()
        self.slots = slots_of(self.model)
        self.parameters = {slot.name: slot.tensor for slot in self.slots}
        self.arguments = self.make_inputs(device)
        self.inputs = {f"input {i}": tensor for i, tensor in enumerate(tensors_in(self.arguments))}

    def reseed(self) -> None:
        random.seed(self.seed)
        torch.manual_seed(self.seed)

    def construct(self, model_class: Any) -> nn.Module:
        self.reseed()
        model: nn.Module = model_class(*copy.deepcopy(self.init_inputs))
        return model

    def make_inputs(self, device: str) -> list[Any]:
        with torch.device(device):
            inputs = required(self.module, "get_inputs")()
        return [inputs] if isinstance(inputs, Tensor) else list(inputs)

    def rehearse(self, device: str, count_flops: bool) -> None:
        """Learns the sizes from tensors that have no memory. A model that needs values goes without."""
        state: list[Tensor] = []
        inputs: list[Tensor] = []
        with suppress(Exception), torch.no_grad(), torch.device("meta"), ExitStack() as stack:
            arguments = self.make_inputs("meta")
            inputs = tensors_in(arguments)
            model = self.construct(self.module.Model)
            state = [slot.tensor for slot in slots_of(model)]
            if count_flops:
                from torch.utils.flop_counter import FlopCounterMode  # slow to import

                counter = stack.enter_context(FlopCounterMode(display=False))
            outputs = tensors_in(model(*arguments))
            self.elements = float(sum(tensor.numel() for tensor in inputs + state + outputs))
            self.flops = float(counter.get_total_flops()) if count_flops else 0.0

        # Each is held by the reference, and by the checker or the candidate.
        for place, tensors in (("cpu", state), (device, inputs + state)):
            native.require_memory(
                place, 2.0 * sum(tensor.numel() * tensor.element_size() for tensor in tensors)
            )

    def function(self, model: Any = None) -> Forward:
        """Of the model, or of a stand-in that reads the model's own slots."""
        bindings = [Binding(index, slot) for index, slot in enumerate(self.slots)]
        return as_function(self.model if model is None else model, self.arguments, bindings)
