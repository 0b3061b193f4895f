"""How the things that kernels are made of get into a parcel, where pickle alone would refuse them."""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import inspect
import io
import operator
import sys
from types import BuiltinFunctionType, FunctionType, MethodType, ModuleType
from typing import Any

import torch

JIT_OPTIONS = ("do_not_specialize", "do_not_specialize_on_alignment", "debug", "noinline")
KEPT_OPS: list[object] = []  # an op is deregistered when its object dies


def imported(module: str, name: str) -> Any:
    return operator.attrgetter(name)(importlib.import_module(module))


def called(function: Any, *arguments: object) -> object:
    return function(*arguments)


def extension_at(name: str, path: str) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None and spec.loader is not None
    return importlib.util.module_from_spec(spec)


def is_extension(value: object) -> bool:
    return isinstance(getattr(value, "__loader__", None), importlib.machinery.ExtensionFileLoader)


def is_loose_extension(value: object) -> bool:
    """As `load_inline` makes them: no import finds one."""
    return is_extension(value) and not any(str(vars(value)["__file__"]).startswith(f) for f in sys.path if f)


def jitted(function: FunctionType, options: dict[str, object]) -> object:
    return importlib.import_module("triton").jit(function, **options)


def reduce_triton(kernel: Any, by_value: set[str]) -> Any:
    """By name if the worker can import it, and else from its function: what it compiled stays here."""
    function = getattr(kernel, "base_fn", None) or getattr(kernel, "fn", None)
    if not isinstance(function, FunctionType):
        return NotImplemented
    home = sys.modules.get(function.__module__)
    if function.__module__ not in by_value and getattr(home, function.__name__, None) is kernel:
        return imported, (function.__module__, function.__name__)
    if type(kernel).__name__ != "JITFunction":
        return NotImplemented
    return jitted, (
        function,
        {name: getattr(kernel, name) for name in JIT_OPTIONS if getattr(kernel, name, None)},
    )


def compiler(backend: object, fullgraph: bool, dynamic: bool | None) -> object:
    return imported("torch._dynamo", "optimize")(backend=backend, nopython=fullgraph, dynamic=dynamic)


def reduce_compiler(context: Any) -> Any:
    backend = context.callback
    for link in ("_torchdynamo_orig_backend", "_torchdynamo_orig_callable"):  # by torch's version
        while hasattr(backend, link):
            backend = getattr(backend, link)
    # Older versions do not keep these, and then get the defaults.
    return compiler, (backend, getattr(context, "fullgraph", False), getattr(context, "_dynamic", None))


def reduce_compiled(wrapper: Any) -> Any:
    """What `torch.compile` or `torch.compiler.disable` made of a function. The worker compiles it anew."""
    context = inspect.getclosurevars(wrapper).nonlocals.get("self")
    return NotImplemented if context is None else (called, (context, wrapper._torchdynamo_orig_callable))


def scripted(archive: bytes) -> object:
    """Loading makes plain tensors of the parameters, which would then count as buffers."""
    model = imported("torch.jit", "load")(io.BytesIO(archive))
    parameters = {tensor: torch.nn.Parameter(tensor, tensor.requires_grad) for tensor in model.parameters()}
    for module in model.modules():
        for name, tensor in module._parameters.items():
            module._parameters[name] = parameters.get(tensor)
    return model


def custom_op(name: str, schema: str, function: FunctionType) -> object:
    known = imported("torch._library.custom_ops", "OPDEFS").get(name)
    return known or torch.library.CustomOpDef(*name.split("::"), schema, function)


def register_parts(op: Any, parts: dict[str, Any]) -> None:
    """After the op itself, since they may name it."""
    for device, kernel in parts["kernels"].items():
        op.register_kernel(device, kernel)
    if parts["fake"] is not None:
        op.register_fake(parts["fake"])
    if parts["backward"] is not None:
        op.register_autograd(parts["backward"], setup_context=parts["setup"])
    KEPT_OPS.append(op)


def reduce_custom_op(op: Any, by_value: set[str]) -> Any:
    function = op._init_fn
    if function.__module__ not in by_value and "<locals>" not in function.__qualname__:
        return imported, (function.__module__, function.__qualname__)
    parts = {
        "kernels": {
            device: inspect.getclosurevars(inspect.unwrap(wrapped)).nonlocals["fn"]
            for device, wrapped in op._backend_fns.items()
        },
        "fake": op._abstract_fn,
        "backward": op._backward_fn,
        "setup": op._setup_context_fn,
    }
    return custom_op, (op._qualname, op._schema, function), parts, None, None, register_parts


def reduce(part: Any, by_value: set[str]) -> Any:
    """As `Pickler.reducer_override`. `by_value` names the modules that the worker does not import."""
    if isinstance(part, ModuleType):
        if is_loose_extension(part):
            return extension_at, (part.__name__, part.__file__)
        if part is torch.ops or type(part).__name__ == "_OpNamespace":
            return imported, ("torch", "ops" if part is torch.ops else f"ops.{part.name}")
    if isinstance(part, BuiltinFunctionType) and is_loose_extension(sys.modules.get(part.__module__)):
        return getattr, (sys.modules[part.__module__], part.__name__)
    if isinstance(part, MethodType) and part.__func__ is vars(torch.autograd.Function)["apply"].__func__:
        return getattr, (part.__self__, "apply")  # or torch's own function would go by value
    if isinstance(part, (torch._ops.OpOverloadPacket, torch._ops.OpOverload)):
        return imported, ("torch", f"ops.{part}")
    if isinstance(part, FunctionType) and "torch/_dynamo/" in part.__code__.co_filename:
        return reduce_compiled(part) if hasattr(part, "_torchdynamo_orig_callable") else NotImplemented
    if isinstance(part, (torch.jit.ScriptFunction, torch.jit.ScriptModule)):
        return scripted, (part.save_to_buffer(),)
    if type(part).__name__ == "OptimizeContext":
        return reduce_compiler(part)
    if type(part).__name__ == "CustomOpDef":
        return reduce_custom_op(part, by_value)
    if type(part).__module__.startswith("triton.runtime"):
        return reduce_triton(part, by_value)
    return NotImplemented
