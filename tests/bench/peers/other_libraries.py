"""bottleneck and numbagg, with NaN for gaps; Arrow, with its validity bitmaps; and xtensor, through xtensor.cpp."""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from typing import Any

import bottleneck
import numba
import numbagg
import numpy as np
import pyarrow
from fitness import Condition
from pyarrow import compute

from .answers import Masked
from .jobs import offer_jobs
from .numpy_formulas import LIBRARY, condition
from .peer import Peer, Setting, from_nan_coded, nan_coded

# In these jobs the two libraries take the reductions, and NumPy does the rest.
REDUCING_JOBS = ["rmse", "trend", "anomaly", "clipped_stack", "entropy", "scores"]


def offer_moving(peer: Peer, statistic: str, along_rows: Callable, name: str = "") -> None:
    """Both libraries take a series at a time, and are several times as fast if each series is contiguous."""
    peer.offer(f"moving_{statistic}", lambda x, length: along_rows(x.T, length).T, name, layout=np.asfortranarray)


BOTTLENECK = Peer("bottleneck", nan_coded, from_nan_coded, condition=condition)
BOTTLENECK.offer("sum", bottleneck.nansum)
BOTTLENECK.offer("mean", bottleneck.nanmean)
BOTTLENECK.offer("var", bottleneck.nanvar)
BOTTLENECK.offer("argmax", bottleneck.nanargmax)
BOTTLENECK.offer("median", bottleneck.nanmedian)
BOTTLENECK.offer("standardise", lambda x: (x - bottleneck.nanmean(x, 0)) / bottleneck.nanstd(x, 0))
offer_moving(BOTTLENECK, "mean", lambda x, length: bottleneck.move_mean(x, length, 1))
offer_moving(BOTTLENECK, "stddev", lambda x, length: bottleneck.move_std(x, length, 2, ddof=1))
offer_moving(BOTTLENECK, "median", lambda x, length: bottleneck.move_median(x, length, 1))
offer_jobs(
    BOTTLENECK,
    LIBRARY._replace(
        sum=bottleneck.nansum, mean=bottleneck.nanmean, max=bottleneck.nanmax, median=bottleneck.nanmedian
    ),
    only=REDUCING_JOBS,
)


def numba_condition(setting: Setting) -> Condition:
    needs = {
        "numba's JIT": not numba.config.DISABLE_JIT,
        "numba's optimiser": numba.config.OPT >= 3 and numba.config.LOOP_VECTORIZE and not numba.config.BOUNDSCHECK,
        "code for this processor": numba.config.CPU_NAME is None,
    }
    threads = numba.get_num_threads() if numbagg.move_mean.target == "parallel" else 1
    return condition(setting)._replace(threads=threads, needs=needs)


def root_of_move_var(x: np.ndarray, length: int) -> np.ndarray:
    """`move_std` gives NaN where rounding makes a variance negative."""
    variance = numbagg.move_var(x, window=length, min_count=2)
    return np.sqrt(np.abs(variance, out=variance), out=variance)


NUMBAGG = Peer("numbagg", nan_coded, from_nan_coded, condition=numba_condition)
# By rows, as it only spreads lines over threads.
NUMBAGG.offer("sum", lambda x: numbagg.nansum(x, axis=1).sum())
NUMBAGG.offer("mean", lambda x, axis: numbagg.nanmean(x, axis=axis))
NUMBAGG.offer("var", lambda x, axis: numbagg.nanvar(x, axis=axis, ddof=0))
NUMBAGG.offer("argmax", lambda x, axis: numbagg.nanargmax(x, axis=axis))
NUMBAGG.offer("median", lambda x, axis: numbagg.nanmedian(x, axis=axis))
NUMBAGG.offer("standardise", lambda x: (x - numbagg.nanmean(x, axis=0)) / numbagg.nanstd(x, axis=0, ddof=0))
offer_moving(NUMBAGG, "mean", lambda x, length: numbagg.move_mean(x, window=length, min_count=1))
offer_moving(NUMBAGG, "stddev", lambda x, length: numbagg.move_std(x, window=length, min_count=2))
offer_moving(NUMBAGG, "stddev", root_of_move_var, "root_of_move_var")
# The median stays NumPy's, which is ten times as fast for short lines.
offer_jobs(
    NUMBAGG,
    LIBRARY._replace(
        count=lambda x, axis: numbagg.nancount(x, axis=axis),
        sum=lambda x, axis: numbagg.nansum(x, axis=axis),
        mean=lambda x, axis: numbagg.nanmean(x, axis=axis),
        max=lambda x, axis: numbagg.nanmax(x, axis=axis),
    ),
    only=REDUCING_JOBS,
)


class Columns:
    """Arrow has only 1-D arrays. It gets the layout that suits the job, made by the first call and so not timed."""

    def __init__(self, x: Masked, _: Setting) -> None:
        self.x = x
        self.known_lines: dict[int, list[pyarrow.Array]] = {}

    def in_order(self, order: str) -> pyarrow.Array:
        return pyarrow.array(self.x.data.ravel(order), mask=None if self.x.mask is None else ~self.x.mask.ravel(order))

    @functools.cached_property
    def flat(self) -> pyarrow.Array:
        return self.in_order("C")

    def lines(self, axis: int) -> list[pyarrow.Array]:
        if axis not in self.known_lines:
            flat, length = self.in_order("FC"[axis]), self.x.data.shape[axis]
            self.known_lines[axis] = [flat.slice(start, length) for start in range(0, len(flat), length)]
        return self.known_lines[axis]


def from_arrow(result: Any) -> Masked:
    parts = result if isinstance(result, list) else [result]
    array = pyarrow.array(parts) if isinstance(parts[0], pyarrow.Scalar) else pyarrow.concat_arrays(parts)
    return Masked(array.to_numpy(zero_copy_only=False), array.is_valid().to_numpy(zero_copy_only=False))


def by_line(function: Callable) -> Callable:
    return lambda x, axis: [function(line) for line in x.lines(axis)]


def arrow_condition(_: Setting) -> Condition:
    state = pyarrow.runtime_info()
    return Condition(needs={"all of this processor's instructions": state.simd_level == state.detected_simd_level})


ARROW = Peer("Arrow", Columns, from_arrow, condition=arrow_condition)
ARROW.offer("add", lambda a, b: compute.add(a.flat, b.flat))
ARROW.offer("exp", lambda x: compute.exp(x.flat))
ARROW.offer("sum", lambda x: compute.sum(x.flat))
ARROW.offer("mean", by_line(compute.mean))
ARROW.offer("var", by_line(compute.variance))
ARROW.offer("argmax", by_line(lambda line: compute.index(line, compute.max(line))))
ARROW.offer("cumsum", by_line(lambda line: compute.cumulative_sum(line, skip_nulls=True)))
ARROW.offer("masked_scatter", lambda x, selector, source: compute.replace_with_mask(x.flat, selector.flat, source.flat))
ARROW.offer("masked_select", lambda x, selector: x.flat.filter(selector.flat))
ARROW.offer("stack", lambda *parts: pyarrow.concat_arrays([x.flat for x in parts]))
ARROW.offer("scatter", lambda _x, indices, source, _axis: compute.scatter(source.flat, indices.flat))
# Its selectors do not broadcast.
ARROW.formulas["masked_scatter, no gaps"] = []


class Matrix(ctypes.Structure):
    _fields_ = (
        ("data", ctypes.c_void_p),
        ("mask", ctypes.c_void_p),
        ("rows", ctypes.c_size_t),
        ("columns", ctypes.c_size_t),
    )


def as_matrix(x: Masked) -> Any:
    rows, columns = (1, 1, *x.data.shape)[-2:]
    return ctypes.byref(Matrix(x.data.ctypes.data, None if x.mask is None else x.mask.ctypes.data, rows, columns))


def row_major(x: Masked, _: Setting) -> Masked:
    if x.data.dtype != np.float32:
        raise TypeError(f"xtensor's formulas are built for float, not {x.data.dtype}")
    return Masked(np.ascontiguousarray(x.data), None if x.mask is None else np.ascontiguousarray(x.mask))


def with_module(function: Callable, setting: Setting) -> Callable:
    return functools.partial(function, ctypes.CDLL(setting.build / "tests/bench/xtensor-peer.so"))


def offer_xtensor(job: str, reduces: bool = False, keeps_mask: bool = False) -> None:
    def call(module: ctypes.CDLL, x: Masked, *rest: Masked | int) -> Masked:
        shape = x.data.shape if not reduces else (x.data.shape[1 - rest[0]],) if rest else ()
        out = Masked(np.empty(shape, np.float32), x.mask if keeps_mask or x.mask is None else np.empty(shape, bool))
        others = [ctypes.c_size_t(each) if isinstance(each, int) else as_matrix(each) for each in rest]
        getattr(module, f"xtensor_{job}")(as_matrix(out), as_matrix(x), *others)
        return out

    XTENSOR.offer(job, call)


XTENSOR = Peer("xtensor", row_major, lambda result: result, with_module)
offer_xtensor("add")
for name in ("exp", "softmax", "cumsum"):
    offer_xtensor(name, keeps_mask=True)
for name in ("sum", "mean", "var"):
    offer_xtensor(name, reduces=True)
