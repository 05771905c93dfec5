"""Installs the package with pip in each way that a user can, each into a new venv outside the checkout.

pip_routes.py [ROUTE...], where the routes are checkout, git, sdist and wheel. git and sdist hold the last commit.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# The quickest build that still compiles every file for the CPU. Only the wheel is built as a user's is.
QUICK = [f"-Csetup-args=-D{option}" for option in ["instruction_sets=sse2", "cuda=disabled", "cpp_args=-O0"]]
SYSTEM_LIBRARY = re.compile(r"(ld-linux.*|lib(c|dl|gcc_s|m|pthread|rt|stdc\+\+))\.so\.\d")
PYTHON = "venv/bin/python"


def output(*command: str | Path, **variables: str) -> str:
    return subprocess.check_output(command, env={**os.environ, **variables}, text=True)


def pip(*arguments: str | Path, **variables: str) -> str:
    return output(PYTHON, "-m", "pip", *arguments, **variables)


def checkout() -> None:
    pip("install", *QUICK, ROOT)


def git() -> None:
    """pip's clone has no .env, so the libraries come from pkg-config."""
    folders = [str(ROOT / ".env/conda" / name / "pkgconfig") for name in ["lib", "share"]]
    pip("install", *QUICK, f"git+{ROOT.as_uri()}", PKG_CONFIG_PATH=os.pathsep.join(folders))


def sdist() -> None:
    output(sys.executable, "-m", "venv", "builder")
    output("builder/bin/pip", "install", "build")
    output("builder/bin/python", "-m", "build", "--sdist", "--outdir=.", ROOT)
    [archive] = Path.cwd().glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        carried = set(re.findall(r"/subprojects/(\w+)-[\d.]+/", "\n".join(contents.getnames())))
    assert carried == {"miniz", "xsimd"}, carried
    offline = ["-Csetup-args=--wrap-mode=nodownload", "-Csetup-args=--force-fallback-for=xsimd,miniz"]
    pip("install", *QUICK, *offline, archive)


def check_binary(path: Path) -> None:
    report = output("readelf", "--wide", "--dynamic", "--sections", path)
    assert ".symtab" not in report, f"{path} is not stripped"
    assert set(re.findall(r"Library r\w*path: \[(.*)\]", report)) <= {"$ORIGIN"}, report
    for name in re.findall(r"Shared library: \[(.*)\]", report):
        assert SYSTEM_LIBRARY.fullmatch(name) or path.with_name(name).is_file(), f"{path} needs {name}"
    for folder in [ROOT, Path.cwd(), "pip-build-env"]:
        assert os.fsencode(folder) not in path.read_bytes(), f"{path} names {folder}"


def wheel() -> None:
    pip("wheel", "--no-deps", ROOT)
    [archive] = Path.cwd().glob("*.whl")
    with zipfile.ZipFile(archive) as contents:
        contents.extractall("unpacked")
    package, metadata = sorted(Path("unpacked").iterdir())
    assert {"LICENSE", "libgomp.txt", "miniz.txt", "xsimd.txt"} <= {path.name for path in metadata.rglob("*")}
    binaries = {*package.glob("_core.*.so"), *package.glob("lib*-masked-tensor.so.*")}
    sources = {path.name for path in (ROOT / "src/python/masked_tensor").glob("*.py")}
    others = {path.name for path in package.iterdir() if path not in binaries}
    assert others == {*sources, "_core.pyi", "py.typed"}, others ^ sources
    for binary in binaries:
        check_binary(binary)
    pip("install", archive)
    build_info = output(PYTHON, "-c", "import masked_tensor; print(masked_tensor.build_info())")
    assert not (shutil.which("nvcc") and "CUDA: not built" in build_info), build_info


ROUTES = {route.__name__: route for route in [checkout, git, wheel, sdist]}


def main(*names: str) -> None:
    for variable in ["PYTHONPATH", "LD_LIBRARY_PATH"]:
        os.environ.pop(variable, None)
    for name in names or ROUTES:
        with tempfile.TemporaryDirectory() as scratch:
            os.chdir(scratch)
            output(sys.executable, "-m", "venv", "venv")
            pip("install", "pip>=23.1")  # the first to take several settings of one name
            ROUTES[name]()
            installed = re.findall(r"(.*)(?:==| @ )", pip("freeze").replace("_", "-"))
            assert installed == ["masked-tensor", "numpy"], installed
            print(f"{name}:", output(PYTHON, ROOT / "tests/install/app.py"), end="", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
