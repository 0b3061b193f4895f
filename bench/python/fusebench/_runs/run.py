"""A run folder: what is judged already, what is left, and the files that result."""

from __future__ import annotations

import hashlib
import shlex
import sys
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from os import PathLike
from pathlib import Path
from typing import Any

from fusebench_host.errors import UserError
from fusebench_host.files import ProblemFile

from . import kernelbench
from .folder import Place, RunFolder, Unfit
from .journal import Journal
from .outputs import replacing, write_json, write_report
from .pool import Pool
from .sample import Machine, Sample, Verdict, as_bytes, failure
from .scores import Level, Score, describe_level, score_of
from .settings import settings_from

Folder = str | PathLike[str]


class Run:
    def __init__(
        self,
        folder: Folder,
        *,
        problems: Folder,
        out: Folder,
        flags: Iterable[str] = (),
        ray: bool | str = False,
        compare: Folder | None = None,
        shard: tuple[int, int] = (1, 1),
    ) -> None:
        """Raises ValueError for a bad call, before anything is written."""
        self.flags, self.ray, self.shard = flags if isinstance(flags, str) else list(flags), ray, shard
        self.settings = settings_from(self.flags)
        self.folder = RunFolder(Path(folder).expanduser().absolute(), Path(problems).expanduser().absolute())
        self.out = Path(out).expanduser().absolute()
        self.places = sorted(self.folder.candidates)[shard[0] - 1 :: shard[1]]
        self.check_out()
        self.check_sizes()
        self.theirs = self.given_verdicts(compare)
        self.lines: dict[Place, tuple[int, int]] = {}  # in the journal
        self.scores: dict[Place, Score] = {}
        self.unsettled = 0
        self.reports: list[Path] = []

    def levels(self) -> list[int]:
        return sorted({place.level for place in self.folder.candidates})

    def check_out(self) -> None:
        for folder in (self.out, *(self.out / f"level{level}" for level in self.levels())):
            if folder.resolve().is_relative_to(self.folder.run.resolve()):
                raise ValueError(f"--out: {folder} is within RUN, which is never written to")

    def check_sizes(self) -> None:
        unknown = set(self.settings.sizes())
        for level, problem in {place[:2] for place in self.folder.candidates} if unknown else ():
            with suppress(UserError, OSError, SyntaxError, ValueError, RecursionError):
                self.folder.problem_source(level, problem)
                unknown -= set(ProblemFile(self.folder.problem_files(level, problem)[0]).sizes)
        if unknown:
            raise ValueError(f"--set: no problem of this run has '{min(unknown)}'")

    def given_verdicts(self, compare: Folder | None) -> dict[Place, kernelbench.Given] | None:
        """KernelBench's file names no level, so a run of several needs a folder with one for each."""
        given = self.folder.run if compare is None else Path(compare).expanduser()
        files = {level: given / f"level{level}" / kernelbench.EVAL_RESULTS for level in self.levels()}
        files = {level: file for level, file in files.items() if file.is_file()}
        single = given / kernelbench.EVAL_RESULTS if given.is_dir() else given
        if compare is None and not files and not single.is_file():
            return None
        try:
            if not files and len(self.levels()) > 1:
                raise ValueError(f"{single} names no level, and the run has several; give levelN/ folders")
            return {
                place: verdict
                for level, file in (files or {self.levels()[0]: single}).items()
                for place, verdict in kernelbench.read_verdicts(file, level).items()
            }
        except ValueError as error:
            if compare is not None:
                raise ValueError(f"--compare: {error}") from None
            print(f"fusebench: nothing to compare with: {error}", file=sys.stderr)
            return None

    def key(self, found: Sample | Unfit, machine: Machine) -> str:
        sample, why = (found.sample, found.why) if isinstance(found, Unfit) else (found, "")
        digest = hashlib.sha256(self.settings.digest())
        for part in (
            ascii((sample.name, sample.problem_name, why, machine.hardware())),
            sample.problem,
            sample.candidate,
        ):
            digest.update(hashlib.sha256(as_bytes(part)).digest())
        return digest.hexdigest()[:32]

    def note(self, place: Place, verdict: Verdict, line: tuple[int, int]) -> Verdict:
        self.lines[place] = line
        if verdict.outcome.cases:  # the filter may keep none
            self.scores[place] = score_of(verdict)
        self.unsettled += not verdict.outcome.lasts
        return verdict

    def verdicts(self) -> Generator[tuple[Verdict, bool], None, None]:
        """Each with whether it is new. The files are written however it ends."""
        with Pool(self.flags, ray=self.ray) as pool:
            self.out.mkdir(parents=True, exist_ok=True)
            with closing(Journal(self.out / "verdicts.jsonl")) as journal:
                try:
                    left = yield from self.recall(journal, pool.machines)
                    if left:
                        self.write(journal, pool.machines[0])  # or a kill would leave an earlier run's
                        yield from self.judge(left, journal, pool)
                finally:
                    self.write(journal, pool.machines[0])

    def recall(
        self, journal: Journal, machines: list[Machine]
    ) -> Generator[tuple[Verdict, bool], None, list[Place]]:
        """Returns what is left to judge."""
        kinds = list({machine.hardware(): machine for machine in machines}.values())
        left = []
        for place in self.places:
            found = self.folder.sample(place)
            sample = found.sample if isinstance(found, Unfit) else found
            keys = [self.key(found, machine) for machine in kinds]
            if line := next(filter(None, map(journal.lines.get, keys)), None):
                yield self.note(place, Verdict(sample, journal.read(line)), line), False
            elif isinstance(found, Unfit):
                outcome = failure(kinds[0], sample, "error", found.why)
                yield (
                    self.note(place, Verdict(sample, outcome), journal.add(keys[0], outcome, sync=False)),
                    True,
                )
            else:
                left.append(place)
        return left

    def judge(self, places: list[Place], journal: Journal, pool: Pool) -> Iterator[tuple[Verdict, bool]]:
        under_way: dict[str, Place] = {}

        def samples() -> Iterator[Sample]:
            for place in places:
                # One that has become unfit since it was first read is left for the next call.
                if isinstance(sample := self.folder.sample(place), Sample):
                    under_way[sample.name] = place
                    yield sample

        with closing(pool.judge(samples())) as verdicts:
            for verdict in verdicts:
                line = journal.add(self.key(verdict.sample, verdict.outcome.machine), verdict.outcome)
                yield self.note(under_way.pop(verdict.sample.name), verdict, line), True

    def by_level(self) -> dict[int, Level]:
        levels: dict[int, Level] = {}
        for place in sorted(self.scores):
            levels.setdefault(place.level, {}).setdefault(place.problem, {})[place.sample] = self.scores[
                place
            ]
        return levels

    def is_complete(self) -> bool:
        return len(self.lines) == len(self.places)

    def write(self, journal: Journal, machine: Machine) -> None:
        def cases() -> Iterator[dict[str, Any]]:
            return (case for place in sorted(self.lines) for case in journal.read(self.lines[place]).cases)

        words = [
            "fusebench",
            "run",
            str(self.folder.run),
            f"--problems={self.folder.problems_folder}",
            *self.flags,
        ]
        environment = {**machine.environment, "command": shlex.join(words).encode(errors="replace").decode()}
        header = {"schema_version": 1, "complete": self.is_complete(), "environment": environment}
        if self.shard[1] > 1:
            header["shard"] = {"index": self.shard[0], "count": self.shard[1]}
        self.reports = write_report(self.out, header, cases, len(self.lines))
        levels = self.by_level()
        for number in self.levels():
            folder, level = self.out / f"level{number}", levels.get(number, {})
            write_json(folder / kernelbench.EVAL_RESULTS, kernelbench.eval_results(level))
            write_json(folder / "pass_at_k_results.json", kernelbench.pass_at_k_results(level))
            times = kernelbench.baseline_times(number, level, self.folder.problems.get(number, {}))
            write_json(folder / "baseline_time.json", times)
        with replacing(self.out / "summary.txt") as file:
            file.write(self.summary() + "\n")

    def summary(self) -> str:
        parts = [
            describe_level(number, level, self.folder.problems.get(number, {}))
            for number, level in self.by_level().items()
        ]
        if self.theirs is not None:
            parts.append("\n".join(kernelbench.describe_differences(self.theirs, self.scores)))
        parts.append(f"Files that are not candidates: {self.folder.ignored} ignored.")
        return "\n\n".join(parts)


def run(
    folder: Folder,
    *,
    problems: Folder,
    out: Folder,
    flags: Iterable[str] = (),
    ray: bool | str = False,
    compare: Folder | None = None,
) -> Generator[Verdict, None, None]:
    """`fusebench run`, yielding each verdict: first those that `out` holds, then the rest as they finish."""
    verdicts = Run(folder, problems=problems, out=out, flags=flags, ray=ray, compare=compare).verdicts()

    def each() -> Generator[Verdict, None, None]:
        with closing(verdicts):
            yield from (verdict for verdict, _ in verdicts)

    return each()
