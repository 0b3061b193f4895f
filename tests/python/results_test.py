"""What comes back from `judge`: figures, words, tables and reports."""

import json
import subprocess
import unittest

import fusebench
import torch
from support import BUILD, FilesTest


def reference(x, weight):
    return torch.relu(x @ weight)


def clamps(x, weight):
    return (x @ weight).clamp_(min=0)


def linear(x, weight):
    return x @ weight


def inputs():
    return torch.rand(32, 64), torch.rand(64, 16)


class Timed(FilesTest):
    @classmethod
    def setUpClass(cls):
        cls.results = fusebench.judge(reference, {"clamps": clamps, "<b>linear": linear}, inputs)
        cls.right, cls.wrong = cls.results.values()

    def test_figures(self):
        low, high = self.right.interval
        self.assertTrue(0 < low <= self.right.speedup <= high)
        self.assertTrue(0 < self.right.error < 1e-6 and 0 < self.right.reference_error < 1e-6)
        self.assertEqual(
            self.right.case["work"], {"flops": 2 * 32 * 64 * 16, "bytes": 4 * (32 * 64 + 64 * 16 + 32 * 16)}
        )
        self.assertRegex(
            str(self.right), r"robust; [\d.]+x \([\d.]+ to [\d.]+\) over eager.*error.*% of the \w+ limit"
        )

    def test_the_profile(self):
        self.assertRegex(" ".join(kernel.name for kernel in self.right.kernels), "clamp")
        self.assertEqual(self.right.library_share, 1)
        self.assertIn("only calls PyTorch", self.right.feedback())
        self.assertIn(self.right.kernels[0].name[:80], self.right.feedback())

    def test_feedback_has_the_smallest_failing_input(self):
        self.assertRegex(self.wrong.feedback(), r"x \[1, 64\].*at \[0, \d+\] expected 0, got -")
        self.assertIn("Likely cause: it ignores a sign", self.wrong.feedback())

    def test_the_tools_read_a_saved_report(self):
        self.results.save(self.folder / "all.json")
        self.right.save(self.folder / "right.json")
        self.assertEqual(json.loads((self.folder / "all.json").read_text()), self.results.report())
        table = subprocess.check_output([BUILD / "bench_table", self.folder / "all.json"], text=True)
        self.assertRegex(table, r"clamps.*robust")
        for name, code in (("right.json", 0), ("all.json", 1)):
            gate = [BUILD / "bench_gate", "--min-speedup=.=0.0001", self.folder / name]
            self.assertEqual(subprocess.run(gate, capture_output=True, check=False).returncode, code)

    def test_a_notebook_shows_text_as_text(self):
        def raises(x, weight):
            raise ValueError("<script>" + "long " * 5000)

        result = fusebench.judge(reference, raises, inputs)
        self.assertEqual((result.status, result.grade), ("error", None))
        self.assertIn("&lt;script&gt;", result._repr_html_())
        self.assertLessEqual(len(result.feedback()), 1500)
        self.assertEqual(self.results._repr_html_().count("<tr>"), 3)


class OwnKernels(unittest.TestCase):
    def test_only_calling_pytorch_can_be_a_failure(self):
        given = (torch.randn(64, 64),)
        candidates = {"library": lambda x: x.clamp(-1, 1), "own": torch.ops.fusebench.hardtanh}
        results = fusebench.judge(torch.nn.functional.hardtanh, candidates, given, forbid_library_only=True)
        self.assertEqual([finding.check for finding in results["library"].findings], ["library_only"])
        self.assertEqual((results["library"].ok, results["library"].grade), (False, "robust"))
        self.assertEqual((results["own"].ok, results["own"].library_share), (True, 0))


class Assertions(unittest.TestCase):
    def test_a_wrong_candidate(self):
        with self.assertRaisesRegex(AssertionError, r"(?s)/linear\nWrong.*\[signed\].*expected 0"):
            fusebench.assert_equivalent(reference, {"clamps": clamps, "linear": linear}, inputs)

    def test_a_candidate_that_is_not_judged_does_not_pass(self):
        with self.assertRaisesRegex(AssertionError, "skipped"):
            fusebench.assert_equivalent(lambda x: x * torch.nan, torch.clone, (torch.randn(4, 4),))

    def test_one_that_is_only_correct_passes_with_a_warning_and_no_time(self):
        with self.assertWarnsRegex(UserWarning, "correct but not robust: .nonfinite"):
            result = fusebench.assert_equivalent(reference, lambda x, w: (x @ w).nan_to_num().relu(), inputs)
        self.assertEqual((result.grade, result.speedup), ("correct", None))


if __name__ == "__main__":
    unittest.main()
