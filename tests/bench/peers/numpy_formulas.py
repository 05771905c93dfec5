"""numpy.ma, and NumPy with NaN for gaps."""

from __future__ import annotations

import itertools

import numpy as np
from fitness import Condition
from numpy._core._multiarray_umath import __cpu_features__ as features
from scipy.special import erf

from .answers import Masked
from .jobs import Library, offer_jobs, offer_running_sums
from .peer import Peer, Setting, from_nan_coded, nan_coded

TAPS = list(itertools.product(range(3), repeat=2))


def masked_array(x: Masked, _: Setting) -> np.ndarray:
    if x.data.dtype in (np.bool_, np.int64):
        return x.data
    return np.ma.array(x.data, mask=np.ma.nomask if x.mask is None else ~x.mask)


def condition(_: Setting) -> Condition:
    return Condition(vector_bits=512 if features.get("X86_V4") else 256 if features.get("X86_V3") else 128)


MASKED = Peer("numpy.ma", masked_array, lambda x: Masked(np.ma.getdata(x), ~np.ma.getmaskarray(x)), condition=condition)
NAN_CODED = Peer("NumPy, NaN", nan_coded, from_nan_coded, condition=condition)


def accumulator(x: np.ndarray, axis: int) -> type | None:
    """NumPy sums an outer axis in order, in the input's type, which is not enough for half types or millions."""
    if axis == 0 and len(x) > 1e6:
        return np.float64
    return np.float32 if x.dtype == np.float16 else None


def real(x: np.ndarray) -> np.ndarray:
    return x if x.dtype.itemsize > 2 else x.astype(np.float32 if x.dtype == np.float16 else np.float64)


def overlap(windows: np.ndarray, height: int, width: int) -> np.ndarray:
    """The plain fold of 3×3 windows with a padding of 1."""
    taps = windows.reshape(*windows.shape[:-2], -1, 3, 3, height, width)
    padded = np.zeros((*taps.shape[:-4], height + 2, width + 2), windows.dtype)
    for row, column in TAPS:
        padded[..., row : row + height, column : column + width] += taps[..., row, column, :, :]
    return padded[..., 1:-1, 1:-1]


def rescale(values: np.ndarray, specified: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    count = overlap(specified.view(np.uint8), height, width)
    slots = overlap(np.ones((9, height * width), np.uint8), height, width)
    return overlap(values, height, width) * slots / count, count


def placed(x: np.ndarray, places: np.ndarray, source: np.ndarray) -> np.ndarray:
    out = x.copy(order="C")
    out.reshape(-1)[places] = source
    return out


def places_of(selector: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Indexing by positions is several times faster than by a random mask."""
    return np.flatnonzero(np.broadcast_to(selector, x.shape))


MASKED.offer("add", lambda a, b: a + b)
MASKED.offer("exp", np.ma.exp)
MASKED.offer("sum", lambda x: x.sum())
MASKED.offer("mean", lambda x, axis: x.mean(axis, accumulator(x, axis)))
MASKED.offer("var", lambda x, axis: x.var(axis, accumulator(x, axis)))
MASKED.offer("argmax", lambda x, axis: np.ma.array(x.argmax(axis), mask=x.mask.all(axis)))
MASKED.offer("cumsum", lambda x, axis: x.cumsum(axis))
MASKED.offer("masked_select", lambda x, selector: x.take(np.flatnonzero(selector)))
MASKED.offer("stack", lambda *parts: np.ma.stack(parts))
MASKED.offer("median", lambda x, axis: np.ma.median(x, axis))
MASKED.offer("matmul", np.ma.dot)
MASKED.offer("masked_scatter", lambda x, selector, source: placed(x, places_of(selector, x), source.ravel()))


@MASKED.formula("softmax")
def masked_softmax(x, axis):
    x = real(x)
    weights = np.ma.exp(x - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@MASKED.formula("fold")
def masked_fold(x, height, width):
    values, count = rescale(real(x.filled(0)), ~x.mask, height, width)
    return np.ma.array(values, mask=count == 0)


NAN_CODED.offer("add", np.add)
NAN_CODED.offer("exp", np.exp)
NAN_CODED.offer("sum", np.nansum)
NAN_CODED.offer("mean", np.nanmean)
NAN_CODED.offer("var", np.nanvar)
NAN_CODED.offer("argmax", np.nanargmax)
NAN_CODED.offer("cumsum", lambda x, axis: np.nancumsum(x, axis) + 0 * x)
NAN_CODED.offer("masked_select", lambda x, selector: x.take(np.flatnonzero(selector)))
NAN_CODED.offer("masked_scatter", lambda x, selector, source: placed(x, places_of(selector, x), source))
NAN_CODED.offer("stack", lambda *parts: np.stack(parts))


@NAN_CODED.formula("softmax")
def softmax(x, axis):
    weights = np.exp(x - np.nanmax(x, axis, keepdims=True))
    weights /= np.nansum(weights, axis, keepdims=True)
    return weights


@NAN_CODED.formula("median")
def median_by_sorting(x, axis):
    """NaN sorts last. This is much faster than nanmedian."""
    count = (x == x).sum(axis, np.int32, keepdims=True)
    ordered = np.sort(x, axis)
    middle = np.take_along_axis(ordered, (count - 1) // 2, axis) + np.take_along_axis(ordered, count // 2, axis)
    return middle.squeeze(axis) / 2


@NAN_CODED.formula("masked_scatter, no gaps")
def assign_rows(x, selector, source):
    out = x.copy()
    out[selector[..., 0]] = source[0]
    return out


@NAN_CODED.formula("scatter")
def assign_by_index(x, indices, source, _axis):
    return placed(x, indices[0], source[0])


@NAN_CODED.formula("unfold")
def copy_of_window_view(x):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=np.nan)
    return np.lib.stride_tricks.sliding_window_view(padded, x.shape[2:], (2, 3)).reshape(len(x), 9 * x.shape[1], -1)


@NAN_CODED.formula("fold")
def shifted_sums(x, height, width):
    specified = x == x
    return rescale(np.where(specified, x, 0), specified, height, width)[0]


@NAN_CODED.formula("keep_top_p")
def threshold_by_sorting(logits, p):
    """Sorts only the values, and so keeps every logit that ties with the last one kept."""
    ordered = np.sort(logits)[:, ::-1]
    mass = np.exp(ordered - ordered[:, :1]).cumsum(1, np.float64)
    last = [np.searchsorted(line, p * line[-1]) for line in mass]
    return np.where(logits >= ordered[np.arange(len(last)), last][:, None], logits, np.nan)


# Whole jobs.

LIBRARY = Library(
    xp=np,
    count=lambda x, axis: (x == x).sum(axis, np.int32),
    sum=np.nansum,
    mean=np.nanmean,
    max=np.nanmax,
    median=median_by_sorting,
    gelu=lambda x: 0.5 * x * (1 + erf(x * 0.5**0.5)),
    pad=lambda x, rows, columns: np.pad(x, [(0, 0), (0, 0), rows, columns]),
    keep_where=lambda x, condition: np.where(condition, x, np.nan),
)
offer_jobs(NAN_CODED, LIBRARY)
offer_running_sums(NAN_CODED, np)

MASKED_LIBRARY = LIBRARY._replace(
    xp=np.ma,
    count=np.ma.count,
    sum=np.ma.sum,
    mean=np.ma.mean,
    max=np.ma.max,
    median=np.ma.median,
    keep_where=lambda x, condition: np.ma.masked_where(~condition, x, copy=False),
)
# It has no windows.
offer_jobs(MASKED, MASKED_LIBRARY, only=NAN_CODED.formulas.keys() - {"patch_fill"})
