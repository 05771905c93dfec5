"""Tests of ./dev gpu, with shell scripts in place of the programs, and of the suite after a kernel's fault."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
import unittest
from pathlib import Path

HERE = Path(__file__).resolve().parent
PASS = 'echo "[doctest] test cases: 3 | 3 passed | 0 failed"'
NINJA = """
rule copy
  command = sh -n $in && cp $in $out
build tests/cuda/suite-gpu: copy suite
build tests/bench/mt-bench: copy bench
"""


class Driver(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.logs = self.folder / "named/logs"
        (self.folder / "build.ninja").write_text(NINJA)
        self.script("suite", PASS)
        self.script("bench", "exit 1")
        self.script("compute-sanitizer", 'while [ "${1#--}" != "$1" ]; do shift; done; exec "$@"')

    def script(self, name: str, text: str) -> None:
        (self.folder / name).write_text(f"#!/bin/sh\ncd {self.folder}\n{text}\n")
        (self.folder / name).chmod(0o755)

    def start(self, *arguments: str, seconds_used: float = 0) -> subprocess.Popen[str]:
        command = [sys.executable, HERE / "gpu.py", f"--build={self.folder}", f"--logs={self.logs}", "--jobs=16"]
        environment = {"PATH": f"{self.folder}:{os.environ['PATH']}", "MT_GPU_STARTED": str(time.time() - seconds_used)}
        return subprocess.Popen([*command, *arguments], env=environment, stdout=subprocess.PIPE, text=True)

    def outcomes(self) -> dict[str, str]:
        rows = [line.split(" | ") for line in (self.logs / "summary.md").read_text().splitlines() if " | " in line]
        return {row[0].removeprefix("| "): row[1] for row in rows[1:]}

    def visit(self, *arguments: str, seconds_used: float = 0) -> tuple[int, dict[str, str]]:
        """The exit status, and the outcomes other than passes."""
        process = self.start(*arguments, seconds_used=seconds_used)
        process.communicate()
        return process.returncode, {name: outcome for name, outcome in self.outcomes().items() if outcome != "passed"}

    def test_every_family_is_run_and_logged(self) -> None:
        self.script("suite", f"echo ran $MT_TEST_FAMILY at $MT_TEST_SCALE on $MT_TEST_DEVICE; {PASS}")
        self.assertEqual(self.visit("test", "sanitize"), (0, {}))
        for family in (HERE.parent / "unit").iterdir():
            self.assertIn(f"ran {family.name} at 1 on cuda:0", (self.logs / "test.log").read_text())
            self.assertEqual((self.logs / "sanitize.log").read_text().count(f"ran {family.name} at 0 on cuda:0"), 2)

    def test_a_crash_costs_one_family(self) -> None:
        self.script("suite", f'{PASS}; [ "$MT_TEST_FAMILY" != scan ] || kill -KILL $$')
        self.assertEqual(self.visit("test"), (1, {"small cases: scan": "FAILED", "suite: scan": "FAILED"}))
        self.assertIn("killed by signal 9", (self.logs / "summary.md").read_text())

    def test_a_suite_with_no_totals_has_not_passed(self) -> None:
        self.script("suite", "true")
        status, others = self.visit("test")
        families = len(list((HERE.parent / "unit").iterdir()))
        self.assertEqual((status, len(others), set(others.values())), (1, 2 * families, {"FAILED"}))

    def test_a_program_that_does_not_build_costs_only_its_own_step(self) -> None:
        self.script("bench", "(")
        self.assertEqual(self.visit(), (1, {"build": "FAILED", "benchmark: headline": "not reached"}))

    def test_setting_up_counts_against_the_limit(self) -> None:
        status, others = self.visit(seconds_used=9 * 60)
        self.assertEqual((status, others), (1, dict.fromkeys(self.outcomes(), "not reached")))

    def test_a_hang_is_cut_off_in_time_and_before_the_benchmark(self) -> None:
        hang = "trap '' TERM; echo $$ > hung; exec sleep 60"
        self.script("suite", f'{PASS}; [ "$MT_TEST_FAMILY$MT_TEST_SCALE" != sort0 ] || {{ {hang}; }}')
        self.script("bench", "kill -0 $(cat hung) || echo the GPU is free >&2")
        start = time.time()
        status, others = self.visit("--minutes=0.5")
        self.assertLess(time.time() - start, 30)
        self.assertEqual((status, others["small cases: sort"]), (1, "cut off"))
        self.assertIn("the GPU is free", (self.logs / "bench.log").read_text())

    def test_results_come_at_once_and_an_interruption_stops_the_jobs(self) -> None:
        self.script("suite", f'[ "$MT_TEST_FAMILY" = elementwise ] || {{ echo $$ > hung; exec sleep 60; }}; {PASS}')
        with self.start("test", "--jobs=1") as process:
            self.assertTrue(any("small cases: elementwise: passed" in line for line in process.stdout))
            hung = self.folder / "hung"
            while not (hung.exists() and hung.read_text()):
                time.sleep(0.05)
            time.sleep(0.2)
            process.terminate()
            process.communicate()
        self.assertEqual(process.returncode, 1)
        self.assertRaises(ProcessLookupError, os.kill, int(hung.read_text()), 0)
        self.assertEqual(self.outcomes()["small cases: elementwise"], "passed")
        self.assertEqual(self.outcomes()["suite: elementwise"], "not reached")


@unittest.skipUnless("MT_SUITE" in os.environ, "MT_SUITE must name the suite on the SIMT simulator")
class Fault(unittest.TestCase):
    def test_the_suite_names_the_case_skips_the_rest_and_gives_its_totals(self) -> None:
        cases = "--test-case=planted: a kernel faults,when memory runs out halfway*"
        run = subprocess.run([os.environ["MT_SUITE"], "--no-skip", cases], capture_output=True, text=True, check=False)
        self.assertEqual(run.returncode, 1)
        self.assertRegex(run.stderr, 'the GPU failed in "planted: a kernel faults".*cudaErrorIllegalAddress')
        self.assertRegex(run.stdout, r"test cases: *1 \|")


if __name__ == "__main__":
    unittest.main()
