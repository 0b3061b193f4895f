"""The modules that a reference function closes over, and whether their parameters can be varied."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from pathlib import Path

from fusebench_host import calls, parcels
from fusebench_host.modules import slots_of
from torch import nn

from ._arguments import Function

# A reference may use one layer of a whole network, and every trial would copy it all.
MOST_ELEMENTS = 1 << 24


def is_array(part: object) -> bool:
    return hasattr(type(part), "__dlpack__")


def modules_reached(function: Function, stops_at: Callable[[nn.Module], bool]) -> list[nn.Module] | None:
    """Those at which a copy of the function stops. None if it reaches a tensor on another way."""
    found: dict[int, nn.Module] = {}

    def refer(part: object) -> int | None:
        if is_array(part):
            raise LookupError
        if not isinstance(part, nn.Module) or not stops_at(part):
            return None
        found[id(part)] = part
        return 0

    try:
        parcels.pack(function, Path(os.devnull), refer)
    except Exception:  # also what cannot be copied, and so may hide a tensor
        return None
    return list(found.values())


def imported_modules() -> set[nn.Module]:
    """The globals of packages. A worker's import makes them anew, so a change of our copy misses them."""
    copied = {"__main__", *(file.__name__ for file in parcels.loose_files())}
    files = [file for name, file in list(sys.modules.items()) if name not in copied]
    values = [value for file in files for value in list(getattr(file, "__dict__", {}).values())]
    return {part for value in values if issubclass(type(value), nn.Module) for part in value.modules()}


def can_be_varied(modules: list[nn.Module]) -> bool:
    parts = {part for module in modules for part in module.modules()}
    tensors = {slot.tensor for module in modules for slot in slots_of(module)}
    return (
        len({part.training for part in parts}) == 1
        and not any(is_array(value) for part in parts for value in vars(part).values())
        and not any(map(nn.parameter.is_lazy, tensors))
        and sum(tensor.numel() for tensor in tensors) <= MOST_ELEMENTS
        and parts.isdisjoint(imported_modules())
    )


def closed_over(reference: Function) -> nn.Module | None:
    """One module that holds all of them. A tensor beside them might be derived from their parameters."""
    modules = modules_reached(reference, lambda module: bool(slots_of(module)))
    if not modules or not can_be_varied(modules):
        return None
    names = {id(module): name for name, module in calls.modules_held_by(reference).items()}
    holder = nn.Module()
    holder.training = modules[0].training
    for number, module in enumerate(modules):
        holder._modules[names.get(id(module), f"{type(module).__name__}{number}")] = module
    return holder


def owners_for(reference: Function, candidates: Mapping[str, Function]) -> dict[str, nn.Module | None]:
    """Whose parameters to vary for each candidate. One with a tensor of its own would miss the change."""
    own = calls.module_of(reference)
    holder = closed_over(reference) if own is None else None
    if holder is None:
        return dict.fromkeys(candidates, own)
    is_held = set(holder.modules()).__contains__
    return {
        name: None if modules_reached(candidate, is_held) is None else holder
        for name, candidate in candidates.items()
    }
