"""Runs a command, and fails if it does, or if it reaches too few lines of some folders of the project.

    line_coverage.py GCOV OBJECTS FOLDER[,FOLDER...] COMMAND...

OBJECTS is a folder below which the code was compiled with --coverage.
"""

from __future__ import annotations

import json
import subprocess
import sys
from collections import Counter
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
LEAST_SHARE = 0.95


def count_runs(gcov: str, objects: Path, folders: list[Path]) -> Counter[tuple[Path, int]]:
    """A line of a template is reached if it is in any instantiation."""
    runs: Counter[tuple[Path, int]] = Counter()
    for notes in objects.rglob("*.gcno"):
        output = subprocess.check_output([gcov, "--json-format", "--stdout", notes], stderr=subprocess.DEVNULL)
        report = json.loads(output)
        for file in report["files"]:
            path = Path(report["current_working_directory"], file["file"]).resolve()
            if any(folder in path.parents for folder in folders):
                for line in file["lines"]:
                    runs[path, line["line_number"]] += line["count"]
    return runs


def main(gcov: str, objects: str, folders: str, *command: str) -> None:
    for counts in Path(objects).rglob("*.gcda"):
        counts.unlink()
    if subprocess.call(command) != 0:
        sys.exit(1)

    runs = count_runs(gcov, Path(objects), [ROOT / folder for folder in folders.split(",")])
    missed = sorted(place for place, count in runs.items() if count == 0)
    for path, places in groupby(missed, lambda place: place[0]):
        print(f"missed in {path.relative_to(ROOT)}:", *(line for _, line in places))
    share = 1 - len(missed) / len(runs)
    print(f"lines reached in {folders}: {share:.1%} of {len(runs)}")
    sys.exit(0 if share >= LEAST_SHARE else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
