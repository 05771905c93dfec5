"""Plain NumPy and PyTorch, for the group more-cliffs. In the one row that has gaps, those are NaN."""

from __future__ import annotations

import dataclasses

import numpy as np
import torch
from torch.nn import functional

from . import numpy_formulas, torch_peers

NUMPY = dataclasses.replace(numpy_formulas.NAN_CODED, name="NumPy", formulas={})
TORCH = dataclasses.replace(torch_peers.NAN_CODED, name="plain PyTorch", formulas={})


def put(table, rows, source):
    table[rows, 0] = source[0]
    return table[:64] * 1


def double_rows(x):
    x = x * 1
    for i in range(len(x)):
        x[i] = x[i] * 2
    return x


def centre_rows(x):
    x = x * 1
    for i in range(len(x)):
        x[i] = x[i] - x[i].mean()
    return x


for peer, library in [(NUMPY, np), (TORCH, torch)]:
    for function in [put, double_rows, centre_rows]:
        peer.offer(function.__name__, function, layout=lambda x: x * 1)
    peer.offer("stack_rows", library.stack, layout=list)
    peer.offer("floor_divide", lambda x, divisor: x // divisor)
    peer.offer("power", lambda x, exponent: x**exponent)
    peer.offer("remainder", lambda x, divisor: x % divisor)
    peer.offer("any", library.any)
    peer.offer("prod_rows", lambda x: x.prod(1))
    peer.offer("global_pool", lambda x: x.mean((2, 3), keepdims=True))

NUMPY.offer("pick_windows", lambda x, starts: np.lib.stride_tricks.sliding_window_view(x, 512, 0)[starts])
NUMPY.offer("sort_rows", np.sort)
NUMPY.offer("plain_cov", lambda x: np.cov(x, dtype=x.dtype))

TORCH.offer("pick_windows", lambda x, starts: x.unfold(0, 512, 1)[starts])
TORCH.offer("sort_rows", lambda x: x.sort().values)
TORCH.offer("plain_cov", torch.cov)
TORCH.offer("global_pool", lambda x: functional.avg_pool2d(x, 7), "avg_pool2d")
TORCH.offer("add_rows", lambda table, rows, source: table.index_add_(0, rows, source)[:64] * 1, layout=torch.clone)
TORCH.offer("attend_to_first", lambda query, tokens: functional.scaled_dot_product_attention(query, tokens, tokens))


@TORCH.formula("plain_conv")
def rescaled_at_the_edges(x, weight):
    taps = functional.conv2d(torch.ones_like(x[:1, :1]), torch.ones_like(weight[:1, :1]), padding=1)
    return functional.conv2d(x, weight, padding=1).mul_(9 / taps)


@NUMPY.formula("accumulate_rows")
def running_statistics(x):
    """Sums of values and of squares, which is less work than merging variances, and less accurate."""
    total, squares, least, most = 0.0, 0.0, np.inf, -np.inf
    for chunk in x:
        total, squares = total + float(chunk.sum()), squares + float(chunk @ chunk)
        least, most = min(least, chunk.min()), max(most, chunk.max())
    return np.array([total / x.size, squares / x.size - (total / x.size) ** 2, least, most])
