"""Gives a candidate the reference's parameters.

Seeding both constructors alike is not enough: one that draws in another order gets other values. So each of
the reference's tensors is paired with one of the candidate's, whose place it takes during every call.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .modules import Binding, Slot

Rule = Callable[[Slot, Slot], bool]


@dataclass
class Pairing:
    bindings: list[Binding]
    doubt: str  # why the two models may not have the same parameters, if they may not


def holds(ours: Tensor, theirs: Tensor) -> bool:
    return ours.squeeze().shape == theirs.squeeze().shape and torch.equal(
        ours.to(theirs).squeeze(), theirs.squeeze()
    )


def fits(ours: Slot, theirs: Slot) -> bool:
    same_kind = ours.tensor.is_floating_point() == theirs.tensor.is_floating_point()
    return same_kind and ours.tensor.squeeze().shape == theirs.tensor.squeeze().shape


def same_values(ours: Slot, theirs: Slot) -> bool:
    return fits(ours, theirs) and holds(ours.tensor, theirs.tensor)


def transposed(ours: Slot, theirs: Slot) -> bool:
    return ours.tensor.dim() == 2 and not same_values(ours, theirs) and holds(ours.tensor.t(), theirs.tensor)


def same_name(ours: Slot, theirs: Slot) -> bool:
    return ours.name == theirs.name and fits(ours, theirs)


def same_ending(ours: Slot, theirs: Slot) -> bool:
    """As conv.bias and conv_bias have."""
    return ours.name.replace(".", "_").split("_")[-1] == theirs.name.replace(".", "_").split("_")[
        -1
    ] and fits(ours, theirs)


def both_trainable(ours: Slot, theirs: Slot) -> bool:
    return ours.trainable and theirs.trainable and fits(ours, theirs)


# For a candidate that has renamed something, from the surest sign to the weakest.
RULES: list[Rule] = [
    lambda ours, theirs: same_name(ours, theirs) and same_values(ours, theirs),
    lambda ours, theirs: same_ending(ours, theirs) and same_values(ours, theirs),
    lambda ours, theirs: ours.trainable == theirs.trainable and same_values(ours, theirs),
    transposed,
    same_name,
    same_ending,
    both_trainable,
]


def conversion(ours: Slot, theirs: Slot) -> Callable[[Tensor], Tensor] | None:
    """To the form in which the candidate keeps the tensor. Like any packing of weights, it is timed."""
    flip = transposed(ours, theirs)
    shape, strides = theirs.tensor.shape, theirs.tensor.stride()
    dtype = theirs.tensor.dtype if theirs.tensor.dtype != ours.tensor.dtype else None
    if not flip and dtype is None and theirs.tensor.is_contiguous() == ours.tensor.is_contiguous():
        return None if shape == ours.tensor.shape else lambda given: given.reshape(shape)
    return lambda given: given.new_empty_strided(shape, strides, dtype=dtype).copy_(
        (given.t() if flip else given).reshape(shape)
    )


def pair_up(reference: list[Slot], candidate: list[Slot]) -> Pairing:
    keeps_names = all(any(same_name(ours, theirs) for theirs in candidate) for ours in reference)
    ours_left, theirs_left = dict(enumerate(reference)), list(candidate)
    bindings: list[Binding] = []
    redrawn = guessed = False
    for rule in [same_name] if keeps_names else RULES:
        for index, ours in list(ours_left.items()):
            matches = [theirs for theirs in theirs_left if rule(ours, theirs)]
            if not matches:
                continue
            bindings.append(Binding(index, matches[0], conversion(ours, matches[0])))
            differs = not same_values(ours, matches[0]) and not transposed(ours, matches[0])
            redrawn |= differs
            guessed |= differs and len(matches) > 1
            theirs_left = [theirs for theirs in theirs_left if theirs is not matches[0]]
            del ours_left[index]

    lost = ", ".join(slot.name for slot in ours_left.values() if slot.trainable)
    extra = ", ".join(slot.name for slot in theirs_left if slot.tensor.is_floating_point())
    if extra and lost:
        why = (
            f"the reference's {lost} and the candidate's {extra} have no counterpart by name, value or shape"
        )
    elif extra and redrawn:
        why = f"the candidate's constructor drew other values, from which it may have derived {extra}"
    elif guessed:
        why = "several parameters have one shape and unfamiliar names, so they were paired in order"
    else:
        return Pairing(bindings, "")
    return Pairing(bindings, f"the two models may not have the same parameters: {why}")
