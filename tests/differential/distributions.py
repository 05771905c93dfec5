"""Quantiles and bins against NumPy, groups against pandas, ranks against SciPy, and clipping against astropy."""

import warnings

import numpy as np
import pandas as pd
from astropy import stats as astropy_stats
from cases import with_astropy, with_numpy, with_pandas, with_scipy
from elements import EPSILON, mean_type
from expected import Expected
from operand import Operand
from scipy import stats
from series import as_columns, draw_lines, expected


def vector(values):
    return Operand("float64", np.asarray(values, np.float64), np.array([True]))


def quantile_tolerance(x):
    """Neighbours are at most 40 apart, and the place between them has the rounding of a product with the length."""
    return 40 * (max(x.shape) + 4) * EPSILON


@with_numpy("quantiles")
def quantiles(case):
    x, axis = draw_lines(case)
    qs = [case.choice(0, 0.5, 1, case.random.random()) for _ in range(case.integer(1, 7))]
    case.call(x, qs=qs, axis=axis)
    result = np.nanquantile(np.where(x.specified, x.values.astype(np.float64), np.nan), qs, axis)
    return Expected(result, ~np.isnan(result), mean_type(case.type), quantile_tolerance(x))


@with_pandas("median_by", "quantile_by")
def group_quantiles(case):
    (x, axis), groups = draw_lines(case), case.choice(1, 2, 5, 40)
    labels = case.tensor((x.shape[axis],), case.between(0, groups - 1), "int64")
    q = 0.5 if case.name == "median_by" else case.choice(0.0, 1.0, case.random.random())
    case.call(x, axis=axis, labels=labels, groups=groups, q=q if case.name == "quantile_by" else None)
    result = pd.DataFrame(as_columns(x, axis)).groupby(labels.ma.filled(-1)).quantile(q).reindex(range(groups))
    return expected(result, x, axis, mean_type(case.type), quantile_tolerance(x))


@with_numpy("histogram", "bin_labels")
def bins(case):
    x = case.tensor(case.shape(), case.with_nan)
    edges = np.unique(np.round(case.random.uniform(-25, 25, case.choice(2, 5, 100)), case.choice(0, 1)))
    edges = np.append(edges, edges[-1] + 1)
    case.call(x, vector(edges))
    values = x.ma.astype(np.float64).filled(np.nan)
    if case.name == "histogram":
        return Expected(np.histogram(values, edges)[0])
    labels = np.minimum(np.digitize(values, edges), len(edges) - 1) - 1
    return Expected(labels, (values >= edges[0]) & (values <= edges[-1]))


@with_numpy("unique")
def unique(case):
    x = case.tensor(case.shape())
    case.call(x)
    values, counts = np.unique(x.ma.compressed(), return_counts=True)
    # Either zero may stand for both.
    return [Expected(values, tolerance=0), Expected(counts)]


@with_scipy("rankdata")
def rankdata(case):
    x, axis = draw_lines(case)
    case.call(x, axis=axis)
    return expected(stats.rankdata(as_columns(x, axis), axis=0, nan_policy="omit"), x, axis, "float64", None)


@with_astropy("sigma_clip", "sigma_clip robust")
def sigma_clip(case):
    x = case.tensor(case.shape(1, may_be_empty=False), case.moderate)
    axes = (int(np.argmax(x.shape)),) if case.is_large else case.axes(x.rank) or (0,)
    sigma, rounds = case.random.uniform(0.8, 3), case.choice(1, 2, 5)
    case.call(x, axis=axes, sigma=sigma, max_iterations=rounds, robust=bool(case.variant))
    # One round at a time, because astropy applies its last bounds to all the data, and so can bring a value back.
    left = x.ma.astype(np.float64).filled(np.nan)
    spread = "mad_std" if case.variant else "std"
    warnings.filterwarnings("ignore", "Input data contains invalid values")
    for _ in range(rounds):
        left = astropy_stats.sigma_clip(left, sigma, maxiters=1, stdfunc=spread, axis=axes, masked=False)
    return Expected(x.values, ~np.isnan(left), case.type)
