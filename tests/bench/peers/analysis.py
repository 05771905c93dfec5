"""The formulas of the group analysis, with NaN for gaps."""

from __future__ import annotations

from .numpy_formulas import condition
from .peer import Peer, from_nan_coded, nan_coded

SCIPY = Peer("SciPy", nan_coded, from_nan_coded, condition=condition)
XARRAY = Peer("xarray", nan_coded, from_nan_coded, condition=condition)
ASTROPY = Peer("astropy", nan_coded, from_nan_coded, condition=condition)

# Filters.

# Series and fits.

# Distributions.
