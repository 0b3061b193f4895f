"""A problem file's model and inputs, made for one case."""

from __future__ import annotations

import copy
import inspect
import random
import sys
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from functools import cached_property
from typing import Any
from unittest import mock

import torch
from torch import Tensor, nn

from . import native
from .arrangement import Arrangement
from .calls import Call, modules_held_by
from .complexes import as_pairs
from .declarations import Argument, apply_domains, comparisons_of, declared, objection_of
from .errors import UserError
from .files import ProblemFile, load_problem, required
from .large_draws import LEAST_ELEMENTS, LargeDraws
from .modules import (
    Binding,
    Forward,
    Reader,
    Slot,
    as_function,
    filled,
    has_dropout,
    leaves,
    outputs_of,
    slots_of,
    tensors_in,
)
from .parameters import holds


def seed_generators(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy" in sys.modules:
        sys.modules["numpy"].random.seed(seed % (1 << 32))


def bytes_of(tensors: list[Tensor]) -> int:
    return sum(tensor.numel() * tensor.element_size() for tensor in tensors)


def may_be_a_table(value: Tensor) -> bool:
    is_real = value.is_floating_point() and value.element_size() > 1 and value.layout == torch.strided
    return is_real and not value.requires_grad and value.numel() > 1 and bool(value.min() != value.max())


def skeleton(inputs: object, with_sizes: bool) -> list[object]:
    """All but the values of the tensors. Any other object counts as its type."""
    return [
        (leaf.dtype, leaf.shape if with_sizes else leaf.dim())
        if isinstance(leaf, Tensor)
        else (leaf if isinstance(leaf, (int, float, str)) else type(leaf))
        for leaf in leaves(inputs)
    ]


def bound(model: Any, arguments: list[Any], slots: list[Slot], read: Reader = outputs_of) -> Forward:
    return as_function(model, arguments, [Binding(index, slot) for index, slot in enumerate(slots)], read)


class Reference:
    def __init__(self, file: ProblemFile, sizes: dict[str, str], device: str, seed: int) -> None:
        self.seed, self.device = seed, device
        seed_generators(seed)
        self.module = load_problem(file.path, sizes)
        self.init_inputs = required(self.module, "get_init_inputs")()
        self.flops = 0.0
        self.elements = 0.0
        self.bytes = 0.0
        self.has_large_state = False
        self.arrangement: Arrangement | None = None
        self.rehearse(device)

        self.model = self.construct(required(self.module, "Model"))
        self.notes = self.limits_of_the_verdict()
        self.training = self.model.training and not has_dropout(self.model)
        if not self.training:
            self.model.eval()
        self.slots = slots_of(self.model)
        self.arguments = self.make_inputs(device)
        self.described = self.describe_inputs() + self.describe_state()
        if self.elements == 0:
            self.count_work_on_values()
        apply_domains(self.module, self.described)
        self.comparisons = comparisons_of(self.module)
        with torch.device(device):
            trials = declared(self.module, "get_trials")
        self.trials = {str(name): self.tensors_of_trial(name, inputs) for name, inputs in trials.items()}

    def limits_of_the_verdict(self) -> dict[str, str]:
        notes = {}
        if self.model.training and has_dropout(self.model):
            notes["mode"] = "both sides run in eval mode, since no kernel could match the reference's dropout"
        is_function = isinstance(self.model, Call) and self.model.owner is None
        if is_function and (held := modules_held_by(self.model.function)):
            notes["parameters"] = (
                f"the reference closes over {', '.join(held)}, whose parameters are not varied; "
                "give a module as the reference to have them checked"
            )
        return notes

    def describe_inputs(self) -> list[Argument]:
        """Named as forward names them, and a container's tensors by their place in it."""
        positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters = inspect.signature(self.model.forward).parameters.values()
        names = [parameter.name for parameter in parameters if parameter.kind <= positional]
        names = self.model.argument_names(len(self.arguments)) if isinstance(self.model, Call) else names
        described = []
        for position, argument in enumerate(self.arguments):
            name = names[position] if position < len(names) else f"input {position}"
            for place, tensor in enumerate(tensors_in(argument)):
                label = name if isinstance(argument, Tensor) else f"{name}[{place}]"
                described.append(Argument(label, tensor, True))
        return described

    def describe_state(self) -> list[Argument]:
        """A buffer that every seed makes alike, and that is not constant, is a fixed table."""
        described = [Argument(slot.name, as_pairs(slot.tensor), False) for slot in self.slots]
        for argument, slot in zip(described, self.slots, strict=True):
            argument.fixed = may_be_a_table(argument.value) and self.is_seedless(slot)
        return described

    def is_seedless(self, slot: Slot) -> bool:
        return slot.name in self.seedless_buffers

    @cached_property
    def seedless_buffers(self) -> set[str]:
        other = {
            slot.name: slot.tensor for slot in slots_of(self.construct(self.module.Model, self.seed + 1))
        }
        buffers = [slot for slot in self.slots if not slot.tensor.requires_grad and slot.name in other]
        return {slot.name for slot in buffers if holds(slot.tensor, other[slot.name])}

    def is_unsaved(self, slot: Slot) -> bool:
        """Whether it is a buffer that load_state_dict would not carry over."""
        unsaved = {*map(id, self.model.buffers())} - {
            *map(id, self.model.state_dict(keep_vars=True).values())
        }
        return id(slot.tensor) in unsaved

    def tensors_of_trial(self, name: object, inputs: object) -> list[Tensor]:
        given = [inputs] if isinstance(inputs, Tensor) else inputs
        if skeleton(given, with_sizes=False) != skeleton(self.arguments, with_sizes=False):
            raise UserError(
                f"get_trials(): {name!r} must be like the inputs, with the same scalars and dtypes"
            )
        return tensors_in(given)

    def draw(self, seed: int) -> list[Tensor]:
        """Another result of get_inputs(), or nothing if it cannot stand in for the first."""
        seed = (seed + self.seed + 1) % (1 << 32)
        # Python's own generator may have chosen a size or a scalar, which must stay.
        for python_seed in (seed, self.seed):
            seed_generators(seed)
            random.seed(python_seed)
            # A problem that seeds itself would give the same every time.
            with mock.patch.object(torch, "manual_seed", lambda _: torch.default_generator):
                inputs = self.make_inputs(self.device)
            if skeleton(inputs, with_sizes=True) == skeleton(self.arguments, with_sizes=True):
                return tensors_in(inputs)
        return []

    def objection(self, output: int, tensors: Sequence[Tensor], expected: Tensor, got: Tensor) -> str | None:
        return objection_of(self.comparisons[output], expected, got, *filled(self.arguments, iter(tensors)))

    def construct(self, model_class: Any, seed: int | None = None) -> nn.Module:
        seed_generators(self.seed if seed is None else seed)
        with LargeDraws() if self.has_large_state else nullcontext():
            model: nn.Module = model_class(*copy.deepcopy(self.init_inputs))
        return model

    def make_inputs(self, device: str) -> list[Any]:
        try:
            with torch.device(device):
                inputs = required(self.module, "get_inputs")()
        except RuntimeError:
            # As with a generator of its own, on the CPU. The checker moves the tensors.
            if device != "cuda":
                raise
            inputs = required(self.module, "get_inputs")()
        return [inputs] if isinstance(inputs, Tensor) else list(inputs)

    def rehearse(self, device: str) -> None:
        """Learns the sizes from tensors that have no memory."""
        state: list[Tensor] = []
        inputs: list[Tensor] = []
        with suppress(Exception), torch.device("meta"):
            arguments = self.make_inputs("meta")
            model = self.construct(self.module.Model)
            inputs = [tensor.detach().to("meta") for tensor in tensors_in(arguments)]
            state = [as_pairs(slot.tensor.detach().to("meta")) for slot in slots_of(model)]
            self.count_work(bound(model, arguments, slots_of(model), self.note_arrangement), inputs + state)

        self.has_large_state = any(tensor.numel() >= LEAST_ELEMENTS for tensor in state)
        # Each is held by the reference, and by the checker or the candidate.
        for place, tensors in (("cpu", state), (device, inputs + state)):
            native.require_memory(place, 2.0 * bytes_of(tensors))

    def note_arrangement(self, result: object) -> list[Tensor | None]:
        self.arrangement = Arrangement.of(result)
        return outputs_of(result)

    def count_work(self, forward: Forward, tensors: list[Tensor]) -> None:
        from torch.utils.flop_counter import FlopCounterMode  # slow to import

        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            moved = tensors + tensors_in(forward(tensors))
        self.elements = float(sum(tensor.numel() for tensor in moved))
        self.bytes = float(bytes_of(moved))
        self.flops = float(counter.get_total_flops())

    def count_work_on_values(self) -> None:
        """For a reference that needs them. One that fails here fails again where its reason is reported."""
        with suppress(Exception):
            self.count_work(
                bound(self.model, self.arguments, self.slots, self.note_arrangement),
                [argument.value.detach().to(self.device, copy=True) for argument in self.described],
            )

    def function(self, model: Any = None) -> Forward:
        """Of the model, or of a stand-in that reads the model's own slots."""
        return bound(self.model if model is None else model, self.arguments, self.slots)
