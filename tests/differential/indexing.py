"""Selecting, gathering and scattering."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import NUMBERS, TORCH
from expected import Expected, sum_error
from moves import with_extent


@with_numpy("compressed")
def compressed(case):
    x = case.tensor(case.shape())
    case.call(x)
    return x.ma.compressed()


@with_numpy("nonzero")
def nonzero(case):
    # NumPy refuses a 0-d array.
    x = case.tensor(case.shape(1))
    case.call(x)
    return np.transpose(x.ma.nonzero())


def draw_selection(case):
    x = case.tensor(case.shape())
    selector = case.condition(case.broadcastable(x.shape))
    return x, selector, (selector.tensor & selector.mask).expand(x.shape)


@with_numpy("masked_select")
def boolean_index(case):
    x, selector, selected = draw_selection(case)
    case.call(x, selector)
    return x.ma[selected.numpy()]


@with_torch("masked_select", types=TORCH)
def masked_select(case):
    x, selector, selected = draw_selection(case)
    case.call(x, selector)
    return Expected(x.tensor.masked_select(selected), x.mask.masked_select(selected))


@with_torch("masked_scatter", types=TORCH)
def masked_scatter(case):
    x, selector, selected = draw_selection(case)
    extra = case.choice(0, 0, 3)
    size = int(selected.sum()) + extra
    source = case.tensor((2, size // 2) if size % 2 == 0 else (size,))
    case.call(x, selector, source, allow_extra=extra > 0)
    specified = x.mask.masked_scatter(selected, source.mask) & selector.mask
    return Expected(x.tensor.masked_scatter(selected, source.tensor), specified)


def draw_indexed(case, draw=None):
    x = case.tensor(case.shape(1, may_be_empty=False), draw)
    return x, case.axis(x.rank)


def draw_indices(case, x, axis, shape):
    """Indices from either end, and the same counted from the start, which is all that PyTorch takes."""
    extent = x.shape[axis]
    indices = case.tensor(shape, case.between(-extent, extent - 1), "int64")
    return indices, indices.tensor % extent


def draw_index_count(case, x, axis):
    return x.shape[axis] + 1 if case.is_large else case.integer(0, 2 * x.shape[axis] + 2)


def draw_index_shape(case, x, axis):
    shape = [extent if case.chance(0.8) else case.integer(1, extent) for extent in x.shape]
    return with_extent(shape, axis, draw_index_count(case, x, axis))


@with_numpy("index_select")
def take(case):
    x, axis = draw_indexed(case)
    count = draw_index_count(case, x, axis)
    # For 0-d indices into a vector, numpy.ma gives a number and not an array.
    indices, _ = draw_indices(case, x, axis, case.choice((count,), (count, 2), (2, 1, count)))
    case.call(x, indices, axis=axis)
    # numpy.ma lines the mask of the indices up with the last axes, whichever axis they are for.
    along_last = np.moveaxis(x.ma, axis, -1).take(indices.ma, -1)
    return np.moveaxis(along_last, range(-indices.rank, 0), np.arange(indices.rank) + axis % x.rank)


@with_torch("index_select", types=TORCH)
def index_select(case):
    x, axis = draw_indexed(case)
    indices, positions = draw_indices(case, x, axis, (draw_index_count(case, x, axis),))
    case.call(x, indices, axis=axis)
    specified = x.mask.index_select(axis, positions) & indices.mask.reshape(with_extent([1] * x.rank, axis, -1))
    return Expected(x.tensor.index_select(axis, positions), specified)


@with_numpy("gather")
def take_along_axis(case):
    x, axis = draw_indexed(case)
    indices, _ = draw_indices(case, x, axis, with_extent(x.shape, axis, draw_index_count(case, x, axis)))
    case.call(x, indices, axis=axis)
    return Expected(np.take_along_axis(x.ma, indices.values, axis), indices.specified)


@with_torch("gather", types=TORCH)
def gather(case):
    x, axis = draw_indexed(case)
    indices, positions = draw_indices(case, x, axis, draw_index_shape(case, x, axis))
    case.call(x, indices, axis=axis)
    return Expected(x.tensor.gather(axis, positions), x.mask.gather(axis, positions) & indices.mask)


class Scatter:
    """Calls ours. The peers send what must be skipped to a spare place at the end of the axis."""

    def __init__(self, case, draw):
        self.x, self.axis = draw_indexed(case, draw)
        indices, positions = draw_indices(case, self.x, self.axis, draw_index_shape(case, self.x, self.axis))
        self.source = case.tensor(tuple(extent + case.chance(0.1) for extent in indices.shape), draw)
        self.include_self = case.chance()
        case.call(self.x, indices, self.source, axis=self.axis, mode=case.variant, include_self=self.include_self)
        self.used = tuple(map(slice, indices.shape))
        is_sent = indices.mask if case.variant == "update" else indices.mask & self.source.mask[self.used]
        self.positions = torch.where(is_sent, positions, self.x.shape[self.axis])
        self.hits = self.run(torch.zeros_like(self.x.double), torch.ones_like(self.source.double), "sum")
        self.old_takes_part = self.x.mask & self.include_self

    def run(self, target, source, reduce=None, include_self=True):
        target = torch.cat([target, target.narrow(self.axis, 0, 1)], self.axis)
        if reduce:
            target.scatter_reduce_(self.axis, self.positions, source, reduce, include_self=include_self)
        else:
            target.scatter_(self.axis, self.positions, source)
        return target.narrow(self.axis, 0, self.x.shape[self.axis])

    def reduce(self, target, source, reduce):
        with_old, without_old = (self.run(target, source, reduce, include_self) for include_self in (True, False))
        return torch.where(self.old_takes_part, with_old, without_old)

    @property
    def specified(self):
        return self.x.mask | (self.hits > 0)


@with_torch("scatter update", types=TORCH)
def scatter_update(case):
    # On the CPU, PyTorch goes along each line in order, so that its last duplicate wins too.
    scatter = Scatter(case, case.anything)
    x, source = scatter.x, scatter.source
    return Expected(scatter.run(x.tensor, source.tensor), scatter.run(x.mask, source.mask))


@with_torch("scatter min", "scatter max", types=TORCH)
def scatter_extreme(case):
    scatter = Scatter(case, case.anything)
    result = scatter.reduce(scatter.x.tensor, scatter.source.tensor, "a" + case.variant)
    return Expected(result, scatter.specified, tolerance=0)


@with_torch("scatter add", "scatter mul", "scatter mean", types=TORCH[1:])
def scatter_reduce(case):
    scatter = Scatter(case, case.with_nan if case.is_floating or case.variant == "mean" else case.anything)
    x, source = scatter.x, scatter.source
    reduce = {"add": "sum", "mul": "prod", "mean": "mean"}[case.variant]
    if not case.is_floating:
        # PyTorch's mean would wrap in a narrow type.
        return Expected(
            scatter.reduce(x.tensor.long(), source.tensor.long(), reduce).to(x.tensor.dtype), scatter.specified
        )
    tolerance = sum_error(case.type, scatter.hits) * scatter.reduce(x.double.abs(), source.double.abs(), reduce)
    return Expected(scatter.reduce(x.double, source.double, reduce), scatter.specified, case.type, tolerance)


@with_numpy("scatter add", "scatter sub", "scatter mul", "scatter div", types=NUMBERS)
def scatter_at(case):
    # An integer division by zero leaves a gap in ours and 0 in NumPy's.
    scatter = Scatter(case, case.nonzero(case.moderate if case.is_floating else case.anything))
    x, source = scatter.x, scatter.source
    quotient = np.divide if case.is_floating else np.floor_divide
    function = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": quotient}[case.variant]
    is_product = case.variant in ("mul", "div")
    keeps_old = (scatter.old_takes_part | (scatter.hits == 0)).numpy()
    is_sent = (scatter.positions < x.shape[scatter.axis]).numpy()
    places = list(is_sent.nonzero())
    places[scatter.axis] = scatter.positions.numpy()[is_sent]
    result = np.where(keeps_old, x.exact_ma.data, int(is_product))
    sent, magnitude = source.exact_ma.data[scatter.used][is_sent], np.abs(result)
    function.at(result, tuple(places), sent)
    np.add.at(magnitude, tuple(places), np.abs(sent))
    tolerance = sum_error(case.type, scatter.hits.numpy()) * (np.abs(result) if is_product else magnitude)
    return Expected(result, scatter.specified, case.type, tolerance)
