"""Times masked-tensor beside a plain copy and its peers, on the same inputs, once their answers agree.

groups:
  headline     the main single operations, against every peer
  jobs         whole jobs, with fuse and without, against every peer
  more-jobs    jobs with views, mixed types, several results, one long series or 16 elements
  analysis     filters, series, fits and distributions, against SciPy, xarray and others
  loops        loops over elements, against raw pointers
  more         the other families of operations, against hand-written PyTorch
  cliffs       a few operations on every kind of input, against their usual case and numpy.ma
  more-cliffs  picks from views, loops of writes, and awkward types and shapes, against plain NumPy and PyTorch
  dense        no gaps, against plain PyTorch and xtensor; and gaps in long runs
  small        16 elements, against numpy.ma
  scale        the growth of time and memory at ten times the size
  gradients    losses with their gradients, against the loss alone and PyTorch's autograd
  padding      products and an encoder on a padded batch, against packing by hand; and a transposed operand
  python       the single operations and xarray's climatology through the package, against C++, numpy.ma and xarray
  all          all of these; the default is the first two

Tables, figures and a chart go into build/bench/. A missed target is reported, and is not a failure. A peer that cannot
run at its best is one.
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

import manual
import report
from results import Result, Trial
from server import Row, Server
from turns import FAR_OUT_OF_THE_RACE, Contender, best_time, peak_memory, race

ROOT = Path(__file__).resolve().parents[2]
THREADS = "2"
TURN_SECONDS = 0.05
# Memory that is reused, on huge pages, as the library's own is. Without these PyTorch is up to ten times slower.
# With one arena, that also holds for what JAX allocates on its own threads.
TUNABLES = ":".join(
    f"glibc.malloc.{each}" for each in ["mmap_max=0", "trim_threshold=17179869184", "hugetlb=1", "arena_max=1"]
)


class Group(NamedTuple):
    peers: list[str]
    rounds: int = 8
    has_copy: bool = True
    # Its baselines are the same jobs without fuse, and peak memory is shown.
    has_jobs: bool = False
    # Our side is the Python package, and its baselines are the same rows in C++.
    is_python: bool = False


# These also run on a GPU, where they repeat an input's parts themselves. That saves passing gibibytes through files.
ON_ANY_DEVICE = ["PyTorch", "torch.compile", "PyTorch, NaN", "torch.compile, NaN"]
FOR_JOBS = ["numpy.ma", *ON_ANY_DEVICE, "JAX", "NumPy, NaN", "bottleneck", "numbagg"]
GROUPS = {
    "headline": Group([*FOR_JOBS, "torch.masked", "oneDNN", "Arrow", "xtensor"]),
    "jobs": Group(FOR_JOBS, has_jobs=True),
    "more-jobs": Group([name for name in FOR_JOBS if name not in ("PyTorch", "torch.compile")], has_jobs=True),
    "analysis": Group(["NumPy, NaN", "SciPy", "xarray", "pandas", "astropy", "numbagg", "bottleneck"], rounds=4),
    "loops": Group([], has_copy=False),
    "more": Group(["PyTorch", "oneDNN"]),
    "cliffs": Group(["numpy.ma"], rounds=4),
    "more-cliffs": Group(["NumPy", "plain PyTorch"], rounds=4, has_copy=False),
    "dense": Group(["PyTorch", "oneDNN", "xtensor"]),
    "small": Group(["numpy.ma"], has_copy=False),
    "scale": Group([], rounds=4, has_copy=False),
    "gradients": Group(["PyTorch, autograd"], has_copy=False),
    "padding": Group(["oneDNN, a sentence at a time"], has_copy=False),
    "python": Group(["numpy.ma", "xarray"], has_copy=False, is_python=True),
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
    add("--quick", action="store_true", help="check that our side works: every C++ row, alone, tiny, called once")
    add("--publish", action="store_true", help="also rewrite the groups' tables and charts in docs/performance.md")
    add("--list", action="store_true", help="only name the rows")
    add("--tiny", action="store_true", help="inputs that are too small to time")
    add("--rounds", type=int, metavar="N", help="turns for each contender; 4 or 8 by default")
    add("--repeat", type=int, default=1, metavar="N", help="large inputs are N times as long on their first axis")
    add("--device", default="cpu", help="cpu, or cuda:N as ./dev gpu bench gives it, where the peers are PyTorch's")
    add("--output", type=Path, default=ROOT / "build/bench", metavar="FOLDER")
    add("--build", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.groups) - {*GROUPS, "all"}:
        parser.error(f"there is no group {min(unknown)!r}; choose from {', '.join(GROUPS)} and all")
    known_peers = list(dict.fromkeys(name for group in GROUPS.values() for name in group.peers))
    if unknown := set(options.peer or []) - set(known_peers):
        parser.error(f"there is no peer {min(unknown)!r}; choose from {known_peers}")
    if options.repeat < 1 or (options.rounds is not None and options.rounds < 1):
        parser.error("--repeat and --rounds must be at least 1")
    if not re.fullmatch(r"cpu|cuda:\d+", options.device):
        parser.error(f"--device must be cpu or cuda:N, not {options.device!r}")
    if options.quick:
        options.alone, options.tiny, options.rounds = True, True, 1
    options.is_partial = bool(options.rows or options.alone or options.tiny or options.peer or options.rounds)
    if options.publish and (options.is_partial or options.list or options.repeat != 1 or options.device != "cpu"):
        parser.error("--publish takes only groups, since the manual shows whole runs on the CPU")
    has_package = not options.alone and options.device == "cpu"
    if "python" in options.groups and not has_package:
        parser.error("the group python runs only with the peers, on the CPU")
    if "all" in options.groups or (not options.groups and (options.quick or options.list)):
        options.groups = [name for name, group in GROUPS.items() if has_package or not group.is_python]
    options.groups = options.groups or ["headline", "jobs"]
    return options


def set_environment(options: argparse.Namespace) -> None:
    """Before any peer is imported."""
    os.environ.update(OMP_NUM_THREADS=THREADS, MKL_NUM_THREADS=THREADS, NUMBA_NUM_THREADS=THREADS, PJRT_NPROC=THREADS)
    if options.quick:
        # Beside other work, threads that spin make every call wait for the scheduler.
        os.environ["OMP_WAIT_POLICY"] = "passive"
    if options.alone or options.list or os.environ.get("GLIBC_TUNABLES") == TUNABLES:
        return
    prefix = Path(sys.prefix)
    # Compiled code is kept with the peers if ./dev installed them, and so goes when they change.
    caches = prefix / "cache" if (prefix / "installed.yml").is_file() else ROOT / ".env/cache"
    defaults = {
        # LLVM's idle threads spin for 200 ms by default. This is still longer than any gap within a turn.
        "KMP_BLOCKTIME": "10",
        # Its default of 256 bits takes half as long again for arithmetic. Narrower processors ignore this.
        "XLA_FLAGS": "--xla_cpu_prefer_vector_width=512",
        "MPLCONFIGDIR": str(caches / "matplotlib"),
        "NUMBAGG_CACHE": "true",
        "NUMBA_CACHE_DIR": str(caches / "numba"),
        "TORCHINDUCTOR_CACHE_DIR": str(caches / "inductor"),
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
    }
    # conda's PyTorch keeps Sleef apart. torch.compile's probe for SIMD fails without it, and the code is then scalar.
    for_peers = {"GLIBC_TUNABLES": TUNABLES, "LD_PRELOAD": " ".join(map(str, prefix.glob("lib/libsleef.so.3")))}
    # These two are only read as a process starts.
    os.execve(sys.executable, [sys.executable, *sys.argv], {**defaults, **os.environ, **for_peers})


def peer_names(group: str, options: argparse.Namespace) -> list[str]:
    if options.alone or options.list:
        return []
    return options.peer or [name for name in GROUPS[group].peers if options.device == "cpu" or name in ON_ANY_DEVICE]


def enter_peers(server: Server, row: Row, names: list[str], options: argparse.Namespace) -> list[tuple[Trial, object]]:
    """Each formula for the row's job, with its call if it gives our answer."""
    import peers

    setting = peers.Setting(options.device, options.build, server.condition())
    fit = [peers.fit_peer(name, setting) for name in names]

    def fetch(which: str) -> list[peers.Masked]:
        with tempfile.TemporaryDirectory(prefix="mt-bench-") as folder:
            return [peers.read_tensor(*planes) for planes in server.tensors(which, folder)]

    def bind(which: str) -> list[peers.Entry]:
        return peers.entries(fit, row.job, fetch(which), setting)

    # Answers are compared at the usual size, as a gibibyte takes seconds to pass and compare.
    server.load(row, 1)
    entries, references = bind("inputs"), list(map(peers.Reference, fetch("answer")))
    trials = [Trial(entry.peer.name, entry.formula.name, *entry.check(references)) for entry in entries]
    if options.repeat != 1:
        server.load(row, options.repeat)
        entries = bind("parts" if {*names} <= {*ON_ANY_DEVICE} else "inputs")
        for trial, entry in zip(trials, entries):
            if trial.outcome == "agrees":
                entry.call()  # which compiles it for the new size
    return [(trial, entry.call) for trial, entry in zip(trials, entries)]


def run_row(server: Server, row: Row, options: argparse.Namespace) -> Result:
    group = GROUPS[row.group]
    names = peer_names(row.group, options) if row.job else []
    threads = server.threads() if row.target["starts_no_thread"] else 0
    entered = enter_peers(server, row, ["masked_tensor"] * group.is_python + names, options) if names else []
    if group.is_python:
        (package, through_package), *entered = entered
        if (package.peer, package.outcome) != ("masked_tensor", "agrees"):
            sys.exit(f"bench: the package does not give the answer of C++ for {row.name}: {package.detail}")
    result = Result(row, *server.load(row, options.repeat), trials=[trial for trial, _ in entered])

    slots = ["ours"] + ["baseline"] * (row.baseline is not None) + ["copy"] * group.has_copy
    if group.has_copy:
        server.ask("copy copy", result.bytes)
    own = {slot: Contender(functools.partial(server.ask, "time", slot)) for slot in slots}
    if group.is_python:
        own = {"ours": Contender(functools.partial(best_time, through_package)), "baseline": own["ours"]}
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
        for trial, call in agreed:
            if (
                trial is result.best_peer(trial.peer)
                and trial.seconds < FAR_OUT_OF_THE_RACE * result.best_peer().seconds
            ):
                trial.peak = peak_memory(call)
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
        write_up(name, results, server.build_info, options)
    return results


def write_up(name: str, results: list[Result], build_info: str, options: argparse.Namespace) -> None:
    # The files of a whole run are not replaced by those of a lesser one.
    stem = options.output / (name + "-partial" * options.is_partial)
    notes = [build_info, report.processor()]
    notes += [f"first axes ×{options.repeat}"] * (options.repeat != 1)
    notes += ["tiny inputs, whose times mean nothing"] * options.tiny
    has_peers = any(result.trials for result in results)
    if has_peers:
        import peers

        notes.append(peers.versions())
    summary = report.write(stem, name, results, notes, GROUPS[name].has_jobs)
    if has_peers and name in ("headline", "jobs", "more") and options.device == "cpu" and not options.peer:
        import chart

        chart.draw(stem, results)
    if options.publish and not problems(results):
        manual.publish(ROOT / "docs/performance.md", name, results, stem.with_suffix(".svg"))
    if not options.quick:
        print(f"\n{summary}\nbench: wrote {stem}.*\n")


def problems(results: list[Result]) -> list[str]:
    """What makes the comparison unsound."""
    found = []
    for result in results:
        # With no peer that agrees, it may be our answer that is wrong.
        if result.trials and result.best_peer() is None:
            found.append(f"no peer gave our answer for {result.row.name}")
        # torch.masked lacks many operations. Any other peer that drops out could have been the best one.
        for trial in result.trials:
            if trial.outcome == "refuses" and trial.peer != "torch.masked" and not result.best_peer(trial.peer):
                found.append(f"{trial.peer} did not run {result.row.name}: {trial.detail}")
    return found


def main() -> None:
    options = parse_arguments()
    set_environment(options)
    results = [result for name in options.groups for result in run_group(name, options)]
    if not results:
        sys.exit(f"bench: no row of {', '.join(options.groups)} matches {options.rows.pattern!r}; see --list")
    if found := problems(results):
        sys.exit("\n".join(f"bench: {each}" for each in found))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(130)
