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
from collections.abc import Iterable, Iterator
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

    def begin_turn(self, server: Server) -> None:
        if server not in self.timing:
            self.timing.add(server)
            self.turn.acquire()
            signal_servers(self.all - {server}, signal.SIGSTOP)
            signal_servers({server}, signal.SIGCONT)

    def end_turn(self, server: Server) -> None:
        if server in self.timing:
            self.timing.remove(server)
            if not self.timing:
                signal_servers(self.all, signal.SIGCONT)
            self.turn.release()

    def report_for(self, flags: list[str]) -> Report:
        server = self.idle.get()
        try:
            report = server.report_for(
                flags,
                lambda stage: (self.begin_turn if stage == "timing" else self.end_turn)(server),
                lambda text: print(text.decode(errors="replace"), end="", file=sys.stderr),
            )
        finally:
            self.end_turn(server)
            self.idle.put(server)
        for case in report["cases"]:  # These are measured after the turn.
            case.pop("ceilings", None)
            case.pop("limit", None)
        return report

    def stop(self) -> None:
        signal_servers(self.all, signal.SIGCONT)
        for server in self.all:
            server.stop()


def calls_for(servers: Servers, flags: list[str], problems: Path | None) -> dict[str, list[str]]:
    """The flags of each call, by its case's id or its problem's name."""
    if problems is not None:
        return {file.stem: [*flags, f"--problem={file}"] for file in sorted(problems.glob("*.py"))}
    listed = servers.report_for([*flags, "--benchmark_list_tests"])["cases"]
    return {case["id"]: [*flags, f"--benchmark_filter=^{case['id']}$"] for case in listed}


def finished(path: Path, command: str, names: Iterable[str]) -> dict[str, Report]:
    """What the same command had timed when it was interrupted."""
    earlier = json.loads(path.read_text()) if path.is_file() else {}
    if earlier.get("complete", True) or earlier["environment"]["command"] != command:
        return {}
    timed = [case for case in earlier["cases"] if case["status"] == "ok"]
    cases = {name: [case for case in timed if name in (case["id"], case["model"])] for name in names}
    return {name: earlier | {"cases": found} for name, found in cases.items() if found}


def reports_of(servers: Servers, calls: dict[str, list[str]]) -> Iterator[tuple[str, Report]]:
    """A call that fails comes again at the end: the others may have held the memory that it needed."""
    failed = []
    pool = ThreadPoolExecutor(len(servers.all))
    try:
        futures = {pool.submit(servers.report_for, call): name for name, call in calls.items()}
        for future in as_completed(futures):
            yield futures[future], future.result()
            if any(case["status"] != "ok" for case in future.result()["cases"]):
                failed.append(futures[future])
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for name in failed:
        yield name, servers.report_for(calls[name])


def time_all(servers: Servers, calls: dict[str, list[str]], path: Path) -> bool:
    """Returns whether no case failed."""
    command = shlex.join(["tools/time_in_turns.py", *sys.argv[1:]])
    reports = finished(path, command, calls)
    cases: list[dict[str, Any]] = []
    for name, report in reports_of(servers, {name: calls[name] for name in calls if name not in reports}):
        reports[name] = report
        cases = [case for known in calls if known in reports for case in reports[known]["cases"]]
        environment = report["environment"] | {"command": command}
        whole = report | {"complete": len(reports) == len(calls), "environment": environment, "cases": cases}
        path.write_text(json.dumps(whole, indent=1))
        for case in report["cases"]:
            print(f"[{len(reports)}/{len(calls)}] {case['id']}: {case['status']}", file=sys.stderr)
    return all(case["status"] in ("ok", "skipped") for case in cases)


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
    try:
        calls = calls_for(servers, [*flags, "--checks=none"], options.problems)
        if not calls:
            parser.error("there is no case to time")
        return 0 if time_all(servers, calls, options.report) else 1
    except (ValueError, OSError) as error:
        parser.error(str(error))
    except KeyboardInterrupt:
        print("interrupted: the same command goes on from here", file=sys.stderr)
        return 128 + signal.SIGINT
    finally:
        servers.stop()


if __name__ == "__main__":
    sys.exit(main())
