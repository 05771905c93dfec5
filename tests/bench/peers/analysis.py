"""The formulas of the group analysis, with NaN for gaps."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from .numpy_formulas import condition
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

# Distributions.
