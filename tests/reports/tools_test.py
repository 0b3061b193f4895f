"""bench_gate and bench_table as a user runs them.   tools_test.py BUILD_FOLDER [unittest flags]"""

import base64
import csv
import hashlib
import io
import json
import os
import re
import resource
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(sys.argv.pop(1)).resolve()
AWKWARD = '=1+1,"<img src=x onerror=alert(1)>"|`é`&\x07'

# Stands in for bench_all: each call answers with the next recorded run of every case.
REPLAYER = """#!{python}
import json, pathlib, sys
here = pathlib.Path(sys.argv[0])
with open(here.with_suffix(".calls"), "a+") as calls:
    print(*sys.argv[1:], file=calls)
    calls.seek(0)
    call = len(calls.readlines())
report = json.loads(here.with_suffix(".json").read_text())
for case in report["cases"]:
    case["runs"] = [case["runs"][call % len(case["runs"])]]
pathlib.Path(sys.argv[-1].removeprefix("--report=")).write_text(json.dumps(report))
"""

# Runs in the browser, and leaves what it sees in the title.
SURVEY = """
const inside = (a, b) =>
  a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
const all = selector => [...document.querySelectorAll(selector)];
document.title = encodeURIComponent(JSON.stringify({
  charts: all("details svg").filter(e => e.getBoundingClientRect().height > 50).map(e => e.parentNode.id),
  clipped: all("svg text, svg circle").filter(e => e.textContent &&
    !inside(e.getBoundingClientRect(), e.ownerSVGElement.getBoundingClientRect())).map(e => e.textContent),
  failed: all("tr.failed").map(e => [e.cells[0].textContent, getComputedStyle(e).color]),
  fetched: performance.getEntriesByType("resource").length + all("[src], [href]").length,
  overflows: document.documentElement.scrollWidth > innerWidth,
}));
"""
USE = """
const find = (tag, text, within) => [...within.querySelectorAll(tag)].find(e => e.textContent === text);
const cases = find("h2", "Cases", document).parentNode;
const seen = [];
const look = () => seen.push([cases.querySelector("tbody td").textContent.split("/")[0],
  cases.querySelectorAll("tbody tr").length, cases.querySelector("output").value]);
const press = text => { find("button", text, cases).click(); look(); };
look();
press("speedup");
press("speedup");
cases.querySelector("input").value = "M99 -m9900";
cases.querySelector("input").dispatchEvent(new Event("input"));
look();
press("Show all");
document.title = encodeURIComponent(JSON.stringify(seen));
"""


def source_of(script):
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def many(count, **fields):
    """Case N is N + 1 times faster, but case 5 is wrong."""
    report = recorded()
    first = {**report["cases"][0], "runs": [], "notes": [], **fields}
    report["cases"] = [
        {
            **first,
            "id": f"m{n}/",
            "model": f"m{n}",
            "speedup": {"value": n + 1, "low": n + 0.5, "high": n + 1.5},
        }
        for n in range(count)
    ]
    report["cases"][5]["status"] = "wrong"
    return report


def recorded(candidate="fused"):
    """The recorded runs of one candidate, under the name `fused`."""
    report = json.loads((ROOT / "reports/recordings/two-cores.json").read_text())
    report["cases"] = [case for case in report["cases"] if case["candidate"] == candidate]
    for case in report["cases"]:
        case.update(id=case["id"].replace(candidate, "fused"), candidate="fused")
    return report


def varied():
    """With a sweep, many candidates, and a wrong case that claims a speedup and has awkward names."""
    report = recorded()
    first = report["cases"][0]
    for batch, case in enumerate(report["cases"][:3], start=1):
        shape = f"small+batch={batch}"
        report["cases"].append({**case, "id": shape, "model": first["model"], "shape": shape})
    for sample in range(8):
        name = f"level_2_problem_63_sample_{sample}"
        report["cases"].append({**report["cases"][-1], "id": name, "candidate": name})
    finding = {"check": "accuracy", "message": AWKWARD}
    wrong = {"status": "wrong", "findings": [finding], "speedup": {"value": 9, "low": 8, "high": 10}}
    report["cases"].append({**first, "id": AWKWARD, "model": AWKWARD, **wrong})
    return report


class ToolsTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(tempfile.mkdtemp(prefix="fusebench test "))
        self.addCleanup(shutil.rmtree, self.folder)

    def save(self, name, report):
        (self.folder / name).write_text(json.dumps(report))
        return name

    def call(self, program, *arguments, code=0):
        path = BUILD / program if program.startswith("bench_") else program
        result = subprocess.run(
            [path, *arguments], cwd=self.folder, capture_output=True, text=True, timeout=120
        )
        self.assertEqual(result.returncode, code, result.stdout + result.stderr)
        return result

    def need(self, program):
        if not shutil.which(program):
            self.assertFalse(os.environ.get("CI"), f"{program} is not installed")
            self.skipTest(f"{program} is not installed")

    def replayer(self, name, report):
        self.save(f"{name}.json", report)
        path = self.folder / name
        path.write_text(REPLAYER.format(python=sys.executable))
        path.chmod(0o755)
        return f"--{name}={path}"

    def test_gate_against_a_stored_report(self):
        base = self.save("base.json", recorded())
        self.assertIn("could have detected", self.call("bench_gate", base, base).stdout)
        slowed = self.save("slowed.json", recorded("slowed"))
        self.assertIn("regressed", self.call("bench_gate", "--threshold=5%", base, slowed, code=1).stdout)
        self.call("bench_gate", "--min-speedup=conv=0.5", base)
        self.call("bench_gate", "--min-speedup", "conv=50", base, base, code=1)

    def test_gate_fails_a_fall_in_grade(self):
        def graded(grade, notes):
            report = recorded()
            for case in report["cases"]:
                case.update(grade=grade, require="correct", notes=notes)
            return report

        base = graded("robust", [])
        head = graded("correct", [{"check": "nonfinite", "message": "drops a NaN", "grade": "robust"}])
        builds = [self.replayer("base", base), self.replayer("head", head)]
        for arguments in (builds, ["base.json", "head.json"]):
            said = self.call("bench_gate", *arguments, code=1).stdout
            self.assertIn("fell from robust to correct: [nonfinite]", said)
        self.assertIn("rose", self.call("bench_gate", "head.json", "base.json").stdout)

    def test_gate_between_two_builds(self):
        base = self.replayer("base", recorded())
        self.call("bench_gate", base, self.replayer("head", recorded()), "--save=kept", "--", "--seed=5")
        calls = (self.folder / "head.calls").read_text().splitlines()
        self.assertEqual(["--checks=none" in call for call in calls], [False] + [True] * (len(calls) - 1))
        self.assertTrue(all(call.startswith("--seed=5") for call in calls))
        self.call("bench_table", "kept/base.json", "kept/head.json")
        self.call("bench_gate", base, self.replayer("head", recorded("slowed")), code=1)

    def test_gate_passes_on_what_bench_all_says_of_a_bad_flag(self):
        builds = [f"--base={BUILD}", f"--head={BUILD}/bench_all"]
        self.assertIn("--typo", self.call("bench_gate", *builds, "--", "--typo", code=2).stderr)

    def test_bad_calls_and_unreadable_reports_exit_2(self):
        good = self.save("good.json", recorded())
        (self.folder / "cut.json").write_text(json.dumps(recorded())[:999])
        for program in ("bench_gate", "bench_table"):
            self.assertRegex(self.call(program, good, "cut.json", code=2).stderr, "cut.json: .*column 1000")
            self.call(program, code=2)
            self.call(program, "--typo", good, good, code=2)
        self.call("bench_gate", good, code=2)
        self.call("bench_gate", f"--junit={good}", good, good, code=2)
        other = self.save("other.json", recorded())
        for flag in ("--junit", "--markdown"):
            self.assertIn("is a report", self.call("bench_gate", flag, good, other, code=2).stderr)
            self.assertIn(
                "a file must", self.call("bench_gate", flag, "--threshold=5%", good, good, code=2).stderr
            )
        self.assertIn("'x' is not a number", self.call("bench_table", "--fast-p=1,x", good, code=2).stderr)
        self.assertEqual(json.loads((self.folder / good).read_text()), recorded())
        self.call("bench_gate", "--junit=out.xml", good, "cut.json", code=2)
        self.assertEqual(ElementTree.parse(self.folder / "out.xml").find("testsuite").get("errors"), "1")

    def test_shards_go_together(self):
        whole = recorded()
        shards = []
        for index in (1, 2):
            shard = {"shard": {"index": index, "count": 2}, "cases": whole["cases"][index - 1 :: 2]}
            shards.append(self.save(f"{index}.json", whole | shard))
        base = self.save("base.json", whole)
        self.call("bench_gate", base, *shards)
        self.call("bench_gate", *shards, *reversed(shards))
        self.assertIn("missing shard 2/2", self.call("bench_gate", base, shards[0], code=1).stdout)
        self.assertIn("missing shard 1/2", self.call("bench_table", shards[1], code=1).stderr)
        self.assertIn("repeated", self.call("bench_table", shards[0], shards[0], code=2).stderr)
        self.assertIn("repeated", self.call("bench_table", *shards, shards[0], code=1).stderr)

    def test_names_stay_text(self):
        report = self.save("report.json", varied())
        shown = AWKWARD.replace("\x07", " ")
        row = list(csv.DictReader(io.StringIO(self.call("bench_table", "--format=CSV", report).stdout)))[-1]
        self.assertEqual((row["id"], row["status"], row["speedup"]), ("'" + shown, "wrong", ""))
        self.call(
            "bench_gate", "--junit=out.xml", "--markdown=out.md", "--min-speedup=conv=0.5", report, code=1
        )
        self.assertEqual(ElementTree.parse(self.folder / "out.xml").find(".//failure/..").get("name"), shown)
        rows = [line for line in (self.folder / "out.md").read_text().splitlines() if line.startswith("|")]
        self.assertEqual(len({len(re.findall(r"(?<!\\)\|", line)) for line in rows}), 1)

    def in_a_browser(self, report, script):
        """What the script, run after the page's own, leaves in the title."""
        self.need("chromium")
        page = self.call("bench_table", "--format=html", self.save("report.json", report)).stdout
        (own,) = re.findall("<script>(.*?)</script>", page, re.DOTALL)
        self.assertEqual(re.search('script-src (.*?)"', page)[1], source_of(own))
        page = page.replace("script-src", f"script-src {source_of(script)}", 1)
        (self.folder / "page.html").write_text(f"{page}<script>{script}</script>")
        flags = [
            "--headless",
            "--no-sandbox",
            "--window-size=1000,800",
            f"--user-data-dir={self.folder}/profile",
        ]
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        dom = self.call(
            "chromium", *flags, *offline, "--dump-dom", (self.folder / "page.html").as_uri()
        ).stdout
        return json.loads(unquote(re.search("<title>(.*?)</title>", dom)[1]))

    def test_the_page_sorts_and_filters_10000_cases(self):
        self.assertEqual(
            self.in_a_browser(many(10_000), USE),
            [
                ["m0", 100, "the first 100 of 10000 rows"],
                ["m0", 100, "the first 100 of 10000 rows"],
                ["m9999", 100, "the first 100 of 10000 rows"],
                ["m9999", 100, "the first 100 of 110 rows, from 10000"],
                ["m9999", 110, "110 rows, from 10000"],
            ],
        )

    def test_the_page_leads_with_the_summary_and_holds_every_row_without_its_script(self):
        page = self.call("bench_table", "--format=html", self.save("report.json", many(300))).stdout
        self.assertEqual(re.findall("<h2>(.*?)</h2>", page), ["Summary", "Cases", "Reports"])
        self.assertEqual(len(re.findall(r"<td>m\d+/</td>", page)), 300)

    def test_github_action_benchmark_gets_only_cases_with_a_figure(self):
        report = many(7, candidate_ms=0.25)
        report["cases"][6]["constant_output"] = True
        flags = ["--format=github-action-benchmark", self.save("report.json", report)]
        done = self.call("bench_table", *flags)
        entries = json.loads(done.stdout)
        self.assertEqual([entry["value"] for entry in entries], [1, 2, 3, 4, 5])
        self.assertEqual(
            [entries[1][key] for key in ("name", "unit", "range")], ["m1/small/cpu/fp32/fused", "x", "± 0.5"]
        )
        self.assertIn("2 of 7", done.stderr)
        times = json.loads(self.call("bench_table", "--metric=time", *flags).stdout)
        self.assertEqual((times[0]["value"], times[0]["unit"]), (0.25, "ms"))

    def test_a_report_opens_in_four_times_its_size_and_else_says_why_not(self):
        times = [1.25] * 2000
        self.save("large.json", many(1000, runs=[{"reference_ms": times, "candidate_ms": times}]))
        size = (self.folder / "large.json").stat().st_size
        for cap, code in ((4 * size, 0), (size, 2)):
            done = subprocess.run(
                [BUILD / "bench_table", "--format=html", self.folder / "large.json"],
                capture_output=True,
                preexec_fn=lambda cap=cap: resource.setrlimit(resource.RLIMIT_AS, (cap, cap)),
            )
            self.assertEqual((done.returncode, b"out of memory" in done.stderr), (code, code == 2))

    def test_the_page_in_a_browser(self):
        seen = self.in_a_browser(varied(), SURVEY)
        self.assertEqual(set(seen["charts"]), {"speedups", "rooflines", "sweeps", "distributions"})
        self.assertEqual(seen["failed"], [[AWKWARD.replace("\x07", " "), "rgb(198, 40, 40)"]])
        self.assertEqual((seen["clipped"], seen["fetched"], seen["overflows"]), ([], 0, False))

    def test_real_reports_match_the_schema(self):
        self.need("jsonschema")
        flags = ["--device=cpu", "--shapes=ragged", "--benchmark_filter=^linear_relu_divide/", "--shard=1/1"]
        self.call("bench_all", *flags, "--benchmark_min_time=0.02", "--report=fresh.json")
        schema = json.loads((ROOT / "reports/report.schema.json").read_text())
        # Readers allow unknown keys, but the schema should describe every key that we write.
        strict = re.sub(
            '"type": "object", (?!"add)', r'\g<0>"additionalProperties": false, ', json.dumps(schema)
        )
        (self.folder / "schema.json").write_text(strict)
        reports = ["fresh.json", *ROOT.glob("reports/*/*.json")]
        self.call("jsonschema", *(f"--instance={report}" for report in reports), "schema.json")
        self.call("jsonschema", f"--instance={self.save('bad.json', varied())}", "schema.json", code=1)


if __name__ == "__main__":
    unittest.main()
