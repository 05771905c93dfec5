"""Times masked-tensor beside a plain copy and its peers, on the same inputs, once their answers agree.

groups:
  headline  the main single operations, against every peer
  jobs      whole jobs, with fuse and without, against every peer
  more-jobs jobs with views, mixed types, several results, one long series or 16 elements
  more      the other families of operations, against hand-written PyTorch
  cliffs    a few operations on every kind of input, against their usual case and numpy.ma
  dense     no gaps, against plain PyTorch and xtensor; and gaps in long runs
  small     16 elements, against numpy.ma
  scale     the growth of time and memory at ten times the size
  padding   products and an encoder on a padded batch, against packing by hand; and a transposed operand
  all       all of these

Tables, figures and a chart go into build/bench/. A missed target is reported, and is not a failure.
"""

from __future__ import annotations

import argparse
import functools
import os
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import report
from results import Result, Trial
from server import Row, Server
from turns import Contender, best_time, race

ROOT = Path(__file__).resolve().parents[2]
THREADS = "2"
TURN_SECONDS = 0.05
# Memory that is reused, on huge pages, as the library's own is. Without these PyTorch is up to ten times slower.
TUNABLES = "glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=17179869184:glibc.malloc.hugetlb=1"


class Group(NamedTuple):
    peers: list[str]
    rounds: int = 8
    has_copy: bool = True
    # Its baselines are the same jobs without fuse, and peak memory is shown.
    has_jobs: bool = False


NAN_CODED = ["PyTorch, NaN", "NumPy, NaN", "bottleneck", "numbagg"]
GROUPS = {
    "headline": Group(["numpy.ma", "torch.masked", "PyTorch", "torch.compile", *NAN_CODED, "Arrow", "xtensor"]),
    "jobs": Group([], has_jobs=True),
    "more-jobs": Group([], has_jobs=True),
    "more": Group(["PyTorch"]),
    "cliffs": Group(["numpy.ma"], rounds=4),
    "dense": Group(["PyTorch", "xtensor"]),
    "small": Group(["numpy.ma"], has_copy=False),
    "scale": Group([], rounds=4, has_copy=False),
    "padding": Group(["oneDNN, a sentence at a time"], has_copy=False),
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "./dev bench", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    add = parser.add_argument
    add("groups", nargs="*", metavar="GROUP")
    add("-r", "--rows", metavar="REGEX", type=re.compile, help="only the rows in whose name it is found")
    add("--peer", action="append", metavar="NAME", help="this peer in place of the group's; may be repeated")
    add("--alone", action="store_true", help="only our side and the copy, for which nothing is installed")
    add("--quick", action="store_true", help="check that our side works: every group, alone, tiny, called once")
    add("--list", action="store_true", help="only name the rows")
    add("--tiny", action="store_true", help="inputs that are too small to time")
    add("--rounds", type=int, metavar="N", help="turns for each contender; 4 or 8 by default")
    add("--repeat", type=int, default=1, metavar="N", help="large inputs are N times as long on their first axis")
    add("--device", default="cpu", help="cpu, or cuda:N as ./dev gpu bench gives it")
    add("--output", type=Path, default=ROOT / "build/bench", metavar="FOLDER")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.groups) - {*GROUPS, "all"}:
        parser.error(f"there is no group {min(unknown)!r}; choose from {', '.join(GROUPS)} and all")
    if unknown := set(options.peer or []) - set(GROUPS["headline"].peers):
        parser.error(f"there is no peer {min(unknown)!r}; choose from {GROUPS['headline'].peers}")
    if options.repeat < 1 or (options.rounds is not None and options.rounds < 1):
        parser.error("--repeat and --rounds must be at least 1")
    if not re.fullmatch(r"cpu|cuda:\d+", options.device):
        parser.error(f"--device must be cpu or cuda:N, not {options.device!r}")
    if options.quick:
        options.alone, options.tiny, options.rounds = True, True, 1
    if "all" in options.groups or (not options.groups and (options.quick or options.list)):
        options.groups = list(GROUPS)
    options.groups = options.groups or ["headline"]
    return options


def set_environment(options: argparse.Namespace) -> None:
    """Before any peer is imported."""
    os.environ.update(OMP_NUM_THREADS=THREADS, MKL_NUM_THREADS=THREADS, NUMBA_NUM_THREADS=THREADS)
    if options.quick:
        # Beside other work, threads that spin make every call wait for the scheduler.
        os.environ["OMP_WAIT_POLICY"] = "passive"
    if options.alone or options.list or os.environ.get("GLIBC_TUNABLES") == TUNABLES:
        return
    caches = ROOT / ".env/cache"
    defaults = {
        # LLVM's idle threads spin for 200 ms by default. This is still longer than any gap within a turn.
        "KMP_BLOCKTIME": "10",
        "MPLCONFIGDIR": str(caches / "matplotlib"),
        "NUMBAGG_CACHE": "true",
        "NUMBA_CACHE_DIR": str(caches / "numba"),
        "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    # glibc only reads its tunables as a process starts.
    os.execve(sys.executable, [sys.executable, *sys.argv], {**defaults, **os.environ, "GLIBC_TUNABLES": TUNABLES})


def enter_peers(server: Server, row: Row, names: list[str], options: argparse.Namespace) -> list[tuple[Trial, object]]:
    """Each formula for the row's job, with its call if it gives our answer."""
    import peers

    def fetch(which: str) -> list[peers.Masked]:
        with tempfile.TemporaryDirectory(prefix="mt-bench-") as folder:
            return [peers.read_tensor(*planes) for planes in server.tensors(which, folder)]

    def bind(which: str) -> list[peers.Entry]:
        return peers.entries(names, row.job, fetch(which), peers.Setting(options.device, options.build))

    # Answers are compared at the usual size, as a gibibyte takes seconds to pass and compare.
    server.load(row, 1)
    entries, reference = bind("inputs"), peers.Reference(fetch("answer")[0])
    trials = [Trial(entry.peer.name, entry.formula.name, *entry.check(reference)) for entry in entries]
    if options.repeat != 1:
        server.load(row, options.repeat)
        # PyTorch repeats the parts on its own device, which saves passing gibibytes through files.
        entries = bind("parts" if names == ["PyTorch"] else "inputs")
    return [(trial, entry.call) for trial, entry in zip(trials, entries)]


def run_row(server: Server, row: Row, options: argparse.Namespace) -> Result:
    group = GROUPS[row.group]
    names = [] if options.alone or not row.job else options.peer or group.peers
    threads = server.threads() if row.target["starts_no_thread"] else 0
    entered = enter_peers(server, row, names, options) if names else []
    result = Result(row, *server.load(row, options.repeat), trials=[trial for trial, _ in entered])

    slots = ["ours"] + ["baseline"] * (row.baseline is not None) + ["copy"] * group.has_copy
    if group.has_copy:
        server.ask("copy copy", result.bytes)
    own = {slot: Contender(functools.partial(server.ask, "time", slot)) for slot in slots}
    agreed = [(trial, call) for trial, call in entered if trial.outcome == "agrees"]
    others = [Contender(functools.partial(best_time, call), is_peer=True) for _, call in agreed]
    seconds, processes = (0, []) if options.quick else (TURN_SECONDS, [os.getpid(), server.process.pid])
    race([*own.values(), *others], options.rounds or group.rounds, seconds, processes)
    result.seconds = {slot: contender.best for slot, contender in own.items()}
    for (trial, _), contender in zip(agreed, others):
        trial.seconds = contender.best

    if threads:
        result.threads_started = server.threads() - threads
    if (group.has_jobs or row.target["memory"] or row.target["scratch"]) and options.device == "cpu":
        result.memory = {slot: server.ask("memory", slot) for slot in slots if slot != "copy"}
    return result


def run_group(name: str, options: argparse.Namespace) -> list[Result]:
    # A process for each group, so that none starts with another's threads or memory.
    with Server(options.build, options.device, options.tiny) as server:
        rows = [row for row in server.rows if row.group == name and (not options.rows or options.rows.search(row.name))]
        results, start = [], time.perf_counter()
        for number, row in enumerate(rows, 1):
            if options.list:
                print(f"{name}: {row.name}")
                results.append(Result(row, 0, None))
                continue
            print(
                f"[{name} {number}/{len(rows)}, {time.perf_counter() - start:.0f} s] {row.name}: ", end="", flush=True
            )
            results.append(run_row(server, row, options))
            print("ran" if options.quick else report.progress(results[-1]), flush=True)
    if results and not options.list:
        publish(name, results, server.build_info, options)
    return results


def publish(name: str, results: list[Result], build_info: str, options: argparse.Namespace) -> None:
    # The files of a whole run are not replaced by those of a lesser one.
    is_partial = options.rows or options.alone or options.tiny or options.peer or options.rounds
    stem = options.output / (name + "-partial" * bool(is_partial))
    notes = [build_info, report.processor()]
    notes += [f"first axes ×{options.repeat}"] * (options.repeat != 1)
    notes += ["tiny inputs, whose times mean nothing"] * options.tiny
    has_peers = any(result.trials for result in results)
    if has_peers:
        import peers

        notes.append(peers.versions())
    summary = report.write(stem, name, results, notes)
    if has_peers and name in ("headline", "more") and options.device == "cpu" and not options.peer:
        import chart

        chart.draw(stem, results)
    if not options.quick:
        print(f"\n{summary}\nbench: wrote {stem}.*\n")


def main() -> None:
    options = parse_arguments()
    set_environment(options)
    results = [result for name in options.groups for result in run_group(name, options)]
    if not results:
        sys.exit(f"bench: no row of {', '.join(options.groups)} matches {options.rows.pattern!r}; see --list")
    # With no peer that agrees, it may be our answer that is wrong.
    unchecked = [result.row.name for result in results if result.trials and result.best_peer() is None]
    if unchecked:
        sys.exit("bench: no peer gave our answer for " + "; ".join(unchecked))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
