"""Samples in memory, builds made ahead, and devices that fail."""

import inspect
import os
import threading
import unittest
from contextlib import closing
from pathlib import Path
from unittest import mock

import fusebench
from fusebench._runs import local
from fusebench._runs.builder import Builder
from fusebench._runs.settings import settings_from
from fusebench._runs.station import Station
from fusebench_host.quiet import Quiet
from runs import PROBLEM, QUICK, RIGHT, WRONG, RunTest, candidate, wait_until
from support import LOAD_INLINE
from torch.utils.cpp_extension import load_inline

BUILDS = LOAD_INLINE + 'load_inline("tiny", "int f() { return %s; }", is_python_module=False, **lean)\n'
# For each build, it notes the GPUs that it could have seen.
NOTING_COMPILER = """#!/bin/sh
case "$*" in *main.cpp*) echo "${CUDA_VISIBLE_DEVICES-any}." >> %s;; esac
exec c++ "$@"
"""
# It refuses negative values, and has a sentinel.
LOSS = """
import torch

class Model(torch.nn.Module):
    def forward(self, x, labels):
        print(file=open("%s", "a"))
        assert not (x < 0).any()
        return torch.nn.functional.cross_entropy(x, labels)

def get_inputs():
    return [torch.rand(64, 16), torch.randint(16, (64,))]

def get_init_inputs():
    return []
"""
# In a process group of its own, as load_inline's compilers are.
SPAWNS = """
import os, subprocess  # in place of load_inline
subprocess.run("echo $$ > %s; sleep 600", shell=True, preexec_fn=os.setpgrp)
"""


def sample(name, formula, preamble=""):
    return fusebench.Sample(PROBLEM, candidate(formula, preamble), name)


class FailingStation(Station):
    """A CPU that stands for a GPU, which stops answering once a file with its name exists."""

    def __init__(self, gpu):
        super().__init__(None)
        self.location = gpu
        self.scratch.environment = lambda known=self.scratch.environment: {**known(), "BROKEN_IF": gpu}

    def why_unfit(self):
        return "it fell off the bus" if os.path.exists(self.location) else super().why_unfit()


class Pools(RunTest):
    def setUp(self):
        super().setUp()
        self.compiles = self.write("compiles", "")
        self.write("noting-g++", NOTING_COMPILER % self.compiles).chmod(0o755)
        changes = {
            "TORCH_EXTENSIONS_DIR": str(self.folder / "extensions"),
            "CXX": str(self.folder / "noting-g++"),
        }
        patch = mock.patch.dict(os.environ, changes)
        patch.start()
        self.addCleanup(patch.stop)

    def test_sources_in_memory_are_built_ahead_once(self):
        samples = [
            sample("built", RIGHT, BUILDS % 1),
            sample("broken", RIGHT, BUILDS % "missing"),
            sample("wrong", WRONG),
        ]
        with fusebench.Pool(QUICK) as pool:
            verdicts = {verdict.sample.name: verdict for verdict in pool.judge(samples)}
            # Where torch has no `no_implicit_headers`, the failure is repeated with the stock header.
            compiles = ["."] * (
                2 if "no_implicit_headers" in inspect.signature(load_inline).parameters else 3
            )
            self.assertEqual(self.compiles.read_text().split(), compiles)
            (again,) = pool.judge([sample("again", RIGHT, BUILDS % 1)])
            self.assertEqual(self.compiles.read_text().split(), compiles)

            # An abandoned batch leaves the pool usable.
            hangs = sample("hangs", RIGHT, "import time; time.sleep(600)")
            with closing(pool.judge([sample("first", WRONG), hangs])) as abandoned:
                next(abandoned)
            self.assertEqual([verdict.grade for verdict in pool.judge([sample("last", WRONG)])], ["wrong"])
        outcomes = {name: (verdict.compiled, verdict.grade) for name, verdict in verdicts.items()}
        self.assertEqual(
            outcomes, {"built": (True, "robust"), "broken": (False, None), "wrong": (True, "wrong")}
        )
        self.assertIn("missing", verdicts["broken"].feedback())
        self.assertGreater(again.speedup, 0)
        self.assertNotIn("replay", verdicts["wrong"].outcome.cases[0]["findings"][0])

    def test_the_samples_of_a_problem_share_its_control_time(self):
        slow = PROBLEM.replace("return torch.relu", "__import__('time').sleep(0.02); return torch.relu")
        samples = [fusebench.Sample(problem, candidate(RIGHT)) for problem in (slow, slow, slow + " ")]
        with fusebench.Pool([*QUICK, "--checks=own,control"]) as pool:
            controls = [verdict.outcome.cases[0]["runs"][0]["control_ms"] for verdict in pool.judge(samples)]
        self.assertEqual(controls[0], controls[1])
        self.assertNotEqual(controls[1], controls[2])

    def test_the_samples_of_a_problem_share_its_domain(self):
        calls = self.folder / "calls"
        problem = LOSS % calls
        ignores_nothing = problem.replace("Model(", "ModelNew(").replace(
            "labels)\n", "labels.clamp(min=0))\n"
        )
        seen = []
        with fusebench.Pool(["--device=cpu", "--check-only", "--checks=own,control,signed,edges"]) as pool:
            for _ in range(2):
                calls.write_text("")
                (verdict,) = pool.judge([fusebench.Sample(problem, ignores_nothing)])
                notes = [note["message"] for note in verdict.outcome.cases[0]["notes"]]
                seen.append((len(calls.read_text()), verdict.ok, notes))
        self.assertLess(seen[1][0], seen[0][0])
        self.assertEqual(seen[1][1:], seen[0][1:])
        self.assertIn("ignore_index", str(seen[1]))

    def test_a_device_that_stops_answering_is_retired_and_no_sample_is_blamed_for_one(self):
        gpus = [str(self.folder / name) for name in ("broken", "second", "third", "fourth")]
        Path(gpus[0]).touch()
        fails_if_broken = "import os\nif os.path.exists(os.environ['BROKEN_IF']): os.abort()\n"
        killer = sample("killer", RIGHT, "import os\nopen(os.environ['BROKEN_IF'], 'w')\nos.abort()\n")
        with (
            mock.patch.multiple(local, Station=FailingStation, visible_gpus=lambda: gpus),
            fusebench.Pool(["--check-only", "--checks=own"]) as pool,
        ):
            verdicts = list(pool.judge(sample(f"right{i}", RIGHT, fails_if_broken) for i in range(4)))
            self.assertEqual([verdict.ok for verdict in verdicts], [True] * 4)
            self.assertEqual({verdict.outcome.machine.location for verdict in verdicts}, set(gpus[1:]))
            (verdict,) = pool.judge([killer])
            self.assertIn("2 devices stopped answering", verdict.feedback())
            with self.assertRaisesRegex(RuntimeError, "every device"):
                list(pool.judge([killer]))

    def test_a_build_stands_still_during_a_timing_and_ends_with_its_owner(self):
        noted = self.folder / "pid"
        spawns = SPAWNS % noted
        builder, quiet = Builder(settings_from([]), ""), Quiet()
        thread = threading.Thread(target=builder.build, args=[sample("slow", RIGHT, spawns)])
        thread.start()
        wait_until(lambda: noted.exists() and noted.read_text())

        def state():
            try:
                return Path(f"/proc/{noted.read_text().strip()}/stat").read_text().split()[2]
            except (FileNotFoundError, ProcessLookupError):
                return "Z"

        for is_timing, wanted in [(True, "T"), (False, "S"), (True, "T")]:
            quiet.ask(is_timing)
            wait_until(lambda wanted=wanted: state() == wanted)
        builder.stop()
        thread.join()
        builder.close()
        quiet.ask(False)
        wait_until(lambda: state() == "Z")


if __name__ == "__main__":
    unittest.main()
