"""Plants each bug of mutants.py, and fails unless the suite that CI runs notices it.

The checkout is not changed. A copy of one file is compiled as the build would, and linked ahead of the libraries into
the simulator's suite, which also has the CPU back end. MT_MUTANTS, a regular expression, picks bugs by their names.
"""

from __future__ import annotations

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from mutants import MUTANTS, Mutant
from tools import ROOT, build, dev

SUITE = "tests/cuda/suite-simt"
MOST_SECONDS = 1200
DEVICE_ONLY = "--source-file-exclude=*/cuda/*,*_streams.cpp,*map_kernels.cu,*map_simulated.cpp"


def with_output(words: list[str], output: Path) -> list[str]:
    place = words.index("-o") + 1
    return [*words[:place], str(output), *words[place + 1 :]]


def compile_command(folder: Path, file: str) -> list[str]:
    """Up to its outputs and its source. A CUDA source is built for the simulator, and a CPU kernel for AVX2."""
    for entry in json.loads((folder / "compile_commands.json").read_text()):
        is_source = (folder / entry["file"]).resolve() == ROOT / file or entry[
            "file"
        ] == f"tests/cuda/{Path(file).name}.cpp"
        if is_source and re.search("libsimulated-|libkernels-avx2|libcore", entry["output"]):
            words = shlex.split(entry["command"])
            return [word for word in words[: words.index("-MD")] if word != "-Werror"]
    sys.exit(f"the build does not compile {file}")


def first_failure(suite: Path, is_cuda: bool) -> str | None:
    """The test that fails, or what the simulator reports."""
    variables = {"MT_TEST_DEVICE": "cuda:1" if is_cuda else "cpu", "MT_ISA": "avx2", "OMP_WAIT_POLICY": "passive"}
    command = [suite, "--abort-after=1", *([] if is_cuda else [DEVICE_ONLY])]
    # The quick cases go first, as they catch most.
    for scale in "01":
        settings = {**os.environ, **variables, "MT_TEST_SCALE": scale}
        try:
            result = subprocess.run(command, env=settings, capture_output=True, errors="replace", timeout=MOST_SECONDS)
        except subprocess.TimeoutExpired:
            return "the time limit"
        if result.returncode != 0:
            cases = re.findall(r"TEST CASE: +(.*)", result.stdout)
            return cases[-1] if "ERROR" in result.stdout else result.stderr.strip().partition("\n")[0] or "a crash"
    return None


def is_caught(folder: Path, link: list[str], mutant: Mutant) -> bool:
    with tempfile.TemporaryDirectory() as scratch:
        source, compiled, suite = (Path(scratch, name) for name in ["mutant.cpp", "mutant.o", "suite"])
        source.write_text((ROOT / mutant.file).read_text().replace(mutant.right, mutant.wrong))
        beside = f"-I{(ROOT / mutant.file).parent}"
        command = [*compile_command(folder, mutant.file), "-w", beside, "-c", source, "-o", compiled]
        subprocess.check_call(command, cwd=folder)
        linker = with_output(link, suite)
        linker.insert(linker.index("-o"), str(compiled))
        subprocess.check_call(linker, cwd=folder)
        failure = first_failure(suite, mutant.file.startswith("cuda/"))
    print(f"{mutant.name}: " + (f'caught by "{failure}"' if failure else "SURVIVED"), flush=True)
    return failure is not None


def mutants() -> None:
    chosen = [mutant for mutant in MUTANTS if re.search(os.environ.get("MT_MUTANTS", ""), mutant.name)]
    stale = [mutant.name for mutant in chosen if (ROOT / mutant.file).read_text().count(mutant.right) != 1]
    if stale or not chosen:
        sys.exit("these do not match their files exactly once: " + ", ".join(stale) if stale else "none is chosen")
    folder = dev.configure()
    dev.require_simulator(folder)
    build(folder, SUITE)
    link = subprocess.check_output(["ninja", "-C", folder, "-t", "commands", "-s", SUITE], text=True)
    # Its run path to the dependencies starts from where it lies.
    link = shlex.split(link.replace("$ORIGIN", str((folder / SUITE).parent)))

    # A suite that fails anyway would seem to catch everything.
    for is_cuda in {mutant.file.startswith("cuda/") for mutant in chosen}:
        if failure := first_failure(folder / SUITE, is_cuda):
            sys.exit(f"the suite fails with no bug planted: {failure}")
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        caught = list(pool.map(lambda mutant: is_caught(folder, link, mutant), chosen))
    print(f"{sum(caught)} of {len(chosen)} planted bugs were caught")
    sys.exit(0 if all(caught) else 1)
