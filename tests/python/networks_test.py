"""tools/networks.py, with a stand-in for timm whose network is tiny."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import torch

TOOL = Path(__file__).parents[2] / "tools" / "networks.py"

TIMM = """
import os

import torch
from torch import nn


def create_model(name, **settings):
    if name != "resnet50":
        os._exit(7)
    return nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.ReLU())
"""


@unittest.skipIf(torch.__version__ < "2.4", "the backend needs torch 2.4")
class Networks(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def call(self, *flags):
        (self.folder / "timm.py").write_text(TIMM)
        path = os.pathsep.join([str(self.folder), *sys.path])
        return subprocess.run(
            [sys.executable, "-B", TOOL, "--device=cpu", "--small", "--precisions=default", *flags],
            cwd=self.folder,
            env={**os.environ, "PYTHONPATH": path},
            capture_output=True,
            text=True,
        )

    def test_a_crash_loses_no_other_figures(self):
        done = self.call("--networks=vit,resnet")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertIn("- vit, default, fusebench: its process ended with 7", done.stdout)
        self.assertRegex(done.stdout, r"\| resnet \| default( \| [\d.]+){3}( \| [\d.]+x){2} \|")
        sides = json.loads((self.folder / "fusebench-networks.json").read_text())["rows"][1]["sides"]
        self.assertEqual([len(side["samples_ms"]) for side in sides.values()], [10] * 3)
        self.assertTrue(all(0 < side["error"] < 1e-5 for side in sides.values()), sides)
        self.assertIn("fused conv2d", sides["fusebench"]["plan"][0])

    def test_a_bad_flag_is_named_before_anything_is_compiled(self):
        for flag, words in (("--networks=vgg", "'vgg' is none of"), ("--report=absent/x.json", "--report")):
            done = self.call(flag)
            self.assertEqual(done.returncode, 2)
            self.assertIn(words, done.stderr.splitlines()[-1])


if __name__ == "__main__":
    unittest.main()
