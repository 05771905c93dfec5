"""Filling, interpolation and smoothing against pandas, and fits against NumPy."""

import numpy as np
import pandas as pd
from cases import with_numpy, with_pandas
from elements import EPSILON, mean_type
from expected import Expected, ulps
from operand import Operand


def draw_lines(case):
    """Values have no NaN, which the peers would take for a gap."""
    shape = case.shape(1, may_be_empty=False)
    # The peers take one line at a time.
    axis = int(np.argmax(shape)) if case.is_large or case.chance(0.7) else case.axis(len(shape))
    return case.tensor(shape, case.moderate), axis


def as_columns(x, axis):
    lines = np.moveaxis(np.where(x.specified, x.values.astype(np.float64), np.nan), axis, 0)
    return lines.reshape(len(lines), -1)


def from_columns(columns, x, axis):
    others = np.delete(x.shape, axis)
    return np.moveaxis(np.asarray(columns).reshape(len(columns), *others), 0, axis)


def expected(columns, x, axis, element_type, tolerance):
    values = from_columns(columns, x, axis)
    return Expected(values, ~np.isnan(values), element_type, tolerance)


@with_pandas("fill_forward_at_most", "fill_backward_at_most")
def fill_at_most(case):
    x, axis = draw_lines(case)
    limit = case.choice(1, 2, 5, 100)
    case.call(x, axis=axis, limit=limit)
    table = pd.DataFrame(as_columns(x, axis))
    filled = table.ffill(limit=limit) if "forward" in case.name else table.bfill(limit=limit)
    return expected(filled, x, axis, case.type, None)


@with_pandas("interpolate", "interpolate by coordinates")
def interpolate(case):
    x, axis = draw_lines(case)
    length = x.shape[axis]
    coordinates = 1958 + case.random.uniform(0.01, 1, length).cumsum() if case.variant else np.arange(length)
    max_gap = case.choice(None, None, 1, 3)
    given = Operand("float64", coordinates, np.array([True])) if case.variant else None
    case.call(x, axis=axis, max_gap=max_gap, coordinates=given)
    table = pd.DataFrame(as_columns(x, axis), index=coordinates)
    filled = table.interpolate("index", limit_area="inside")
    if max_gap is not None:
        # The limit of pandas fills part of a longer run, so the runs are measured here.
        positions = pd.DataFrame(np.where(table.isna(), np.nan, np.arange(length)[:, None]), index=coordinates)
        filled = filled.where(positions.bfill() - positions.ffill() - 1 <= max_gap)
    return expected(filled, x, axis, mean_type(case.type), 100 * EPSILON)


@with_pandas("ewm_mean")
def ewm_mean(case):
    x, axis = draw_lines(case)
    alpha = case.choice(1.0, 0.9, 0.5, 0.1, 0.01)
    case.call(x, axis=axis, alpha=alpha)
    table = pd.DataFrame(as_columns(x, axis))
    means = table.ewm(alpha=alpha).mean().where(table.notna())
    # A half type gets the rounding of the float result.
    through_float = ulps(1, from_columns(means, x, axis), case.type) if case.type.endswith("float16") else 0
    return expected(means, x, axis, mean_type(case.type), 100 * EPSILON / alpha + through_float)


@with_numpy("lstsq", "polyfit")
def fit(case):
    y, axis = draw_lines(case)
    length, count = y.shape[axis], case.integer(1, 4)
    has_row = case.random.random(length) < case.choice(1, 1, 0.9)
    # Small whole numbers, so that rows are often dependent, and never nearly so.
    if case.name == "lstsq":
        design = case.random.integers(-1, 3, (length, count)).astype(np.float64)
        case.call(Operand("float64", design, has_row[:, None] | (np.arange(count) > 0)), y, axis=axis)
    else:
        t = case.random.integers(-3, 5, length).astype(np.float64)
        design = np.vander(t, count)
        case.call(Operand("float64", t, has_row), y, axis=axis, degree=count - 1)
    lines = as_columns(y, axis).T
    coefficients = np.full((len(lines), count), np.nan)
    for line, out in zip(lines, coefficients):
        used = has_row & ~np.isnan(line)
        if used.sum() >= count and np.linalg.matrix_rank(design[used]) == count:
            is_general = case.name == "lstsq"
            out[:] = (
                np.linalg.lstsq(design[used], line[used])[0]
                if is_general
                else np.polyfit(t[used], line[used], count - 1)
            )
    return expected(coefficients.T, y, axis, mean_type(case.type), 1e-9)
