"""Runs the linters on the given files, or on all that git knows. `./dev lint` installs them and calls this."""

from __future__ import annotations

import functools
import json
import os
import shlex
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CPP_SUFFIXES = {".cpp", ".hpp", ".cu", ".cuh"}
# The flags that change what a source means. The rest include some that only GCC knows, and its precompiled header.
MEANINGFUL_FLAGS = ("-I", "-isystem", "-D", "-U", "-std=", "-mavx", "-mf", "-mno-", "-fopenmp", "-pthread")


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


def clang_commands(build: Path) -> dict[Path, list[str]]:
    """One command for each source. Kernels have one for each instruction set, of which AVX2 stands for all."""
    commands: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = (build / entry["file"]).resolve()
        if source.suffix != ".cpp":
            continue
        # CUDA sources are tidied as the executor compiles them.
        if source.name.endswith(".cu.cpp"):
            source = next(ROOT.glob(f"cuda/*/{source.stem}"))
        words = shlex.split(entry["command"])
        compiler = next(word for word in words if Path(word).name not in {"ccache", "sccache"})
        flags = [word for word in words if word.startswith(MEANINGFUL_FLAGS)]
        if source not in commands or ("-mavx2" in flags and "-mavx512f" not in flags):
            commands[source] = ["clang++", *library_flags(compiler), *flags, "-xc++", "-c", str(source)]
    return commands


def tidy(build: Path, files: list[Path]) -> bool:
    """Tidies those of the files that the build compiles, and the headers that they include."""
    commands = clang_commands(build)
    sources = sorted(commands.keys() & files, key=lambda source: -source.stat().st_size)
    database = [{"directory": str(build), "file": str(source), "arguments": commands[source]} for source in sources]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(database))
        return all(list(pool.map(lambda source: passes("clang-tidy", "--quiet", "-p", folder, source), sources)))


def report(linter: str, passed: bool) -> bool:
    print(f"{linter}: {'clean' if passed else 'FAILED'}", flush=True)
    return passed


def main(build: str, *names: str) -> None:
    files = [Path(name).resolve() for name in names] or project_files()
    cpp = [path for path in files if path.suffix in CPP_SUFFIXES]
    python = [path for path in files if path.suffix == ".py" or path == ROOT / "dev"]
    typed = [path for path in python if ROOT / "tests" not in path.parents]
    results = [
        report("clang-format", not cpp or passes("clang-format", "--dry-run", "--Werror", *cpp)),
        report("ruff check", not python or passes("ruff", "check", *python)),
        report("ruff format", not python or passes("ruff", "format", "--diff", *python)),
        report("mypy", not typed or passes("mypy", "--strict", "--scripts-are-modules", *typed)),
        report("clang-tidy", tidy(Path(build), cpp)),
    ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
