"""What was measured for a row, and how that stands against its targets."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from server import Row

# Resident memory is counted in huge pages, and threads have stacks, so peaks are only known to about so many bytes.
MEMORY_GRAIN = 4 << 20


@dataclass
class Trial:
    """One formula of one peer."""

    peer: str
    formula: str
    outcome: str  # "agrees", "wrong" or "refuses"
    detail: str
    seconds: float | None = None
    peak: float | None = None  # in bytes, for the fastest formula of each peer that is not far behind


class Verdict(NamedTuple):
    target: str
    figure: str
    is_met: bool


@dataclass
class Result:
    row: Row
    bytes: float
    baseline_bytes: float | None
    trials: list[Trial] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # for "ours", "copy" and "baseline"
    memory: dict[str, list[float]] = field(default_factory=dict)  # the peak and the result's bytes, likewise
    threads_started: int | None = None

    def best_peer(self, name: str | None = None) -> Trial | None:
        timed = [trial for trial in self.trials if trial.seconds and name in (None, trial.peer)]
        return min(timed, key=lambda trial: trial.seconds, default=None)

    def speed_up(self) -> float | None:
        best = self.best_peer()
        return best and best.seconds / self.seconds["ours"]

    def of_copy(self) -> float | None:
        return self.seconds["copy"] / self.seconds["ours"] if "copy" in self.seconds else None

    def time_ratio(self) -> float | None:
        return self.seconds["ours"] / self.seconds["baseline"] if "baseline" in self.seconds else None

    def time_per_byte(self) -> float:
        """As a multiple of the baseline's, which is the row itself if it has none."""
        return self.time_ratio() * self.baseline_bytes / self.bytes if self.baseline_bytes else 1

    def verdicts(self) -> list[Verdict]:
        """For each target whose figure was measured."""
        target, found = self.row.target, []
        if (least := target["of_copy"]) and (figure := self.of_copy()):
            found.append(Verdict(f"{least:.0%} of copy", f"{figure:.0%}", figure >= least))
        if (least := target["over_peer"]) and (figure := self.speed_up()):
            found.append(Verdict(f"{least:.2g}× the best peer", f"{figure:.2f}×", figure >= least))
        if most := target["time"]:
            figure = self.time_ratio()
            found.append(Verdict(f"time at most {most:.3g}×", f"{figure:.2f}×", figure <= most))
        if most := target["time_per_byte"]:
            figure = self.time_per_byte()
            found.append(Verdict(f"time for a byte at most {most:g}×", f"{figure:.2f}×", figure <= most))
        if (most := target["memory"]) and self.memory:
            peak, before = self.memory["ours"][0], self.memory["baseline"][0]
            is_met = peak <= most * before + MEMORY_GRAIN
            found.append(Verdict(f"peak at most {most:g}×", f"{before / 1e6:.1f} to {peak / 1e6:.1f} MB", is_met))
        if (share := target["scratch"]) and self.memory:
            peak, kept = self.memory["ours"]
            extra, most = max(peak - kept, 0), share * self.bytes
            found.append(Verdict(f"under {most / 1e6:.0f} MB beside the result", f"{extra / 1e6:.1f} MB", extra < most))
        if self.threads_started is not None:
            found.append(Verdict("no thread starts", f"{self.threads_started} started", self.threads_started == 0))
        return found
