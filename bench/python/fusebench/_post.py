"""Hands the objects of one call to the worker, as files in a folder of the call's own."""

from __future__ import annotations

import re
from pathlib import Path

from fusebench_host import calls, parcels
from torch import nn

from ._arguments import Function, name_of


def as_id_part(name: str) -> str:
    return re.sub(r"[^\w.=-]+", "_", name)[:60].strip(".") or "_"


def folder_for(argument: str, owner: nn.Module | None) -> str:
    """One call may need it both with and without an owner."""
    return argument if owner is None else f"{argument}-with-parameters"


class Post:
    def __init__(self, folder: Path, in_process: bool) -> None:
        self.folder, self.in_process = folder, in_process

    def send_candidate(self, function: Function, name: str, owner: nn.Module | None) -> Path:
        return self._send(function, "candidate", ["candidate", name], parcels.parts_of(owner))

    def send_baseline(self, function: Function, owner: nn.Module | None) -> Path:
        names = [folder_for("baseline", owner), name_of(function, "baseline")]
        return self._send(function, "baseline", names, parcels.parts_of(owner))

    def send_problem(self, problem: calls.Problem, size: str) -> Path:
        names = [folder_for("problem", problem.owner), size, name_of(problem.reference, "reference")]
        try:
            return self._send(problem, "inputs", names, [])
        except TypeError:
            for argument, value in vars(problem).items():  # the one at fault raises
                self._send(value, argument, ["part", argument], [])
            raise

    def _send(self, value: object, argument: str, names: list[str], shared: list[object]) -> Path:
        *folders, stem = map(as_id_part, names)
        path = self.folder.joinpath(*folders, stem + parcels.SUFFIX)
        if path.exists():
            raise ValueError(f"{argument}: two names would both be {as_id_part(names[1])} in a case's id")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        if self.in_process:
            parcels.AT_HAND[path] = value
            return path
        try:
            parcels.pack(value, path, parcels.by_place_in(shared))
        except OSError:
            raise
        except Exception as error:
            advice = "Define it in a file that can be imported, or pass in_process=True"
            raise TypeError(f"{argument} cannot be sent to the worker: {error}. {advice}") from error
        return path
