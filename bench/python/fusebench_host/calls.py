"""Functions and modules from `fusebench.judge`, in the form of a problem file and of a candidate file."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import ModuleType
from typing import Any

import torch
from torch import nn

from .errors import UserError


@dataclass
class Arguments:
    positional: list[Any]
    keywords: dict[str, Any]


@dataclass
class Problem:
    reference: Callable[..., object]
    inputs: Any  # a tuple, a dict, Arguments, or a function that makes one
    domains: dict[str, Any] = field(default_factory=dict)
    trials: dict[str, Any] = field(default_factory=dict)
    comparisons: dict[int, Any] = field(default_factory=dict)
    owner: nn.Module | None = None  # of the parameters that are varied


def module_of(function: object) -> nn.Module | None:
    """The module that it is, or whose method it is."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, nn.Module) else None


def modules_held_by(function: object) -> dict[str, nn.Module]:
    """The modules with parameters that a plain function names without being given them."""
    if not inspect.isfunction(function):
        return {}
    with suppress(ValueError):  # a name that has no value yet
        used = inspect.getclosurevars(function)
        return {
            name: value
            for name, value in {**used.globals, **used.nonlocals}.items()
            if isinstance(value, nn.Module) and list(value.parameters())
        }
    return {}


def made(inputs: Any) -> Arguments:
    given = inputs() if callable(inputs) else inputs
    if isinstance(given, Arguments):
        return given
    if isinstance(given, dict):
        return Arguments([], given)
    if isinstance(given, (tuple, list, torch.Tensor)):
        return Arguments([given] if isinstance(given, torch.Tensor) else list(given), {})
    raise UserError(f"the function must make a tuple or a dict of arguments, not {type(given).__name__}")


def autograd_function_of(function: object) -> Any:
    owner = getattr(function, "__self__", None)
    return owner if isinstance(owner, type) and issubclass(owner, torch.autograd.Function) else None


def signature_of(function: Any) -> inspect.Signature:
    if (owner := autograd_function_of(function)) is None:
        return inspect.signature(function.forward if isinstance(function, nn.Module) else function)
    takes_context = owner.setup_context is torch.autograd.Function.setup_context
    return inspect.signature(partial(owner.forward, None) if takes_context else owner.forward)


class Call(nn.Module):
    """Takes every argument by position. Its parameters are its owner's."""

    def __init__(self, function: Callable[..., object], keywords: list[str], owner: nn.Module | None) -> None:
        super().__init__()
        self.keywords = keywords
        self.owner = owner
        self.training = self.owner.training if self.owner is not None else True
        self.__dict__["function"] = function  # not a submodule
        self.order = signature_of(function) if autograd_function_of(function) else None

    def argument_names(self, count: int) -> list[str]:
        names: list[str] = []
        with suppress(TypeError, ValueError):
            parameters = signature_of(self.function).parameters.values()
            names = [
                parameter.name
                for parameter in parameters
                if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
            ]
        names += [f"input {position}" for position in range(len(names), count)]
        return names[: count - len(self.keywords)] + self.keywords

    def named_modules(self, *args: Any, **kwargs: Any) -> Iterator[tuple[str, nn.Module]]:
        return iter(()) if self.owner is None else self.owner.named_modules(*args, **kwargs)

    def forward(self, *values: object) -> object:
        if not self.keywords:
            return self.function(*values)
        count = len(values) - len(self.keywords)
        positional, keywords = values[:count], dict(zip(self.keywords, values[count:], strict=True))
        if self.order is None:
            return self.function(*positional, **keywords)
        bound = self.order.bind(*positional, **keywords)  # `apply` takes no keywords
        bound.apply_defaults()
        return self.function(*bound.args)


def problem_module(problem: Problem, name: str) -> ModuleType:
    keywords: list[str] = []  # known once the inputs have been made

    def flattened(inputs: Any) -> list[Any]:
        given = made(inputs)
        keywords[:] = keywords or given.keywords
        if given.keywords.keys() != set(keywords):
            raise UserError(f"the keywords are {keywords} at first, and then {list(given.keywords)}")
        return given.positional + [given.keywords[keyword] for keyword in keywords]

    module = ModuleType(name)
    vars(module).update(
        __file__=name,
        problem=problem,
        keywords=keywords,
        Model=lambda: Call(problem.reference, keywords, problem.owner),
        get_init_inputs=list,
        get_inputs=lambda: flattened(problem.inputs),
        get_domains=lambda: problem.domains,
        get_trials=lambda: {trial: flattened(inputs) for trial, inputs in problem.trials.items()},
        get_comparisons=lambda: problem.comparisons,
    )
    return module


def candidate_module(function: Callable[..., object], name: str, problem: ModuleType) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(__file__=name, ModelNew=lambda: Call(function, problem.keywords, module_of(function)))
    return module
