"""Python's threads and processes."""

import multiprocessing
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import masked_tensor as mt
import numpy as np
import pytest


@pytest.mark.parametrize(
    "call", ["mt.sort(x)", "x ** x", "x.__ipow__(x)", "mt.normal(x.size, 0)", "mt.fuse(pow, x, x)"]
)
def test_a_long_call_releases_the_gil(call):
    """Python is told never to take the GIL from a thread, so the other one runs only if the call gives it up."""
    x, code = mt.uniform(1 << 22, 0), compile(call, "call", "eval")
    may_run, has_run = threading.Event(), []
    other = threading.Thread(target=lambda: (may_run.wait(), has_run.append(True)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        may_run.set()
        assert any((eval(code, {"mt": mt, "x": x}), has_run)[1] for _ in range(100))
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_threads_may_read_and_write_one_tensor():
    x = mt.zeros(50_000)

    def work(_):
        for _ in range(50):
            x.__iadd__(1)
            seen = x[...]
            assert seen.min() == seen.max()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert x.min() == x.max() == 200


def test_threads_that_write_by_flags_lose_no_write():
    x = mt.zeros(50_000)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda place: x.__setitem__(np.arange(x.size) == place, 1), range(200)))
    assert x.sum() == 200


def test_a_thread_that_writes_for_ever_stops_no_reader_no_child_and_no_exit():
    program = """
import os, threading, masked_tensor as mt
x = mt.zeros(200_000)
def write():
    while True:
        x.__iadd__(1)
threading.Thread(target=write, daemon=True).start()
while x[0] < 50:
    pass
for _ in range(5):
    if os.fork() == 0:
        try:
            x += 1  # or a RuntimeError, if the fork came during a write
        finally:
            os._exit(0)
    os.wait()
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True, timeout=120)


def test_borrowed_memory_is_released_inside_fuse_and_on_other_threads():
    def job(pool):
        pending = [mt.asarray(np.full(200_000, float(each))) * 2 for each in range(8)]
        return list(pool.map(lambda x: float(x[0]), pending))

    with ThreadPoolExecutor(3) as pool:
        for _ in range(10):
            assert mt.fuse(job, pool) == [0, 2, 4, 6, 8, 10, 12, 14]


def column_means(x):
    return (x @ np.eye(300)).mean(axis=0)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_multiprocessing_after_the_threads_have_started(method):
    x = mt.asarray(np.ones((2000, 300)), missing=np.arange(300) == 5)
    assert (np.asarray(x.filled(1)) @ np.eye(300)).sum() == 600_000  # NumPy's BLAS has threads too
    assert column_means(x).sum() == 299
    with multiprocessing.get_context(method).Pool(2) as pool:
        results = pool.map_async(column_means, [x, 2 * x]).get(60)
        assert pool.map_async(mt.count, [x]).get(60) == [2000 * 299]
    assert [float(each.sum()) for each in results] == [299, 598]


def test_it_exits_quietly_with_tensors_alive_and_needs_only_numpy():
    program = """
import sys, numpy as np
before = set(sys.modules)
import masked_tensor as mt
added = {name.split(".")[0] for name in set(sys.modules) - before}
assert added <= {"masked_tensor", "numpy", *sys.stdlib_module_names}
x = mt.asarray(np.ones(3))
sys.kept = x, np.asarray(x + 1), mt.vjp(lambda x: mt.with_gradient(mt.stop_gradient(x), lambda dy: dy, x), x)
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
