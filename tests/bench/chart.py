"""A bar for each row's speed-up over its best peer."""

from __future__ import annotations

import statistics
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from report import times
from results import Result

AHEAD, BEHIND, INK = "#2a78d6", "#d95926", "#333333"


def draw(stem: Path, results: list[Result]) -> None:
    shown = sorted((result for result in results if result.speed_up()), key=Result.speed_up)
    ratios = [result.speed_up() for result in shown]
    if not ratios:
        return
    figure = Figure(figsize=(9.5, 1.1 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    colours = [AHEAD if ratio >= 1 else BEHIND for ratio in ratios]
    axes.barh([result.row.name for result in shown], [ratio - 1 for ratio in ratios], 0.62, left=1, color=colours)
    for place, (result, ratio) in enumerate(zip(shown, ratios)):
        label = f"{times(ratio)}  {result.best_peer().peer}"
        axes.annotate(label, (max(ratio, 1), place), (4, 0), textcoords="offset points", va="center", size=8, color=INK)
    ticks = [0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50, 100]
    axes.set_xscale("log")
    axes.set_xticks(ticks, [f"{tick:g}×" for tick in ticks])
    axes.set(xlim=(min(*ratios, 1) / 1.1, max(*ratios, 1) * 2.6), ylim=(-0.7, len(shown) - 0.3), axisbelow=True)
    axes.minorticks_off()
    axes.axvline(1, color=INK, linewidth=0.8)
    axes.grid(axis="x", color="#e8e8e8")
    axes.tick_params(length=0, labelsize=8.5, labelcolor=INK)
    axes.spines[:].set_visible(False)
    subject = "job" if results[0].row.group == "jobs" else "operation"
    title = f"Speed-up over each {subject}'s best peer: geometric mean {statistics.geometric_mean(ratios):.1f}×"
    axes.set_title(title, loc="left", size=10.5, color=INK)
    # Text stays text, and the same figures give the same file.
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "bench"}):
        figure.savefig(stem.with_suffix(".svg"), metadata={"Date": None})
    figure.savefig(stem.with_suffix(".png"), dpi=130)
