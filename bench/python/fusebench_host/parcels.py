"""Sending functions and modules to a worker, also those that no file defines."""

from __future__ import annotations

import importlib
import io
import linecache
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import torch
from torch import nn

from . import reducers
from .errors import UserError

SUFFIX = ".pickle"
CANNOT_UNPACK = "cannot be rebuilt in the worker"
INSTALLED = ("site-packages", "dist-packages")

# By path, for a worker that runs in the caller's own process and so needs no copy.
AT_HAND: dict[Path, object] = {}

# The number that stands for a part which is not to be copied.
Refer = Callable[[object], "int | None"]


def parts_of(module: nn.Module | None) -> list[object]:
    """What a candidate may share with the reference, and must still share in the worker."""
    return [] if module is None else [*module.modules(), *module.parameters(), *module.buffers()]


def by_place_in(shared: Sequence[object]) -> Refer:
    places = {id(part): place for place, part in enumerate(shared)}
    return lambda part: places.get(id(part))


def loose_files() -> list[ModuleType]:
    """The caller's own modules outside any package. Their files may have been edited since the import."""
    found = []
    for name, module in list(sys.modules.items()):
        if "." in name or name in sys.stdlib_module_names or type(module) is not ModuleType:
            continue
        file = str(vars(module).get("__file__"))
        is_loose = file.endswith(".py") and "__path__" not in vars(module) and module.__name__ == name
        if is_loose and not any(folder in file for folder in INSTALLED):
            found.append(module)
    return found


@contextmanager
def sent_by_value(modules: list[ModuleType]) -> Iterator[set[str]]:
    import cloudpickle  # a worker for files does without

    added = [m for m in modules if m.__name__ not in cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield {"__main__", *cloudpickle.list_registry_pickle_by_value()}
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def names_in(code: CodeType) -> set[str]:
    return set(code.co_names).union(*(names_in(c) for c in code.co_consts if isinstance(c, CodeType)))


def registrars(function: FunctionType) -> list[str]:
    """The modules whose import may have put into `torch.ops` what the function finds there."""
    held = [value for value in function.__globals__.values() if isinstance(value, ModuleType)]
    packages = {module.__name__.partition(".")[0] for module in held} | {function.__module__}
    packages -= {"torch", "__main__", *sys.stdlib_module_names}
    return [
        name
        for name, module in list(sys.modules.items())
        if name in packages or (name.partition(".")[0] in packages and reducers.is_extension(module))
    ]


def custom_ops(namespaces: set[str]) -> list[object]:
    defined = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    return [op for name, op in defined.items() if name.partition("::")[0] in namespaces]


def pack_with(value: object, path: Path, refer: Refer, by_value: set[str]) -> None:
    import cloudpickle

    sources: dict[str, list[str]] = {}
    imports: list[str] = []
    namespaces: set[str] = set()

    class Packer(cloudpickle.Pickler):
        def persistent_id(self, part: object) -> int | None:
            return refer(part)

        def reducer_override(self, part: Any) -> Any:
            if isinstance(part, FunctionType) and part.__module__ in by_value:
                # Triton reads a kernel's source, and a traceback shows it; a notebook's is in no file.
                sources[part.__code__.co_filename] = linecache.getlines(part.__code__.co_filename)
                if "ops" in (names := names_in(part.__code__)):
                    imports.extend(registrars(part))
                    namespaces.update(names)
            if isinstance(part, (torch._ops.OpOverloadPacket, torch._ops.OpOverload)):
                namespaces.add(str(part).partition(".")[0])
            reduced = reducers.reduce(part, by_value)
            return super().reducer_override(part) if reduced is NotImplemented else reduced

    def packed(part: object) -> bytes:
        with io.BytesIO() as file:
            Packer(file).dump(part)
            return file.getvalue()

    body = packed(value)
    ops = packed(custom_ops(namespaces))
    with path.open("wb") as file:
        pickle.dump((sys.path, sources, sorted(torch.ops.loaded_libraries), imports), file)
        file.writelines([ops, body])


def pack(value: object, path: Path, refer: Refer) -> None:
    # What cannot be copied, such as a lock that a module holds, the worker makes by importing that module.
    with suppress(TypeError, pickle.PicklingError), sent_by_value(loose_files()) as by_value:
        return pack_with(value, path, refer, by_value)
    with sent_by_value([]) as by_value:
        return pack_with(value, path, refer, by_value)


def unpack(path: Path, shared: Sequence[object] = ()) -> Any:
    if path in AT_HAND:
        return AT_HAND[path]

    class Unpacker(pickle.Unpickler):
        persistent_load: Callable[[int], object] = staticmethod(shared.__getitem__)

    with path.open("rb") as file:
        folders, sources, libraries, imports = pickle.load(file)
        sys.path[:] = [*folders, *(folder for folder in sys.path if folder not in folders)]
        for name, lines in sources.items():
            linecache.cache[name] = (sum(map(len, lines)), None, lines, name)
        try:
            for library in libraries:
                torch.ops.load_library(library)
            for name in imports:
                importlib.import_module(name)
            Unpacker(file).load()  # which registers the custom ops
            return Unpacker(file).load()
        except Exception as error:
            raise UserError(f"it {CANNOT_UNPACK}: {type(error).__name__}: {error}") from error
