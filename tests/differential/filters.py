"""convolve and gaussian_filter, against scipy.ndimage run on the filled data and on the mask."""

import numpy as np
from cases import with_scipy
from elements import mean_type
from expected import Expected, sum_error
from scipy import ndimage

FOLD_MODES = ["rescale", "sum", "mean", "strict"]
# Our names, and SciPy's.
BOUNDARIES = {"gaps": "constant", "wrap": "wrap", "reflect": "reflect", "nearest": "nearest"}


def draw_field(case):
    """A tensor, the axes to filter as the call is given them, and the same in increasing order."""
    x = case.tensor(case.shape(1, may_be_empty=False), case.with_nan)
    axes = case.axes(x.rank) or (0,)
    return x, axes, sorted(axis % x.rank for axis in axes)


def sums(x, smooth, smooth_magnitudes):
    """S, N, and the sum of the products' magnitudes."""
    filled = np.where(x.specified, x.values.astype(np.float64), 0)
    return smooth(filled), smooth_magnitudes(x.specified.astype(np.float64)), smooth_magnitudes(np.abs(filled))


@with_scipy(*(f"convolve {mode}" for mode in FOLD_MODES))
def convolve(case):
    x, axes, in_order = draw_field(case)
    is_signed = case.variant in ("sum", "strict") and case.chance()
    boundary = case.choice(*BOUNDARIES)
    # SciPy's reflect reads outside the array if the kernel is several times as long as the axis.
    shape = [case.integer(1, min(3 if case.is_large else 7, 2 * x.shape[axis] + 1)) for axis in in_order]
    kernel = case.tensor(tuple(shape), case.between(-2 if is_signed else 0, 2), "float64")
    min_weight = 0 if is_signed else case.choice(0, 0, 0.314159)
    case.call(x, kernel, axis=axes, mode=case.variant, boundary=boundary, min_weight=min_weight)

    def convolved(weights):
        return lambda plane: ndimage.convolve(plane, weights, mode=BOUNDARIES[boundary], axes=in_order)

    weights = kernel.ma.filled(0)
    total, weight, magnitudes = sums(x, convolved(weights), convolved(np.abs(weights)))
    specified = (weight > 0) & (weight >= min_weight * weights.sum())
    if case.variant == "strict":
        specified &= convolved(1.0 * (weights != 0))(1.0 * x.specified) == np.count_nonzero(weights)
    factor = {"rescale": weights.sum() / weight, "mean": 1 / weight}.get(case.variant, 1)
    tolerance = sum_error(case.type, 2 * weights.size) * magnitudes * factor
    return Expected(total * factor, specified, mean_type(case.type), tolerance)


@with_scipy("gaussian_filter")
def gaussian_filter(case):
    x, axes, in_order = draw_field(case)
    sigma = case.choice(0.1, 0.125, 0.7, 1.5, 3, 12.5)
    boundary = [case.choice(*BOUNDARIES) for _ in in_order]
    min_weight = case.choice(0, 0, 0.314159)
    case.call(x, sigma=sigma, axis=axes, boundary=boundary, min_weight=min_weight)

    def smooth(plane):
        return ndimage.gaussian_filter(plane, sigma, mode=[BOUNDARIES[each] for each in boundary], axes=in_order)

    total, weight, magnitudes = sums(x, smooth, smooth)
    tolerance = sum_error(case.type, 2 * len(axes) * (8 * sigma + 9)) * magnitudes / weight
    return Expected(total / weight, (weight > 0) & (weight >= min_weight), mean_type(case.type), tolerance)
