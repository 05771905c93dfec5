"""The tables and the figures of a group."""

from __future__ import annotations

import dataclasses
import json
import platform
import re
import statistics
from collections.abc import Callable
from pathlib import Path

from results import Result, Trial

WANTED_MEANS = {"headline": 5, "jobs": 3}


def processor() -> str:
    cpu = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", cpu.read_text()) if cpu.is_file() else None
    return name[1] if name else platform.machine()


def milliseconds(seconds: float | None) -> str:
    if seconds is None:
        return ""
    value = 1000 * seconds
    decimals = next((count for count in range(7) if value >= 99.95 / 10**count), 7)
    return f"{value:.{decimals}f}"


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.{2 if ratio < 2 else 1 if ratio < 20 else 0}f}×"


def percent(share: float | None) -> str:
    return "" if share is None else f"{share:.0%}"


def megabytes(size: float | None) -> str:
    return "" if size is None else f"{size / 1e6:.0f}"


def progress(result: Result) -> str:
    parts = [f"{milliseconds(result.seconds['ours'])} ms"]
    if result.memory:
        parts.append(f"peak {megabytes(result.memory['ours'][0])} MB")
    if "baseline" in result.seconds:
        parts.append(f"baseline {milliseconds(result.seconds['baseline'])} ms")
    if share := result.of_copy():
        parts.append(f"{percent(share)} of copy")
    if best := result.best_peer():
        parts.append(f"{times(result.speed_up())} {best.peer}")
    parts += [f"MISSES {each.target} ({each.figure})" for each in result.verdicts() if not each.is_met]
    return ", ".join(parts)


def table(columns: dict[str, list[str]]) -> str:
    """Leaves out the columns that are empty. Those whose title ends in a colon are aligned to the right."""
    shown = {title: cells for title, cells in columns.items() if any(cells)}
    lines = [[title.rstrip(":") for title in shown], ["--:" if title.endswith(":") else "---" for title in shown]]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in [*lines, *zip(*shown.values())])


def peer_cell(result: Result, peer: str) -> str:
    best = result.best_peer(peer)
    outcomes = [trial.outcome for trial in result.trials if trial.peer == peer]
    return milliseconds(best.seconds) if best else max(outcomes, default="")


def best_peer_cell(result: Result) -> str:
    best = result.best_peer()
    return f"{milliseconds(best.seconds)} {best.peer}" if best else ""


def outcome_cell(result: Result) -> str:
    outcomes = [f"{'met' if each.is_met else '**missed**'}: {each.figure}" for each in result.verdicts()]
    return "; ".join(outcomes + ["**a peer is ahead**"] * ((result.speed_up() or 1) < 1))


def peak_cell(result: Result, slot: str) -> str:
    return megabytes(result.memory[slot][0]) if result.memory else ""


CELLS: dict[str, Callable[[Result], str]] = {
    "Workload": lambda result: result.row.name,
    "Time (ms):": lambda result: milliseconds(result.seconds["ours"]),
    "Without fuse (ms):": lambda result: milliseconds(result.seconds["baseline"]),
    "Copy (ms):": lambda result: milliseconds(result.seconds.get("copy")),
    "Of copy speed:": lambda result: percent(result.of_copy()),
    "numpy.ma (ms):": lambda result: peer_cell(result, "numpy.ma"),
    "torch.masked (ms):": lambda result: peer_cell(result, "torch.masked"),
    "Best peer (ms)": best_peer_cell,
    "Speed-up:": lambda result: times(result.speed_up()),
    "Peak (MB):": lambda result: peak_cell(result, "ours"),
    "Peak without fuse:": lambda result: peak_cell(result, "baseline"),
    "Peak of best peer:": lambda result: megabytes(result.best_peer() and result.best_peer().peak),
    "Target": lambda result: "; ".join(each.target for each in result.verdicts()),
    "Outcome": outcome_cell,
}
ONLY_FOR_JOBS = ["Without fuse (ms):", "Peak (MB):", "Peak without fuse:", "Peak of best peer:"]


def table_without(results: list[Result], *left_out: str) -> str:
    return table({title: list(map(cell, results)) for title, cell in CELLS.items() if title not in left_out})


def main_table(results: list[Result], has_jobs: bool = False) -> str:
    return table_without(results, "numpy.ma (ms):", "torch.masked (ms):", *ONLY_FOR_JOBS * (not has_jobs))


def grid(results: list[Result], cell: Callable[[Result], str]) -> str:
    """For rows that are named "operation: case"."""
    cells = {tuple(result.row.name.split(": ")): cell(result) for result in results}
    operations, cases = (list(dict.fromkeys(names)) for names in zip(*cells))
    columns = {f"{operation}:": [cells.get((operation, case), "") for case in cases] for operation in operations}
    return table({"Case": cases, **columns})


def matrix(results: list[Result]) -> str:
    def cell(result: Result) -> str:
        text = " / ".join(filter(None, [f"{result.time_per_byte():.1f}", times(result.speed_up())]))
        return text if all(each.is_met for each in result.verdicts()) else f"**{text}**"

    legend = "The time for each byte that must move, as a multiple of the usual case's / the speed-up over numpy.ma."
    return f"{legend} Bold misses a target.\n\n{grid(results, cell)}"


def totals(results: list[Result]) -> dict[str, object]:
    judged = [result for result in results if result.verdicts()]
    ratios = [ratio for ratio in map(Result.speed_up, results) if ratio]
    return {
        "rows with a target": len(judged),
        "missed": [result.row.name for result in judged if not all(each.is_met for each in result.verdicts())],
        "rows with a peer": len(ratios),
        "behind a peer": [result.row.name for result in results if (result.speed_up() or 1) < 1],
        "geometric mean": statistics.geometric_mean(ratios) if ratios else None,
        "worst": min(((each.speed_up(), each.row.name) for each in results if each.speed_up()), default=None),
    }


def conclusion(group: str, found: dict) -> str:
    lines = []
    if judged := found["rows with a target"]:
        lines.append(f"- Rows that meet their targets: {judged - len(found['missed'])} of {judged}.")
    if count := found["rows with a peer"]:
        mean = found["geometric mean"]
        wanted = WANTED_MEANS.get(group)
        verdict = f", which {'meets' if mean >= wanted else '**misses**'} {wanted}×" if wanted else ""
        lines.append(f"- Speed-up over the best peer, as the geometric mean of {count}: {mean:.2f}×{verdict}.")
        lines.append(f"- The worst: {times(found['worst'][0])}, for {found['worst'][1]}.")
        lines.append(f"- Rows in which a peer is ahead: {'; '.join(found['behind a peer']) or 'none'}.")
    return "".join(f"{line}\n" for line in lines)


def peer_tables(results: list[Result]) -> str:
    def outcome(trial: Trial) -> str:
        return milliseconds(trial.seconds) or f"{trial.outcome}: {trial.detail}".replace("|", "/")

    names = [result.row.name for result in results]
    trials = [(result.row.name, trial) for result in results for trial in result.trials]
    peers = dict.fromkeys(trial.peer for _, trial in trials)
    by_peer = {f"{peer}:": [peer_cell(result, peer) for result in results] for peer in peers}
    ours = [milliseconds(result.seconds["ours"]) for result in results]
    by_formula = {
        "Workload": [name for name, _ in trials],
        "Peer": [trial.peer for _, trial in trials],
        "Formula": [trial.formula for _, trial in trials],
        "Time (ms)": [outcome(trial) for _, trial in trials],
        "Peak (MB):": [megabytes(trial.peak) for _, trial in trials],
    }
    return (
        f"\n## Each peer's best formula (ms)\n\nAn empty cell has no formula.\n\n"
        f"{table({'Workload': names, 'masked-tensor:': ours, **by_peer})}\n## Every formula\n\n{table(by_formula)}"
    )


def write(stem: Path, group: str, results: list[Result], notes: list[str], has_jobs: bool) -> str:
    """Writes the Markdown and the JSON, and gives the first part of the former."""
    found = totals(results)
    body = matrix(results) if group == "cliffs" else main_table(results, has_jobs)
    summary = f"# {group}\n\n{'; '.join(notes)}.\n\n{body}\n{conclusion(group, found)}"
    details = f"\n## Every row\n\n{main_table(results)}" if group == "cliffs" else ""
    details += peer_tables(results) if any(result.trials for result in results) else ""
    rows = [{**dataclasses.asdict(each), "verdicts": [v._asdict() for v in each.verdicts()]} for each in results]
    figures = json.dumps({"notes": notes, **found, "summary": summary, "rows": rows}, indent=1, ensure_ascii=False)
    stem.parent.mkdir(parents=True, exist_ok=True)
    stem.with_suffix(".md").write_text(summary + details, encoding="utf-8")
    stem.with_suffix(".json").write_text(figures + "\n", encoding="utf-8")
    return summary
