"""Builds the library for this machine's GPU, and does the most telling part of every check before time runs out.

steps, which are done in full if they are named:
  build     build, and nothing else; the other steps build what they need
  test      the suite, in a process for each family of operations: first its small cases, and later all of it
  bench     the benchmark's headline rows, beside a device copy and PyTorch; in full, the group `more` too
  sanitize  small cases of the core families under compute-sanitizer; in full, of every family

The build may take all the time. After it, each stage but the last may take half of what is left. The exit status is 0
only if everything passed, and so not if anything was cut off or not reached.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import processes
from processes import Ending, Job

TESTS = Path(__file__).resolve().parent.parent
STEPS = ["build", "test", "bench", "sanitize"]
SUITE, BENCH = "tests/cuda/suite-gpu", "tests/bench/mt-bench"
DEFAULT_MINUTES = 9
# Kept back from the time limit, to stop what is running and write the summary.
CLOSING_SECONDS = 2 * processes.GRACE_SECONDS + 1

# The values of MT_TEST_FAMILY, most important first. `runtime` has stacking and copies, and `index` masked_scatter.
CORE_FAMILIES = ["elementwise", "reduce", "window", "index", "runtime"]
FOLDERS = {folder.name for folder in (TESTS.parent / "src/cpu").iterdir() if folder.is_dir()}
FAMILIES = [*CORE_FAMILIES, *sorted(FOLDERS - set(CORE_FAMILIES))]

# compute-sanitizer slows each launch down many times over. These cases reach every kernel on small inputs.
SANITIZED_CASES = "7: data and mask may each*,the edges of spans*,kernel paths:*"
SANITIZER_TOOLS = {"memcheck": ["--leak-check=full", "--track-stream-ordered-races=all"], "racecheck": []}

# Inputs are so many times as long as on the CPU, which makes the usual one a gibibyte.
GIB_REPEAT = 16
BENCH_ROUNDS = 3

# Of a longer output only the two ends are kept, since one broken kernel can report millions of errors.
MOST_LOGGED_CHARACTERS = 400_000
SHOWN_LINES = 12


class Stage(NamedTuple):
    """Jobs that may run at the same time. Stages never overlap, so a benchmark has the GPU to itself."""

    step: str
    program: str
    jobs: list[Job]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev gpu", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("steps", nargs="*", metavar="STEP")
    add("--all", action="store_true", help="do every step in full, with no time limit unless --minutes gives one")
    add("--minutes", type=float, metavar="N", help=f"the time limit, with the build; {DEFAULT_MINUTES} by default")
    add("--logs", type=Path, metavar="FOLDER", help="for the summary, logs and figures; build/gpu/logs by default")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), metavar="N", help="processes at once; one a core")
    add("--rehearse", action="store_true", help="on the CPU, without compute-sanitizer, and with no limit by default")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if unknown := set(options.steps) - set(STEPS):
        parser.error(f"there is no step {min(unknown)!r}; choose from {', '.join(STEPS)}")
    if options.minutes is None:
        options.minutes = math.inf if options.all or options.rehearse else DEFAULT_MINUTES
    if not (options.minutes > 0 and options.jobs > 0):
        parser.error("--minutes and --jobs must be more than 0")
    options.in_full = options.all or bool(options.steps)
    options.steps = options.steps or STEPS
    options.device = "cpu" if options.rehearse else "cuda:0"
    options.logs = options.logs or options.build / "logs"
    try:
        options.logs.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        parser.error(f"--logs must be a folder: {error}")
    return options


def plan(options: argparse.Namespace) -> list[Stage]:
    """The stages after the build. compute-sanitizer's time is the hardest to foresee, so it has whatever is left."""
    # The suites whose names end in "streams" call CUDA themselves.
    suite = [str(options.build / SUITE), *["--test-suite-exclude=*streams"] * options.rehearse]

    def cases(name: str, command: list[str], families: list[str], scale: int) -> list[Job]:
        shared = {"MT_TEST_DEVICE": options.device, "MT_TEST_SCALE": str(scale), "OMP_WAIT_POLICY": "passive"}
        return [Job(f"{name}: {family}", command, {**shared, "MT_TEST_FAMILY": family}) for family in families]

    def benchmark(group: str) -> Stage:
        command = [sys.executable, str(TESTS / "bench/bench.py"), group, f"--rounds={BENCH_ROUNDS}"]
        command += [f"--build={options.build}", f"--output={options.build / 'bench'}", f"--device={options.device}"]
        command += ["--tiny", "--repeat=2"] if options.rehearse else [f"--repeat={GIB_REPEAT}"]
        command += ["--peer=PyTorch" if importlib.util.find_spec("torch") else "--alone"]
        return Stage("bench", BENCH, [Job(f"benchmark: {group}", command, is_echoed=True)])

    sanitized = []
    for tool, flags in SANITIZER_TOOLS.items():
        sanitizer = [] if options.rehearse else ["compute-sanitizer", "--error-exitcode=1", f"--tool={tool}", *flags]
        name = f"{tool}'s cases alone" if options.rehearse else tool
        command = [*sanitizer, *suite, f"--test-case={SANITIZED_CASES}"]
        sanitized += cases(name, command, FAMILIES if options.in_full else CORE_FAMILIES, scale=0)

    stages = [
        Stage("test", SUITE, cases("small cases", suite, FAMILIES, scale=0)),
        benchmark("headline"),
        Stage("test", SUITE, cases("suite", suite, FAMILIES, scale=int(os.environ.get("MT_TEST_SCALE", "1")))),
        *[benchmark("more")] * options.in_full,
        Stage("sanitize", SUITE, sanitized),
    ]
    return [stage for stage in stages if stage.step in options.steps]


def last_line(output: str) -> str:
    return output.strip().rpartition("\n")[2][:200]


def judge_cases(ending: Ending) -> tuple[str, str]:
    totals = re.search(r"test cases: *(\d+) \| *(\d+) passed", ending.output)
    # These come from the suite's own checks between cases and from compute-sanitizer, and are in no case's count.
    complaints = re.findall(r"^ERROR: .*|(?:ERROR|RACECHECK) SUMMARY: [1-9].*", ending.output, re.MULTILINE)
    detail = [f"{totals[2]} of {totals[1]} cases" if totals else last_line(ending.output), *complaints[:1]]
    if ending.status < 0:
        detail = [f"killed by signal {-ending.status}", *complaints[:1]]
    return "passed" if ending.status == 0 and totals and totals[1] != "0" else "FAILED", "; ".join(detail)


class Visit:
    """One run of ./dev gpu. Its summary and logs are up to date after each result, in case it is killed."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.start = float(os.environ.get("MT_GPU_STARTED", time.time()))
        self.deadline = self.start + 60 * options.minutes - CLOSING_SECONDS
        self.stages = plan(options)
        names = ["build", *(job.name for stage in self.stages for job in stage.jobs)]
        self.results = dict.fromkeys(names, ("not reached", ""))
        self.build_info = ""
        self.tables: list[str] = []
        stale = [f"{step}.log" for step in ["build", *options.steps]]
        for name in stale + ["headline.json", "more.json"] * ("bench" in options.steps):
            (options.logs / name).unlink(missing_ok=True)
        shutil.rmtree(options.build / "bench", ignore_errors=True)
        self.write_summary()

    def judge_benchmark(self, ending: Ending) -> tuple[str, str]:
        group = ending.job.name.partition(": ")[2]
        written = next((self.options.build / "bench").glob(f"{group}*.json"), None)
        if written is None:
            return "FAILED", last_line(ending.output)
        shutil.copy(written, self.options.logs / f"{group}.json")
        figures = json.loads(written.read_text(encoding="utf-8"))
        self.tables.append(figures["summary"])
        rows, agreed = len(figures["rows"]), figures["rows with a peer"]
        if "--alone" in ending.job.command:
            is_enough = ending.status == 0 and self.options.rehearse
            return "passed" if is_enough else "incomplete", f"{rows} rows ran, but there is no PyTorch to compare with"
        outcome = "passed" if ending.status == 0 and agreed == rows else "FAILED"
        return outcome, f"PyTorch gives our answer in {agreed} of {rows} rows"

    def judge(self, step: str, ending: Ending) -> tuple[str, str]:
        if not ending.was_started:
            return "not reached", "no time was left"
        if ending.status is None:
            return "cut off", "its time ran out"
        if step == "build":
            return ("passed", "") if ending.status == 0 else ("FAILED", last_line(ending.output))
        return self.judge_benchmark(ending) if step == "bench" else judge_cases(ending)

    def say(self, text: str) -> None:
        minutes, seconds = divmod(int(time.time() - self.start), 60)
        print(f"[{minutes}:{seconds:02}] {text}", flush=True)

    def record(self, step: str, ending: Ending) -> None:
        name, output = ending.job.name, ending.output
        outcome, detail = self.judge(step, ending)
        detail = "; ".join(filter(None, [detail, f"{ending.seconds:.0f} s" * ending.was_started]))
        self.results[name] = outcome, detail
        self.say(f"{name}: {outcome}: {detail}")
        if not self.build_info and (found := re.search(r"^masked-tensor .*", output, re.MULTILINE)):
            self.build_info = found[0]
            self.say(self.build_info)
        if outcome == "FAILED" and not ending.job.is_echoed:
            # The first error is the one to read: later ones often follow from it.
            lines = output.splitlines()
            first = next((i for i, line in enumerate(lines) if re.search("ERROR|[eE]rror:|Invalid", line)), 0)
            print("".join(f"  {line[:200]}\n" for line in lines[first:][:SHOWN_LINES]), end="", flush=True)
        if len(output) > MOST_LOGGED_CHARACTERS:
            half = MOST_LOGGED_CHARACTERS // 2
            output = f"{output[:half]}\n[the middle is left out]\n{output[-half:]}"
        settings = [f"{variable}={value}" for variable, value in ending.job.environment.items()]
        with (self.options.logs / f"{step}.log").open("a", encoding="utf-8") as log:
            print(f"#### {name}: {outcome}", shlex.join([*settings, *ending.job.command]), output, sep="\n", file=log)
        self.write_summary()

    def write_summary(self) -> None:
        rows = [f"| {name} | {outcome} | {detail} |\n" for name, (outcome, detail) in self.results.items()]
        outcomes = f"| On {self.options.device} | Outcome | Detail |\n|---|---|---|\n{''.join(rows)}"
        summary = "\n".join([f"{self.build_info}\n", outcomes, *self.tables])
        (self.options.logs / "summary.md").write_text(summary, encoding="utf-8")

    def run(self, step: str, jobs: list[Job], deadline: float) -> None:
        for ending in processes.run(jobs, self.options.jobs, deadline):
            self.record(step, ending)

    def build(self) -> list[str]:
        """Gives the programs that were built, as one may compile though the other does not."""
        needed = {stage.program for stage in self.stages} if "build" not in self.options.steps else {SUITE, BENCH}
        ninja = ["ninja", "-C", str(self.options.build)]
        self.say(f"building; the logs go into {self.options.logs}")
        self.run("build", [Job("build", [*ninja, f"-j{self.options.jobs}", "-k0", *sorted(needed)])], self.deadline)
        outcome = self.results["build"][0]
        if outcome != "FAILED":
            return list(needed) if outcome == "passed" else []
        return [each for each in needed if "no work to do" in subprocess.getoutput(shlex.join([*ninja, "-n", each]))]

    def carry_out(self) -> None:
        built = self.build()
        stages = [stage for stage in self.stages if stage.program in built]
        for stage in stages:
            deadline = self.deadline if stage is stages[-1] else (time.time() + self.deadline) / 2
            self.run(stage.step, stage.jobs, deadline)

    def conclude(self) -> bool:
        """Prints what did not pass, and gives whether everything did."""
        others = {name: outcome for name, (outcome, _) in self.results.items() if outcome != "passed"}
        for outcome in dict.fromkeys(others.values()):
            self.say(f"{outcome}: {', '.join(name for name in others if others[name] == outcome)}")
        if not self.options.in_full:
            self.say("left to --all: the benchmark's group `more`, and compute-sanitizer on the other families")
        total = len(self.results)
        self.say(f"{total - len(others)} of {total} passed; see {self.options.logs / 'summary.md'}")
        return not others


def main() -> None:
    visit = Visit(parse_arguments())
    # As on Ctrl-C, so that the jobs are stopped too.
    for each in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(each, signal.default_int_handler)
    try:
        visit.carry_out()
    except KeyboardInterrupt:
        visit.say("interrupted")
    except processes.StuckError as error:
        visit.say(f"these cannot be killed and may still be using the GPU, so nothing more is run: {error}")
    sys.exit(0 if visit.conclude() else 1)


if __name__ == "__main__":
    main()
