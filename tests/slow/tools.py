"""What the slow steps share: the functions of `./dev`, and running a program."""

from __future__ import annotations

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
CPU_ONLY = ["-Dcuda=disabled", "-Dsimt=disabled", "-Ddefault_library=shared"]

dev = SimpleNamespace(**runpy.run_path(str(ROOT / "dev")))


def run(*command: str | Path, **variables: str) -> None:
    """Stops the step if the command fails. The tests ask for more threads than cores, which must not spin."""
    print("$", *(f"{name}={value}" for name, value in variables.items()), *command, flush=True)
    status = subprocess.call(
        command, env={**os.environ, "OMP_WAIT_POLICY": "passive", "OMP_DYNAMIC": "false", **variables}
    )
    if status != 0:
        sys.exit(f"{command[0]} ended with status {status}")


def build(folder: Path, *targets: str) -> None:
    run("ninja", "-C", folder, *targets)


def require(program: str, package: str) -> None:
    if shutil.which(program) is None:
        sys.exit(f"this needs {program}, which Debian and Ubuntu have in the package {package}")


def environment(packages: Path, name: str) -> Path:
    """The folder of the programs that `packages` lists."""
    prefix = ROOT / ".env" / name
    if not dev.install_with_conda(packages, prefix):
        sys.exit(f"{packages.name} could not be installed: it needs micromamba, mamba or conda, and conda-forge")
    return prefix / "bin"


def clang() -> list[str]:
    """With the standard library of the system's GCC, which the rest of the build uses, and not conda's."""
    libgcc = Path(subprocess.check_output(["g++", "-print-libgcc-file-name"], text=True).strip())
    compiler = environment(HERE / "clang.yml", "clang") / "clang++"
    return [str(compiler), "--no-default-config", "--sysroot=/", f"--gcc-install-dir={libgcc.parent}"]
