"""Scans, softmax and sorting."""

import math

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import NUMBERS, TORCH, computed_in, mean_type, sum_type
from expected import Expected, sum_error, to_numpy, ulps
from reductions import clear_of_limits, factors


def draw_lines(case, draw=None, may_be_empty=True):
    x = case.tensor(case.shape(1, may_be_empty=may_be_empty), draw)
    return x, case.axis(x.rank)


def draw_running(case):
    terms = case.with_nan if case.is_floating else case.anything
    x, axis = draw_lines(case, terms if case.name == "cumsum" else factors(case))
    case.call(x, axis=axis)
    return x, axis


def expected_running(case, x, axis, result):
    scale = np.abs(x.wide_ma.filled(0)).cumsum(axis) if case.name == "cumsum" else np.abs(to_numpy(result))
    tolerance = sum_error(case.type, x.specified.cumsum(axis)) * scale
    return Expected(result, x.specified, sum_type(case.type), tolerance)


@with_numpy("cumsum", "cumprod")
def running(case):
    x, axis = draw_running(case)
    return expected_running(case, x, axis, getattr(x.exact_ma, case.name)(axis))


# PyTorch takes uint8 to a signed sum.
@with_torch("cumsum", "cumprod", types=[name for name in TORCH if name != "uint8"])
def running_of_masked(case):
    x, axis = draw_running(case)
    result = getattr(torch.masked, case.name)(x.double if case.is_floating else x.tensor.long(), axis, mask=x.mask)
    return expected_running(case, x, axis, result)


@with_numpy("cummin", "cummax", types=NUMBERS)
def running_extreme(case):
    x, axis = draw_lines(case)
    case.call(x, axis=axis)
    if case.name == "cummin":
        result = np.minimum.accumulate(x.ma.filled(np.ma.minimum_fill_value(x.values)), axis)
    else:
        result = np.maximum.accumulate(x.ma.filled(np.ma.maximum_fill_value(x.values)), axis)
    # NumPy's choice between the two zeros is arbitrary.
    return Expected(result, x.specified, tolerance=0)


@with_numpy("diff", types=NUMBERS)
def diff(case):
    x, axis = draw_lines(case)
    case.call(x, axis=axis)
    return np.ma.diff(x.ma, axis=axis)


@with_torch("fill_forward", "fill_backward", types=TORCH)
def fill(case):
    x, axis = draw_lines(case)
    case.call(x, axis=axis)
    flipped = [axis] if case.name == "fill_backward" else []
    # Of equal values, cummax points at the latest.
    has_value, latest = x.mask.flip(flipped).cummax(axis)
    return Expected(x.tensor.flip(flipped).gather(axis, latest).flip(flipped), has_value.flip(flipped))


@with_torch("softmax", "log_softmax")
def softmax(case):
    def with_infinities(shape, name):
        special = case.random.choice([-math.inf, -math.inf, -math.inf, math.inf, math.nan], shape)
        return np.where(case.random.random(shape) < 0.03, special, case.moderate(shape, name))

    x, axis = draw_lines(case, with_infinities if case.is_floating and case.chance(0.3) else case.moderate)
    case.call(x, axis=axis)
    result = getattr(torch.masked, case.name)(x.double, axis, mask=x.mask).numpy()
    # Our stated bound, and the rounding of x - m, which lies within 40 for moderate values.
    error = sum_error(case.type, x.shape[axis] + 4) + float(np.spacing(computed_in(case.type)(40)))
    tolerance = error * result if case.name == "softmax" else error + ulps(1, result, case.type)
    return Expected(result, x.specified, mean_type(case.type), tolerance)


@with_numpy("sort", "argsort", types=NUMBERS)
def sort(case):
    # numpy.ma mixes its gaps with NaN, as it does with an integer's limit.
    x, axis = draw_lines(case, case.moderate if case.is_floating else clear_of_limits(case))
    case.call(x, axis=axis, descending=False)
    in_order = np.ma.sort(x.ma, axis, kind="stable")
    if case.name == "sort":
        return in_order
    return Expected(np.ma.argsort(x.ma, axis, kind="stable"), ~np.ma.getmaskarray(in_order))


def stable_order(x, axis, descending):
    """The positions by value, and then with the gaps moved last."""
    by_value = x.tensor.argsort(dim=axis, descending=descending, stable=True)
    return by_value.gather(axis, (~x.mask).gather(axis, by_value).argsort(dim=axis, stable=True))


@with_torch("sort", "argsort", types=TORCH)
def sort_with_mask(case):
    (x, axis), descending = draw_lines(case), case.chance()
    case.call(x, axis=axis, descending=descending)
    order = stable_order(x, axis, descending)
    return Expected(x.tensor.gather(axis, order) if case.name == "sort" else order, x.mask.gather(axis, order))


def draw_k(case, extent):
    return case.integer(0, case.choice(extent, min(extent, 8)))


@with_torch("topk", types=TORCH)
def topk(case):
    descending = case.chance()
    # An infinity stands for the gaps, and NaN would follow it in an ascending order.
    x, axis = draw_lines(case, case.with_nan if descending else case.moderate)
    k = draw_k(case, x.shape[axis])
    case.call(x, axis=axis, k=k, descending=descending)
    top = x.double_filled(-math.inf if descending else math.inf).topk(k, axis, descending)
    specified = x.mask.gather(axis, top.indices)
    # torch.topk orders ties in any way, so the positions come from its stable sort.
    positions = stable_order(x, axis, descending).narrow(axis, 0, k)
    return [Expected(top.values, specified, case.type), Expected(positions, specified)]


@with_torch("keep_top_k", types=TORCH)
def keep_top_k(case):
    x, axis = draw_lines(case)
    k = draw_k(case, x.shape[axis] + 1)
    case.call(x, axis=axis, k=k)
    return Expected(x.tensor, x.mask & (stable_order(x, axis, True).argsort(axis) < k))
