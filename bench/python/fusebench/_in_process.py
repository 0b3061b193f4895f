"""Judging in the caller's own process, where a debugger can follow."""

from __future__ import annotations

import json
import random
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from fusebench_host import calls, native
from fusebench_host.host import Host

CUDNN_SWITCHES = ("enabled", "benchmark", "deterministic", "allow_tf32")


@contextmanager
def undisturbed(functions: Iterable[object]) -> Iterator[None]:
    """Puts back what the checker pins or reseeds."""
    owners = [owner for function in functions if (owner := calls.module_of(function)) is not None]
    modes = [(module, module.training) for owner in owners for module in owner.modules()]
    cudnn = {name: getattr(torch.backends.cudnn, name) for name in CUDNN_SWITCHES}
    matmul, deterministic = torch.get_float32_matmul_precision(), torch.are_deterministic_algorithms_enabled()
    state = random.getstate()
    try:
        with (
            torch.random.fork_rng(devices=[0] if torch.cuda.is_initialized() else []),
            warnings.catch_warnings(),
        ):
            yield
    finally:
        random.setstate(state)
        torch.set_float32_matmul_precision(matmul)
        torch.use_deterministic_algorithms(deterministic)
        for name, value in cudnn.items():
            setattr(torch.backends.cudnn, name, value)
        for module, training in modes:
            module.training = training


def report_for(arguments: list[str], functions: Iterable[object]) -> dict[str, Any]:
    host = Host(in_process=True)
    with undisturbed(functions):
        try:
            report: dict[str, Any] = json.loads(native.run_here(arguments, host))
        finally:
            host.undo_changes()
    return report
