"""Plants each bug of mutants.py in a copy of the project, and fails unless the suite that CI runs notices it.

MT_MUTANTS, a regular expression, picks some by their names.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from mutants import MUTANTS, Mutant
from tools import ROOT, build, dev, run

COPY = ROOT / "build/mutants"
FOLDER = COPY / "build/release"
CPU_SUITE, CUDA_SUITE = "tests/suite", "tests/cuda/suite-simt"


def copy_project() -> None:
    """Only what differs is written, so that a second run builds little."""
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"):
        source, target = ROOT / name, COPY / name
        if source.is_file() and not (target.is_file() and target.read_bytes() == source.read_bytes()):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, target)


def first_failure(suite: str) -> str | None:
    """The test that fails, or how the suite ended. The quick cases go first, as they catch most."""
    device = "cuda:1" if suite == CUDA_SUITE else "cpu"
    for scale in "01":
        variables = {**os.environ, "MT_TEST_DEVICE": device, "MT_TEST_SCALE": scale, "OMP_WAIT_POLICY": "passive"}
        command = [FOLDER / suite, "--abort-after=1"]
        result = subprocess.run(command, env=variables, capture_output=True, text=True, errors="replace", check=False)
        if result.returncode != 0:
            case = re.search(r"TEST CASE: +(.*)", result.stdout)
            return case[1] if case else f"status {result.returncode}"
    return None


def is_caught(mutant: Mutant) -> bool:
    path = COPY / mutant.file
    original = path.read_text()
    suite = CUDA_SUITE if mutant.file.startswith("cuda/") else CPU_SUITE
    path.write_text(original.replace(mutant.right, mutant.wrong))
    try:
        build(FOLDER, "--quiet", suite)
        failure = first_failure(suite)
    finally:
        path.write_text(original)
    print(f"{mutant.name}: " + (f'caught by "{failure}"' if failure else "SURVIVED"), flush=True)
    return failure is not None


def mutants() -> None:
    chosen = [mutant for mutant in MUTANTS if re.search(os.environ.get("MT_MUTANTS", ""), mutant.name)]
    stale = [mutant.name for mutant in chosen if Path(ROOT, mutant.file).read_text().count(mutant.right) != 1]
    if stale or not chosen:
        sys.exit("the code of these is not in its file exactly once: " + ", ".join(stale) if stale else "none is chosen")
    dev.configure()
    copy_project()
    if not (FOLDER / "build.ninja").is_file():
        run("meson", "setup", "-Dcuda=disabled", "-Dsimt=enabled", dev.instruction_sets("avx2"), FOLDER, COPY)
    # A suite that fails anyway would seem to catch everything.
    build(FOLDER, CPU_SUITE, CUDA_SUITE)
    run(FOLDER / CPU_SUITE, "--minimal", MT_TEST_SCALE="0")
    run(FOLDER / CUDA_SUITE, "--minimal", MT_TEST_SCALE="0", MT_TEST_DEVICE="cuda:1")
    survivors = [mutant.name for mutant in chosen if not is_caught(mutant)]
    print(f"{len(chosen) - len(survivors)} of {len(chosen)} planted bugs were caught")
    sys.exit("these survived: " + ", ".join(survivors) if survivors else 0)
