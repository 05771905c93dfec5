"""The steps of `./dev gpu` that come after the build, and the table that sums them up.

    gpu.py BUILD [--rehearse] STEP...

A rehearsal puts the tensors on the CPU, and so tries everything but the GPU and compute-sanitizer.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent
STEP_SECONDS = 450
GIB_REPEAT = 16
BENCH_ROUNDS = 3

# compute-sanitizer slows each launch down many times over. These cases reach every kernel on small inputs.
SANITIZED_CASES = "7: data and mask may each*,the edges of spans*,kernel paths:*"
SANITIZER_TOOLS = {
    "memcheck and leaks": ["--tool=memcheck", "--leak-check=full", "--track-stream-ordered-races=all"],
    "racecheck": ["--tool=racecheck"],
}

Verdict = tuple[str, bool, str]


class Steps:
    def __init__(self, build: Path, rehearse: bool) -> None:
        self.build = build
        self.rehearse = rehearse
        self.device = "cpu" if rehearse else "cuda:0"
        self.suite = [str(build / "tests/cuda/suite-gpu"), *(["--test-suite-exclude=streams"] if rehearse else [])]
        self.figures: list[str] = []

    def run(self, name: str, command: list[str], **environment: str) -> tuple[bool, str]:
        """Keeps the output in a log, and shows its end if the command fails."""
        log = self.build / f"{name.replace(' ', '-')}.log"
        print(f"gpu: {name}; see {log}", flush=True)
        variables = {**os.environ, "MT_TEST_DEVICE": self.device, **environment}
        with log.open("w") as file:
            try:
                status = subprocess.call(command, stdout=file, stderr=file, env=variables, timeout=STEP_SECONDS)
            except subprocess.TimeoutExpired:
                status = file.write(f"\nstopped after {STEP_SECONDS} s\n")
        output = log.read_text(errors="replace")
        if status != 0:
            print(*output.splitlines()[-40:], sep="\n", flush=True)
        return status == 0, output

    def run_cases(self, name: str, command: list[str], **environment: str) -> Verdict:
        passed, output = self.run(name, command, **environment)
        totals = re.search(r"test cases: *(\d+) \| *(\d+) passed", output)
        if totals is None:
            return name, False, output.strip().rpartition("\n")[2]
        return name, passed and totals[1] != "0", f"{totals[2]} of {totals[1]} cases"

    def test(self) -> list[Verdict]:
        return [self.run_cases("suite", self.suite)]

    def sanitize(self) -> list[Verdict]:
        cases = [*self.suite, f"--test-case={SANITIZED_CASES}"]
        if self.rehearse:
            return [self.run_cases("sanitized cases alone", cases, MT_TEST_SCALE="0")]
        if shutil.which("compute-sanitizer") is None:
            return [("compute-sanitizer", False, "not on the PATH")]

        def run_tool(name: str) -> Verdict:
            command = ["compute-sanitizer", "--error-exitcode=1", *SANITIZER_TOOLS[name], *cases]
            return self.run_cases(name, command, MT_TEST_SCALE="0")

        with ThreadPoolExecutor() as pool:
            return list(pool.map(run_tool, SANITIZER_TOOLS))

    def bench_group(self, group: str) -> Verdict:
        folder, name = self.build / "bench", f"benchmark {group}"
        for old in folder.glob(f"{group}*.json"):
            old.unlink()
        places = [f"--build={self.build}", f"--output={folder}", f"--device={self.device}"]
        choices = ["--peer=PyTorch", f"--repeat={1 if self.rehearse else GIB_REPEAT}", f"--rounds={BENCH_ROUNDS}"]
        passed, output = self.run(name, [sys.executable, str(TESTS / "bench/bench.py"), group, *places, *choices])
        written = next(folder.glob(f"{group}*.json"), None)
        if written is None:
            return name, False, output.strip().rpartition("\n")[2]
        figures = json.loads(written.read_text(encoding="utf-8"))
        self.figures.append(figures["summary"])
        rows, agreed = len(figures["rows"]), figures["rows with a peer"]
        return name, passed and agreed == rows, f"PyTorch gives our answer in {agreed} of {rows} rows"

    def bench(self) -> list[Verdict]:
        return [self.bench_group("headline"), self.bench_group("more")]


def main(build: str, *words: str) -> None:
    steps = Steps(Path(build.removeprefix("--build=")), "--rehearse" in words)
    actions = {"test": steps.test, "sanitize": steps.sanitize, "bench": steps.bench}
    verdicts = [verdict for word in words if word in actions for verdict in actions[word]()]
    print("", *steps.figures, sep="\n")
    print(f"\n| Step, on {steps.device} | Outcome |\n|---|---|")
    for name, passed, detail in verdicts:
        print(f"| {name} | {'passed' if passed else 'FAILED'}: {detail} |")
    sys.exit(0 if all(passed for _, passed, _ in verdicts) else 1)


if __name__ == "__main__":
    main(*sys.argv[1:])
