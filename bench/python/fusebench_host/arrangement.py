"""Where a result holds its tensors, which the checker's plain list of them does not show."""

from __future__ import annotations

from dataclasses import dataclass
from textwrap import shorten
from typing import Any

from torch import Tensor

from .modules import leaves

MOST_OUTLINE_CHARACTERS = 300


def keys_in(value: Any) -> list[tuple[str, ...]]:
    """For each output, the keys of the dicts that lead to it."""
    if isinstance(value, dict):
        return sorted((str(key), *inner) for key in value for inner in keys_in(value[key]))
    if isinstance(value, (tuple, list)):
        return [keys for item in value for keys in keys_in(item)]
    return [() for leaf in leaves(value) if leaf is not None]


def outline(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key!r}: {outline(item)}" for key, item in value.items()) + "}"
    if isinstance(value, (tuple, list)):
        return "(" + ", ".join(map(outline, value)) + ")"
    if isinstance(value, Tensor) and value.is_complex():
        return "complex Tensor"
    return "None" if value is None else type(value).__name__


@dataclass
class Arrangement:
    keys: list[tuple[str, ...]]
    is_none: list[bool]
    complex_places: list[int]
    text: str

    @staticmethod
    def of(result: object) -> Arrangement:
        is_none = [leaf is None for leaf in leaves(result)]
        tensors = [leaf for leaf in leaves(result) if isinstance(leaf, Tensor)]
        complex_places = [place for place, tensor in enumerate(tensors) if tensor.is_complex()]
        return Arrangement(
            keys_in(result), is_none, complex_places, shorten(outline(result), MOST_OUTLINE_CHARACTERS)
        )

    def objection_to(self, candidate: Arrangement) -> str:
        """A None may be left out, but not change places with a tensor."""
        has_other_keys = self.keys != candidate.keys and any(self.keys + candidate.keys)
        moves_a_none = len(self.is_none) == len(candidate.is_none) and self.is_none != candidate.is_none
        if has_other_keys or moves_a_none or self.complex_places != candidate.complex_places:
            return f"the candidate returns {candidate.text}, and the reference {self.text}"
        return ""
