"""Norms, weighted means, quantiles and covariances."""

import itertools
import math

import numpy as np
import torch
from cases import LARGE_SIZE, LONG_EXTENTS, with_numpy, with_torch
from elements import EPSILON, mean_type
from expected import Expected, sum_error, ulps
from reductions import Reduction


@with_torch("norm")
def norm(case):
    # PyTorch refuses the infinite norms of an empty axis. It fills gaps with 0 for a negative p other than -infinity.
    p = case.choice(0, 0.5, 1, 2, 2, 3, math.inf, -math.inf)
    reduction = Reduction.for_torch(case, case.tensor(case.shape(1, may_be_empty=False), case.with_nan))
    reduction.call(p=p)
    result = torch.masked.norm(reduction.x.double, float(p), **reduction.torch).numpy()
    # The square that undoes a p of 0.5 doubles the error of a sum in double.
    tolerance = sum_error(case.type, 2 * reduction.count + 4) * result
    return Expected(result, reduction.is_enough, mean_type(case.type), tolerance)


@with_torch("logsumexp")
def logsumexp(case):
    x = case.tensor(case.shape(1), case.choice(case.with_nan, case.between(-100, 100)))
    reduction = Reduction.for_torch(case, x)
    reduction.call()
    result = torch.masked.logsumexp(x.double, **reduction.torch)
    result_type = mean_type(case.type)
    tolerance = sum_error(case.type, reduction.count) + ulps(2 if result_type == "float64" else 1, result, case.type)
    return Expected(result, reduction.is_enough, result_type, tolerance)


@with_numpy("average")
def average(case):
    # numpy.ma hides the quotient where the weights sum to zero, and takes them only in the shape of x.
    x = case.tensor(case.shape(1, may_be_empty=False), case.moderate)
    weights = case.tensor(case.broadcastable(x.shape), case.between(0.5, 9))
    reduction = Reduction(case, x, min_counts=[1])
    reduction.call(weights)
    spread_out = weights.wide_ma * np.ones(x.shape)
    result = np.ma.average(x.wide_ma, weights=spread_out, **reduction.numpy)
    magnitude = np.ma.average(abs(x.wide_ma), weights=spread_out, **reduction.numpy)
    tolerance = sum_error(case.type, 2 * reduction.count) * np.ma.getdata(magnitude)
    return Expected(result, True, mean_type(case.type), tolerance)


def expected_quantile(reduction, result, place_error=0):
    # Interpolation takes a few steps in double. A place that is off by a little moves along a gap of two magnitudes.
    tolerance = (4 * EPSILON + 2 * place_error) * reduction.largest()
    return Expected(result, reduction.is_enough, mean_type(reduction.x.type), tolerance)


@with_numpy("median")
def median(case):
    reduction = Reduction(case, case.tensor(case.shape(may_be_empty=False), case.with_nan))
    reduction.call()
    return expected_quantile(reduction, np.ma.median(reduction.lines().astype(np.float64), -1))


@with_numpy("quantile")
def quantile(case):
    # numpy.ma has no quantile, so plain NumPy takes each line's values, and the lines must be few.
    x = case.tensor(case.shape(1, 3, may_be_empty=False), case.with_nan)
    reduction = Reduction(case, x, (int(np.argmax(x.shape)),))
    q = case.choice(0, 1, 0.25, case.random.random())
    reduction.call(q=q)
    lines = reduction.lines().astype(np.float64).reshape(reduction.count.size, -1)
    result = [np.quantile(line.compressed(), q) if line.count() else 0.0 for line in lines]
    return expected_quantile(reduction, np.reshape(result, reduction.count.shape), EPSILON * reduction.count)


@with_torch("quantile", "median")
def quantile_without_nan(case):
    # NaN stands for the gaps. torch.masked.median differs from ours by giving the lower of two middle values.
    reduction = Reduction(case, case.tensor(case.shape(may_be_empty=False), case.moderate))
    q = 0.5 if case.name == "median" else case.choice(0.0, 1.0, case.random.random(), case.random.random())
    reduction.call(q=q if case.name == "quantile" else None)
    lines = torch.tensor(reduction.lines().astype(np.float64).filled(np.nan))
    return expected_quantile(reduction, torch.nanquantile(lines, q, -1), EPSILON * reduction.count)


def draw_observations(case):
    return case.integer(1, 5), LARGE_SIZE // 2 if case.is_large else case.choice(1, 2, 3, 5, *LONG_EXTENTS)


def expected_covariance(case, covariance, deviation_products, largest, count, specified):
    # Our stated 1e-5 for float. In double, each deviation carries the rounding of a mean.
    in_double = (count + 4) * EPSILON * (2 * largest) ** 2
    tolerance = in_double + (0 if mean_type(case.type) == "float64" else 1e-5) * deviation_products
    if case.name == "corrcoef":
        # Each of the two variances adds half as much error again.
        tolerance = 2 * tolerance / deviation_products
    return Expected(covariance, specified, mean_type(case.type), tolerance)


@with_numpy("cov", "corrcoef")
def covariance(case):
    # numpy.ma centres each variable on its own mean, so the variables must share their gaps.
    variables, observations = draw_observations(case)
    shape = (variables + 1, observations + 4)
    specified = case.gaps((1, shape[1])) | (np.arange(shape[1]) < 4)
    # It hides the correlation of a constant variable, which two distinct values rule out.
    x = case.tensor(shape, case.moderate, specified=specified)
    x.values[:, :2] = 0, 1
    x.stored_values = x.values
    ddof = case.integer(0, 2)
    case.call(x, ddof=ddof if case.name == "cov" else None)
    matrix = np.ma.cov(x.ma.astype(np.float64), ddof=ddof)
    deviations = np.sqrt(matrix.data.diagonal())
    result = matrix if case.name == "cov" else np.ma.corrcoef(x.ma.astype(np.float64))
    largest = np.abs(x.wide_ma.data).max()
    return expected_covariance(case, result, np.outer(deviations, deviations), largest, specified.sum(), True)


@with_numpy("cov pairwise", "corrcoef pairwise")
def pairwise_covariance(case):
    x = case.tensor(draw_observations(case), case.with_nan)
    ddof = case.integer(0, 2) if case.name == "cov" else 1
    case.call(x, ddof=ddof if case.name == "cov" else None)
    result, deviation_products, counts = np.zeros((3, x.shape[0], x.shape[0]))
    for pair in itertools.product(range(x.shape[0]), repeat=2):
        shared = x.values[list(pair)][:, x.specified[list(pair)].all(0)].astype(np.float64)
        counts[pair] = shared.shape[1]
        if counts[pair] > ddof:
            # The rounded mean of a constant variable would leave NumPy deviations that are not zero.
            shared -= shared[:, :1]
            matrix = np.cov(shared, ddof=ddof)
            deviation_products[pair] = np.sqrt(matrix.diagonal().prod())
            result[pair] = (matrix if case.name == "cov" else np.corrcoef(shared))[0, 1]
    largest = np.nanmax(np.abs(x.wide_ma.data), initial=0)
    return expected_covariance(case, result, deviation_products, largest, counts, counts > ddof)
