"""bench_all on KernelBench-style files, on the CPU."""

import json
import os
import subprocess
import unittest

from support import EXAMPLES, FilesTest

PROBLEM = """
import torch
from torch import nn
import torch.nn.functional as F

class Model(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.layer = nn.Linear(width, width)
        self.shift = nn.Parameter(torch.randn(width))
        self.norm = nn.BatchNorm1d(width)

    def forward(self, x, order, scale):
        y = self.norm(self.layer(x)) + self.shift
        return F.softsign(y) * scale, y[:, order]

batch, half = 1 << 40, 8
width = 2 * half

def get_inputs():
    return [torch.rand(batch, width), torch.randperm(width), 0.5]

def get_init_inputs():
    return [width]
"""
COPY = PROBLEM.replace("class Model", "class ModelNew")
LAYER = "        self.layer = nn.Linear(width, width)\n"
SHIFT = "        self.shift = nn.Parameter(torch.randn(width))\n"
FORWARD = "        y = self.norm("
MODE = """
class Swap(torch.overrides.TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return (torch.tanh if function is F.softsign else function)(*args, **(kwargs or {}))

Swap().__enter__()
"""
LONG_SUMS = """
import torch

class Model(torch.nn.Module):
    def forward(self, x, y):
        return x @ y

def get_inputs():
    return [torch.rand(4, 1 << 15), torch.rand(1 << 15, 4)]

def get_init_inputs():
    return []
"""
SMALL = ["--problem=problem.py", "--device=cpu", "--set=batch=32"]


class PythonFiles(FilesTest):
    def setUp(self):
        super().setUp()
        self.write("problem.py", "\ufeff" + PROBLEM.replace("\n", "\r\n"))

    def test_a_report_cannot_replace_a_candidate_in_a_folder(self):
        candidate = self.write("kernels/mine.PY", COPY)
        done = self.call("--problem=problem.py", "--candidate=kernels", "--benchmark_out=kernels/mine.PY")
        self.assertEqual((done.returncode, candidate.read_text()), (2, COPY))
        self.assertIn("is a candidate in kernels", done.stderr)

    def test_names_that_are_not_utf8_stay_apart_and_replay(self):
        problem, folder = os.fsdecode(b"probl\xe8me.py"), os.fsdecode(b"d\xe9j\xe0")
        self.write(problem, PROBLEM)
        self.write(folder + os.fsdecode(b"/caf\xe9.py"), COPY)
        self.write(folder + os.fsdecode(b"/caf\xe8.py"), COPY.replace("* scale", "* scale * 2"))
        done = self.call(f"--problem={problem}", *SMALL[1:], f"--candidate={folder}", "--checks=own")
        self.expect(done.cases["caf%E9"], "ok")
        self.expect(done.cases["caf%E8"], "wrong")
        replay = done.cases["caf%E8"]["findings"][0]["replay"]
        subprocess.run(replay, shell=True, cwd=self.folder, capture_output=True, check=False)
        (again,) = json.loads((self.folder / "fusebench-replay.json").read_text())["cases"]
        self.assertEqual(
            (again["model"], again["candidate"], again["status"]), ("probl%E8me", "caf%E8", "wrong")
        )

    def test_the_budget_is_the_same_whether_or_not_the_case_is_timed(self):
        self.write("sums.py", LONG_SUMS)
        self.write("off.py", LONG_SUMS.replace("class Model", "class ModelNew").replace("@ y", "@ y * 1.001"))
        flags = ["--problem=sums.py", "--device=cpu", "--candidate=off.py", "--checks=own"]
        timed, untimed = (
            self.call(*flags, *more).cases["off"]["findings"][0]["message"] for more in ([], ["--check-only"])
        )
        self.assertRegex(timed, r"fp32 allows [0-9]")
        self.assertEqual(timed, untimed)

    def test_only_memory_that_a_candidate_keeps_is_watched_over_many_calls(self):
        self.write("sums.py", LONG_SUMS)
        copy = LONG_SUMS.replace("class Model", "class ModelNew")
        counted = 'print(file=open("calls", "a")) or x @ y'
        self.write("kernels/fresh.py", copy.replace("x @ y", counted))
        turning = "ring.append(ring.pop(0)) or torch.mm(x, y, out=ring[0])"
        self.write(
            "kernels/ring.py", copy.replace("x @ y", turning) + "ring = [torch.empty(0) for _ in range(9)]"
        )
        flags = ["--device=cpu", "--candidate=kernels", "--checks=overwritten", "--check-only"]
        cases = self.call("--problem=sums.py", *flags).cases
        self.expect(cases["fresh"], "ok")
        self.expect(cases["ring"], "wrong", "of an earlier call has changed")
        self.assertLess(len((self.folder / "calls").read_text()), 9)

    def test_set_sweeps_a_float_together_with_a_shape(self):
        source = PROBLEM.replace("torch.rand(batch, width)", "torch.rand(shape)").replace("0.5]", "scale]")
        self.write("problem.py", source + "shape, scale = (2, 2), 1\n")
        self.write("halves.py", COPY.replace("* scale", "* 0.5"))
        flags = [
            "--set=scale:shape=.5:5x16,1e-1:6x16",
            "--candidate=halves.py",
            "--check-only",
            "--checks=own",
        ]
        self.call(*SMALL[:2], *flags)
        cases = json.loads((self.folder / "report.json").read_text())["cases"]
        self.assertEqual(
            {case["shape"]: case["status"] for case in cases},
            {"documented+scale=0.5+shape=5x16": "ok", "documented+scale=0.1+shape=6x16": "wrong"},
        )

    def test_a_folder_gives_one_report_with_each_verdict(self):
        candidates = {
            "reordered": (
                COPY.replace(LAYER + SHIFT, SHIFT + LAYER).replace("torch.rand(batch", "bad(batch"),
                "ok",
                "",
            ),
            "packs": (
                COPY.replace(SHIFT, SHIFT + "        self.packed = self.shift.detach().clone()\n").replace(
                    "+ self.shift", "+ self.packed"
                ),
                "wrong",
                "misuses shift, or works from its own copy",
            ),
            "patches_torch": (COPY + "F.softsign = torch.tanh\n", "wrong", ""),
            "leaves_a_mode_on": (COPY + MODE, "wrong", "own:"),
            "no_tensor": (COPY.replace("y[:, order]", "None"), "wrong", "output"),
            "syntax": ("x = 1\ndef broken(:\n", "error", "def broken(:"),
            "no_class": (PROBLEM, "error", "does not define ModelNew"),
            "exits": (COPY.replace(FORWARD, "        raise SystemExit(0)\n" + FORWARD), "crashed", "code 0"),
            "says_why": (COPY + "raise SystemExit('no luck')\n", "crashed", "no luck"),
            "exits_early": ("raise SystemExit(3)\n", "crashed", "while loading exits_early.py"),
            "wants_gpu": (
                COPY.replace(FORWARD, "        assert x.is_cuda\n" + FORWARD),
                "skipped",
                "needs CUDA",
            ),
        }
        for name, (text, _, _) in candidates.items():
            self.write(f"many/{name}.py", text)
        done = self.call(*SMALL, "--set=half=4", "--candidate=many")
        self.assertEqual(done.returncode, 1, done.stderr)
        for name, (_, status, words) in candidates.items():
            with self.subTest(name):
                self.expect(done.cases[name], status, words)
        right = done.cases["reordered"]
        self.assertEqual(right["id"], "problem/documented+batch=32+half=4/cpu/fp32/reordered")
        self.assertNotIn("its own copy", str(right["notes"]))
        self.assertEqual(right["mode"], "train")
        self.assertEqual(right["work"]["flops"], 2 * 32 * 8 * 8)
        self.assertGreater(right["speedup"]["value"], 0)

    def test_a_problem_that_is_too_big_is_skipped_before_it_allocates(self):
        self.write("copy.py", COPY)
        done = self.call("--problem=problem.py", "--device=cpu", "--candidate=copy.py", "--check-only")
        self.assertEqual(done.returncode, 2)
        self.expect(done.cases["copy"], "skipped", " bytes")

    def test_compiling_has_its_own_deadline(self):
        self.write("slow.py", "import time\ntime.sleep(600)\n")
        done = self.call(*SMALL, "--candidate=slow.py", "--compile-timeout=0.5")
        self.expect(done.cases["slow"], "timeout", "--compile-timeout=0.5 while loading slow.py")

    def test_an_unknown_size_is_a_bad_call(self):
        done = self.call(*SMALL, "--candidate=torch.compile", "--set=depth=1")
        self.assertEqual(done.returncode, 2)
        self.assertIn("batch, half, width", done.stderr)

    def test_the_example_is_right_through_the_backward_pass(self):
        problem = f"--problem={EXAMPLES}/problems/linear_relu_divide.py"
        sizes = ["--set=batch=9", "--set=in_features=33", "--set=out_features=17"]
        done = self.call(
            problem, f"--candidate={EXAMPLES}/candidates", "--device=cpu", "--pass=backward", *sizes
        )
        self.expect(done.cases["in_place"], "ok")
        self.assertIn("gradient", done.cases["in_place"]["checks"])

    def test_torch_compile_is_a_candidate_for_a_built_in_model(self):
        done = self.call(
            "--candidate=torch.compile",
            "--device=cpu",
            "--shapes=ragged",
            "--benchmark_filter=^swish/.*compile",
        )
        self.expect(done.cases["torch.compile"], "ok")


if __name__ == "__main__":
    unittest.main()
