"""Checks that the kernels of one instruction set cannot run on a machine that lacks it.

They would if the linker took their copy of a shared inline function for everyone, or if they had an initialiser, which
runs at load time. So each library may define global symbols only in its own namespace, and may have no initialiser.
Usage: audit_symbols.py NM libkernels-SET.a...
"""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Pointers to the exception runtime, and Clang's call of std::terminate: both are alike for every instruction set.
HARMLESS = re.compile(r"DW\.ref\..*|__clang_call_terminate")
INITIALISER = re.compile(r"_GLOBAL__(sub_)?I[_.].*|__cxx_global_var_init.*")


def defined_symbols(nm: str, library: Path, *options: str) -> list[str]:
    """Mangled names, which unlike demangled ones start with their namespace and not with a return type."""
    listing = subprocess.check_output([nm, "--defined-only", "--portability", *options, library], text=True)
    return [line.split()[0] for line in listing.splitlines() if line and not line.endswith(":")]


def faults_of(nm: str, library: Path) -> Iterator[str]:
    name = library.stem.removeprefix("libkernels-")
    namespace = f"2mt3cpu{len(name)}{name}"
    # A function or a variable of the namespace, or a static variable inside such a function.
    own = re.compile(f"_ZZ?N[KRO]*{namespace}.*")
    exported = defined_symbols(nm, library, "--extern-only")
    if not any(map(own.fullmatch, exported)):
        yield f"{library.name} has nothing in mt::cpu::{name}"
    for symbol in sorted(set(exported)):
        if not (own.fullmatch(symbol) or HARMLESS.fullmatch(symbol)):
            yield f"{library.name} shares {symbol}: inline it always, or move it into mt::cpu::{name}"
    for symbol in filter(INITIALISER.fullmatch, defined_symbols(nm, library)):
        yield f"{library.name} has the initialiser {symbol}: make its variables constexpr"


def main(nm: str, *libraries: str) -> None:
    faults = [fault for library in libraries for fault in faults_of(nm, Path(library))]
    if faults or not libraries:
        sys.exit("\n".join(faults) or __doc__)
    print(f"{len(libraries)} kernel libraries keep to their namespaces")


if __name__ == "__main__":
    main(*sys.argv[1:])
