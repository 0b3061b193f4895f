"""The torch.compile backend. We rewrite AOTAutograd's graphs of ATen calls, forward and backward."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import fx

from . import decompositions, native
from .attention import drop_empty_masks
from .channels_last import make_channels_last, pin_layouts
from .eager_rest import with_eager
from .rewriting import apply_plan
from .sinks import with_sinks

DEFAULTS = {"rest": "inductor", "engine": "auto"}
RESTS = ("inductor", "eager")
# Past Dynamo's own limits, a function would silently run as it is.
NO_LIMITS = dict.fromkeys(("cache_size_limit", "accumulated_cache_size_limit"), 1 << 16)


def why_unsupported() -> str | None:
    """Earlier versions trace other graphs, in which we would silently find nothing to fuse."""
    if torch.__version__ >= "2.4":
        return None
    return f"fusing a Python model needs torch 2.4 or later, and this is {torch.__version__}"


def checked(options: Mapping[str, Any] | None) -> dict[str, str]:
    given = {name: str(value).strip().lower() for name, value in (options or {}).items()}
    if unknown := given.keys() - DEFAULTS.keys():
        raise ValueError(
            f"options: fusebench takes {' and '.join(DEFAULTS)}, not {', '.join(sorted(unknown))}"
        )
    if given.get("rest", RESTS[0]) not in RESTS:
        raise ValueError(f"options: rest must be {' or '.join(RESTS)}, not {given['rest']!r}")
    return DEFAULTS | given


class Backend:
    """With `plans`, it appends what each graph's plan says."""

    __name__ = "fusebench"

    def __init__(self, plans: list[str] | None = None) -> None:
        self.plans = plans

    def __call__(
        self,
        module: fx.GraphModule,
        examples: Sequence[Any],
        options: Mapping[str, Any] | None = None,
        mode: str | None = None,
    ) -> Callable[..., Any]:
        if why := why_unsupported():
            raise RuntimeError(why)
        if mode not in (None, "default"):
            raise ValueError(f"mode: fusebench has no mode {mode!r}")
        chosen = checked(options)
        is_compiled, engine = chosen["rest"] == "inductor", chosen["engine"]

        def rewrite(graph: fx.GraphModule) -> None:
            self.note(apply_plan(graph, lambda described: native.plan(described, is_compiled, engine)))

        def after_sinks(graph: fx.GraphModule, arguments: Sequence[Any], plan: str) -> Any:
            self.note(plan)
            return with_inductor(graph, arguments, rewrite)

        # That cache cannot tell our graphs from Inductor's own.
        config = torch._functorch.config
        with config.patch(
            {"enable_autograd_cache": False} if hasattr(config, "enable_autograd_cache") else {}
        ):
            if not is_compiled:
                return with_eager(module, examples, rewrite)
            drop_empty_masks(module)
            compiled = with_sinks(module, examples, engine, after_sinks)
            return with_inductor(module, examples, rewrite) if compiled is None else compiled

    def note(self, plan: str) -> None:
        if self.plans is not None and plan:
            self.plans.append(plan)


def save_what_is_compared(joint: fx.Graph) -> None:
    """A maximum's gradient goes to the values that equal it, and recomputed by Inductor none might."""
    from torch.utils.checkpoint import CheckpointPolicy

    backward: set[fx.Node] = set()
    for node in joint.nodes:
        if str(node.target).startswith("tangents") or not backward.isdisjoint(node.all_input_nodes):
            backward.add(node)
        elif node.target is torch.ops.aten.eq.Tensor:
            for compared in node.all_input_nodes:
                if compared.op == "call_function":
                    compared.meta["recompute"] = CheckpointPolicy.MUST_SAVE


def with_inductor(
    module: fx.GraphModule, examples: Sequence[Any], rewrite: Callable[[fx.GraphModule], None]
) -> Any:
    from torch._inductor.compile_fx import compile_fx, compile_fx_inner

    def compile_rewritten(graph: fx.GraphModule, *arguments: Any, **keywords: Any) -> Any:
        # In training, each value that is saved for the backward pass would be copied back.
        is_inference = keywords.get("is_inference", False)
        if is_inference:
            make_channels_last(graph.graph)
        rewrite(graph)
        if is_inference:
            pin_layouts(graph.graph)
        return compile_fx_inner(graph, *arguments, **keywords)

    patches = {"joint_custom_post_pass": save_what_is_compared} if torch.is_grad_enabled() else None
    table = None if torch.is_grad_enabled() else decompositions.for_inference()
    return compile_fx(
        module, list(examples), inner_compile=compile_rewritten, config_patches=patches, decompositions=table
    )


def compile_fused(function: Callable[..., Any], plans: list[str], engine: str = "auto") -> Callable[..., Any]:
    """With the rest left to eager. Under NO_LIMITS, for every size that it meets."""
    if why := why_unsupported():
        raise RuntimeError(why)

    # A compiled module would put three more calls of its own before the first kernel.
    def call(*arguments: Any, **keywords: Any) -> Any:
        return function(*arguments, **keywords)

    return torch.compile(
        call, backend=Backend(plans), dynamic=False, options={"rest": "eager", "engine": engine}
    )
