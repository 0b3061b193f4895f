"""A KernelBench run folder, and the folder of its problems."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

from fusebench_host.files import MOST_FILE_BYTES

from .sample import Sample

CANDIDATE = re.compile(
    r"level_([0-9]{1,9})_problem_([0-9]{1,9})_sample_([0-9]{1,9})_kernel\.py", re.IGNORECASE
)
LEVEL = re.compile(r"level([0-9]{1,9})", re.IGNORECASE)
PROBLEM = re.compile(r"([0-9]{1,9})_.*\.py", re.IGNORECASE)


class Place(NamedTuple):
    level: int
    problem: int
    sample: int

    def __str__(self) -> str:
        return f"level_{self.level}_problem_{self.problem}_sample_{self.sample}_kernel"


@dataclass(frozen=True)
class Unfit:
    """A sample that fails before anything runs."""

    sample: Sample
    why: str


def entries(folder: Path, what: str) -> list[str]:
    try:
        return sorted(os.listdir(folder))
    except OSError as error:
        raise ValueError(f"{what}: cannot read the folder {folder}: {error.strerror}") from None


def source_of(paths: list[Path]) -> bytes:
    path = paths[0]
    if len(paths) > 1:
        raise ValueError(f"{path} and {paths[1].name} have the same numbers")
    try:
        if not path.is_file():
            raise ValueError(f"cannot read {path}: it is no file, or a link to none")
        if path.stat().st_size > MOST_FILE_BYTES:
            raise ValueError(f"{path} is larger than {MOST_FILE_BYTES >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from None


class RunFolder:
    def __init__(self, run: Path, problems: Path) -> None:
        self.run = run
        self.candidates: dict[Place, list[str]] = defaultdict(list)
        self.ignored = 0
        for name in entries(run, "RUN"):
            if numbers := CANDIDATE.fullmatch(name):
                self.candidates[Place(*map(int, numbers.groups()))].append(name)
            else:
                self.ignored += 1
        if not self.candidates:
            raise ValueError(f"{run} has no file named like level_1_problem_1_sample_0_kernel.py")
        self.problems_folder = problems
        self.problems: dict[int, dict[int, list[Path]]] = {}  # by level and number
        for level in filter(None, map(LEVEL.fullmatch, entries(problems, "--problems"))):
            found = self.problems.setdefault(int(level[1]), {})
            for problem in filter(None, map(PROBLEM.fullmatch, entries(problems / level[0], "--problems"))):
                found.setdefault(int(problem[1]), []).append(problems / level[0] / problem[0])
        if not self.problems:
            advice = f"; give {problems.parent}" if LEVEL.fullmatch(problems.name) else ""
            raise ValueError(f"--problems: {problems} has no folder named like level1{advice}")
        self.problem_source = cache(self.read_problem)

    def problem_files(self, level: int, number: int) -> list[Path]:
        return self.problems.get(level, {}).get(number, [])

    def read_problem(self, level: int, number: int) -> bytes:
        if files := self.problem_files(level, number):
            return source_of(files)
        raise ValueError(
            f"it has no problem: there is no level{level}/{number}_*.py in {self.problems_folder}"
        )

    def sample(self, place: Place) -> Sample | Unfit:
        candidates = [self.run / name for name in self.candidates[place]]
        problems = self.problem_files(place.level, place.problem)
        name = (
            os.fsencode(problems[0].stem)[:200].decode("utf-8", "ignore")
            if problems
            else f"problem_{place.problem}"
        )
        sample = Sample(b"", b"", str(place), name, problems[0] if problems else None, candidates[0])
        try:
            problem = self.problem_source(place.level, place.problem)
            return replace(sample, problem=problem, candidate=source_of(candidates))
        except ValueError as error:
            return Unfit(sample, str(error))
