"""The steps of `./dev test slow`: run.py [STEP...]. docs/testing.md says what each shows."""

from __future__ import annotations

import functools
import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

from fuzz import fuzz
from mutate import mutants
from tools import CPU_ONLY, HERE, ROOT, build, clang, dev, environment, require, run

# Under QEMU the reference is many times slower, so the large cases are left out unless they are asked for.
EMULATED_SCALE = os.environ.get("MT_TEST_SCALE", "0")


@functools.cache
def release() -> Path:
    """Set up only once: a second call would find the tools of the first on the PATH, and start the build afresh."""
    return dev.configure()


def built(target: str) -> Path:
    build(release(), target)
    return release() / target


def peers_python() -> Path:
    """The Python that has PyTorch and the other peers, with the package built and on its path."""
    dev.with_python(release())
    return environment(ROOT / "tests/bench/peers.yml", "peers") / "python"


def differential() -> None:
    # For netCDF-C. If the build was set up without it, the checks of load_netcdf fail.
    optional = ROOT / ".env/optional"
    if not optional.is_dir():
        environment(ROOT / ".ci/optional.yml", "optional")
    dev.prepend("PKG_CONFIG_PATH", optional / "lib/pkgconfig")
    python = peers_python()
    build(release(), "differential")
    dev.prepend("PYTHONPATH", release() / "tests/differential")
    run(python, ROOT / "tests/differential/differential.py")


def torch() -> None:
    python, library = peers_python(), built((release() / "libmasked-tensor.so").resolve().name)
    run(python, ROOT / "tests/exchange/libtorch.py", library, *shlex.split(os.environ.get("CXX", "c++")))
    run(python, "-m", "pytest", "-q", ROOT / "tests/python/test_torch.py")


def chains() -> None:
    run(built("tests/suite"), "-ts=chains", MT_TEST_SCALE="50")


def sizes() -> None:
    run(built("tests/slow/huge"), "-ts=huge")


def faults() -> None:
    run(built("tests/slow/faults"), "-ts=faults,killed saves")
    dev.require_simulator(release())
    run(built("tests/slow/faults-simt"), "-ts=faults", MT_TEST_DEVICE="cuda:1")


def threads() -> None:
    run(built("tests/slow/threads"), "-ts=threads,steady memory")


def races() -> None:
    """ThreadSanitizer cannot see GCC's OpenMP synchronise. LLVM's tells it through the tool Archer."""
    compiler = clang()
    libraries = ROOT / ".env/clang/lib"
    os.environ["CXX"] = shlex.join(compiler)
    options = ["-Db_sanitize=thread", "-Db_lundef=false", "-Doptimization=1", f"-Dcpp_link_args=-L{libraries}"]
    # It takes no notice of loads and stores that are wider than 16 bytes.
    folder = dev.configure("races", *CPU_ONLY, "-Dinstruction_sets=sse2", "-Dwerror=false", *options)
    build(folder, "tests/slow/threads")
    run(
        folder / "tests/slow/threads",
        "-ts=threads",
        LD_LIBRARY_PATH=str(libraries),
        TZ="UTC0",  # else mktime frees a string under a lock of glibc's that cannot be seen
        OMP_TOOL_LIBRARIES=str(next(libraries.glob("libarcher.so*"))),
        TSAN_OPTIONS=f"halt_on_error=1 suppressions='{HERE / 'races.supp'}'",
    )


def nehalem() -> None:
    """Unoptimised code calls its inline functions, and so would run a copy that was built for AVX."""
    require("qemu-x86_64", "qemu-user")
    options = ["-Doptimization=0", "-Db_ndebug=true", "-Dinstruction_sets=sse2,avx2,avx512"]
    folder = dev.configure("unoptimised", *CPU_ONLY, *options)
    build(folder, "tests/suite")
    run("meson", "test", "-C", folder, "--print-errorlogs", "symbols")
    run("qemu-x86_64", "-cpu", "Nehalem", folder / "tests/suite", MT_TEST_SCALE=EMULATED_SCALE)


def aarch64() -> None:
    require("aarch64-linux-gnu-g++", "g++-aarch64-linux-gnu")
    require("qemu-aarch64", "qemu-user")
    cross = [f"--cross-file={HERE / 'aarch64.ini'}", "--force-fallback-for=miniz", "-Dblas=disabled"]
    folder = dev.configure("aarch64", *CPU_ONLY, *cross)
    build(folder, "tests/suite")
    run("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", folder / "tests/suite", MT_TEST_SCALE=EMULATED_SCALE)


def coverage() -> None:
    """Of the CPU's code, and then of the CUDA sources on the simulator."""
    options = ["-Db_coverage=true", "-Doptimization=0", dev.instruction_sets("avx2")]
    folder = dev.configure("coverage", "-Dcuda=disabled", "-Dsimt=enabled", "-Ddefault_library=shared", *options)
    build(folder, "tests/suite", "tests/cuda/suite-simt")
    measure = [sys.executable, ROOT / "tests/line_coverage.py", "gcov"]
    # Work is still cut as for threads, but one thread does it all, so that no count is lost.
    run(*measure, folder, "src,include", folder / "tests/suite", OMP_THREAD_LIMIT="1", MT_TEST_DEVICE="cpu")
    run(*measure, folder / "tests/cuda", "cuda", folder / "tests/cuda/suite-simt", MT_TEST_DEVICE="cuda:1")


def sanitize() -> None:
    """Unlike `./dev test sanitize`, this instruments every test too, and the CUDA sources on the simulator."""
    options = ["-Db_sanitize=address,undefined", "-Db_lundef=false", "-Db_ndebug=false", "-Doptimization=1"]
    folder = dev.configure("sanitize", *options, dev.instruction_sets("avx2"), "-Dcuda=disabled", "-Dsimt=enabled")
    run("meson", "test", "-C", folder, "--print-errorlogs", "--timeout-multiplier=5")


def gcc() -> None:
    """A recent GCC, also under nvcc, and with the kernels compiled for the default GPUs."""
    compiler = environment(HERE / "gcc.yml", "gcc") / "g++"
    os.environ.update(CXX=str(compiler), NVCC_CCBIN=str(compiler))
    options = ["-Dwerror=true", "-Dcuda=enabled", "-Dgpu_architectures=80,90", "-Dsimt=disabled"]
    folder = dev.configure("gcc", *options, dev.instruction_sets("avx2"))
    build(folder, "tests/bench/mt-bench")
    run("meson", "test", "-C", folder, "--print-errorlogs", "--no-suite=sanitize")


def install() -> None:
    """Every way to get the library. CI leaves out the tarball and Clang."""
    options = ["-Dcuda=disabled", "-Dsimt=disabled", "-Ddefault_library=both", "-Dinstruction_sets=sse2"]
    folder = dev.configure("install", *options, "-Dtests=false")
    build(folder)
    compiler = environment(HERE / "clang.yml", "clang") / "clang++"
    run(ROOT / ".ci/check_install", folder, "all", CLANGXX=str(compiler), MESON_OPTIONS=shlex.join(options))


def pip() -> None:
    run(sys.executable, ROOT / "tests/install/pip_routes.py")


def released_files() -> None:
    run(sys.executable, ROOT / "tests/release/check.py", release(), "--rebuild")


def rehearsal() -> None:
    run(ROOT / "dev", "gpu", "--rehearse", MESON_OPTIONS="-Dgpu_architectures=90")


ALL_STEPS = [
    *[differential, torch, chains, sizes, faults, threads, races, sanitize, fuzz],
    *[nehalem, aarch64, gcc, rehearsal, install, pip, released_files, mutants, coverage],
]
STEPS = {step.__name__: step for step in ALL_STEPS}


def main(*names: str) -> None:
    if not set(names) <= STEPS.keys():
        sys.exit("dev: the slow steps are " + ", ".join(STEPS))
    if len(names) == 1:
        return STEPS[names[0]]()
    # Each in a process of its own, since a step may change the compiler or end in a failure.
    outcomes = []
    for name in names or STEPS:
        start = time.monotonic()
        passed = subprocess.call([sys.executable, __file__, name]) == 0
        outcomes.append((name, passed, time.monotonic() - start))
    for name, passed, seconds in outcomes:
        print(f"{name:16}{'passed' if passed else 'FAILED'} in {seconds:.0f} s")
    sys.exit(0 if all(passed for _, passed, _ in outcomes) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
