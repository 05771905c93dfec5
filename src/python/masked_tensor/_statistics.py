"""Reductions and scans with the array API's and NumPy's arguments, and those that skip NaN as well as gaps."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec

import numpy as np

from . import _core
from ._elementwise import fuse, fused
from ._errors import ShapeError
from ._importing import asarray, astype, view_of
from ._manipulation import along, concat
from ._types import Axes, DTypeLike, TensorLike, result_type

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._tensor import MaskedTensor

__all__ = ["count_nonzero", "cumprod", "cumsum", "cumulative_prod", "cumulative_sum", "diff", "quantile", "std", "var"]
__all__ += ["nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmedian", "nanmin"]
__all__ += ["nanprod", "nanquantile", "nanstd", "nansum", "nanvar"]

P = ParamSpec("P")


def _variance(
    x: TensorLike, axis: Axes, dtype: DTypeLike | None, ddof: float, keepdims: bool, min_count: int, is_root: bool
) -> MaskedTensor:
    if ddof == int(ddof):
        return _core._var(x, axis, dtype, is_root, int(ddof), keepdims, min_count)
    if ddof < 0:
        raise ValueError(f"var: the correction is {ddof}, but must not be negative")
    plain = _core._var(x, axis, dtype, is_root, 0, keepdims, max(min_count, math.ceil(ddof)))
    count = _core.count(x, axis, keepdims=keepdims)
    return astype(plain * (count / (count - ddof)) ** (0.5 if is_root else 1), plain.dtype)


def var(
    x: TensorLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    min_count: int = 1,
) -> MaskedTensor:
    """The variance of the specified elements; a gap where they are no more than `correction`, which is also `ddof`."""
    return _variance(x, axis, dtype, correction or ddof, keepdims, min_count, False)


def std(
    x: TensorLike,
    /,
    axis: Axes = None,
    dtype: DTypeLike | None = None,
    *,
    correction: float = 0,
    ddof: float = 0,
    keepdims: bool = False,
    min_count: int = 1,
) -> MaskedTensor:
    """The square root of `var`."""
    return _variance(x, axis, dtype, correction or ddof, keepdims, min_count, True)


def quantile(
    x: TensorLike, /, q: Any, axis: Axes = None, *, keepdims: bool = False, min_count: int = 1, method: str = "linear"
) -> MaskedTensor:
    """The value a share `q` of the way through the specified elements. The axes of `q`, if any, come first."""
    if method != "linear":
        raise ValueError(f"quantile: the method is {method!r}, but only 'linear' is there")
    if type(q) in (int, float):
        return _core._quantile(x, q, axis, keepdims, min_count)
    shares = np.asarray(q)
    found = _core.quantiles(x, shares.ravel().tolist(), axis, keepdims=keepdims, min_count=min_count)
    dtype = result_type(found, shares) if shares.dtype.kind == "f" else found.dtype
    return astype(_core._reshape(found, shares.shape + found.shape[1:]), dtype, copy=False)


@fused
def count_nonzero(x: TensorLike, /, axis: Axes = None, *, keepdims: bool = False) -> MaskedTensor:
    """The number of specified elements that are not zero; never a gap."""
    return _core.sum(_core.not_equal(x, False), axis, keepdims=keepdims, min_count=0)


def _scan(
    scan: Callable[[TensorLike, int], MaskedTensor], x: TensorLike, axis: int | None, dtype: DTypeLike | None
) -> MaskedTensor:
    result = scan(*along(asarray(x, dtype), axis))
    return asarray(result, dtype)


def cumsum(x: TensorLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> MaskedTensor:
    """The running sum along an axis, or along the flattened `x`. It steps over gaps and keeps them."""
    return _scan(_core._cumsum, x, axis, dtype)


def cumprod(x: TensorLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> MaskedTensor:
    """The running product along an axis, or along the flattened `x`. It steps over gaps and keeps them."""
    return _scan(_core._cumprod, x, axis, dtype)


def _starting_with(initial: int | None, x: TensorLike, axis: int | None) -> MaskedTensor:
    x = asarray(x)
    if axis is None and x.ndim > 1:
        raise ShapeError(f"a running total of shape {x.shape} needs an axis")
    x, axis = along(x, axis)
    return x if initial is None else _core._pad(x, [int(each == axis) for each in range(x.ndim)], 0, initial)


def cumulative_sum(
    x: TensorLike, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> MaskedTensor:
    """`cumsum`, which may start with 0."""
    return cumsum(_starting_with(0 if include_initial else None, x, axis), axis, dtype)


def cumulative_prod(
    x: TensorLike, /, *, axis: int | None = None, dtype: DTypeLike | None = None, include_initial: bool = False
) -> MaskedTensor:
    """`cumprod`, which may start with 1."""
    return cumprod(_starting_with(1 if include_initial else None, x, axis), axis, dtype)


def diff(
    x: TensorLike, /, n: int = 1, axis: int = -1, prepend: TensorLike = None, append: TensorLike = None
) -> MaskedTensor:
    """Each element less the one before it along an axis, `n` times over; a gap where either is."""
    if n < 0:
        raise ValueError(f"diff: n is {n}, but must not be negative")
    x, axis = along(x, axis)
    if n > 0 and (prepend is not None or append is not None):
        parts = [asarray(part, device=x.device) for part in (prepend, x, append) if part is not None]
        one_slice = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = concat([part if part.ndim else _core.broadcast_to(part, one_slice) for part in parts], axis)
    before = (slice(None),) * axis
    x = view_of(x)
    for _ in range(min(n, x.shape[axis])):
        later, earlier = x[(*before, slice(1, None))], x[(*before, slice(-1))]
        x = later != earlier if x.dtype.kind == "b" else later - earlier
    return x


def _skipping_nan(
    function: Callable[Concatenate[TensorLike, P], MaskedTensor], fill: int | None = None, **defaults: Any
) -> Callable[Concatenate[TensorLike, P], MaskedTensor]:
    """NumPy's `nanmean` for `mean`, and so on. `fill` stands in for what is missing."""

    def skipping(x: TensorLike, /, *args: P.args, **kwargs: P.kwargs) -> MaskedTensor:
        def compute() -> MaskedTensor:
            values = asarray(x)
            if values.dtype.kind == "f":
                values = _core.hide_equal(values, math.nan)
            return function(values if fill is None else _core.filled(values, fill), *args, **kwargs)

        kwargs.update({**defaults, **kwargs})
        return fuse(compute)

    skipping.__name__ = skipping.__qualname__ = "nan" + function.__name__
    rule = "NaN skipped as a gap is" if fill is None else f"{fill} for each NaN and each gap"
    skipping.__doc__ = f"`{function.__name__}`, whose arguments it takes, with {rule}."
    return skipping


# As in NumPy, a sum of nothing but what is missing is 0.
nansum, nanprod = _skipping_nan(_core.sum, min_count=0), _skipping_nan(_core.prod, min_count=0)
nancumsum, nancumprod = _skipping_nan(cumsum, 0), _skipping_nan(cumprod, 1)
nanmean, nanvar, nanstd = _skipping_nan(_core.mean), _skipping_nan(var), _skipping_nan(std)
nanmin, nanmax = _skipping_nan(_core.min), _skipping_nan(_core.max)
nanargmin, nanargmax = _skipping_nan(_core.argmin), _skipping_nan(_core.argmax)
nanmedian, nanquantile = _skipping_nan(_core.median), _skipping_nan(quantile)
