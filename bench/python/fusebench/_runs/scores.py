"""KernelBench's figures for one level."""

from __future__ import annotations

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass

from .sample import Verdict

FAST_P = (0, 0.5, 0.8, 1, 1.5, 2)
USUAL_K = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


@dataclass(frozen=True, slots=True)
class Score:
    """What the figures need of a verdict."""

    compiled: bool
    passed: bool
    grade: str | None
    status: str
    reason: str
    constant: bool
    device_name: str
    location: str
    speedup: float | None = None
    lowest_speedup: float | None = None
    ms: float | None = None
    reference_ms: float | None = None
    spread: tuple[float, float, float, float, int] | None = None  # mean, deviation, least, most, count
    errors: tuple[float, float] | None = None  # the sample's and the reference's
    timed_under_load: bool = False


Level = dict[int, dict[int, Score]]  # by problem and sample


def score_of(verdict: Verdict) -> Score:
    cases = verdict.outcome.cases
    case = min(cases, key=lambda case: case["status"] == "ok")
    failures = case["findings"] or [note for note in case["notes"] if note.get("grade")]
    speedup = case.get("speedup", {})
    errors = tuple(case.get("error", {}).get(side) for side in ("candidate", "reference"))
    times = [ms for run in case.get("runs", []) for ms in run["candidate_ms"]]
    mean = statistics.fmean(times) if times else 0
    deviation = math.sqrt(statistics.fmean((ms - mean) ** 2 for ms in times)) if times else 0
    return Score(
        compiled=verdict.compiled,
        passed=verdict.ok,
        grade=verdict.grade,
        status=case["status"],
        reason=f"[{failures[0]['check']}] {failures[0]['message'][:400]}" if failures else "",
        constant=any(case.get("constant_output") for case in cases),
        device_name=case["device_name"],
        location=case["location"],
        speedup=speedup.get("value"),
        lowest_speedup=speedup.get("low"),
        ms=case.get("candidate_ms"),
        reference_ms=case.get("reference_ms"),
        spread=(mean, deviation, min(times), max(times), len(times)) if times else None,
        errors=None if None in errors else errors,
        timed_under_load=any(note["check"] == "load" for note in case["notes"]),
    )


def passes(samples: dict[int, Score]) -> int:
    return sum(score.passed for score in samples.values())


def pass_at(k: int, samples: dict[int, Score]) -> float:
    """The chance that one of k samples, drawn without replacement, passes."""
    return 1 - math.comb(len(samples) - passes(samples), k) / math.comb(len(samples), k)


def mean_pass_at(k: int, level: Level) -> float:
    """Over the problems that have a sample. One with fewer than k counts as failed."""
    return sum(pass_at(k, samples) for samples in level.values() if len(samples) >= k) / (len(level) or 1)


def values_of_k(level: Level) -> list[int]:
    most = max(map(len, level.values()), default=1)
    return sorted({most, *(k for k in USUAL_K if k <= most)})


def figures(level: Level, problems: int) -> list[str]:
    firsts = [samples[0] for samples in level.values() if 0 in samples and samples[0].passed]

    def shares(speedups: Iterable[float | None]) -> str:
        known = [speedup for speedup in speedups if speedup is not None]
        return "".join(f"{sum(speedup > p for speedup in known) / problems:8.1%}" for p in FAST_P)

    lines = ["  ".join(f"pass@{k} {mean_pass_at(k, level):.1%}" for k in values_of_k(level))] if level else []
    if any(score.speedup is None for score in firsts):
        return [*lines, "no fast_p, since nothing was timed"]
    return [
        f"{'p':24}" + "".join(f"{p:8g}" for p in FAST_P),
        f"{'fast_p':24}" + shares(score.speedup for score in firsts),
        f"{'whole interval above p':24}" + shares(score.lowest_speedup for score in firsts),
        *lines,
    ]


def describe_level(number: int, level: Level, known_problems: Iterable[int]) -> str:
    problems = len({*known_problems, *level})
    scores = [score for samples in level.values() for score in samples.values()]
    counts = {
        "compile": sum(score.compiled for score in scores),
        "correct": sum(score.grade in ("correct", "robust") for score in scores),
        "robust": sum(score.grade == "robust" for score in scores),
        "skipped": sum(score.status == "skipped" for score in scores),
    }
    lines = [", ".join(f"{count} {what}" for what, count in counts.items()), *figures(level, problems)]
    if loaded := sum(score.timed_under_load for score in scores):
        lines.append(
            f"Other work had the cores while {loaded} of the samples were timed; those times say little."
        )
    constant = sorted(
        problem for problem, samples in level.items() if any(s.constant for s in samples.values())
    )
    if not constant:
        lines.append("No problem that ran has a constant output.")
    else:
        lines.append(f"Without the problems whose output is constant ({', '.join(map(str, constant))}):")
        rest = {problem: samples for problem, samples in level.items() if problem not in constant}
        left = problems - len(constant)
        lines += [f"  {line}" for line in (figures(rest, left) if left else ["none is left"])]
    return "\n  ".join(
        [f"Level {number}: {len(scores)} samples, for {len(level)} of {problems} problems", *lines]
    )
