"""The plain reductions, over any axes and by groups."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import EPSILON, FLOATING, NUMBERS, TORCH, mean_type, sum_type
from expected import Expected, sum_error


class Reduction:
    """The axes and options of a reduction of `x`, with the peer's count of the values in each result."""

    def __init__(self, case, x, axes="any", min_counts=(1, 1, 1, 2, 5)):
        self.case, self.x = case, x
        self.axes = (None if case.chance(0.2) else case.axes(x.rank)) if axes == "any" else axes
        self.keepdims, self.min_count = case.chance(), case.choice(*min_counts)
        self.numpy = {"axis": self.axes, "keepdims": self.keepdims}
        self.torch = {"dim": self.axes, "keepdim": self.keepdims, "mask": x.mask}
        self.count = np.asarray(x.specified.sum(**self.numpy))
        self.is_enough = self.count >= self.min_count

    @classmethod
    def for_torch(cls, case, x, **options):
        # To PyTorch, an empty list of axes means all of them.
        return cls(case, x, case.axes(x.rank) or tuple(range(x.rank)), **options)

    def call(self, *others, **options):
        self.case.call(self.x, *others, axis=self.axes, keepdims=self.keepdims, min_count=self.min_count, **options)

    def magnitude(self):
        return np.abs(self.x.wide_ma.filled(0)).sum(**self.numpy)

    def largest(self):
        return np.abs(self.x.wide_ma.filled(0)).max(**self.numpy, initial=0)

    def lines(self):
        """`x` with the reduced axes as one last axis, behind the shape of the result."""
        axes = range(self.x.rank) if self.axes is None else sorted(axis % self.x.rank for axis in self.axes)
        order = [*(axis for axis in range(self.x.rank) if axis not in axes), *axes]
        return self.x.ma.transpose(order).reshape(*self.count.shape, -1)


def factors(case):
    """Floating factors near 1 or -1: a peer's running product stays infinite or zero once it has been, and ours not."""
    if not case.is_floating:
        return case.choice(case.anything, case.between(1, 3))
    return lambda shape, _: np.exp(case.random.normal(0, 0.02, shape)) * case.random.choice([1, -1], shape)


@with_numpy("count")
def count(case):
    # numpy.ma refuses an empty list of axes for a 0-d array.
    reduction = Reduction(case, case.tensor(case.shape(1)))
    reduction.call()
    return Expected(reduction.x.ma.count(**reduction.numpy), element_type="int64")


@with_numpy("sum", "prod")
def total(case):
    terms = case.with_nan if case.is_floating else case.anything
    x = case.tensor(case.shape(), terms if case.name == "sum" else factors(case))
    reduction = Reduction(case, x)
    reduction.call()
    result = getattr(x.exact_ma, case.name)(**reduction.numpy)
    scale = reduction.magnitude() if case.name == "sum" else np.abs(np.ma.getdata(result))
    return Expected(result, reduction.is_enough, sum_type(case.type), sum_error(case.type, reduction.count) * scale)


# PyTorch takes uint8 to a signed sum.
@with_torch("sum", "prod", types=[name for name in TORCH if name != "uint8"])
def total_of_masked(case):
    terms = case.with_nan if case.is_floating else case.anything
    x = case.tensor(case.shape(1), terms if case.name == "sum" else factors(case))
    # torch.masked gives the identity where there are no values.
    reduction = Reduction.for_torch(case, x, min_counts=[0])
    reduction.call()
    result = getattr(torch.masked, case.name)(x.double if case.is_floating else x.tensor, **reduction.torch)
    scale = reduction.magnitude() if case.name == "sum" else np.abs(result.numpy())
    return Expected(result, True, sum_type(case.type), sum_error(case.type, reduction.count) * scale)


def expected_mean(reduction, result):
    tolerance = sum_error(reduction.x.type, reduction.count) * reduction.magnitude() / reduction.count
    return Expected(result, reduction.is_enough, mean_type(reduction.x.type), tolerance)


@with_numpy("mean")
def mean(case):
    # numpy.ma hides a mean that is not finite.
    x = case.tensor(case.shape(), case.moderate if case.is_floating else case.anything)
    reduction = Reduction(case, x)
    reduction.call()
    return expected_mean(reduction, x.wide_ma.mean(**reduction.numpy))


@with_torch("mean")
def mean_of_masked(case):
    reduction = Reduction.for_torch(case, case.tensor(case.shape(1), case.with_nan))
    reduction.call()
    return expected_mean(reduction, torch.masked.mean(reduction.x.double, **reduction.torch))


def variance_error(element_type, variance, count, ddof, largest):
    """Our stated 1e-5 for float, and the worst that a sum of squared deviations in double can lose."""
    in_double = (count + 4) * EPSILON * (2 * largest) ** 2 * count / (count - ddof)
    return in_double if mean_type(element_type) == "float64" else in_double + 1e-5 * variance


def expected_spread(case, reduction, ddof, result):
    # Where N <= ddof, numpy.ma gives a negative variance and PyTorch an infinite one.
    expected = Expected(result, reduction.is_enough & (reduction.count > ddof), mean_type(case.type))
    variance = expected.values if case.name == "var" else expected.values**2
    error = variance_error(case.type, variance, reduction.count, ddof, reduction.largest())
    expected.tolerance = error if case.name == "var" else np.fmin(error / expected.values, np.sqrt(error))
    return expected


@with_numpy("var", "stddev")
def spread(case):
    # numpy.ma takes a NaN here for a gap.
    reduction, ddof = Reduction(case, case.tensor(case.shape(), case.moderate)), case.choice(0, 0, 1, 1, 3)
    reduction.call(ddof=ddof)
    function = np.ma.var if case.name == "var" else np.ma.std
    return expected_spread(case, reduction, ddof, function(reduction.x.wide_ma, ddof=ddof, **reduction.numpy))


@with_torch("var", "stddev")
def spread_of_masked(case):
    reduction, ddof = Reduction.for_torch(case, case.tensor(case.shape(1), case.with_nan)), case.choice(0, 1, 3)
    reduction.call(ddof=ddof)
    function = torch.masked.var if case.name == "var" else torch.masked.std
    return expected_spread(case, reduction, ddof, function(reduction.x.double, correction=ddof, **reduction.torch))


@with_numpy("amin", "amax", "all", "any")
def extreme(case):
    # NumPy refuses the extreme of an empty axis. Its choice between the two zeros is arbitrary.
    reduction = Reduction(case, case.tensor(case.shape(may_be_empty=case.name in ("all", "any"))))
    reduction.call()
    result = getattr(reduction.x.ma, {"amin": "min", "amax": "max"}.get(case.name, case.name))(**reduction.numpy)
    return Expected(result, reduction.is_enough, tolerance=0)


@with_torch("amin", "amax", types=TORCH[1:])
def extreme_of_masked(case):
    reduction = Reduction.for_torch(case, case.tensor(case.shape(1, may_be_empty=False)))
    reduction.call()
    result = getattr(torch.masked, case.name)(reduction.x.tensor, **reduction.torch)
    return Expected(result, reduction.is_enough, tolerance=0)


def clear_of_limits(case):
    """Both peers put a limit of the type in the gaps, and may then point at one of them."""
    return case.with_nan if case.type in FLOATING else case.between(1, case.choice(4, 100))


@with_numpy("argmin", "argmax", types=NUMBERS)
def position(case):
    reduction = Reduction(case, case.tensor(case.shape(may_be_empty=False), clear_of_limits(case)))
    reduction.call()
    return Expected(getattr(reduction.lines(), case.name)(-1), reduction.is_enough)


@with_torch("argmin", "argmax", types=TORCH[1:])
def position_in_masked(case):
    x = case.tensor(case.shape(1, may_be_empty=False), clear_of_limits(case))
    reduction = Reduction(case, x, case.axis(x.rank))
    reduction.call()
    # Unless told otherwise, torch.masked gives positions in the type of the values.
    result = getattr(torch.masked, case.name)(x.tensor, dtype=torch.int64, **reduction.torch)
    return Expected(result, reduction.is_enough)


@with_numpy("count_by", "sum_by", "mean_by", "var_by", "amin_by", "amax_by")
def grouped(case):
    x, groups = case.tensor(case.shape(1, may_be_empty=False), case.moderate), case.integer(1, 4)
    axis = case.axis(x.rank)
    labels = case.tensor((x.shape[axis],), case.between(0, groups - 1), "int64")
    case.call(x, axis=axis, labels=labels, groups=groups)
    # A new last axis for the groups, in each of which the other groups are hidden.
    is_member = (labels.ma[:, None] == np.arange(groups)).filled(False)
    lines = np.moveaxis(x.exact_ma, axis, -1)[..., None].repeat(groups, -1)
    members = np.ma.array(lines, mask=np.broadcast_to(~is_member, lines.shape))
    method = case.name.removesuffix("_by").removeprefix("a")
    result = np.moveaxis(getattr(members, method)(-2), -1, axis)
    counts = np.moveaxis(members.count(-2), -1, axis)
    largest = np.abs(x.wide_ma.data).max()
    result_type, tolerance = {
        "count": ("int64", None),
        "sum": (sum_type(case.type), sum_error(case.type, counts) * counts * largest),
        "mean": (mean_type(case.type), sum_error(case.type, counts) * largest),
        "var": (mean_type(case.type), variance_error(case.type, np.ma.getdata(result), counts, 0, largest)),
    }.get(method, (case.type, 0))
    return Expected(result, True, result_type, tolerance)
