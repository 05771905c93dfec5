"""Writes a run's figures into the manual. The text between `<!-- bench: NAME -->` and `<!-- end -->` is replaced.

NAME is a group, for its table, or a group and "summary", for its geometric mean, its worst row and its chart.
"""

from __future__ import annotations

import re
import shutil
import textwrap
from pathlib import Path

import report
from results import Result

# For each group that has a summary: what its rows are called, and its chart's file.
SUMMARIES = {"jobs": ("whole jobs", "performance-jobs.svg"), "headline": ("single operations", "performance.svg")}
LINE_LENGTH = 120


def table_of(group: str, results: list[Result]) -> str:
    if group == "cliffs":
        return report.grid(results, lambda result: f"{result.time_per_byte():.1f}")
    left_out = ["Copy (ms):", "Target", "Outcome"]
    if group.endswith("jobs"):
        return report.table_without(results, *left_out, "Of copy speed:")
    if group == "gradients":
        results = [each for each in results if each.baseline_bytes]
    if group in ("padding", "loops", "gradients", "python"):
        of_peers = ["Best peer (ms)", "Speed-up:"] if group != "loops" else []
        cells = {title: report.CELLS[title] for title in ("Workload", "Time (ms):", *of_peers)}
        cells["Time over the baseline's:"] = lambda each: report.times(each.time_ratio())
        return report.table({title: list(map(cell, results)) for title, cell in cells.items()})
    return report.table_without([each for each in results if each.trials], *left_out, *report.ONLY_FOR_JOBS)


def summary_of(group: str, results: list[Result]) -> str:
    (subject, chart), found = SUMMARIES[group], report.totals(results)
    ratios, (worst, worst_name) = sorted(filter(None, map(Result.speed_up, results))), found["worst"]
    text = (
        f"On {len(ratios)} {subject}, the library is **{found['geometric mean']:.1f} times** as fast as the best of "
        f"its peers, as the geometric mean. A peer is faster in {len(found['behind a peer']) or 'none'} of them. "
        f"The least speed-up is {report.times(worst)}, for {worst_name}."
    )
    description = f"The speed-up of {subject} over their best peers, from {worst:.2f} to {ratios[-1]:.1f} times"
    return f"{textwrap.fill(text, LINE_LENGTH)}\n\n![{description}]({chart})\n"


def publish(page: Path, group: str, results: list[Result], chart: Path) -> None:
    def replacement(block: re.Match) -> str:
        return block[1] + (summary_of if block[2] else table_of)(group, results) + "\n"

    pattern = rf"(<!-- bench: {re.escape(group)}( summary)? -->\n\n).*?(?=<!-- end -->)"
    text, count = re.subn(pattern, replacement, page.read_text(encoding="utf-8"), flags=re.DOTALL)
    page.write_text(text, encoding="utf-8")
    if group in SUMMARIES:
        shutil.copy(chart, page.with_name(SUMMARIES[group][1]))
    print(f"bench: rewrote the figures of {group} in {page}" if count else f"bench: {page} has no table for {group}")
