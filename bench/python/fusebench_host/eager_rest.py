"""Runs a rewritten graph call by call, with as little around it as it can: a GPU waits for all of that."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import fx, nn


def is_plain(examples: Sequence[Any]) -> bool:
    return all(type(example) in (torch.Tensor, nn.Parameter) for example in examples)


def needs_no_wrappers(module: fx.GraphModule, examples: Sequence[Any], graph: fx.GraphModule) -> bool:
    """Whether AOTAutograd, which is making `graph` of `module`, has nothing to do around a call of it."""
    from torch._functorch._aot_autograd.schemas import SubclassCreationMeta

    facts: Any = torch._guards.TracingContext.get().fw_metadata
    arguments = graph.graph.find_nodes(op="placeholder")
    takes_the_same = not module.state_dict() and len(arguments) == len(examples)
    results: Any = graph.graph.find_nodes(op="output")[0].args[0]
    gives_the_same = len(results) == facts.num_outputs and not facts.num_outputs_aliased
    has_subclasses = any(isinstance(it, SubclassCreationMeta) for it in facts.subclass_fw_graph_out_meta)
    return (
        takes_the_same
        and gives_the_same
        and not (has_subclasses or facts.dynamic_outputs or facts.tokens)
        and facts.grad_enabled_mutation is None
    )


def with_eager(
    module: fx.GraphModule, examples: Sequence[Any], rewrite: Callable[[fx.GraphModule], None]
) -> Any:
    from torch._dynamo.backends.common import aot_autograd
    from torch._functorch.aot_autograd import make_boxed_func

    may_go_bare = is_plain(examples) and not (torch.is_grad_enabled() or torch._C._is_any_autocast_enabled())
    bare = None

    def run_rewritten(graph: fx.GraphModule, _examples: Sequence[Any]) -> Any:
        rewrite(graph)
        _ = graph.code  # Or `forward` would be the stand-in that generates it, a detour in every call.
        return make_boxed_func(graph.forward)

    def run_inference(graph: fx.GraphModule, graph_examples: Sequence[Any]) -> Any:
        nonlocal bare
        boxed = run_rewritten(graph, graph_examples)
        if may_go_bare and needs_no_wrappers(module, examples, graph):
            bare = graph.forward
        return boxed

    wrapped = aot_autograd(
        fw_compiler=run_rewritten, inference_compiler=run_inference, keep_inference_input_mutations=True
    )(module, examples)
    return bare or wrapped
