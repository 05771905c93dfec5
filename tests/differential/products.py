"""Matrix products, partial convolution and attention.

The peers multiply with zeros for gaps, which is wrong beside NaN and infinities, so the specified values are finite.
"""

import math

import numpy as np
import torch
from cases import LONG_EXTENTS, with_numpy, with_torch
from elements import NUMBERS, TORCH, mean_type
from expected import Expected, product_error
from torch.nn import functional
from windows import draw_leading, draw_window


def draw_extent(case):
    if case.is_large:
        return case.integer(100, 170)
    return 0 if case.chance(0.03) else case.choice(case.integer(1, 6), case.choice(*LONG_EXTENTS[:-2]))


def draw_factors(case, first_batch=(), second_batch=()):
    rows, terms, columns = (draw_extent(case) for _ in range(3))
    draw = case.moderate if case.is_floating else case.anything
    a = case.tensor((terms,) if case.chance(0.15) else (*first_batch, rows, terms), draw)
    b = case.tensor((terms,) if case.chance(0.15) else (*second_batch, terms, columns), draw)
    case.call(a, b)
    return a, b, terms


@with_numpy("matmul", types=NUMBERS)
def dot(case):
    a, b, terms = draw_factors(case)
    magnitude = np.abs(a.ma.filled(0).astype(np.float64)) @ np.abs(b.ma.filled(0).astype(np.float64))
    result = np.ma.dot(a.exact_ma, b.exact_ma, strict=False)
    # In Python, a sum of no terms at all is 0.
    result = result if terms else np.zeros(result.shape)
    return Expected(result, True, case.type, product_error(case.type, terms) * magnitude)


@with_torch("matmul", types=TORCH[1:])
def matmul(case):
    batch = tuple(case.integer(1, 3) for _ in range(case.integer(0, 1 if case.is_large else 2)))
    a, b, terms = draw_factors(case, case.broadcastable(batch), case.broadcastable(batch))
    specified = (a.mask.double() @ b.mask.double() > 0) | (terms == 0)
    if not case.is_floating:
        return Expected((a.tensor * a.mask) @ (b.tensor * b.mask), specified)
    tolerance = product_error(case.type, terms) * (a.double_filled().abs() @ b.double_filled().abs())
    return Expected(a.double_filled() @ b.double_filled(), specified, case.type, tolerance)


@with_numpy("outer", types=NUMBERS)
def outer(case):
    a, b = case.tensor(case.shape(0, 2)), case.tensor((case.integer(1, 2), case.integer(0, 3)))
    case.call(a, b)
    return np.ma.outer(a.ma, b.ma)


@with_torch("partial_conv", types=NUMBERS)
def partial_conv(case):
    rank = case.integer(1, 3)
    window, extents = draw_window(case, rank)
    leading = draw_leading(case)
    x = case.tensor((*leading, *extents), case.moderate)
    weight = case.tensor((case.integer(1, 3 if case.is_large else 9), leading[-1], *window["kernel"]), case.moderate)
    case.call(x, weight, **window | {"kernel": None})

    def convolve(image, kernel):
        function = getattr(functional, f"conv{rank}d")
        return function(image, kernel, None, window["stride"], window["padding"], window["dilation"])

    taps, count = math.prod(weight.shape[1:]), convolve(x.mask.double(), weight.mask.double())
    result = convolve(x.double_filled(), weight.double_filled()) * taps / count
    magnitude = convolve(x.double_filled().abs(), weight.double_filled().abs()) * taps / count
    return Expected(result, count > 0, mean_type(case.type), product_error(case.type, taps) * magnitude)


@with_torch("scaled_dot_product_attention", "scaled_dot_product_attention causal", types=NUMBERS)
def attention(case):
    queries, keys = (max(1, draw_extent(case)) for _ in range(2))
    width, value_width = (case.choice(1, 3, 8, 17, 32) for _ in range(2))
    key_heads, group = case.integer(1, 2), case.integer(1, 3)
    batch = case.choice((), (2,))
    query_leading, key_leading = case.choice(((), ()), *2 * [((*batch, key_heads * group), (*batch, key_heads))])
    small = case.between(-2, 2)

    def tokens(shape):
        return case.tensor(shape, small, specified=case.gaps(case.choice(shape, (*shape[:-1], 1))))

    query, key = tokens((*query_leading, queries, width)), tokens((*key_leading, keys, width))
    value = tokens((*key_leading, keys, value_width))
    scores_shape = (*query_leading, queries, keys)
    mask = case.condition(case.broadcastable(scores_shape)) if case.chance(0.4) else None
    bias = case.tensor(case.broadcastable(scores_shape), small) if case.chance(0.4) else None
    causal, scale = case.choice("top_left", "bottom_right") if case.variant else None, case.choice(None, 0.3)
    case.call(query, key, value, allowed=mask, bias=bias, causal=causal, scale=scale)

    def for_each_query_head(tensor):
        return tensor.repeat_interleave(group, -3) if key_leading else tensor

    allowed = query.mask.double() @ for_each_query_head(key.mask.double()).mT > 0
    if mask:
        allowed &= mask.tensor & mask.mask
    if bias:
        allowed &= bias.mask
    if causal:
        # PyTorch takes no other mask beside a causal one, so this is the triangle by which it defines them.
        allowed &= torch.ones(queries, keys, dtype=torch.bool).tril(0 if causal == "top_left" else keys - queries)
    added = torch.where(allowed, bias.double if bias else torch.zeros((), dtype=torch.float64), -math.inf)

    def attend(values):
        factors = query.double_filled(), key.double_filled(), values
        return functional.scaled_dot_product_attention(*factors, added, scale=scale, enable_gqa=bool(key_leading))

    # An error in the scores is a relative one in the weights: once in each, and once in their sum.
    largest_score = 4 * width * (scale or width**-0.5) + 2
    error = 2 * product_error(case.type, width) * largest_score + 2 * product_error(case.type, keys)
    specified = allowed.double() @ for_each_query_head(value.mask.double()) > 0
    tolerance = error * attend(value.double_filled().abs())
    return Expected(attend(value.double_filled()), specified, mean_type(case.type), tolerance)
