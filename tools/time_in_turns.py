#!/usr/bin/env python3
"""Times many cases that are slow to compile. Several compile at once, and all stand still while one is timed.

Other flags are bench_all's. Nothing is checked, since a check's kernels could run on into another's timing.
"""

from __future__ import annotations

import argparse
import json
import shlex
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from queue import SimpleQueue
from typing import Any

from fusebench._server import Server
from fusebench_host.quiet import signal_sessions

Report = dict[str, Any]


def signal_servers(servers: set[Server], number: int) -> None:
    signal_sessions({server.process.pid for server in servers}, number)


class Servers:
    def __init__(self, count: int) -> None:
        self.all = {Server() for _ in range(count)}
        self.idle: SimpleQueue[Server] = SimpleQueue()
        for server in self.all:
            self.idle.put(server)
        self.turn = threading.Lock()
        self.timing: set[Server] = set()  # the one whose turn it is, and those that wait for theirs

    def report_for(self, flags: list[str]) -> Report:
        server = self.idle.get()

        def take_turn(stage: str) -> None:
            if stage == "timing" and server not in self.timing:
                self.timing.add(server)
                self.turn.acquire()
                signal_servers(self.all - {server}, signal.SIGSTOP)
                signal_servers({server}, signal.SIGCONT)

        try:
            return server.report_for(
                flags, take_turn, lambda text: print(text.decode(errors="replace"), end="", file=sys.stderr)
            )
        finally:
            if server in self.timing:
                self.timing.remove(server)
                if not self.timing:
                    signal_servers(self.all, signal.SIGCONT)
                self.turn.release()
            self.idle.put(server)

    def stop(self) -> None:
        signal_servers(self.all, signal.SIGCONT)
        for server in self.all:
            server.stop()


def calls_for(servers: Servers, flags: list[str], problems: Path | None) -> list[list[str]]:
    """The flags of one call for each case."""
    if problems is not None:
        return [[*flags, f"--problem={file}"] for file in sorted(problems.glob("*.py"))]
    listed = servers.report_for([*flags, "--benchmark_list_tests"])["cases"]
    return [[*flags, f"--benchmark_filter={case['id']}"] for case in listed]


def reports_of(servers: Servers, calls: list[list[str]]) -> Iterator[tuple[int, Report]]:
    """With the index of its call. One that fails comes again: the others may have held the memory it needed."""
    failed = []
    pool = ThreadPoolExecutor(len(servers.all))
    try:
        futures = {pool.submit(servers.report_for, call): index for index, call in enumerate(calls)}
        for future in as_completed(futures):
            yield futures[future], future.result()
            if any(case["status"] != "ok" for case in future.result()["cases"]):
                failed.append(futures[future])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for index in failed:
        yield index, servers.report_for(calls[index])


def joined(reports: dict[int, Report], calls: int) -> Report:
    first = next(iter(reports.values()))
    command = shlex.join(["tools/time_in_turns.py", *sys.argv[1:]])
    return first | {
        "complete": len(reports) == calls,
        "environment": first["environment"] | {"command": command},
        "cases": [case for index in sorted(reports) for case in reports[index]["cases"]],
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--problems", type=Path, help="a folder of problem files, in place of the built-in models"
    )
    parser.add_argument("--at-once", type=int, default=8, help="how many cases compile together (8)")
    parser.add_argument("--report", type=Path, default=Path("fusebench-report.json"))
    options, flags = parser.parse_known_args()
    if options.at_once < 1:
        parser.error("--at-once must be at least 1")

    servers = Servers(options.at_once)
    reports: dict[int, Report] = {}
    try:
        calls = calls_for(servers, [*flags, "--checks=none"], options.problems)
        if not calls:
            parser.error("there is no case to time")
        for index, report in reports_of(servers, calls):
            reports[index] = report
            options.report.write_text(json.dumps(joined(reports, len(calls)), indent=1))
            for case in report["cases"]:
                print(f"[{len(reports)}/{len(calls)}] {case['id']}: {case['status']}", file=sys.stderr)
    except (ValueError, OSError) as error:
        parser.error(str(error))
    finally:
        servers.stop()
    return int(any(case["status"] not in ("ok", "skipped") for case in joined(reports, len(calls))["cases"]))


if __name__ == "__main__":
    sys.exit(main())
