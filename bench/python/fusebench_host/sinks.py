"""Finds the clusters whose convolution feeds a sink, before Inductor takes norms and pooling apart."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx

from . import native
from .channels_last import convolutions_in_sequence
from .rewriting import apply_plan


class NoGainError(Exception):
    pass


def is_convolution(module: fx.GraphModule, node: fx.Node) -> bool:
    if node.op == "call_module":  # Before torch 2.5, Dynamo keeps a module's call whole.
        return isinstance(module.get_submodule(str(node.target)), torch.nn.modules.conv._ConvNd)
    return node.op == "call_function" and getattr(node.target, "__name__", "").startswith("conv")


def may_have_sinks(module: fx.GraphModule) -> bool:
    """Finding out for certain takes a trace of its own."""
    examples = {node: node.meta.get("example_value") for node in module.graph.nodes}
    tensors = {node: example for node, example in examples.items() if isinstance(example, torch.Tensor)}
    if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors.values()):
        return False
    return any(tensor.is_cuda and is_convolution(module, node) for node, tensor in tensors.items())


def with_sinks(
    module: fx.GraphModule,
    examples: Sequence[Any],
    engine: str,
    compile_rest: Callable[[fx.GraphModule, Sequence[Any], str], Any],
) -> Any | None:
    """`compile_rest` gets the graph with those clusters in it, and their plan. None if they gain nothing."""
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func

    def compile_traced(graph: fx.GraphModule, arguments: Sequence[Any]) -> Any:
        plan = apply_plan(graph, lambda described: native.plan_sinks(described, engine))
        # Those become channels-last, and would be copied for each cluster among them.
        if not plan or convolutions_in_sequence(graph.graph):
            raise NoGainError
        return make_boxed_func(compile_rest(graph, arguments, plan))

    if not may_have_sinks(module):
        return None
    try:
        return aot_autograd(fw_compiler=compile_traced, keep_inference_input_mutations=True)(module, examples)
    except NoGainError:
        return None
