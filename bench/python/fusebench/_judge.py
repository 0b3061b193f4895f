"""`judge` and `assert_equivalent`."""

from __future__ import annotations

import os
import re
import tempfile
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, overload

from fusebench_host import calls, parcels
from fusebench_host.files import TORCH_COMPILE
from torch import nn
from typing_extensions import Unpack

from . import _in_process, _session
from ._arguments import (
    Function,
    Inputs,
    Options,
    Sizes,
    checked_candidates,
    checked_declarations,
    checked_function,
    checked_sizes,
    flags_for,
)
from ._closures import owners_for
from ._post import Post
from ._results import Result, Results

# How a skipped case says that the fault is in the call.
REFUSED = re.compile(
    r"the reference fails|the problem cannot be set up|the problem's own code fails|is declared to"
)
DECLARATION = re.compile(r"get_(domains|trials|comparisons)\(\)")
FLAG = re.compile(r"--(precision|require|checks|seed|timeout|compile-timeout)\b")


def raise_if_the_call_is_at_fault(result: Result) -> None:
    cause = result.findings[0].message if result.findings else ""
    is_the_baselines = result.status == "skipped" and cause.startswith("the baseline fails")
    if parcels.CANNOT_UNPACK in cause:
        argument = (
            "baseline"
            if is_the_baselines
            else "reference or inputs"
            if result.status == "skipped"
            else "candidate"
        )
        reason = cause[cause.index(parcels.CANNOT_UNPACK) :]
        raise TypeError(f"{argument} {reason}. Pass in_process=True to do without one")
    if is_the_baselines:
        raise ValueError(f"baseline: {cause}")
    if (
        result.status == "skipped"
        and result.grade is None
        and REFUSED.search(cause)
        and "no oracle" not in cause
    ):
        if declaration := DECLARATION.search(cause):
            raise ValueError(DECLARATION.sub(r"\1", cause[declaration.start() :]))
        raise ValueError(f"{'domains' if 'is declared to' in cause else 'inputs'}: {cause}")


def baseline_flags(baseline: Any, post: Post, owner: nn.Module | None) -> list[str]:
    if baseline is None or (isinstance(baseline, str) and baseline.strip().lower() == "eager"):
        return []
    if isinstance(baseline, str) and baseline.strip().lower() == TORCH_COMPILE:
        return [f"--baseline={TORCH_COMPILE}"]
    function = checked_function(baseline, f"baseline, unless it is {TORCH_COMPILE!r},")
    return [f"--baseline={post.send_baseline(function, owner)}"]


def result_for(flags: list[str], functions: list[object], in_process: bool) -> Result:
    try:
        result = Result(
            _in_process.report_for(flags, functions) if in_process else _session.report_for(flags)
        )
    except ValueError as error:
        raise ValueError(FLAG.sub(r"\1", str(error))) from None
    raise_if_the_call_is_at_fault(result)
    return result


def each_result(
    reference: Any, candidate: Any, inputs: Any, options: Options, timed: bool
) -> Iterator[tuple[str, str, Result]]:
    """With the names of its candidate and its size."""
    in_process = options.get("in_process", False)
    if os.environ.get("FUSEBENCH_WORKER") and not in_process:
        raise RuntimeError(
            "importing this module judges a kernel; put that call under `if __name__ == '__main__'`"
        )
    reference = checked_function(reference, "reference")
    candidates, by_size = checked_candidates(candidate), checked_sizes(inputs)
    flags, declarations = flags_for(options, timed), checked_declarations(options)
    owners = owners_for(reference, candidates)
    with tempfile.TemporaryDirectory(prefix="fusebench-") as folder:
        post = Post(Path(folder), in_process)
        try:
            baselines = {
                owner: baseline_flags(options.get("baseline"), post, owner) for owner in {*owners.values()}
            }
            files = {name: post.send_candidate(candidates[name], name, owners[name]) for name in candidates}
            for size, given in by_size.items():
                problems = {
                    owner: post.send_problem(calls.Problem(reference, given, *declarations, owner), size)
                    for owner in baselines
                }
                for name, owner in owners.items():
                    case = [*baselines[owner], f"--problem={problems[owner]}", f"--candidate={files[name]}"]
                    yield name, size, result_for(flags + case, [owner, candidates[name]], in_process)
        finally:
            parcels.AT_HAND.clear()


def run(reference: Any, candidate: Any, inputs: Any, options: Options, timed: bool) -> Result | Results:
    found = list(each_result(reference, candidate, inputs, options, timed))
    if isinstance(candidate, Mapping) and isinstance(inputs, Sizes):
        return Results({(name, size): result for name, size, result in found})
    if isinstance(candidate, Mapping):
        return Results({name: result for name, _, result in found})
    return Results({size: result for _, size, result in found}) if isinstance(inputs, Sizes) else found[0][2]


@overload
def judge(
    reference: Function, candidate: Mapping[str, Function], inputs: Inputs | Sizes, **options: Unpack[Options]
) -> Results: ...
@overload
def judge(reference: Function, candidate: Function, inputs: Sizes, **options: Unpack[Options]) -> Results: ...
@overload
def judge(reference: Function, candidate: Function, inputs: Inputs, **options: Unpack[Options]) -> Result: ...
def judge(reference: Any, candidate: Any, inputs: Any, **options: Unpack[Options]) -> Result | Results:
    """Grades the candidate against the reference and, if it is right, times both.

    `inputs` is a tuple of arguments, a dict of keywords, or a function that makes either. A dict of
    candidates, or `sizes(...)` as the inputs, gives a mapping of results.
    """
    return run(reference, candidate, inputs, options, timed=True)


def assert_equivalent(
    reference: Function,
    candidate: Function | Mapping[str, Function],
    inputs: Inputs | Sizes,
    **options: Unpack[Options],
) -> Result | Results:
    """`judge` without timing. Raises AssertionError unless every result is `ok`."""
    __tracebackhide__ = True
    outcome = run(reference, candidate, inputs, options, timed=False)
    if failed := [result for result in outcome.results() if not result.ok]:
        raise AssertionError("\n\n".join(f"{result.id}\n{result.feedback()}" for result in failed))
    for result in outcome.results():
        if result.failed_checks:
            warnings.warn(f"{result.id} is correct but not robust: {result.failed_checks[0]}", stacklevel=2)
    return outcome
