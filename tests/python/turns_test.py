"""tools/time_in_turns.py, on problems that log when they run."""

import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

TOOL = Path(__file__).parents[2] / "tools" / "time_in_turns.py"

PROBLEM = """
import torch


class Model(torch.nn.Module):
    def forward(self, x):
        with open({log!r}, "a") as log:
            log.write({letter!r})
        return x + 1


def get_inputs():
    return [torch.rand(8)]


def get_init_inputs():
    return []
"""

CANDIDATE = """
import torch


class ModelNew(torch.nn.Module):
    def forward(self, x):
        return 1 + x
"""


class Turns(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        (self.folder / "problems").mkdir()
        (self.folder / "candidate.py").write_text(CANDIDATE)

    def call(self, *flags):
        words = [
            sys.executable,
            "-B",
            TOOL,
            "--problems=problems",
            "--candidate=candidate.py",
            "--device=cpu",
        ]
        return subprocess.run([*words, *flags], cwd=self.folder, capture_output=True, text=True)

    def test_no_case_runs_while_another_is_timed(self):
        log = self.folder / "log"
        for letter in "ab":
            (self.folder / "problems" / f"{letter}.py").write_text(
                PROBLEM.format(log=str(log), letter=letter)
            )
        done = self.call("--at-once=2", "--benchmark_min_time=2000x", "--benchmark_min_warmup_time=1")
        self.assertEqual(done.returncode, 0, done.stderr)
        report = json.loads((self.folder / "fusebench-report.json").read_text())
        self.assertTrue(report["complete"])
        self.assertEqual(
            [(case["model"], case["status"]) for case in report["cases"]], [("a", "ok"), ("b", "ok")]
        )
        for letter in "ab":
            self.assertTrue(letter * 2000 in log.read_text(), f"the samples of {letter} were interrupted")

    def test_an_interrupted_run_goes_on(self):
        log, path = self.folder / "log", self.folder / "fusebench-report.json"
        (self.folder / "problems" / "a.py").write_text(PROBLEM.format(log=str(log), letter="a"))
        flags = ("--at-once=1", "--benchmark_min_time=6x")
        self.call(*flags)
        path.write_text(json.dumps(json.loads(path.read_text()) | {"complete": False}))
        (self.folder / "problems" / "b.py").write_text(PROBLEM.format(log=str(log), letter="b"))
        log.unlink()
        self.call(*flags)
        self.assertEqual(set(log.read_text()), {"b"})
        report = json.loads(path.read_text())
        self.assertEqual(
            (report["complete"], [case["model"] for case in report["cases"]]), (True, ["a", "b"])
        )

    def test_an_id_that_ends_another_is_timed_alone(self):
        flags = ["--device=cpu", "--at-once=1", "--benchmark_min_time=6x", "--benchmark_min_warmup_time=0"]
        flags.append("--benchmark_filter=^(linear_group_norm_)?hardtanh/.*/fused$")
        subprocess.run([sys.executable, "-B", TOOL, *flags], cwd=self.folder, check=True)
        report = json.loads((self.folder / "fusebench-report.json").read_text())
        self.assertEqual(
            [case["model"] for case in report["cases"]], ["hardtanh", "linear_group_norm_hardtanh"]
        )

    def test_an_empty_folder_is_named(self):
        done = self.call()
        self.assertEqual(done.returncode, 2)
        self.assertIn("no case to time", done.stderr)


if __name__ == "__main__":
    unittest.main()
