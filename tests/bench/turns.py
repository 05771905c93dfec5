"""Contenders take turns and each keeps its best time, so that a busy spell on a shared machine spoils none."""

from __future__ import annotations

import contextlib
import ctypes
import math
import re
import resource
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

# Faster calls are timed in batches of at least so many seconds, as in ours/measure.cpp.
SHORTEST_SAMPLE = 20e-6
# After two turns, no drift of the machine will make the best peer of one that is so many times slower.
OUT_OF_THE_RACE = 3
# The same, after one.
FAR_OUT_OF_THE_RACE = 10
# A peer that has used the time of so many turns for each round gets no more.
MOST_TURNS_OF_TIME = 4
LONGEST_SPIN = 1.0
# A peer's heap can grow for several calls, and fresh memory makes a call up to ten times as slow. So a turn goes on,
# for at most so many more seconds, until a call has had no more than a few page faults.
LONGEST_WARM_UP = 1.0
FEW_PAGE_FAULTS = 4


@dataclass
class Contender:
    take_turn: Callable[[float], float]
    is_peer: bool = False
    best: float = math.inf
    spent: float = 0


def page_faults() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt


def best_time(call: Callable[[], object], seconds: float) -> float:
    """That of the fastest call, its result's allocation and release included, in a turn of about `seconds`."""
    best, batch, end, is_warm = math.inf, 1, time.perf_counter() + seconds, False
    while True:
        faults, start = page_faults(), time.perf_counter()
        for _ in range(batch):
            call()
        stop = time.perf_counter()
        best = min(best, (stop - start) / batch)
        is_warm = is_warm or page_faults() - faults <= FEW_PAGE_FAULTS
        if stop >= end + (0 if is_warm else LONGEST_WARM_UP):
            return best
        if stop - start < SHORTEST_SAMPLE:
            batch *= 2


def peak_memory(call: Callable[[], object]) -> float:
    """How far one call raises the resident memory of this process, from an empty heap, as in ours/measure.cpp."""

    def resident_peak() -> float:
        return 1024 * float(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = resident_peak()
    call()
    return resident_peak() - before


def is_running(thread: Path) -> bool:
    with contextlib.suppress(OSError):
        return (thread / "stat").read_text().rpartition(") ")[2].startswith("R")
    return False


def wait_for_quiet(processes: list[int]) -> None:
    """Idle OpenMP threads spin for a while, and would take a core from the next contender."""
    own, end = str(threading.get_native_id()), time.perf_counter() + LONGEST_SPIN
    threads = [each for process in processes for each in Path(f"/proc/{process}/task").glob("*") if each.name != own]
    while any(map(is_running, threads)) and time.perf_counter() < end:
        time.sleep(0.002)


def race(contenders: list[Contender], rounds: int, seconds: float, processes: list[int]) -> None:
    for finished in range(rounds):
        best_peer = min((each.best for each in contenders if each.is_peer), default=math.inf)
        for each in contenders:
            is_behind = each.best > (OUT_OF_THE_RACE if finished >= 2 else FAR_OUT_OF_THE_RACE) * best_peer
            if each.is_peer and (is_behind or each.spent > MOST_TURNS_OF_TIME * rounds * seconds):
                continue
            wait_for_quiet(processes)
            start = time.perf_counter()
            each.best = min(each.best, each.take_turn(seconds))
            each.spent += time.perf_counter() - start
