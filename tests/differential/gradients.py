"""Gradients with no gaps, against autograd wherever that is finite. Half of the values are ties, zeros or corners."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from expected import Expected
from library import DEVICE
from operand import Operand
from torch.nn import functional

TYPES = ["float32", "float64"]
SCATTER_MODES = {"sum": "add", "prod": "mul", "amin": "min", "amax": "max", "mean": "mean"}


def gradient_of(*names):
    """Registers `draw(case)`, which gives the inputs, the options and PyTorch's function of the inputs."""

    def register(draw):
        with_torch(*(f"{name} gradient" for name in names), types=TYPES)(lambda case: compare(case, *draw(case)))
        return draw

    return register


def compare(case, inputs, options, function):
    tensors = [x.double.requires_grad_() if x.type in TYPES else x.tensor for x in inputs]
    arguments = [tensor for tensor in tensors if tensor.requires_grad]
    y = function(*tensors)
    dy = smooth(case, y.shape)
    case.call(*inputs, dy, pulls=True, **options)
    expected = []
    gradients = torch.autograd.grad(y, arguments, dy.double, materialize_grads=True)
    for ours, theirs in zip(case.results, map(np.asarray, gradients), strict=True):
        is_finite = np.abs(theirs) < np.finfo(ours.type).max / 1e3
        sizes = np.abs(np.where(is_finite, theirs, 0))
        tolerance = (1e-3 if case.type == "float32" else 1e-9) * (sizes + sizes.mean() + 1)
        expected.append(Expected(np.where(is_finite, theirs, ours.values), True, ours.type, tolerance))
    return expected


def smooth(case, shape, element_type=None):
    element_type = element_type or case.type
    return Operand(element_type, case.random.uniform(-2, 2, shape).astype(element_type), True)


def tied(case, shape):
    corners = case.random.integers(-4, 5, shape) / 2
    values = np.where(case.random.random(shape) < case.choice(0.1, 0.9), corners, smooth(case, shape).values)
    return Operand(case.type, values.astype(case.type), True)


def any_tensor(case, min_rank=0, max_rank=4):
    return tied(case, case.shape(min_rank, max_rank, may_be_empty=False))


def indices(case, shape, extent):
    return Operand("int64", case.random.integers(0, extent, shape), True)


def with_extent(shape, axis, extent):
    return tuple(extent if each == axis % len(shape) else size for each, size in enumerate(shape))


@gradient_of("abs", "sign", "floor", "round", "square", "reciprocal", "sqrt", "rsqrt", "exp", "expm1", "log", "log1p")
@gradient_of("log2", "log10", "sigmoid", "erf", "erfc", "sin", "cos", "atan", "asin", "acos", "sinh", "cosh", "tanh")
@gradient_of("tan", "asinh", "acosh", "atanh")
def function(case):
    return [any_tensor(case)], {}, getattr(torch, case.name)


@gradient_of("add", "subtract", "multiply", "divide", "minimum", "maximum", "pow", "atan2", "hypot", "copysign")
@gradient_of("remainder", "fmod", "clamp")
def arithmetic(case):
    x = any_tensor(case)
    others = [tied(case, case.broadcastable(x.shape)) for _ in range(2 if case.name == "clamp" else 1)]
    return [x, *others], {}, getattr(torch, case.name)


@gradient_of("sum", "mean", "amin", "amax", "logsumexp", "var", "stddev", "norm")
def reduction(case):
    x = any_tensor(case, 1)
    axes, p = case.axes(x.rank) or (0,), case.choice(1, 2, 3, 1.5, 0.5, np.inf, -np.inf)
    functions = {
        "var": lambda t: t.var(axes, correction=0),
        "stddev": lambda t: t.std(axes, correction=0),
        "norm": lambda t: torch.linalg.vector_norm(t, p, axes),
    }
    options = {"axis": axes, "p": p if case.name == "norm" else None}
    return [x], options, functions.get(case.name, lambda t: getattr(torch, case.name)(t, axes))


@gradient_of("prod", "cumprod")
def product(case):
    x = tied(case, (case.integer(1, 9), case.integer(1, 9)))
    axis = case.axis(2)
    return [x], {"axis": axis}, lambda t: getattr(torch, case.name)(t, axis)


@gradient_of("median", "quantile")
def quantile(case):
    x = any_tensor(case, 1)
    axis, q = case.axis(x.rank), 0.5 if case.name == "median" else case.choice(0, 1, 0.25, case.random.random())
    # PyTorch's sort is stable only for short lines, and its choice among the ties of others is arbitrary.
    if x.shape[axis] > 16:
        x = Operand(case.type, case.random.permutation(x.values.size).reshape(x.shape).astype(case.type), True)
    return [x], {"axis": axis, "q": q if case.name == "quantile" else None}, lambda t: t.quantile(q, axis)


@gradient_of("cumsum", "cummin", "cummax", "softmax", "log_softmax", "sort")
def along_an_axis(case):
    x = any_tensor(case, 1)
    axis, descending = case.axis(x.rank), case.chance()

    def call(t):
        if case.name == "sort":
            return t.sort(stable=True, dim=axis, descending=descending).values
        y = getattr(torch, case.name)(t, axis)
        return y.values if case.name in ("cummin", "cummax") else y

    return [x], {"axis": axis, "descending": descending if case.name == "sort" else None}, call


@gradient_of("cov", "corrcoef")
def pairwise(case):
    x = smooth(case, (case.integer(2, 6), case.integer(4, 40)))
    return [x], {}, getattr(torch, case.name)


@gradient_of("where", "masked_select", "masked_scatter")
def selection(case):
    x = any_tensor(case)
    chosen = case.random.random(x.shape) < 0.6
    chosen = Operand("bool", chosen | (not chosen.any()), True)
    if case.name == "where":
        return [chosen, x, tied(case, case.broadcastable(x.shape))], {}, torch.where
    if case.name == "masked_select":
        return [x, chosen], {}, torch.masked_select
    return [x, chosen, tied(case, (x.values.size,))], {"allow_extra": True}, torch.masked_scatter


@gradient_of("gather", "index_select", "scatter")
def indexing(case):
    x = any_tensor(case, 1)
    axis, count = case.axis(x.rank), case.integer(1, 9)
    if case.name == "index_select":
        return [x, indices(case, count, x.shape[axis])], {"axis": axis}, lambda t, i: t.index_select(axis, i)
    places = indices(case, with_extent(x.shape, axis, count), x.shape[axis])
    if case.name == "gather":
        return [x, places], {"axis": axis}, lambda t, i: t.gather(axis, i)
    # Without the old element, PyTorch still counts it among the ties of an extreme.
    mode = case.choice(*SCATTER_MODES)
    include_self = mode in ("amin", "amax") or case.chance()
    options = {"axis": axis, "mode": SCATTER_MODES[mode], "include_self": include_self}
    inputs = [x, places, tied(case, places.shape)]
    return inputs, options, lambda t, i, s: t.scatter_reduce(axis, i, s, mode, include_self=include_self)


@gradient_of("unfold", "fold", "avg_pool", "max_pool", "partial_conv")
def windows(case):
    image = (case.integer(1, 3), case.integer(1, 3), case.integer(5, 12), case.integer(5, 12))
    kernel, stride = (case.integer(2, 4), case.integer(2, 4)), (case.integer(1, 3), case.integer(1, 3))
    padding = case.integer(0, case.name != "partial_conv")
    options = {"kernel": kernel, "stride": stride, "padding": padding, "dilation": 1}
    x = tied(case, image)
    if case.name == "unfold":
        return [x], {**options, "pad_value": 0}, lambda t: functional.unfold(t, kernel, 1, padding, stride)
    if case.name == "fold":
        slots = tied(case, functional.unfold(x.double, kernel, 1, padding, stride).shape)
        options |= {"output_size": image[2:], "mode": "rescale"}
        return [slots], options, lambda t: functional.fold(t, image[2:], kernel, 1, padding, stride)
    if case.name == "avg_pool":
        return [x], options, lambda t: functional.avg_pool2d(t, kernel, stride, padding, count_include_pad=False)
    if case.name == "max_pool":
        return [x], options, lambda t: functional.max_pool2d(t, kernel, stride, padding)
    del options["kernel"]
    return [x, tied(case, (2, image[1], *kernel))], options, lambda t, w: functional.conv2d(t, w, stride=stride)


@gradient_of("matmul")
def matmul(case):
    batch, (rows, depth, columns) = case.choice((), (3,), (2, 3)), (case.integer(1, 70) for _ in range(3))
    left = case.choice((depth,), (*case.broadcastable(batch), rows, depth), (*batch, rows, depth))
    right = case.choice((depth,), (*case.broadcastable(batch), depth, columns), (depth, columns))
    return [tied(case, left), tied(case, right)], {}, torch.matmul


@gradient_of("scaled_dot_product_attention")
def attention(case):
    queries, keys = (case.integer(1, 700 if case.is_large else 110) for _ in range(2))
    groups, members, width = case.integer(1, 2), case.integer(1, 3), case.integer(1, 40)
    shapes = [(groups * members, queries, width), (groups, keys, width), (groups, keys, case.integer(1, 40))]
    has_bias = case.chance(0.3)
    is_causal = not has_bias and case.chance()
    inputs = [smooth(case, shape) for shape in shapes + [(queries, keys)] * has_bias]
    options = {"causal": "top_left" if is_causal else "none"}
    return inputs, options, lambda *t: functional.scaled_dot_product_attention(*t, is_causal=is_causal, enable_gqa=True)


@gradient_of("lstsq")
def lstsq(case):
    rows = case.integer(12, 40)
    inputs = [smooth(case, (rows, case.integer(1, 5)), "float64"), smooth(case, (rows, case.integer(1, 5)))]
    return inputs, {}, lambda design, y: torch.linalg.lstsq(design, y).solution


@with_numpy("uniform", types=["float64"])
def uniform(case):
    shape, seed = case.shape(), int(case.random.integers(2**63))
    case.call(shape=shape, seed=seed, device=DEVICE)
    return np.random.Generator(np.random.Philox(key=seed)).random(shape)
