"""Builds programs against the libtorch inside PyTorch, and runs them. It is skipped if PyTorch is missing.

libtorch.py LIBRARY COMPILER...
"""

import importlib.util
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SKIPPED = 77
HEADER = "include/ATen/DLConvertor.h"


def main(library, *compiler):
    found = importlib.util.find_spec("torch")
    # pip keeps libtorch inside the package, and conda in the environment.
    roots = [Path(found.origin).parent, Path(sys.prefix)] if found else []
    torch = next((root for root in roots if (root / HEADER).is_file()), None)
    if not torch or "toDLPackVersioned" not in (torch / HEADER).read_text():
        print("there is no PyTorch with support for DLPack 1")
        sys.exit(SKIPPED)
    headers = ["-I", ROOT / "include", "-isystem", torch / "include"]
    libraries = [library, "-L", torch / "lib", "-ltorch_cpu", "-lc10"]
    paths = [f"-Wl,-rpath,{folder}" for folder in [Path(library).resolve().parent, torch / "lib"]]
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program")
        for source in (ROOT / "docs/examples/libtorch.cpp", ROOT / "tests/exchange/libtorch.cpp"):
            subprocess.check_call([*compiler, "-std=c++20", *headers, source, *libraries, *paths, "-o", program])
            subprocess.check_call([program])


if __name__ == "__main__":
    main(*sys.argv[1:])
