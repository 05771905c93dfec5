"""The jobs as a PyTorch user would write them by hand. A tensor with gaps is a pair of data and mask."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from fitness import Condition, vector_bits
from torch.nn import functional

from .answers import Masked
from .peer import Peer, Setting, odd_counts

INFINITY, NAN = float("inf"), float("nan")


class Pair(NamedTuple):
    data: torch.Tensor
    mask: torch.Tensor


def adopt(x: Masked, setting: Setting) -> Pair | torch.Tensor:
    def on_device(plane: Any) -> torch.Tensor:
        part = torch.from_numpy(plane).to(setting.device)
        return torch.cat([part] * x.copies) if x.copies > 1 and len(part) == len(x.data) else part

    data = on_device(x.data)
    if x.mask is None:
        return data
    # A broadcast mask is passed at its own size.
    own = tuple(slice(None) if stride else slice(1) for stride in x.mask.strides)
    return Pair(data, on_device(x.mask[own]))


def answer(result: Any) -> Masked:
    data, mask = result if isinstance(result, tuple) else (result, None)
    return Masked(data.cpu().numpy(), None if mask is None else mask.cpu().numpy())


def synchronised(function: Callable, setting: Setting) -> Callable:
    if setting.device == "cpu":
        return function

    def call(*arguments: Any) -> Any:
        result = function(*arguments)
        torch.cuda.synchronize(setting.device)
        return result

    return call


def condition(setting: Setting) -> Condition:
    if setting.device != "cpu":
        return Condition(needs={"CUDA": torch.cuda.is_available()})
    needs = {"oneDNN": torch.backends.mkldnn.is_available() and torch.backends.mkldnn.enabled}
    # Its "default" kernels are built for the processor's base set, which is SSE2 or NEON.
    return Condition(torch.get_num_threads(), vector_bits(torch.backends.cpu.get_cpu_capability()) or 128, needs)


BY_HAND = Peer("PyTorch", adopt, answer, synchronised, condition)
offer, formula = BY_HAND.offer, BY_HAND.formula


def filled(x: Pair, value: float = 0) -> torch.Tensor:
    if value == 0 and x.data.is_cpu and x.mask.shape == x.data.shape and not torch.compiler.is_compiling():
        # On the CPU this is twice as fast as `where`.
        return x.mask.view(torch.int8).int().neg_().bitwise_and_(x.data.view(torch.int32)).view(torch.float32)
    return torch.where(x.mask, x.data, value)


def counted(mask: torch.Tensor, axis: int) -> torch.Tensor:
    # Twice as fast as the default, which first widens to 64 bits.
    return mask.sum(axis, dtype=torch.int32)


# No gaps.

offer("add, no gaps", torch.add)
offer("exp, no gaps", torch.exp)
offer("sum, no gaps", torch.sum)
offer("mean, no gaps", torch.mean)
offer("var, no gaps", lambda x, axis: x.var(axis, correction=0))
offer("var, no gaps", lambda x, axis: (x - x.mean(axis, keepdim=True)).square_().mean(axis), "two passes")
offer("softmax, no gaps", torch.softmax)
offer("cumsum, no gaps", torch.cumsum)
offer("matmul, no gaps", torch.matmul)
offer("attention", functional.scaled_dot_product_attention)
offer("scatter", lambda x, indices, source, axis: x.scatter(axis, indices, source))
offer("masked_scatter, no gaps", lambda x, selector, source: x.masked_scatter(selector, source))


@formula("masked_scatter, no gaps", compiles=False)
def copy_rows_by_index(x, selector, source):
    return x.index_copy(1, selector.flatten().nonzero()[:, 0], source)


# Elementwise operations, reductions and scans.

offer("add", lambda a, b: (a.data + b.data, a.mask & b.mask))
offer("exp", lambda x: (x.data.exp(), x.mask))
offer("sum", lambda x: (filled(x).sum(), x.mask.view(torch.uint8).amax() > 0))
offer("cumsum", lambda x, axis: (filled(x).cumsum(axis), x.mask))
offer("cumsum_all", lambda x: (filled(x).flatten().cumsum(0), x.mask.flatten()))
offer("cumprod", lambda x, axis: (filled(x, 1).cumprod(axis), x.mask))
offer("cummax", lambda x, axis: (filled(x, -INFINITY).cummax(axis).values, x.mask))
offer("softmax", lambda x, axis: (filled(x, -INFINITY).softmax(axis), x.mask))
offer("argmax", lambda x, axis: (filled(x, -INFINITY).argmax(axis), x.mask.any(axis)))
offer("norm", lambda x, p: (torch.linalg.vector_norm(filled(x), p, 1), x.mask.any(1)))
offer("logsumexp", lambda x, axis: (filled(x, -INFINITY).logsumexp(axis), x.mask.any(axis)))


@formula("mean")
def mean(x, axis):
    count = counted(x.mask, axis)
    return filled(x).sum(axis) / count, count > 0


@formula("var")
def two_passes(x, axis):
    count = counted(x.mask, axis)
    centre = filled(x).sum(axis) / count
    return filled(Pair(x.data - centre.unsqueeze(axis), x.mask)).square_().sum(axis) / count, count > 0


@formula("average")
def average(x, weights, axis):
    weights, mask = (weights.data, weights.mask & x.mask) if isinstance(weights, Pair) else (weights, x.mask)
    total = torch.where(mask, x.data * weights, 0).sum(axis)
    return total / torch.where(mask, weights, 0).sum(axis), mask.any(axis)


@formula("fill_forward")
def fill_forward(x):
    latest = torch.where(x.mask, torch.arange(x.mask.shape[1], device=x.mask.device), -1).cummax(1).values
    return x.data.gather(1, latest.clamp(min=0)), latest >= 0


offer("fill_backward", lambda x: tuple(plane.flip(1) for plane in fill_forward(Pair(x.data.flip(1), x.mask.flip(1)))))


def pairwise(x: Pair, correlates: bool) -> tuple[torch.Tensor, torch.Tensor]:
    flags = x.mask.float()
    centred = torch.where(x.mask, x.data - mean(x, 1)[0].unsqueeze(1), 0)
    count, sums = flags @ flags.T, centred @ flags.T
    products = centred @ centred.T - sums * sums.T / count
    if not correlates:
        return products / (count - 1), count > 1
    squares = centred.square() @ flags.T - sums.square() / count
    return products / (squares * squares.T).sqrt(), count > 1


offer("cov", lambda x: pairwise(x, correlates=False))
offer("corrcoef", lambda x: pairwise(x, correlates=True))


# Order.


def numbers(x: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    return x, x == x


offer("median", lambda x, axis: numbers(filled(x, NAN).nanmedian(axis).values), "nanmedian", compared=odd_counts)
offer("median_all", lambda x: numbers(filled(x, NAN).nanmedian()), "nanmedian")
offer("sort", lambda x: numbers(filled(x, NAN).sort().values))
offer("keep_top_k", lambda x, k: (x, torch.zeros_like(x, dtype=torch.bool).scatter_(1, x.topk(k).indices, True)))


@formula("sort_all")
def sort_specified(x):
    ordered = x.data[x.mask].sort().values
    return numbers(functional.pad(ordered, (0, x.data.numel() - len(ordered)), value=NAN))


@formula("topk")
def topk(x, k):
    values = filled(x, -INFINITY).topk(k).values
    return values, values != -INFINITY


@formula("keep_top_p")
def by_sorting(logits, p):
    ordered, positions = logits.sort(descending=True, stable=True)
    weights = ordered.softmax(-1)
    kept = weights.cumsum(-1) - weights < p
    return logits, kept.scatter(1, positions, kept)


# Moves.

offer("stack", lambda *parts: (torch.stack([x.data for x in parts]), torch.stack([x.mask for x in parts])))
offer("gather", lambda x, indices, axis: (x.data.gather(axis, indices), x.mask.gather(axis, indices)))
offer("index_select", lambda x, at, axis: (x.data.index_select(axis, at), x.mask.index_select(axis, at)))
offer("scatter_add", lambda x, indices, source: x.scatter_add(0, indices, filled(source)))


@formula("masked_scatter", compiles=False)
def scatter_each_plane(x, selector, source):
    return x.data.masked_scatter(selector, source.data), x.mask.masked_scatter(selector, source.mask)


@formula("masked_scatter", compiles=False)
def put_by_index(x, selector, source):
    places = selector.flatten().nonzero()[:, 0]
    return x.data.put(places, source.data), x.mask.put(places, source.mask)


@formula("masked_scatter")
def gather_by_running_count(x, selector, source):
    places = (selector.flatten().cumsum(0, dtype=torch.int32) - 1).clamp_(min=0).view_as(selector)
    return torch.where(selector, source.data[places], x.data), torch.where(selector, source.mask[places], x.mask)


@formula("masked_select", compiles=False)
def take_by_index(x, selector):
    places = selector.flatten().nonzero()[:, 0]
    return x.data.take(places), x.mask.take(places)


# Windows. Those of unfold, fold and partial_conv are 3×3, with a padding of 1.


def windows_of(x: torch.Tensor, padding: float) -> torch.Tensor:
    view = functional.pad(x, (1, 1, 1, 1), value=padding).unfold(2, x.shape[2], 1).unfold(3, x.shape[3], 1)
    return view.reshape(len(x), 9 * x.shape[1], -1)


def shifted_sums(windows: torch.Tensor, height: int, width: int) -> torch.Tensor:
    taps = windows.reshape(len(windows), -1, 3, 3, height, width)
    padded = taps.new_zeros(*taps.shape[:2], height + 2, width + 2)
    for row, column in itertools.product(range(3), repeat=2):
        padded[..., row : row + height, column : column + width] += taps[:, :, row, column]
    return padded[..., 1:-1, 1:-1]


def rescaled(x: Pair, flags: torch.Tensor, fold: Callable) -> tuple[torch.Tensor, torch.Tensor]:
    count = fold(flags)
    return fold(filled(x)) * fold(torch.ones_like(flags[:1, :9])) / count, count > 0


@formula("unfold")
def copy_of_window_view(x):
    return windows_of(x.data, 0), windows_of(x.mask, False)


@formula("unfold", compiles=False)
def two_unfolds(x):
    # PyTorch unfolds only floating types.
    return functional.unfold(x.data, 3, padding=1), functional.unfold(x.mask.half(), 3, padding=1).bool()


@formula("fold", compiles=False)
def two_folds(x, *size):
    return rescaled(x, x.mask.float(), lambda windows: functional.fold(windows, size, 3, padding=1))


@formula("fold", compiles=False)
def sums_of_shifted_taps(x, *size):
    return rescaled(x, x.mask.to(torch.uint8), lambda windows: shifted_sums(windows, *size))


def padded_sums(windows: torch.Tensor, height: int, width: int) -> torch.Tensor:
    """For the compiler, which turns the nine updates in place of `shifted_sums` into megabytes of code."""
    taps = windows.reshape(len(windows), -1, 3, 3, height, width)
    shifts = itertools.product(range(3), repeat=2)
    return sum(functional.pad(taps[:, :, row, col], (col - 1, 1 - col, row - 1, 1 - row)) for row, col in shifts)


@formula("fold")
def sums_of_padded_taps(x, *size):
    return rescaled(x, x.mask.float(), lambda windows: padded_sums(windows, *size))


@formula("avg_pool")
def avg_pool(x, *window):
    share = functional.avg_pool2d(x.mask.float(), *window)
    return functional.avg_pool2d(filled(x), *window) / share, share > 0


@formula("max_pool")
def max_pool(x, *window):
    best = functional.max_pool2d(filled(x, -INFINITY), *window)
    return best, best != -INFINITY


@formula("rolling_mean")
def rolling_mean(x, length):
    count = x.mask.float().unfold(0, length, 1).sum(-1)
    return filled(x).unfold(0, length, 1).sum(-1) / count, count > 0


@formula("mean_by")
def mean_by(x, labels, axis, groups):
    sizes = [groups if each == axis else size for each, size in enumerate(x.data.shape)]
    count = x.data.new_zeros(sizes).index_add_(axis, labels, x.mask.float())
    return x.data.new_zeros(sizes).index_add_(axis, labels, filled(x)) / count, count > 0


# Products.


@formula("matmul")
def two_products(a, b):
    return filled(a) @ filled(b), a.mask.float() @ b.mask.float() > 0


@formula("matmul", compiles=False)
def mask_by_byte_product(a, b):
    return filled(a) @ filled(b), torch._int_mm(a.mask.view(torch.int8), b.mask.view(torch.int8)) > 0


@formula("partial_conv")
def partial_conv(x, weight):
    window = weight.new_ones(1, 1, 3, 3)
    count = functional.conv2d(x.mask.sum(1, keepdim=True, dtype=torch.float32), window, padding=1)
    return functional.conv2d(filled(x), weight, padding=1) * (weight[0].numel() / count), count > 0


@formula("causal_attention")
def ignoring_the_padding(query, key, value):
    """Faster than passing a mask, and right for every query that is not padding itself."""
    return functional.scaled_dot_product_attention(query.data, key.data, value.data, is_causal=True), query.mask


@formula("causal_attention", compiles=False)
def each_sequence_at_its_length(query, key, value):
    out = torch.empty_like(query.data)
    for index, length in enumerate(query.mask[:, 0, :, 0].sum(1).tolist()):
        tokens = [x.data[index : index + 1, :, :length] for x in (query, key, value)]
        out[index : index + 1, :, :length] = functional.scaled_dot_product_attention(*tokens, is_causal=True)
    return out, query.mask
