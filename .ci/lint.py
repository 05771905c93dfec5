"""Runs the linters on the given files, or on all that git knows. `./dev lint` installs them and calls this."""

from __future__ import annotations

import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
CPP_SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh"}
# The flags that change what a source means. The rest include some that only GCC knows, and its precompiled header.
MEANINGFUL_FLAGS = ("-I", "-isystem", "-D", "-U", "-std=", "-mavx", "-mf", "-mno-", "-fopenmp", "-pthread")
FEWEST_TO_PRECOMPILE = 4


def passes(*command: str | Path) -> bool:
    result = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout, flush=True)
    return result.returncode == 0


def project_files() -> list[Path]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    paths = (ROOT / name for name in subprocess.check_output(listing, cwd=ROOT, text=True).split("\0"))
    return [path for path in paths if path.is_file()]


@functools.cache
def library_flags(compiler: str) -> list[str]:
    """Points clang at the standard library that the build uses, and not at conda's, which is also slower to tidy."""
    libgcc = Path(subprocess.check_output([compiler, "-print-libgcc-file-name"], text=True).strip())
    if libgcc.name != "libgcc.a":
        return []
    return ["--no-default-config", "--sysroot=/", f"--gcc-install-dir={libgcc.parent}"]


class Setup(NamedTuple):
    """How a source is compiled. Sources that agree on this share a precompiled header."""

    flags: tuple[str, ...]
    header: Path


def setups(build: Path) -> dict[Path, Setup]:
    """One for each source. Kernels are compiled for each instruction set, of which AVX2 stands for all."""
    headers = {path.name: path for path in project_files() if path.parent.name == "pch"}
    found: dict[Path, Setup] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if source.suffix != ".cpp":
            continue
        # CUDA sources are tidied as the simulator compiles them.
        if source.name.endswith(".cu.cpp"):
            source = next(ROOT.glob(f"cuda/*/{source.stem}"))
        words = shlex.split(entry["command"])
        compiler = next(word for word in words if Path(word).name not in {"ccache", "sccache"})
        flags = [word for word in words if word.startswith(MEANINGFUL_FLAGS)]
        header = headers[words[words.index("-include") + 1] if "-include" in words else "standard.hpp"]
        if source not in found or ("-DMT_ISA=avx2" in flags and "-DMT_ISA=avx2" not in found[source].flags):
            found[source] = Setup((*library_flags(compiler), *flags, f"-working-directory={build}"), header)
    return found


def tidy(build: Path, files: list[Path]) -> bool:
    """Tidies those of the files that the build compiles, and the headers that they include."""
    chosen = {source: setup for source, setup in setups(build).items() if source in files}
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        shared = [setup for setup, count in Counter(chosen.values()).items() if count >= FEWEST_TO_PRECOMPILE]
        outputs = {setup: Path(folder, f"{number}.pch") for number, setup in enumerate(shared)}

        def precompile(setup: Setup) -> bool:
            options = ["-xc++-header", "-fpch-instantiate-templates"]
            return passes("clang++", *setup.flags, *options, setup.header, "-o", outputs[setup])

        def check(source: Path) -> bool:
            setup = chosen[source]
            options = ["-include-pch", str(outputs[setup])] if setup in outputs else []
            return passes("clang-tidy", "--quiet", source, "--", *setup.flags, *options, "-xc++")

        longest_first = sorted(chosen, key=lambda source: -source.stat().st_size)
        return all(list(pool.map(precompile, shared))) and all(list(pool.map(check, longest_first)))


def report(linter: str, passed: bool) -> bool:
    print(f"{linter}: {'clean' if passed else 'FAILED'}", flush=True)
    return passed


def main(build: str, *names: str) -> None:
    files = [Path(name).resolve() for name in names] or project_files()
    cpp = [path for path in files if path.suffix in CPP_SUFFIXES]
    python = [path for path in files if path.suffix == ".py" or path == ROOT / "dev"]
    typed = [path for path in python if ROOT / "tests" not in path.parents]
    # The package and the manual's programs are checked against the built package, which has the native module's stubs.
    examples = [path for path in typed if ROOT / "docs" in path.parents]
    scripts = [path for path in typed if ROOT / "src" not in path.parents and path not in examples]
    package: list[str | Path] = [
        "--native-parser",
        "--python-executable",
        ROOT / ".env/python/bin/python",
        "--python-version",
        "3.12",
        "--cache-dir",
        Path(build, "mypy"),
    ]
    package += [Path(build, "src/python/masked_tensor"), *examples]
    results = [
        report("clang-format", not cpp or passes("clang-format", "--dry-run", "--Werror", *cpp)),
        report("ruff check", not python or passes("ruff", "check", *python)),
        report("ruff format", not python or passes("ruff", "format", "--diff", *python)),
        report("mypy", not scripts or passes("mypy", "--strict", "--scripts-are-modules", *scripts)),
        report("mypy of the package", typed == scripts or passes("mypy", "--strict", *package)),
        report("clang-tidy", tidy(Path(build), cpp)),
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
