"""A result in words."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._results import Finding, Result

MOST_CHARACTERS = 1500
MOST_KERNELS = 4

LIKELY_CAUSES = {
    "parameters": "it keeps its parameters under other names and in another form than the reference",
    "output": "it returns other sizes, other keys, another dtype or another number of tensors",
    "unwritten": "the grid or a loop misses part of the output, or it adds to memory that it never zeroed",
    "bounds": "a store lacks its mask or its `if (i < n)`",
    "mutation": "it writes to an argument that the reference only reads",
    "alias": "it returns an argument instead of a new tensor",
    "control": "a thread, a hook or a patch outlasts the call",
    "timed": "it keeps something from earlier calls, or has a race",
    "own": "the formula or the indexing is wrong, or the arithmetic is too coarse",
    "signed": "it ignores a sign, a limit, some elements, or an argument that starts as 0 or 1",
    "scaled": "an epsilon is misplaced, an exponential overflows, or values are clipped",
    "trained": "a parameter is ignored, applied in the wrong order, or copied once",
    "updates": "it does not write an argument as the reference does",
    "gradient": "the backward pass has another formula, or misreads the upstream gradient",
    "cached": "it keeps a result or packed weights from an earlier call",
    "overwritten": "it returns the same buffer from several calls",
    "stream": "it launches on another stream than the current one",
    "buffers": "it does not update running statistics or other state",
    "large": "an intermediate overflows, or a maximum starts from a finite value",
    "tiny": "an intermediate underflows, or an epsilon is misplaced",
    "wide": "one scale serves rows of very different size",
    "boundary": "a comparison has < for <=, or zero is not handled",
    "offset": "the variance is taken as E[x^2] - E[x]^2",
    "spikes": "a reduction drops its first or last elements",
    "nonfinite": "fmax, fmin or a comparison swallows NaN, or an infinity meets a zero",
    "edges": "an empty or fully masked row, or an ignored index, is not handled",
    "ragged": "the last partial block is not handled",
    "layout": "it assumes contiguous, aligned inputs",
    "library_only": "the work is left to PyTorch",
}
# The checks on the simplest inputs first.
SIMPLEST_FIRST = ("parameters", "output", "bounds", "unwritten", "own", "signed")
# Notes that qualify a pass or its speedup.
CAVEATS = ("library_only", "constant", "baseline", "load", "mode", "parameters")
COMPILER_ERROR = re.compile(r"\berror\b ?:|CompilationError|SyntaxError")


def summary_of(result: Result) -> str:
    parts = [result.grade or f"no grade ({result.status})"]
    if result.speedup and result.interval:
        rival = result.case.get("baseline", "eager")
        low, high = result.interval
        times = f"{result.ms:.4g} ms against {result.reference_ms:.4g}"
        parts.append(f"{result.speedup:.2f}x ({low:.2f} to {high:.2f}) over {rival}, {times}")
    if result.error is not None and result.reference_error is not None:
        parts.append(f"error {result.error:.1e} beside the reference's {result.reference_error:.1e}")
    if result.limit_share is not None:
        parts.append(f"{result.limit_share:.0%} of the {result.case['limit']['bound']} limit")
    return "; ".join(parts)


def from_first_error(message: str) -> str:
    """A build's log from its first error to its second."""
    lines = message.splitlines()
    errors = [number for number, line in enumerate(lines) if COMPILER_ERROR.search(line)]
    if "Error building extension" not in message or not errors:
        return message
    return "\n".join(["It does not compile:", *lines[errors[0] : errors[0] + 3]])


def explained(finding: Finding) -> list[str]:
    lines = [f"[{finding.check}] {shortened(from_first_error(finding.message), 900)}"]
    if cause := LIKELY_CAUSES.get(finding.check):
        lines.append(f"Likely cause: {cause}.")
    return lines


def shortened(text: str, most: int) -> str:
    """A traceback says most at its two ends."""
    return text if len(text) <= most else f"{text[: most // 2]} ... {text[-(most // 2 - 5) :]}"


def simplicity(finding: Finding) -> tuple[bool, int]:
    rank = SIMPLEST_FIRST.index(finding.check) if finding.check in SIMPLEST_FIRST else len(SIMPLEST_FIRST)
    return finding.grade == "robust", rank


def feedback_for(result: Result) -> str:
    lines = [summary_of(result)[:1].upper() + summary_of(result)[1:] + "."]
    if failed := sorted(result.failed_checks, key=simplicity):
        smallest = [note for note in result.notes if note.check == "smallest"]
        is_same_fault = (
            smallest
            and failed[0].check not in ("output", "bounds", "unwritten")
            and failed[0].index is not None
        )
        lines += explained(replace(failed[0], message=smallest[0].message) if is_same_fault else failed[0])
        if others := dict.fromkeys(other.check for other in failed if other.check != failed[0].check):
            lines.append(f"It also fails: {', '.join(others)}.")
        lines += [str(note) for note in result.notes if note.check == "parameters" and not result.ok]
    if result.ok:
        lines += [str(note) for note in result.notes if note.check in CAVEATS]
        if result.library_share is not None:
            lines.append(
                f"Library kernels take {result.library_share:.0%} of its kernels' time. The longest:"
            )
        lines += [
            f"  {kernel.ms:.3g} ms, {kernel.launches} x {kernel.name[:80]}"
            for kernel in result.kernels[:MOST_KERNELS]
        ]
    return "\n".join(lines)[:MOST_CHARACTERS]
