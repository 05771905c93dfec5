"""Checks what gdb shows of the tensors of debugged.cpp, in the live program and in a core file.

Usage: in_gdb.py GDB PROGRAM SCRIPT

SCRIPT is the printers' file, or else the folder of an installed library, from which gdb must load them by itself.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from pathlib import Path

SKIPPED = 77
X = "int32 tensor of shape (2, 3) = {{1, --, 3}, {4, 5, 6}}"
EXPECTED = {
    "x": X,
    "reference": X,
    "x.tensor_.shape": "(2, 3)",
    "types.b": "bool tensor of shape (3) = {false, --, true}",
    **{
        f"types.{name[0]}{bits}": f"{name}{bits} tensor of shape (3) = {{{lowest}, --, {lowest + 2**bits - 1}}}"
        for bits in (8, 16, 32, 64)
        for name, lowest in [("int", -(2 ** (bits - 1))), ("uint", 0)]
    },
    "types.f16": "float16 tensor of shape (3) = {-1.5, --, 65504}",
    "types.bf16": "bfloat16 tensor of shape (3) = {-1.5, --, 256}",
    "types.f32": "float32 tensor of shape (3) = {0.100000001, --, inf}",
    "types.f64": "float64 tensor of shape (3) = {0.1, --, nan}",
    "view": "int32 tensor of shape (2, 2) = {{3, 6}, {--, 5}}",
    "repeated": "int32 tensor of shape (2, 3) = {{1, --, 3}, {1, --, 3}}",
    "alone": "int64 tensor of shape () = 19",
    "gaps": "float32 tensor of shape (2) = {--, --}",
    "empty": "float32 tensor of shape (0) = {}",
    "deep": "int32 tensor of shape (1, 1, 1, 1, 1, 1, 1, 6) = {{{{{{{{1, --, 3, 4, 5, 6}}}}}}}}",
    "long_one": "int32 tensor of shape (10000) = {0, 1, 2, ..., 9997, 9998, 9999}",
    "huge": f"int64 tensor of shape {(8,) * 16} = " + "{" * 16 + "19, 19, 19, ..., 19, 19, 19}" + ", ...}" * 15,
    "borrowed": "int32 tensor of shape (2) = {7, 8}",
    "pair": "{" + X + ", int32 tensor of shape (2) = {7, 8}}",
    "deferred": "int32 tensor of shape (10000) = <not computed yet>",
    "finished": "int32 tensor of shape (10000) = {-2, 1, 2, ..., 9997, 9998, 9999}",
    "on_gpu": "int32 tensor of shape (2, 3) on cuda:1",
    "*uninitialised": "<not initialised>",
    "dangling": "int32 tensor of shape (2) = <memory cannot be read>",
    "fused": "int32 tensor of shape (2, 3) = {{2, --, 6}, {8, 10, 12}}",
    "edited": "int32 tensor of shape (2, 3) = {{--, --, 3}, {4, 5, 6}}",
    "pending": "int32 tensor of shape (2, 3) = <not computed yet>",
}


def main(gdb: str, program: str, script: str) -> None:
    start = [gdb, "-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set may-call-functions off"]
    if subprocess.run([*start, "-ex", "python pass"], capture_output=True, check=False).returncode != 0:
        print(f"{gdb} has no Python")
        sys.exit(SKIPPED)
    start += ["-iex", f"add-auto-load-safe-path {script}" if Path(script).is_dir() else f"source {script}"]
    prints = ["frame function main", "set print elements 6", *(f"print {expression}" for expression in EXPECTED)]

    def look(files: list[str], commands: list[str]) -> str:
        arguments = [*start, *(word for command in commands for word in ("-ex", command)), *files]
        output = subprocess.run(
            arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False
        ).stdout
        if "ptrace: Operation not permitted" in output:
            print(output)
            sys.exit(SKIPPED)
        shown = re.findall(r"^\$\d+ = (.*)", output, re.MULTILINE)
        if shown != list(EXPECTED.values()) or "Python Exception" in output:
            missing = [f"{expression} should be {text}" for expression, text in EXPECTED.items() if text not in shown]
            sys.exit("\n".join([output, *missing]))
        return output

    with tempfile.TemporaryDirectory() as folder:
        core = f"{folder}/core"
        live = look([program], ["run", *prints, "info locals", "backtrace", f"generate-core-file {core}", "continue"])
        if "exited normally" not in live:
            sys.exit(f"{live}\nthe program did not go on to its right end")
        look([program, core], prints)
    print(f"gdb shows {len(EXPECTED)} values, live and from a core file")


if __name__ == "__main__":
    main(*sys.argv[1:])
