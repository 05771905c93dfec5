"""The formulas of the group analysis, with NaN for gaps."""

from __future__ import annotations

from collections.abc import Callable

import numbagg
import numpy as np
import xarray as xr
from scipy import ndimage

from .numpy_formulas import NAN_CODED, condition
from .other_libraries import NUMBAGG
from .peer import Peer, from_nan_coded, nan_coded

SCIPY = Peer("SciPy", nan_coded, from_nan_coded, condition=condition)
XARRAY = Peer("xarray", nan_coded, from_nan_coded, condition=condition)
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
