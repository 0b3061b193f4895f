#!/usr/bin/env python3
"""Records runs of the founding models with and without real extra work, for the gate's error rates.

Needs a full build, which tools/test makes. Other flags go to bench_all.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("FUSEBENCH_BUILD_DIR", ROOT / "build")).resolve()
CASES = "^(hardtanh|conv_transpose_subtract_tanh|linear_relu_divide)/.*/(fused|slowed)$"
# The tools derive these again from the runs.
SUMMARIES = {"reference_ms", "candidate_ms", "device_ms", "speedup", "achieved", "limit"}

Json = dict[str, Any]


def measure_round(folder: Path, flags: list[str], seconds: float) -> Json:
    """One fresh process for each case, as in a round of the gate, or as many as finish in time."""
    report = folder / "round.json"
    report.unlink(missing_ok=True)
    command = ["./bench_all", "--plugin=./libextra_work.so", "--checks=none", f"--benchmark_filter={CASES}"]
    try:
        subprocess.run([*command, *flags, f"--report={report.name}"], cwd=folder, timeout=seconds, check=True)
    except subprocess.TimeoutExpired:
        pass
    except subprocess.CalledProcessError as error:
        sys.exit(f"record_gate: bench_all exited with {error.returncode}")
    return json.loads(report.read_text()) if report.exists() else {"cases": []}


def add_round(recording: Json, fresh: Json) -> None:
    runs = {case["id"]: case["runs"] for case in recording["cases"]}
    for case in fresh["cases"]:
        runs[case["id"]] += case["runs"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("share", type=float, help="0.03 adds 3%% to each model's time")
    parser.add_argument("seconds", type=float, help="how long to record")
    parser.add_argument("recording", type=Path, help="the report to write")
    arguments, flags = parser.parse_known_args()
    os.environ["FUSEBENCH_EXTRA_WORK"] = str(arguments.share)
    deadline = time.monotonic() + arguments.seconds

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("bench_all", "libextra_work.so"):
            (folder / name).symlink_to(BUILD / name)
        recording = measure_round(folder, flags, arguments.seconds)
        if not recording.get("complete"):
            sys.exit(f"record_gate: one round takes more than {arguments.seconds:g} s")
        recording["cases"] = [
            {key: value for key, value in case.items() if key not in SUMMARIES} for case in recording["cases"]
        ]
        while True:
            arguments.recording.write_text(json.dumps(recording, separators=(",", ":")) + "\n")
            if (left := deadline - time.monotonic()) <= 0:
                return
            add_round(recording, measure_round(folder, flags, left))


if __name__ == "__main__":
    main()
