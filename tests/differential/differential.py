"""Compares the library with real NumPy, PyTorch, SciPy, pandas and astropy on seeded random inputs.

The package and the extension netcdf_reader must be on the PYTHONPATH, as `./dev test slow differential` has them.

MT_TEST_SEED, MT_TEST_SCALE, MT_TEST_OPERATION and MT_TEST_DEVICE mean what they do for the suite.
"""

import importlib
import os
import shlex
import sys
import traceback
import warnings
import zlib
from collections import Counter

# OpenMP reads this as it loads. library.py asks for more threads than a small machine has cores.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")

import numpy as np
import torch
from cases import CHECKS, Case
from expected import Expected, MismatchError
from library import DEVICE

FAMILIES = ["moves", "masks", "arithmetic", "functions", "reductions", "moments"]
FAMILIES += ["lines", "series", "distributions", "windows", "filters", "indexing", "products", "files", "netcdf"]
FAMILIES += ["gradients"]

SEED = int(os.environ.get("MT_TEST_SEED", "1"))
SCALE = int(os.environ.get("MT_TEST_SCALE", "1"))
OPERATION = os.environ.get("MT_TEST_OPERATION", "")

SMALL_CASES = 52 * SCALE or 26
LARGE_CASES = 2 * SCALE


def compare(case, expected):
    wanted = expected if isinstance(expected, list) else [expected]
    if len(wanted) != len(case.results):
        raise MismatchError(f"there are {len(case.results)} results, but the peer has {len(wanted)}")
    wanted = [theirs if isinstance(theirs, Expected) else Expected(theirs) for theirs in wanted]
    return sum(theirs.compare(ours, case.type) for theirs, ours in zip(wanted, case.results))


def report(check, problem):
    settings = {"SEED": SEED, "SCALE": SCALE, "DEVICE": DEVICE, "OPERATION": check.operation}
    variables = " ".join(f"MT_TEST_{name}={shlex.quote(str(value))}" for name, value in settings.items())
    variables += f" PYTHONPATH={shlex.quote(os.environ.get('PYTHONPATH', ''))}"
    print(f"FAILED {check.operation} against {check.peer}, seed {SEED}: {problem}")
    print(f"  repeat with {variables} {shlex.join([sys.executable, *sys.argv])}\n", flush=True)


def run(check):
    """Whether a check passes, and the number of specified values that each of its cases compared."""
    seeds = [SEED, zlib.crc32(f"{check.peer} {check.operation}".encode())]
    types = np.random.default_rng(seeds).permutation(check.types).tolist()
    counts = []
    for number in range(SMALL_CASES + LARGE_CASES):
        case = Case(check.operation, types[number % len(types)], number >= SMALL_CASES, [*seeds, number])
        try:
            counts.append(compare(case, check.function(case)))
        except Exception as error:
            problem = error if isinstance(error, MismatchError) else traceback.format_exc()
            report(check, "\n".join([f"case {number}, {problem}", f"options {case.options}", *map(str, case.inputs)]))
            return False, counts
    # Only the small cases count here, or one large case would hide that all the rest were gaps.
    with_values = np.count_nonzero(counts[:SMALL_CASES])
    if with_values < SMALL_CASES / 4 or sum(counts[:SMALL_CASES]) < SMALL_CASES:
        report(check, f"too little was compared: {sum(counts[:SMALL_CASES])} values in {with_values} small cases")
        return False, counts
    return True, counts


def main():
    torch.set_num_threads(1)
    np.seterr(all="ignore")
    np.set_printoptions(threshold=60, linewidth=120)
    warnings.filterwarnings("ignore", "The PyTorch API of MaskedTensors is in prototype stage")
    warnings.filterwarnings("ignore", "Degrees of freedom <= 0")
    warnings.filterwarnings("ignore", "All-NaN slice encountered")
    for family in FAMILIES:
        importlib.import_module(family)
    checks = [check for check in CHECKS if OPERATION in ("", check.operation)]
    if not checks:
        sys.exit(f"MT_TEST_OPERATION names no operation of the differential tests: {OPERATION}")

    operations, cases, values, failures = Counter(), Counter(), Counter(), 0
    for check in checks:
        passed, counts = run(check)
        failures += not passed
        operations[check.peer] += 1
        cases[check.peer] += len(counts)
        values[check.peer] += sum(counts)
    for peer in operations:
        version = sys.modules[peer].__version__
        print(f"{peer} {version}: {operations[peer]} operations, {cases[peer]} cases, {values[peer]} values")
    distinct = len({check.operation for check in checks})
    print(f"{distinct} operations, {sum(cases.values())} cases compared, {failures} failed")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    if len(sys.argv) != 1:
        sys.exit(__doc__)
    main()
