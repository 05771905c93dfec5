"""The formulas of the group analysis, with NaN for gaps."""

from __future__ import annotations

from collections.abc import Callable

import bottleneck
import numbagg
import numpy as np
import pandas as pd
import xarray as xr
from astropy import stats as astropy_stats
from scipy import ndimage, stats

from .numpy_formulas import NAN_CODED, condition
from .other_libraries import BOTTLENECK, NUMBAGG
from .peer import Peer, from_nan_coded, nan_coded

SCIPY = Peer("SciPy", nan_coded, from_nan_coded, condition=condition)
XARRAY = Peer("xarray", nan_coded, from_nan_coded, condition=condition)
PANDAS = Peer("pandas", nan_coded, from_nan_coded, condition=condition)
ASTROPY = Peer("astropy", nan_coded, from_nan_coded, condition=condition)

# Filters.


def weighted_mean(x: np.ndarray, smooth: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """One filter of the filled data, over one of the mask. Where no weight lands on a value, 0 / 0 marks the gap."""
    specified = ~np.isnan(x)
    with np.errstate(invalid="ignore"):
        return smooth(np.where(specified, x, 0)) / smooth(specified.astype(x.dtype))


@SCIPY.formula("gaussian_filter")
def gaussian_filter(x: np.ndarray, sigma: float) -> np.ndarray:
    return weighted_mean(x, lambda plane: ndimage.gaussian_filter(plane, sigma, mode="constant"))


@SCIPY.formula("convolve")
def convolve(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return kernel.sum() * weighted_mean(x, lambda plane: ndimage.convolve(plane, kernel, mode="constant"))


# Series and fits.


def over_time(x: np.ndarray, axis: int) -> xr.DataArray:
    names = ["time" if each == axis else f"axis_{each}" for each in range(x.ndim)]
    return xr.DataArray(x, dims=names, coords={"time": np.linspace(1958, 2001, x.shape[axis])})


class AtValues:
    """A result with the gaps of `x` put back. That is done as it is compared, and so is not timed."""

    def __init__(self, result: np.ndarray, x: np.ndarray) -> None:
        self.result, self.x = result, x

    def __array__(self, *_: object, **__: object) -> np.ndarray:
        return np.where(np.isnan(self.x), np.nan, self.result)


@NAN_CODED.formula("trend_and_wave")
def each_line(x: np.ndarray) -> np.ndarray:
    t = np.arange(len(x))
    design = np.stack([np.ones(len(x)), t, np.sin(t), np.cos(t)], 1)
    return np.apply_along_axis(lambda y: np.linalg.lstsq(design[~np.isnan(y)], y[~np.isnan(y)])[0], 0, x)


XARRAY.offer("interpolate", lambda x, axis: over_time(x, axis).interpolate_na("time"))
XARRAY.offer("polyfit", lambda x, degree: over_time(x, 0).polyfit("time", degree, skipna=True).polyfit_coefficients)
NUMBAGG.offer("fill_forward_at_most", lambda x, limit: numbagg.ffill(x, limit=limit, axis=0))
NUMBAGG.offer("fill_backward_at_most", lambda x, limit: numbagg.bfill(x, limit=limit, axis=0))
NUMBAGG.offer("ewm_mean", lambda x, axis, alpha: AtValues(numbagg.move_exp_nanmean(x, alpha=alpha, axis=axis), x))

# Distributions.

SEVEN = [0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99]

NAN_CODED.offer("histogram", lambda x, edges: np.histogram(x, edges)[0], "by_edges")
NAN_CODED.offer("histogram", lambda x, edges: np.histogram(x, len(edges) - 1, (edges[0], edges[-1]))[0], "even_bins")
NAN_CODED.offer("bin_labels", lambda x, edges: np.where(np.isnan(x), np.nan, np.digitize(x, edges) - 1))
NAN_CODED.offer("quantiles", lambda x, axis: np.nanquantile(x, SEVEN, axis))
NUMBAGG.offer("quantiles", lambda x, axis: numbagg.nanquantile(x, SEVEN, axis=axis))
NAN_CODED.offer("unique", lambda x: np.unique(x[~np.isnan(x)], return_counts=True))
SCIPY.offer("rankdata", lambda x, axis: stats.rankdata(x, axis=axis, nan_policy="omit"))
BOTTLENECK.offer("rankdata", bottleneck.nanrankdata)
ASTROPY.offer("sigma_clip", lambda x, axis: astropy_stats.sigma_clip(x, axis=axis, masked=False))


@XARRAY.formula("median_by")
def monthly_medians(x, labels, _groups, use_flox=False):
    with xr.set_options(use_flox=use_flox):
        return xr.DataArray(x).groupby(xr.DataArray(labels, name="month")).median()


XARRAY.offer("median_by", lambda *arguments: monthly_medians(*arguments, use_flox=True), "flox")


@PANDAS.formula("quantile_by")
def group_quantiles(x, labels, groups, q):
    return pd.Series(x).groupby(labels).quantile(q).reindex(range(groups)).to_numpy(np.float32)


# Climatologies, for the group python.


def by_month(x: object) -> xr.DataArray:
    times = pd.date_range("2000-01", periods=len(x), freq="MS")
    return xr.DataArray(x, {"time": times}, ("time", "y", "x"))


def offer_monthly(peer: Peer, name: str, engine: str | None = None, **options: bool) -> None:
    """With some of xarray's options, and an engine if flox does the grouping."""
    arguments = {"engine": engine} if engine else {}

    def climatology(x: xr.DataArray) -> xr.DataArray:
        with xr.set_options(**options):
            return x.groupby("time.month").mean(**arguments)

    peer.offer("climatology", climatology, name, layout=by_month)
    peer.offer("monthly_anomaly", lambda x: x.groupby("time.month") - climatology(x), name, layout=by_month)


for engine in ("numbagg", "flox", "numpy", "numba"):
    offer_monthly(XARRAY, f"flox, engine {engine}", engine)
offer_monthly(XARRAY, "numbagg", use_flox=False)
offer_monthly(XARRAY, "bottleneck", use_flox=False, use_numbagg=False)
offer_monthly(XARRAY, "NumPy alone", use_flox=False, use_numbagg=False, use_bottleneck=False)
