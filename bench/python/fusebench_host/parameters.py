"""Gives a candidate the reference's parameters.

Seeding both constructors alike is not enough: one that draws in another order gets other values. So each of
the reference's tensors is paired with one of the candidate's, whose place it takes during every call.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from .complexes import as_pairs
from .modules import Binding, Slot

Rule = Callable[[Slot, Slot], bool]

MOST_REMARKS = 3


@dataclass
class Pairing:
    bindings: list[Binding]
    doubt: str  # why the two models may not have the same parameters, if they may not
    remark: str = ""  # on tables that differ
    hint: str = ""  # how the pairing may have caused a difference in values, should there be one


def holds(ours: Tensor, theirs: Tensor) -> bool:
    return ours.squeeze().shape == theirs.squeeze().shape and torch.equal(
        ours.to(theirs).squeeze(), theirs.squeeze()
    )


def fits(ours: Slot, theirs: Slot) -> bool:
    first, second = (
        (t.is_floating_point(), t.is_complex(), t.squeeze().shape) for t in (ours.tensor, theirs.tensor)
    )
    return first == second


def is_shared(ours: Slot, theirs: Slot) -> bool:
    return ours.tensor is theirs.tensor


def same_values(ours: Slot, theirs: Slot) -> bool:
    return fits(ours, theirs) and holds(ours.tensor, theirs.tensor)


def transposed(ours: Slot, theirs: Slot) -> bool:
    return ours.tensor.dim() == 2 and not same_values(ours, theirs) and holds(ours.tensor.t(), theirs.tensor)


def words_of(slot: Slot) -> list[str]:
    return re.split("[._]", slot.name)


def same_name(ours: Slot, theirs: Slot) -> bool:
    """As conv.bias and conv_bias have."""
    return words_of(ours) == words_of(theirs) and fits(ours, theirs)


def same_ending(ours: Slot, theirs: Slot) -> bool:
    return words_of(ours)[-1] == words_of(theirs)[-1] and fits(ours, theirs)


def nearest_by_name(ours: Slot, matches: list[Slot]) -> Slot:
    """Or else the first. Numbers do not count, since some start from 0 and some from 1."""
    words = {word for word in words_of(ours) if not word.isdigit()}
    return max(
        matches, key=lambda theirs: (ours.name == theirs.name, len(words.intersection(words_of(theirs))))
    )


def is_blank(slot: Slot) -> bool:
    return bool(slot.tensor.eq(0).all() or slot.tensor.eq(1).all())


def is_another_table(ours: Slot, theirs: Slot) -> bool:
    """Whether two buffers that fit were each filled with something, and differ by more than rounding."""
    if ours.trainable or not fits(ours, theirs) or same_values(ours, theirs) or transposed(ours, theirs):
        return False
    if is_blank(ours) or is_blank(theirs):
        return False
    if not as_pairs(ours.tensor).is_floating_point():
        return True
    expected, got = (as_pairs(slot.tensor.to(theirs.tensor)).squeeze().double() for slot in (ours, theirs))
    return not got.allclose(expected, rtol=0, atol=1e-3 * expected.nan_to_num(0, 0, 0).abs().max().item())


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


def hint_on_values(ours: Slot, theirs: Slot) -> str:
    """For a pair whose values differ."""
    if not ours.trainable or ours.tensor.is_complex():
        return ""
    first, second = (slot.tensor.detach().to(theirs.tensor).flatten().float() for slot in (ours, theirs))
    # The maxima spare most tensors the sort.
    if first.max() != second.max() or not first.sort().values.equal(second.sort().values):
        return ""
    return (
        f"the candidate's {theirs.name} has the values of {ours.name} in another order, "
        "but every call gets them in the reference's: rearrange them in forward"
    )


def hint_on_names(reference: list[Slot], bindings: list[Binding]) -> str:
    pairs = [(reference[binding.index], binding.slot) for binding in bindings]
    ambiguous = [
        f"{ours.name} with {theirs.name}"
        for ours, theirs in pairs
        if not same_name(ours, theirs)
        and any(other is not ours and both_trainable(ours, other) for other in reference)
    ]
    if not ambiguous:
        return ""
    shown = ", ".join(ambiguous[:MOST_REMARKS] + ["..."] * (len(ambiguous) > MOST_REMARKS))
    return f"renamed parameters of one shape were paired so: {shown}; if that is wrong, keep their names"


def pair_up(reference: list[Slot], candidate: list[Slot], is_formula: Callable[[Slot], bool]) -> Pairing:
    """A table that `is_formula` is a part of what the candidate computes, which must not be mended for it."""
    keeps_names = all(any(same_name(ours, theirs) for theirs in candidate) for ours in reference)
    ours_left, theirs_left = dict(enumerate(reference)), list(candidate)
    bindings: list[Binding] = []
    remarks: list[str] = []
    redrawn = guessed = False
    hint = ""
    for rule in [is_shared, *([same_name] if keeps_names else RULES)]:
        for index, ours in list(ours_left.items()):
            matches = [theirs for theirs in theirs_left if rule(ours, theirs)]
            if not matches:
                continue
            match = nearest_by_name(ours, matches)
            theirs_left = [theirs for theirs in theirs_left if theirs is not match]
            del ours_left[index]
            if is_another_table(ours, match):
                is_kept = is_formula(ours)
                verb = "is judged with its own" if is_kept else "is given the reference's"
                remarks.append(f"the candidate has another {ours.name}, and {verb}")
                if is_kept:
                    continue
            bindings.append(Binding(index, match, conversion(ours, match)))
            differs = not same_values(ours, match) and not transposed(ours, match)
            redrawn |= differs
            guessed |= differs and len(matches) > 1
            if differs and not hint:
                hint = hint_on_values(ours, match)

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
        why = ""
    doubt = why and f"the two models may not have the same parameters: {why}"
    return Pairing(
        bindings, doubt, "; ".join(remarks[:MOST_REMARKS]), hint or hint_on_names(reference, bindings)
    )
