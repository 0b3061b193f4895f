"""Times whole networks in eager, with torch.compile, and with backend="fusebench".

Every variant compiles in a process of its own, all at once. They are then timed one at a time.
The exit code is 1 if any failed. It needs fusebench, timm and transformers.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import math
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from network_side import NETWORKS, PRECISIONS, SIDES, Variant, serve

WARM_UP_TURNS = 2
TIMED_TURNS = 10


class Worker:
    """A variant's process. Once it has failed, `result` says why, and every answer is None."""

    def __init__(self, variant: Variant) -> None:
        self.variant = variant
        self.result: dict[str, Any] = {}
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=serve, args=(variant, theirs))
        self.process.start()
        theirs.close()

    def request(self, what: str) -> None:
        # If the process has ended, its answer will say so.
        with contextlib.suppress(OSError):
            self.pipe.send(what)

    def answer(self, seconds: float) -> Any:
        if "failure" in self.result:
            return None
        try:
            value, failure = self.pipe.recv() if self.pipe.poll(seconds) else (None, "it passed its deadline")
        except (EOFError, OSError):
            self.process.join(5)
            value, failure = None, f"its process ended with {self.process.exitcode}"
        if failure is not None:
            self.result["failure"] = failure
            self.stop()
        return value

    def ask(self, what: str, seconds: float) -> Any:
        self.request(what)
        return self.answer(seconds)

    def stop(self) -> None:
        self.process.kill()
        self.process.join()


def prepare(workers: Sequence[Worker], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for worker in workers:
        worker.request("prepare")
    for worker in workers:
        worker.result.update(worker.answer(max(0, deadline - time.monotonic())) or {})


def first_answer(workers: Sequence[Worker], what: str, seconds: float) -> Any:
    return next(filter(None, (worker.ask(what, seconds) for worker in workers)), None)


def time_in_turns(sides: Sequence[Worker], seconds: float) -> None:
    for turn in range(WARM_UP_TURNS + TIMED_TURNS):
        # Each side comes after each other one, so that none always meets a device that is hot.
        for worker in sides if turn % 2 == 0 else [sides[0], *reversed(sides[1:])]:
            ms = worker.ask("milliseconds", seconds)
            if ms is not None and turn >= WARM_UP_TURNS:
                worker.result.setdefault("samples_ms", []).append(ms)
    for worker in sides:
        if "failure" not in worker.result:
            worker.result["ms"] = statistics.median(worker.result["samples_ms"])


def measure_errors(sides: Sequence[Worker], seconds: float) -> None:
    outputs = [worker.ask("output", seconds) for worker in sides]
    exact = first_answer(sides, "exact_output", seconds)
    for worker, output in zip(sides, outputs, strict=True):
        if output is None or exact is None:
            continue
        error = math.dist(output, exact) / math.hypot(*exact)
        if math.isfinite(error):
            worker.result["error"] = error
        else:
            worker.result["failure"] = "its output is not finite"


def table(rows: Sequence[dict[str, Any]]) -> str:
    lines = [
        "| Network | Precision | Eager, ms | torch.compile, ms | Ours, ms | Speedup over eager "
        "| Over torch.compile | Error: eager / torch.compile / ours |",
        "|---|---|--:|--:|--:|--:|--:|--:|",
    ]
    failures = []
    for row in rows:
        results = [row["sides"][side] for side in SIDES]
        *rivals, ours = times = [None if "failure" in result else result["ms"] for result in results]
        cells = [row["network"], row["precision"], *(f"{ms:.2f}" if ms else "failed" for ms in times)]
        cells += [f"{rival / ours:.2f}x" if rival and ours else "" for rival in rivals]
        cells.append(" / ".join(f"{result['error']:.1e}" if "error" in result else "-" for result in results))
        lines.append(f"| {' | '.join(cells)} |")
        failures += [
            f"- {row['network']}, {row['precision']}, {side}: {' '.join(result['failure'].split())[:300]}"
            for side, result in row["sides"].items()
            if "failure" in result
        ]
    return "\n".join([*lines, "", *failures]).rstrip()


def some_of(allowed: Sequence[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in allowed]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(allowed)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, allowed in (("--networks", NETWORKS), ("--precisions", PRECISIONS)):
        parser.add_argument(flag, type=some_of(allowed), default=allowed, metavar=",".join(allowed))
    parser.add_argument("--device", choices=("cuda", "cpu"), help="default: cuda if usable")
    parser.add_argument("--small", action="store_true", help="few layers and small inputs, for a CPU")
    parser.add_argument("--report", type=Path, default=Path("fusebench-networks.json"))
    parser.add_argument("--compile-timeout", type=float, default=300, help="seconds, for all together")
    parser.add_argument("--timeout", type=float, default=60, help="seconds, for each later step")
    flags = parser.parse_args()
    flags.device = flags.device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        flags.report.open("a").close()
    except OSError as error:
        parser.error(f"--report: {error}")
    return flags


def main() -> int:
    flags = parse_flags()
    start = time.monotonic()
    # Left alone, each process would start one compiler for every core.
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", str(max(1, len(os.sched_getaffinity(0)) // 4)))
    report: dict[str, Any] = {"torch": torch.__version__, "small": flags.small, "device": None, "rows": []}
    groups = {
        (network, precision): [
            Worker(Variant(network, precision, side, flags.device, flags.small)) for side in SIDES
        ]
        for network in flags.networks
        for precision in flags.precisions
    }
    workers = [worker for sides in groups.values() for worker in sides]
    try:
        prepare(workers, flags.compile_timeout)
        print(f"compiled after {time.monotonic() - start:.0f} s", file=sys.stderr)
        report["device"] = first_answer(workers, "device_name", flags.timeout)
        for (network, precision), sides in groups.items():
            time_in_turns(sides, flags.timeout)
            measure_errors(sides, flags.timeout)
            results = {worker.variant.side: worker.result for worker in sides}
            report["rows"].append({"network": network, "precision": precision, "sides": results})
            flags.report.write_text(json.dumps(report, indent=1) + "\n")
    finally:
        for worker in workers:
            worker.process.kill()
    print(f"{table(report['rows'])}\n\n{report['device']}, torch {report['torch']}.")
    print(f"done after {time.monotonic() - start:.0f} s", file=sys.stderr)
    return int(any("failure" in worker.result for worker in workers))


if __name__ == "__main__":
    sys.exit(main())
