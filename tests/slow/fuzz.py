"""Fuzzes the readers of files with libFuzzer, under ASan and UBSan, for MT_FUZZ_SECONDS or twenty minutes."""

from __future__ import annotations

import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools import HERE, ROOT, build, clang, dev, environment, run

# These are built again with the fuzzer's counters. The kernels and the rest come from the ordinary build.
INSTRUMENTED = [
    *sorted(ROOT.glob("src/io/*.cpp")),
    *(ROOT / f"src/core/{name}.cpp" for name in ["host_allocator", "layout", "shape", "storage"]),
    ROOT / "tests/io/bytes.cpp",
    HERE / "fuzz_files.cpp",
    HERE / "fuzz_miniz.cpp",
]
CHECKS = ["-fsanitize=fuzzer,address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all"]

# Deflate expands at most 1032 times, and bytes may load as doubles: so no sound input needs a block of 64 MiB.
LIMITS = ["-max_len=4096", "-malloc_limit_mb=64", "-rss_limit_mb=1024", "-timeout=2"]


def flags_of(*arguments: str) -> list[str]:
    return shlex.split(subprocess.check_output(["pkg-config", *arguments], text=True))


def build_fuzzer(folder: Path) -> Path:
    release = dev.configure()
    libraries = ["src/libcore.a", "cuda/libcuda-absent.a"]
    build(release, *libraries)
    compiler = [*clang(), *CHECKS]
    includes = [f"-I{ROOT / name}" for name in ["include", "src", "tests"]] + flags_of("--cflags", "miniz", "doctest")

    def compiled(source: Path) -> Path:
        target = folder / f"{source.stem}.o"
        run(*compiler, "-std=c++20", "-O1", "-g1", "-DDOCTEST_CONFIG_DISABLE", *includes, "-c", source, "-o", target)
        return target

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(compiled, INSTRUMENTED))
    miniz = [*flags_of("--libs", "miniz"), "-Wl,-rpath," + flags_of("--variable=libdir", "miniz")[0]]
    run(*compiler, *objects, *(release / name for name in libraries), *miniz, "-lgomp", "-o", folder / "fuzz-files")
    return folder / "fuzz-files"


def miniz_blocks() -> list[int]:
    """Where the basic blocks of the installed miniz start: at each target of a jump, and after each branch."""
    library = Path(flags_of("--variable=libdir", "miniz")[0], "libminiz.so")
    listing = subprocess.check_output(["objdump", "-d", "--section=.text", "--no-show-raw-insn", library], text=True)
    instructions = set(re.findall(r"^ +(\w+):", listing, re.MULTILINE))
    branches = re.findall(r"\tj\w+ +(\w+) .*\n +(\w+):", listing)
    return sorted(int(offset, 16) for offset in instructions.intersection(each for pair in branches for each in pair))


def fuzz() -> None:
    folder = ROOT / "build/fuzz"
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    fuzzer = build_fuzzer(folder)
    run(environment(ROOT / "environment.yml", "conda") / "python", HERE / "fuzz_seeds.py", folder / "corpus")
    duration = "-max_total_time=" + os.environ.get("MT_FUZZ_SECONDS", "1200")
    reports = [f"-artifact_prefix={folder}/", "-print_final_stats=1", "-print_funcs=0", "-verbosity=0"]
    blocks = folder / "miniz-blocks.txt"
    blocks.write_text("".join(f"{offset}\n" for offset in miniz_blocks()))
    run(fuzzer, duration, *LIMITS, *reports, folder / "corpus", OMP_NUM_THREADS="1", MT_MINIZ_BLOCKS=str(blocks))
