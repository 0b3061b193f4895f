"""Reading and running problem and candidate files."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from . import calls, parcels
from .errors import UserError, readable

TORCH_COMPILE = "torch.compile"
FUSED = "fused"
MOST_FILE_BYTES = 16 << 20

# Out of the box, PyTorch lets cuDNN use TF32 and does not let cuBLAS.
CUDNN_LAYER = re.compile(r"(Lazy)?Conv(Transpose)?[123]d|conv(_transpose)?[123]d|LSTM|GRU|RNN")


def parse(path: Path) -> ast.Module:
    if path.stat().st_size > MOST_FILE_BYTES:
        raise UserError(f"{path} is larger than {MOST_FILE_BYTES >> 20} MiB")
    source = path.read_bytes()
    if b"\0" in source:
        raise UserError(
            f"{path} is not Python source in UTF-8: it has zero bytes, as UTF-16 and binary files do"
        )
    return ast.parse(source, str(path))


def assigned_names(statement: ast.stmt) -> Iterator[str]:
    if isinstance(statement, (ast.Assign, ast.AnnAssign, ast.AugAssign)) and statement.value is not None:
        for node in ast.walk(statement):
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                yield node.id


def resized(old: object, given: str) -> object:
    """`given` is as a case's id has it. For one number, a shape such as (32768,) keeps its rank."""
    numbers = [ast.literal_eval(number) for number in given.split("x")]
    if isinstance(old, (tuple, list)):
        return type(old)(numbers if len(numbers) > 1 else numbers * len(old))
    return tuple(numbers) if len(numbers) > 1 else numbers[0]


def run_file(path: Path, module_name: str, sizes: dict[str, str]) -> ModuleType:
    """Imports the file. Each of `sizes` is set straight after its assignment, so derived values follow it."""
    tree = parse(path)
    body: list[ast.stmt] = []
    for statement in tree.body:
        body.append(statement)
        for name in sizes.keys() & set(assigned_names(statement)):
            body += ast.parse(f"{name} = __resized__({name}, {sizes[name]!r})").body
    tree.body = body
    module = ModuleType(module_name)
    vars(module).update(__file__=str(path), __resized__=resized)
    sys.modules[module_name] = module
    sys.path.append(str(path.parent))
    exec(compile(tree, str(path), "exec", dont_inherit=True), vars(module))
    return module


def load_problem(path: Path, sizes: dict[str, str]) -> ModuleType:
    if path.suffix == parcels.SUFFIX:
        return calls.problem_module(parcels.unpack(path), "fusebench_problem")
    return run_file(path, "fusebench_problem", sizes)


def load_candidate(path: Path, module_name: str, sizes: dict[str, str], problem: ModuleType) -> ModuleType:
    if path.suffix == parcels.SUFFIX:
        shared = parcels.parts_of(problem.problem.owner)
        return calls.candidate_module(parcels.unpack(path, shared), module_name, problem)
    return run_file(path, module_name, sizes)


def constructing(candidate: Path) -> str:
    """The stage that a candidate reaches once its file has run, which KernelBench calls compiled."""
    return f"constructing the ModelNew of {candidate.name}"


def required(module: ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise UserError(f"{module.__file__} does not define {name}")
    return getattr(module, name)


class ProblemFile:
    """What can be known about a problem without running it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.name = readable(path.stem)
        self.shape, self.sizes, self.uses_cudnn = "documented", [], False
        if path.suffix == parcels.SUFFIX:
            self.shape = path.parent.name
            return
        tree = parse(path)
        self.sizes = sorted({name for statement in tree.body for name in assigned_names(statement)})
        words = {getattr(node, field, "") for node in ast.walk(tree) for field in ("attr", "id", "name")}
        self.uses_cudnn = any(word and CUDNN_LAYER.fullmatch(word) for word in words)
        missing = [name for name in ("Model", "get_inputs", "get_init_inputs") if name not in words]
        if missing and "*" not in words:
            raise UserError(f"--problem: {path} does not define {', '.join(missing)}")


def candidate_files(given: str, problem: Path) -> list[Path]:
    path = Path(given)
    if not path.exists():
        raise UserError(f"--candidate: {given} is not a file, a folder, {FUSED} or {TORCH_COMPILE}")
    if not path.is_dir():
        return [path]
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() == ".py" and file.is_file()]
    files = [file for file in files if not file.name.startswith((".", "_")) and not file.samefile(problem)]
    if not files:
        raise UserError(f"--candidate: the folder {given} has no .py file")
    return files


def find_candidates(arguments: Iterable[str], problem: Path) -> dict[str, Path | None]:
    """The file of each candidate, by name. The two that are compiled from the reference have none."""
    found: dict[str, Path | None] = {}
    for given in arguments:
        if given == TORCH_COMPILE or (given == FUSED and not Path(given).exists()):
            if found.setdefault(given, None) is not None:
                raise UserError(f"--candidate: {found[given]} and {given} would both be named {given}")
            continue
        for file in candidate_files(given, problem):
            first = found.setdefault(readable(file.stem), file.absolute())
            if first is None or not first.samefile(file):
                raise UserError(f"--candidate: {first} and {file} would both be named {file.stem}")
    return found
