"""Making and filling gaps."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import INTEGERS, TORCH
from expected import Expected


@with_numpy("mask")
def mask(case):
    x = case.tensor(case.shape())
    case.call(x)
    return ~np.ma.getmaskarray(x.ma)


@with_numpy("keep_where", "hide_where")
def narrowed(case):
    x = case.tensor(case.shape())
    # masked_where does not broadcast.
    condition = case.condition(x.shape)
    case.call(x, condition)
    return np.ma.masked_where(condition.ma if case.name == "hide_where" else ~condition.ma, x.ma)


@with_numpy("hide_invalid")
def hide_invalid(case):
    # masked_invalid fails on a 0-d gap.
    x = case.tensor(case.shape(1))
    case.call(x)
    return np.ma.masked_invalid(x.ma)


@with_numpy("hide_equal")
def hide_equal(case):
    x, number = case.tensor(case.shape()), case.number()
    case.call(x, fill_value=number)
    return np.ma.masked_equal(x.ma, number)


@with_numpy("filled")
def filled(case):
    x, number = case.tensor(case.shape()), case.number()
    case.call(x, value=number)
    return x.ma.filled(number)


@with_numpy("coalesce")
def coalesce(case):
    x, fallback = case.pair()
    case.call(x, fallback)
    return np.ma.where(x.specified, x.ma, fallback.ma)


@with_numpy("where")
def where(case):
    a, b = case.pair()
    condition = case.condition(case.broadcastable(np.broadcast_shapes(a.shape, b.shape)))
    case.call(condition, a, b)
    return np.ma.where(condition.ma, a.ma, b.ma)


@with_torch("masked_fill", types=TORCH)
def masked_fill(case):
    x, number = case.tensor(case.shape()), case.number()
    selector = case.condition(case.broadcastable(x.shape))
    case.call(x, selector, value=number)
    specified = x.mask.masked_fill(selector.tensor, True) & selector.mask
    return Expected(x.tensor.masked_fill(selector.tensor, number), specified)


@with_torch("tril", "triu", types=TORCH)
def triangle(case):
    x, diagonal = case.tensor(case.shape(2)), case.integer(-6, 6)
    case.call(x, k=diagonal)
    function = getattr(torch, case.name)
    return Expected(function(x.tensor, diagonal), ~function(~x.mask, diagonal))


@with_numpy("sequence_mask", types=INTEGERS)
def sequence_mask(case):
    lengths, max_length = case.tensor(case.shape(0, 3), case.between(0, 12)), case.integer(0, 12)
    case.call(lengths, max_length=max_length)
    return np.ma.less(np.arange(max_length), lengths.ma[..., None])
