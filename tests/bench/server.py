"""Our side of the benchmark, as the process mt-bench. ours/server.cpp lists its commands."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fitness import Condition, vector_bits


@dataclass(frozen=True)
class Row:
    """See ours/row.hpp."""

    number: int
    group: str
    name: str
    job: str
    repeat: int
    baseline: int | None
    target: dict[str, float]


class Server:
    def __init__(self, build: Path, device: str, is_tiny: bool) -> None:
        options = ["--tiny"] * is_tiny + [device.replace("cuda:", "--cuda=")] * (device != "cpu")
        # The allocator's tunables and the preloaded library are for the peers. Our side runs as it does for any user.
        environment = {
            name: value for name, value in os.environ.items() if name not in ("GLIBC_TUNABLES", "LD_PRELOAD")
        }
        command = [build / "tests/bench/mt-bench", *options]
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment, encoding="utf-8"
        )
        self.build_info, rows = self.read()
        self.rows = [Row(number, **fields) for number, fields in enumerate(rows)]
        self.baseline: tuple[int, float] | None = None

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def read(self) -> Any:
        line = self.process.stdout.readline()
        if not line.endswith("\n"):
            sys.exit(f"bench: mt-bench ended with status {self.process.wait()}")
        return json.loads(line)

    def ask(self, *words: object) -> Any:
        print(*words, file=self.process.stdin, flush=True)
        return self.read()

    def tensors(self, which: str, folder: str) -> list[list[dict[str, Any]]]:
        """Has the loaded row's "inputs", "parts" or "answer" written into `folder`, and gives their planes' layouts."""
        return self.ask(which, "ours", json.dumps(folder, ensure_ascii=False))

    def load(self, row: Row, repeat: int) -> tuple[float, float | None]:
        """Fills the slots "ours" and "baseline", and gives the bytes that each must move."""
        if self.baseline is None or self.baseline[0] != row.baseline:
            self.ask("clear")
            self.baseline = None
            if row.baseline is not None:
                self.baseline = row.baseline, self.ask("load baseline", row.baseline, repeat)
        return self.ask("load ours", row.number, repeat), self.baseline and self.baseline[1]

    def condition(self) -> Condition:
        instruction_set, threads = re.search(r"instruction set: (\w+); threads: (\d+)", self.build_info).groups()
        return Condition(int(threads), vector_bits(instruction_set))

    def threads(self) -> int:
        return len(list(Path(f"/proc/{self.process.pid}/task").iterdir()))
