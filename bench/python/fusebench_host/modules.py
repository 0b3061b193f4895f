"""An nn.Module as the function that the checker wants: every tensor in, a list of tensors out."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass
from typing import Any

import torch
from torch import Tensor, nn

from .complexes import as_pairs, in_form_of

Forward = Callable[[Sequence[Tensor]], "list[Tensor | None]"]
Reader = Callable[[object], "list[Tensor | None]"]


@dataclass
class Slot:
    """A tensor that a module holds, and each place that holds it: tied weights have several."""

    name: str
    tensor: Tensor
    places: list[tuple[dict[str, Any], str]] = field(default_factory=list)

    @property
    def trainable(self) -> bool:
        return isinstance(self.tensor, nn.Parameter)


@dataclass
class Binding:
    """Puts the reference's state tensor of this index into a slot for the length of a call."""

    index: int
    slot: Slot
    convert: Callable[[Tensor], Tensor] | None = None

    def converter(self) -> Callable[[Tensor], Tensor] | None:
        """From the checker's tensor to the slot's, unless they are the same."""
        if not self.slot.tensor.is_complex():
            return self.convert
        convert = self.convert or (lambda given: given)
        return lambda given: convert(in_form_of(self.slot.tensor, given))


def slots_of(model: nn.Module) -> list[Slot]:
    """Parameters, buffers and plain tensor attributes."""
    slots: dict[int, Slot] = {}
    for prefix, module in model.named_modules():
        holders: list[dict[str, Any]] = [module._parameters, module._buffers, vars(module)]
        for holder in holders:
            for key, value in holder.items():
                if isinstance(value, Tensor):
                    slot = slots.setdefault(id(value), Slot(f"{prefix}.{key}" if prefix else key, value))
                    slot.places.append((holder, key))
    return list(slots.values())


def is_record(value: object) -> bool:
    return is_dataclass(value) and not isinstance(value, (type, dict))


def leaves(value: Any) -> list[object]:
    if is_record(value):
        value = [getattr(value, member.name) for member in fields(value)]
    if isinstance(value, dict):
        value = [value[key] for key in sorted(value, key=str)]
    if isinstance(value, (tuple, list)):
        return [leaf for item in value for leaf in leaves(item)]
    return [value]


def tensors_in(value: object) -> list[Tensor]:
    return [as_pairs(leaf) for leaf in leaves(value) if isinstance(leaf, Tensor)]


def filled(template: Any, tensors: Iterator[Tensor]) -> Any:
    """`template` with its tensors replaced, in the order of leaves()."""
    if isinstance(template, Tensor):
        return in_form_of(template, next(tensors))
    if isinstance(template, dict):
        items = {key: filled(template[key], tensors) for key in sorted(template, key=str)}
        return {key: items[key] for key in template}
    if is_record(template):
        record = copy.copy(template)
        for member in fields(template):
            object.__setattr__(record, member.name, filled(getattr(template, member.name), tensors))
        return record
    if isinstance(template, (tuple, list)):
        values = [filled(item, tensors) for item in template]
        return template._make(values) if hasattr(template, "_make") else type(template)(values)
    return template


def outputs_of(result: object) -> list[Tensor | None]:
    """A subclass counts as no tensor: it could put its work off until the clock has stopped.

    None is no output at all, as from a function that only updates its arguments.
    """
    return [
        as_pairs(leaf) if isinstance(leaf, Tensor) and type(leaf) in (Tensor, nn.Parameter) else None
        for leaf in leaves(result)
        if leaf is not None
    ]


def keep_assignment(slot: Slot, given: Tensor) -> None:
    """Assigning a buffer updates it as `copy_` does, unless a graph needs the old one."""
    holder, key = slot.places[0]
    left = holder[key] if key in holder else None  # noqa: SIM401 (TorchScript's holders lack `get`)
    if left is given or not isinstance(left, Tensor) or torch.is_grad_enabled():
        return
    left = as_pairs(left)
    if left.shape == given.shape and left.dtype == given.dtype:
        given.copy_(left)


def as_function(
    model: Callable[..., object], inputs: list[Any], bindings: list[Binding], read: Reader = outputs_of
) -> Forward:
    """The function takes the tensors of `inputs`, then the reference's state. Scalars stay as they are."""
    count = len(tensors_in(inputs))
    buffers = [binding for binding in bindings if not binding.slot.trainable and binding.convert is None]
    # A GPU waits for what comes before the model's call, so as much as possible is settled here.
    is_flat = all(isinstance(given, Tensor) and not given.is_complex() for given in inputs)
    sources = [(count + binding.index, binding.converter(), binding.slot.places) for binding in bindings]

    def forward(tensors: Sequence[Tensor]) -> list[Tensor | None]:
        for index, convert, places in sources:
            value = tensors[index] if convert is None else convert(tensors[index])
            for holder, key in places:
                holder[key] = value
        try:
            outputs = read(model(*(tensors[:count] if is_flat else filled(inputs, iter(tensors)))))
            for binding in buffers:
                keep_assignment(binding.slot, tensors[count + binding.index])
            return outputs
        finally:
            for binding in bindings:
                for holder, key in binding.slot.places:
                    holder[key] = binding.slot.tensor

    return forward


def has_dropout(model: nn.Module) -> bool:
    return any(
        isinstance(layer, torch.nn.modules.dropout._DropoutNd) and layer.p > 0 for layer in model.modules()
    )
