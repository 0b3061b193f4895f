"""The parts of a run that need no verdict: its flags, its keys, its figures and its files."""

import errno
import itertools
import json
import random
import statistics
import subprocess
import unittest
from contextlib import closing
from dataclasses import replace
from unittest import mock

from fusebench._runs import kernelbench, outputs, scores
from fusebench._runs.folder import Place
from fusebench._runs.journal import Journal
from fusebench._runs.run import Run
from fusebench._runs.sample import Machine, Sample, Verdict, failure
from runs import PROBLEM, RIGHT, RunTest, name_of
from support import BUILD

MACHINE = Machine(
    {"device_name": "A", "driver_version": "1", "torch_version": "2", "fusebench_version": "3"},
    "host:cpu",
    {"id": "m/documented/cpu/default/c", "shape": "documented", "device": "cpu", "precision": "default"},
)
FAILED = failure(MACHINE, Sample("", ""), "error", "no")


def score(passed, speedup=None, low=None):
    failed = scores.score_of(Verdict(Sample("", ""), FAILED))
    return replace(failed, passed=passed, compiled=True, speedup=speedup, lowest_speedup=low)


class Parts(RunTest):
    def run_with(self, *flags, out="out", **options):
        folder = self.folder
        return Run(folder / "run", problems=folder / "problems", out=folder / out, flags=flags, **options)

    def test_a_bad_call_names_its_cause(self):
        self.sample(1, 0, RIGHT)
        (self.folder / "link").symlink_to("run")
        for flags, options, words in [
            ([], {"out": "run/results"}, "within RUN"),
            ([], {"out": "link"}, "within RUN"),
            (["--report=x.json"], {}, "--report is for bench_all"),
            (["--device=cuda,cpu"], {}, "one of cuda and cpu"),
            (["--set=depth=3"], {}, "no problem of this run has 'depth'"),
            (["--baseline=absent.py"], {}, "neither a file"),
            ([], {"compare": self.write("cut.json", '{"1": [')}, "not in the form"),
            ([], {"compare": self.write("other.json", '{"1": [{}]}')}, "lacks 'sample_id'"),
        ]:
            with self.subTest(words), self.assertRaisesRegex(ValueError, words):
                self.run_with(*flags, **options)

    def test_the_folder_of_one_level_is_not_that_of_the_problems(self):
        self.sample(1, 0, RIGHT)
        with self.assertRaisesRegex(ValueError, "; give .*/problems$"):
            Run(self.folder / "run", problems=self.folder / "problems/level1", out=self.folder / "out")

    def test_eager_is_the_default_baseline(self):
        self.sample(1, 0, RIGHT)
        self.assertEqual(self.run_with("--baseline=Eager").settings, self.run_with().settings)

    def test_the_summary_counts_the_times_taken_under_load(self):
        case = {**FAILED.cases[0], "notes": [{"check": "load", "message": ""}]}
        loaded = scores.score_of(Verdict(Sample("", ""), replace(FAILED, cases=[case])))
        self.assertIn(
            "while 1 of the samples", scores.describe_level(1, {1: {0: loaded, 1: score(False)}}, [])
        )

    def test_names_may_differ_in_case_and_zeros_but_not_collide(self):
        self.write("run/Level_1_Problem_01_Sample_0_Kernel.PY", "x")
        self.assertEqual(self.run_with().folder.sample(Place(1, 1, 0)).name, name_of(1, 0))
        self.sample(1, 0, RIGHT)
        self.assertIn("the same numbers", self.run_with().folder.sample(Place(1, 1, 0)).why)

    def test_a_key_changes_with_what_decides_a_verdict_and_with_nothing_else(self):
        self.sample(1, 0, RIGHT)
        sample = Sample(PROBLEM, "x")
        run = self.run_with("--seed=2", "--check-only")
        key = run.key(sample, MACHINE)
        same = self.run_with("--check-only", "--precision", "default", "--seed", "2")
        self.assertEqual(same.key(sample, replace(MACHINE, location="other:cpu")), key)
        baseline = f"--baseline={self.write('last.py', 'a')}"
        with_baseline = self.run_with(baseline).key(sample, MACHINE)
        self.write("last.py", "b")
        keys = [
            key,
            with_baseline,
            self.run_with(baseline).key(sample, MACHINE),
            self.run_with("--seed=3", "--check-only").key(sample, MACHINE),
            run.key(replace(sample, candidate="y"), MACHINE),
            run.key(replace(sample, problem=PROBLEM + " "), MACHINE),
            run.key(sample, replace(MACHINE, environment={**MACHINE.environment, "device_name": "B"})),
        ]
        self.assertEqual(len(set(keys)), len(keys))

    def test_the_journal_survives_a_full_disk_and_forgets_what_does_not_last(self):
        path = self.folder / "journal"
        with closing(Journal(path)) as journal:
            journal.add("kept", FAILED)
            journal.add("passing", replace(FAILED, lasts=False))
            real = journal.file
            halves = [
                lambda line: real.write(line[:40]),
                mock.Mock(side_effect=OSError(errno.ENOSPC, "full")),
            ]
            with (
                mock.patch.object(journal, "file", mock.Mock(write=lambda line: halves.pop(0)(line))),
                self.assertRaisesRegex(OSError, "full.*journal"),
            ):
                journal.add("lost", FAILED)
        with closing(Journal(path)) as journal:
            journal.add("later", FAILED)
        with closing(Journal(path)) as journal:
            self.assertEqual(
                {key: journal.read(line) for key, line in journal.lines.items()},
                {"kept": FAILED, "later": FAILED},
            )

    def test_pass_at_k_is_the_share_of_draws_with_a_pass(self):
        generator = random.Random(1)
        for _ in range(50):
            passed = [generator.random() < 0.3 for _ in range(generator.randint(1, 7))]
            k = generator.randint(1, len(passed))
            draws = statistics.fmean(map(any, itertools.combinations(passed, k)))
            self.assertAlmostEqual(scores.pass_at(k, dict(enumerate(map(score, passed)))), draws)

    def test_a_problem_with_fewer_than_k_samples_counts_as_kernelbench_counts_it(self):
        results = kernelbench.pass_at_k_results({1: {0: score(True)}, 2: {0: score(False), 1: score(True)}})
        self.assertEqual(results["averages"], {"avg_pass@1": 0.75, "avg_pass@2": 0.5})
        self.assertEqual(results["metadata"]["pass@2_count"], 1)
        self.assertEqual(results["problems"]["1"], {"total_samples": 1, "correct_samples": 1, "pass@1": 1})

    def test_fast_p_is_of_sample_0_over_every_problem(self):
        level = {1: {0: score(True, 1.2, 0.9)}, 2: {1: score(True, 9, 9)}, 3: {0: score(True, 2, 1.6)}}
        rows = [line.split()[-6:] for line in scores.figures(level, 4)]
        self.assertEqual(rows[1], ["50.0%", "50.0%", "50.0%", "50.0%", "25.0%", "0.0%"])
        self.assertEqual(rows[2], ["50.0%", "50.0%", "50.0%", "25.0%", "25.0%", "0.0%"])

    def test_a_difference_has_both_reasons_and_two_timeouts_are_none(self):
        def given(compiled, **metadata):
            return kernelbench.given_in({"compiled": compiled, "correctness": False, "metadata": metadata})

        theirs = [
            given(False, error="Evaluation timed out"),
            given(True, correctness_issue="Output\x1b\nmismatch"),
        ]
        ours = [
            replace(score(False), status="timeout"),
            replace(score(True), reason="[layout] not robust", errors=(2e-6, 3e-6)),
        ]
        places = [Place(1, 1, 0), Place(1, 2, 0)]
        count, line = kernelbench.describe_differences(
            dict(zip(places, theirs, strict=True)), dict(zip(places, ours, strict=True))
        )
        self.assertIn("1 of the 2", count)
        self.assertRegex(
            line, r"not correct there \(Output mismatch\), .* is 2.0e-06, and the reference's 3.0e-06"
        )

    def test_a_large_report_is_thinned_and_sharded_and_the_tables_open_it(self):
        def cases():
            for number in range(30):
                run = {"reference_ms": [1.0 + pair for pair in range(101)], "candidate_ms": [1.0] * 101}
                yield {**FAILED.cases[0], "id": f"m/s/cpu/default/{number}", "status": "ok", "runs": [run]}

        header = {"schema_version": 1, "environment": MACHINE.environment}
        with mock.patch.object(outputs, "SHARD_BYTES", 5000):
            paths = outputs.write_report(self.folder, header, cases, samples=100_000)
        self.assertGreater(len(paths), 1)
        kept = json.loads(paths[0].read_text())["cases"][0]["runs"][0]["reference_ms"]
        self.assertEqual((len(kept), statistics.median(kept)), (9, 51))
        table = subprocess.run(
            [BUILD / "bench_table", "--format=csv", *paths], capture_output=True, check=True
        )
        self.assertEqual(len(table.stdout.splitlines()), 31)
        outputs.write_report(self.folder, header, cases, samples=30)
        self.assertEqual([path.name for path in self.folder.glob("report*")], ["report.json"])
        copy = self.folder / "report-2.json"
        copy.write_bytes(paths[0].read_bytes())
        outputs.write_report(self.folder, header, cases, samples=30)
        self.assertTrue(copy.exists())


if __name__ == "__main__":
    unittest.main()
