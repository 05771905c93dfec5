"""Prints how many tests passed and failed, given the number of CI steps that failed and Meson's test logs."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path

DOCTEST_TOTALS = re.compile(r"test cases: *\d+ \| *(?P<passed>\d+) passed \| *(?P<failed>\d+) failed")
PYTEST_TOTALS = re.compile(r"^(?:(?P<failed>\d+) failed, )?(?P<passed>\d+) passed\b.* in [\d.]+s", re.MULTILINE)


def main(failed_steps: str, *logs: str) -> None:
    passed = failed = skipped = 0
    for log in filter(Path.is_file, map(Path, logs)):
        for test in map(json.loads, log.read_text().splitlines()):
            # A run of doctest or pytest counts as its cases, and any other as one test.
            totals = DOCTEST_TOTALS.search(test.get("stdout", "")) or PYTEST_TOTALS.search(test.get("stdout", ""))
            if test["result"] == "SKIP":
                skipped += 1
            elif test["is_fail"]:
                passed += int(totals["passed"]) if totals else 0
                failed += max(int(totals["failed"] or 0) if totals else 0, 1)
            else:
                passed += int(totals["passed"]) if totals else 1
    # A step can fail with no failed test to show for it, as lint or a build does.
    failed = max(failed, int(failed_steps))
    print(f"{passed} passed, {failed} failed" + (f", {skipped} skipped" if skipped else ""))
    sys.exit(0 if passed > 0 and failed == 0 else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
