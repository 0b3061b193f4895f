"""torch.compile(model, backend="fusebench"), and what it would do."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
import torch._dynamo
from fusebench_host.backend import NO_LIMITS, Backend, compile_fused
from fusebench_host.calls import Arguments
from torch import nn
from torch.utils._pytree import tree_map_only

backend = Backend()

# An installed fusebench is known through its entry point.
if "fusebench" not in torch._dynamo.list_backends(()):
    torch._dynamo.register_backend(backend, name="fusebench")


def explain(model: Callable[..., Any], inputs: Any, *, engine: str = "auto") -> str:
    """Prints and returns the forward plan: what is fused, by which engine, and why not the rest.

    It calls the model once, on copies of the inputs, and puts its buffers back.
    """
    if not callable(model):
        raise TypeError(f"model must be a function or a module, not {type(model).__name__}")
    given = inputs() if callable(inputs) else inputs
    if isinstance(given, Arguments):
        positional, keywords = given.positional, given.keywords
    elif isinstance(given, dict):
        positional, keywords = (), given
    else:
        positional, keywords = tuple(given) if isinstance(given, (tuple, list)) else (given,), {}
    positional, keywords = tree_map_only(torch.Tensor, torch.clone, (positional, keywords))
    buffers = [
        (buffer, buffer.clone()) for buffer in (model.buffers() if isinstance(model, nn.Module) else ())
    ]
    plans: list[str] = []
    fused = compile_fused(model, plans, engine)
    with torch.no_grad(), torch._dynamo.config.patch(NO_LIMITS):
        try:
            fused(*positional, **keywords)
        finally:
            for buffer, before in buffers:
                buffer.copy_(before)
    if len(plans) > 1:
        plans = [f"graph {number}:\n{plan}" for number, plan in enumerate(plans, 1)]
    text = "\n".join(plans) or "left everything: torch.compile found no computation to give us"
    print(text)
    return text
