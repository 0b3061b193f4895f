"""The files that KernelBench's analysis reads."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from .folder import Place
from .scores import Level, Score, mean_pass_at, pass_at, passes, values_of_k

EVAL_RESULTS = "eval_results.json"
NO_TIME = -1.0
MOST_RESULTS_BYTES = 1 << 30
REASON_KEYS = ("correctness_issue", "compilation_error", "runtime_error", "error", "reason")
MOST_REASON_CHARACTERS = 100


class Given(NamedTuple):
    """Another harness's verdict."""

    compiled: bool
    correct: bool
    reason: str = ""


def given_in(entry: Mapping[str, Any]) -> Given:
    metadata = entry.get("metadata")
    reasons = (
        [metadata[key] for key in REASON_KEYS if metadata.get(key)] if isinstance(metadata, dict) else []
    )
    reason = "".join(filter(str.isprintable, " ".join(str(reasons[0]).split()))) if reasons else ""
    return Given(bool(entry["compiled"]), bool(entry["correctness"]), reason[:MOST_REASON_CHARACTERS])


def entry_for(sample: int, score: Score) -> dict[str, Any]:
    device = {"hardware": score.device_name, "device": score.location}
    spread = dict(zip(("mean", "std", "min", "max", "num_trials"), score.spread or (), strict=False))
    ours = {"status": score.status, "grade": score.grade, "reason": score.reason, "speedup": score.speedup}
    return {
        "sample_id": sample,
        "compiled": score.compiled,
        "correctness": score.passed,
        "metadata": {**device, **ours, "constant_output": score.constant},
        "runtime": score.ms or NO_TIME,
        "runtime_stats": spread and {**spread, **device},
    }


def eval_results(level: Level) -> dict[str, Any]:
    return {
        str(problem): [entry_for(*item) for item in sorted(level[problem].items())]
        for problem in sorted(level)
    }


def pass_at_k_results(level: Level) -> dict[str, Any]:
    ks = values_of_k(level)
    return {
        "averages": {f"avg_pass@{k}": mean_pass_at(k, level) for k in ks},
        "metadata": {
            "total_problems": len(level),
            "problems_with_samples": len(level),
            "total_evaluated_samples": sum(map(len, level.values())),
            "total_correct_samples": sum(map(passes, level.values())),
            **{f"pass@{k}_count": sum(len(samples) >= k for samples in level.values()) for k in ks},
        },
        "problems": {
            str(problem): {
                "total_samples": len(samples),
                "correct_samples": passes(samples),
                **{f"pass@{k}": pass_at(k, samples) for k in sorted({min(k, len(samples)) for k in ks})},
            }
            for problem, samples in sorted(level.items())
        },
    }


def baseline_times(number: int, level: Level, problems: Mapping[int, list[Path]]) -> dict[str, Any]:
    """The reference's times beside each sample 0. Their script drops a problem that has no entry."""
    firsts = {problem: samples[0].reference_ms for problem, samples in level.items() if 0 in samples}
    times = {files[0].name: {"mean": firsts.get(problem) or NO_TIME} for problem, files in problems.items()}
    return {f"level{number}": times}


def read_verdicts(path: Path, level: int) -> dict[Place, Given]:
    """Early versions wrote one entry in place of a list."""
    try:
        if path.stat().st_size > MOST_RESULTS_BYTES:
            raise ValueError(f"it is larger than {MOST_RESULTS_BYTES >> 20} MiB")
        return {
            Place(level, int(problem), int(entry["sample_id"])): given_in(entry)
            for problem, entries in json.loads(path.read_bytes()).items()
            for entry in (entries if isinstance(entries, list) else [entries])
        }
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"{path} is not in the form of KernelBench's {EVAL_RESULTS}: {cause}") from None


def words_for(compiled: bool, correct: bool) -> str:
    return "correct" if correct else "not correct" if compiled else "not compiled"


def agree(given: Given, score: Score) -> bool:
    # KernelBench counts a sample that timed out as not compiled.
    both_timed_out = score.status == "timeout" and "timed out" in given.reason
    return both_timed_out or words_for(given.compiled, given.correct) == words_for(
        score.compiled, score.passed
    )


def our_reason(score: Score) -> str:
    """A sample that passed has a reason only for not being robust."""
    if not score.passed:
        return " ".join(score.reason.split())
    if score.errors is None:
        return "it passes the checks that are required"
    return "its error against float64 is {:.1e}, and the reference's {:.1e}".format(*score.errors)


def describe_differences(theirs: Mapping[Place, Given], ours: Mapping[Place, Score]) -> list[str]:
    both = sorted(theirs.keys() & ours.keys())
    lines = []
    for place in both:
        given, score = theirs[place], ours[place]
        if not agree(given, score):
            there = f"{words_for(given.compiled, given.correct)} there" + (
                given.reason and f" ({given.reason})"
            )
            here = score.status if score.status != "ok" else score.grade or "ok"
            lines.append(f"  {place}: {there}, {here} here: {our_reason(score)}")
    return [f"{len(lines)} of the {len(both)} verdicts that both have differ from the given ones.", *lines]
