"""--candidate=fused for a Python problem. FUSEBENCH_TEST_DEVICE=cuda runs it on the GPU."""

import os
import unittest

import torch
from support import EXAMPLES, FilesTest

DEVICE = os.environ.get("FUSEBENCH_TEST_DEVICE", "cpu")


class FusedCandidate(FilesTest):
    @unittest.skipIf(torch.__version__ < "2.4", "the backend needs torch 2.4")
    def test_a_python_problem_is_fused_and_its_plan_reported(self):
        problem = EXAMPLES / "problems" / "linear_relu_divide.py"
        sizes = ("--set=batch=64", "--set=in_features=96", "--set=out_features=80")
        done = self.call(f"--problem={problem}", "--candidate=fused", f"--device={DEVICE}", *sizes)
        self.expect(done.cases["fused"], "ok")
        self.assertEqual(done.cases["fused"]["grade"], "robust")
        self.assertIn("fused linear: Relu(y) Multiply(%0, 0.5) -> [64, 80]", done.cases["fused"]["plan"])

    @unittest.skipIf(torch.__version__ >= "2.4", "this torch has the backend")
    def test_the_fused_candidate_is_skipped(self):
        problem = EXAMPLES / "problems" / "linear_relu_divide.py"
        sizes = ("--set=batch=4", "--set=in_features=8", "--set=out_features=8")
        done = self.call(f"--problem={problem}", "--candidate=fused", "--device=cpu", *sizes)
        self.expect(done.cases["fused"], "skipped", "needs torch 2.4")


if __name__ == "__main__":
    unittest.main()
