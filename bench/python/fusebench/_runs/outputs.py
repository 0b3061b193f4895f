"""Writing a run's files, a case at a time."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

MOST_SAMPLES_IN_FULL = 2000
PAIRS_KEPT = 9
SHARD_BYTES = 256 << 20  # half of what the tools read
MOST_HEADER_BYTES = 1 << 20
PAIRED = (("reference_ms", "candidate_ms"), ("reference_device_ms", "candidate_device_ms"))


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """In one step, so that a reader never sees half a file."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        path.parent.mkdir(exist_ok=True)
        with draft.open("w", encoding="utf-8", errors="replace") as file:
            yield file
        os.replace(draft, path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def write_json(path: Path, content: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(content) + "\n")


def thinned(case: dict[str, Any]) -> dict[str, Any]:
    """Keeps pairs at even steps through their ratios, the median among them. Summaries stay as they are."""
    for run in case.get("runs", []):
        for reference, candidate in PAIRED:
            pairs = sorted(
                zip(run.get(reference, []), run.get(candidate, []), strict=False),
                key=lambda p: p[0] / (p[1] or 1),
            )
            if len(pairs) > PAIRS_KEPT:
                kept = [pairs[(2 * step + 1) * len(pairs) // (2 * PAIRS_KEPT)] for step in range(PAIRS_KEPT)]
                run[reference], run[candidate] = map(list, zip(*kept, strict=True))
    return case


def numbered(cases: Iterable[dict[str, Any]], thins: bool) -> Iterator[tuple[int, str]]:
    """Each case as text, with the number of its file."""
    number, size = 1, 0
    for case in cases:
        text = json.dumps(thinned(case) if thins else case, separators=(",", ":"))
        if size and size + len(text) > SHARD_BYTES:
            number, size = number + 1, 0
        size += len(text)
        yield number, text


def is_shard(path: Path, index: int) -> bool:
    """Whether `write_report` gave it this name. People number their copies of a report in the same way."""
    with path.open("rb") as file:
        header = file.readline(MOST_HEADER_BYTES)
    return re.search(rb'"shard": {"index": %d, "count": \d+, "total_cases"' % index, header) is not None


def write_report(
    out: Path, header: dict[str, Any], cases: Callable[[], Iterable[dict[str, Any]]], samples: int
) -> list[Path]:
    """report.json and, for what would be too large, its further shards. `cases` is called twice."""
    thins = samples > MOST_SAMPLES_IN_FULL
    numbers = [number for number, _ in numbered(cases(), thins)]
    count = max(numbers, default=1)
    paths = [
        out / ("report.json" if number == 1 else f"report-{number}.json") for number in range(1, count + 1)
    ]
    shards = itertools.groupby(numbered(cases(), thins), key=lambda item: item[0])
    for index, path in enumerate(paths, 1):
        shard = {"shard": {"index": index, "count": count, "total_cases": len(numbers)}} if count > 1 else {}
        with replacing(path) as file:
            file.write(json.dumps({**header, **shard})[:-1] + ', "cases": [')
            for position, (_, text) in enumerate(next(shards, (0, iter(())))[1]):
                file.write(f"{',' if position else ''}\n{text}")
            file.write("\n]}\n")
    for index in itertools.count(count + 1):
        if not (stale := out / f"report-{index}.json").is_file():
            break
        if is_shard(stale, index):
            stale.unlink()
    return paths
