"""Runs commands side by side until a deadline, and says how each ended as soon as it has."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

# How long a process has to end after SIGTERM, on which doctest names the case that it was in, and again after SIGKILL.
GRACE_SECONDS = 2
POLL_SECONDS = 0.05


@dataclass
class Job:
    name: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=dict)
    # Whether its output is printed as it comes.
    is_echoed: bool = False


@dataclass
class Ending:
    job: Job
    output: str = ""
    seconds: float = 0
    # The exit status, or None if the job was cut off or never started.
    status: int | None = None
    was_started: bool = True


class StuckError(Exception):
    """A process has outlived SIGKILL, as one can inside a GPU's driver."""


class Process:
    def __init__(self, job: Job, log: Path) -> None:
        self.job, self.log, self.start, self.echoed = job, log, time.time(), 0
        with log.open("wb") as file:
            # In a group of its own, so that a signal reaches its children too.
            self.child = subprocess.Popen(
                job.command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
                env={**os.environ, **job.environment},
                preexec_fn=os.setpgrp,
            )

    def output(self) -> str:
        return self.log.read_text(encoding="utf-8", errors="replace")

    def echo(self) -> None:
        """Prints the lines that have been finished since the last call."""
        if self.job.is_echoed:
            lines = self.output().split("\n")[self.echoed : -1]
            self.echoed += len(lines)
            print("".join(f"  {line}\n" for line in lines), end="", flush=True)

    def ending(self, status: int | None) -> Ending:
        self.echo()
        return Ending(self.job, self.output(), time.time() - self.start, status)


def stop(processes: list[Process]) -> None:
    for how in (signal.SIGTERM, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.child.pid, how)
        end = time.time() + GRACE_SECONDS
        while any(process.child.poll() is None for process in processes) and time.time() < end:
            time.sleep(POLL_SECONDS)


def run(jobs: list[Job], workers: int, deadline: float) -> Iterator[Ending]:
    """Starts the jobs in order, and gives an Ending for each. Unless it raises StuckError, none is left running."""
    waiting = list(jobs)
    running: list[Process] = []
    with tempfile.TemporaryDirectory(prefix="mt-gpu-") as folder:
        try:
            while (waiting or running) and time.time() < deadline:
                while waiting and len(running) < workers:
                    job = waiting.pop(0)
                    try:
                        running.append(Process(job, Path(folder, str(len(waiting)))))
                    except OSError as error:
                        yield Ending(job, str(error), status=127)
                time.sleep(POLL_SECONDS)
                for process in list(running):
                    process.echo()
                    if process.child.poll() is not None:
                        running.remove(process)
                        stop([process])  # its children, if it has left any
                        yield process.ending(process.child.returncode)
        finally:
            stop(running)
        yield from (process.ending(None) for process in running)
    yield from (Ending(job, was_started=False) for job in waiting)
    if stuck := [process.job.name for process in running if process.child.poll() is None]:
        raise StuckError(", ".join(stuck))
