"""The modules that a reference function closes over, and whether their parameters can be varied."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from fusebench_host import calls, parcels
from fusebench_host.modules import slots_of
from torch import nn

from ._arguments import Function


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


def closed_over(reference: Function) -> nn.Module | None:
    """One module that holds all of them. A tensor beside them might be derived from their parameters."""
    modules = modules_reached(reference, lambda module: bool(slots_of(module)))
    if not modules:
        return None
    names = {id(module): name for name, module in calls.modules_held_by(reference).items()}
    holder = nn.Module()
    holder.training = any(module.training for module in modules)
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
