"""The functions of NumPy that have a rule for gaps, and the library's call for each."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core, _elementwise, _manipulation, _products, _searching
from ._importing import asarray
from ._types import finfo, numpy_type

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._tensor import MaskedTensor

# The package's function of the same name takes NumPy's arguments in NumPy's order, or refuses them.
SAME_NAME = {
    *(np.all, np.any, np.amax, np.amin, np.max, np.min, np.argmax, np.argmin, np.sum, np.prod, np.mean, np.median),
    *(np.std, np.var, np.quantile, np.count_nonzero, np.cumsum, np.cumprod, np.cumulative_sum, np.cumulative_prod),
    *(np.nanmax, np.nanmin, np.nanargmax, np.nanargmin, np.nansum, np.nanprod, np.nanmean, np.nanmedian, np.nanstd),
    *(np.nanvar, np.nanquantile, np.nancumsum, np.nancumprod, np.diff),
    *(np.asarray, np.astype, np.empty_like, np.zeros_like, np.ones_like, np.full_like, np.meshgrid),
    *(np.reshape, np.squeeze, np.expand_dims, np.moveaxis, np.matrix_transpose, np.broadcast_to, np.broadcast_arrays),
    *(np.flip, np.roll, np.tile, np.repeat, np.stack, np.hstack, np.vstack, np.unstack, np.tril, np.triu),
    *(np.take, np.take_along_axis, np.lib.stride_tricks.sliding_window_view),
    *(np.sort, np.argsort, np.searchsorted, np.nonzero, np.argwhere),
    *(np.unique_all, np.unique_counts, np.unique_inverse, np.unique_values),
    *(np.round, np.real, np.imag, np.isclose, np.outer, np.tensordot, np.einsum),
}


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> MaskedTensor:
    x = asarray(a)
    if weights is None:
        return _core.mean(x, axis, keepdims=keepdims)
    weights = asarray(weights, device=x.device)
    if weights.shape != x.shape:  # then they have the reduced axes alone
        axes = _manipulation.listed(axis)
        if axis is None or weights.shape != tuple(x.shape[each] for each in axes):
            raise ValueError(f"average: weights of shape {weights.shape} suit neither shape {x.shape} nor axis {axis}")
        weights = _core.moveaxis(_manipulation.with_trailing_axes(weights, x.ndim - len(axes)), range(len(axes)), axes)
    return _core.average(x, weights, axis, keepdims=keepdims)


def _variables(m: Any, y: Any, rowvar: bool) -> MaskedTensor:
    return _core.vstack([asarray(each) if rowvar else asarray(each).T for each in (m, y) if each is not None])


def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> MaskedTensor:
    return _core.cov(_variables(m, y, rowvar), ddof=(not bias) if ddof is None else ddof).squeeze()


def _at_least(ndim: int, x: MaskedTensor) -> MaskedTensor:
    return x[(None,) * (ndim - x.ndim)]


def _dot(a: Any, b: Any) -> MaskedTensor:
    a, b = asarray(a), asarray(b)
    return _products.tensordot(a, b, (-1, max(b.ndim - 2, 0))) if a.ndim and b.ndim else a * b


def _split(is_even: bool, x: Any, indices_or_sections: Any, axis: int = 0) -> list[MaskedTensor]:
    x, axis = _manipulation.along(x, axis)
    if np.ndim(indices_or_sections) > 0:
        edges = [None, *indices_or_sections, None]
        return [x[(*[slice(None)] * axis, slice(*pair))] for pair in zip(edges, edges[1:])]
    if is_even and x.shape[axis] % indices_or_sections:
        raise ValueError(f"split: {x.shape[axis]} positions do not make {indices_or_sections} equal parts")
    return list(_core.chunk(x, indices_or_sections, axis))


def _unique(x: Any, return_index: bool = False, return_inverse: bool = False, return_counts: bool = False) -> Any:
    values, counts = _searching.unique(x)
    if not (return_index or return_inverse):
        return (values, counts) if return_counts else values
    found = _searching.unique_all(x)  # in which the NaNs, which come last, are each a value
    inverse = _core.minimum(found.inverse_indices, values.size - 1)
    return (
        values,
        *[found.indices[: values.size]] * return_index,
        *[inverse] * return_inverse,
        *[counts] * return_counts,
    )


def _histogram(a: Any, bins: Any = 10, range: Any = None, density: Any = None, weights: Any = None) -> Any:
    x = asarray(a)
    kept = x.specified if weights is None else x.specified & _core._specified(weights)
    weights = None if weights is None else np.asarray(asarray(weights)[kept])
    return np.histogram(np.asarray(x[kept]), np.asarray(bins) if np.ndim(bins) else bins, range, density, weights)


def _array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = asarray(a1), asarray(a2)
    if a.shape != b.shape:
        return False
    both = _core.isnan(a) & _core.isnan(b) if equal_nan else a.missing & b.missing
    return bool(_core.all(_core.filled(a == b, False) | both))


def _allclose(a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False) -> bool:
    close = _elementwise.isclose(a, b, rtol, atol, equal_nan)
    return bool(_core.all(_core.coalesce(close, asarray(a).missing & asarray(b).missing)))


def _nan_to_num(given: Any, copy: bool = True, nan: float = 0, posinf: Any = None, neginf: Any = None) -> MaskedTensor:
    if not copy:
        raise ValueError("nan_to_num: a MaskedTensor cannot be changed in place by copy=False")
    x = _core.masked_fill(given, _core.isnan(given), nan)
    if x.dtype.kind == "f":
        largest = finfo(x).max
        x = _core.masked_fill(x, x == math.inf, largest if posinf is None else posinf)
        x = _core.masked_fill(x, x == -math.inf, -largest if neginf is None else neginf)
    return x


def _pad(array: Any, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> MaskedTensor:
    return _manipulation.pad(array, pad_width, mode=mode, constant_values=constant_values)


def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> MaskedTensor:
    return _elementwise.clip_promoting(a, min if a_min is None else a_min, max if a_max is None else a_max)


def _percentile(
    quantile: Callable[..., MaskedTensor], a: Any, q: Any, axis: Any = None, **options: Any
) -> MaskedTensor:
    return quantile(asarray(a), q / 100 if type(q) in (int, float) else np.asarray(q) / 100, axis, **options)


def _ignoring_nan(extreme: Callable[..., MaskedTensor], a: Any, b: Any) -> MaskedTensor:
    """`fmax` and `fmin`, for which what is missing on one side does not count."""
    return _core.where(_core.isnan(a), b, _core.where(_core.isnan(b), a, extreme(a, b)))


def _unravel_index(indices: Any, shape: Any) -> tuple[MaskedTensor, ...]:
    """dask's `argmax` needs this and its inverse, for a chunk that is all gaps."""
    x = asarray(indices)
    return tuple(
        asarray(each, device=x.device, specified=x.specified)
        for each in np.unravel_index(np.asarray(x.filled(0)), shape)
    )


def _ravel_multi_index(multi_index: Any, dims: Any) -> MaskedTensor:
    x = _core.stack(_manipulation.broadcast_arrays(*multi_index))
    flat = np.ravel_multi_index(tuple(np.asarray(x.filled(0))), dims)
    return asarray(flat, device=x.device, specified=x.specified.all(axis=0))


def _of_outline(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a question about shapes and types alone. An array that takes no memory stands in for each tensor."""

    def outline(x: Any) -> Any:
        return np.broadcast_to(np.zeros((), numpy_type(x.dtype)), x.shape) if isinstance(x, _core._Tensor) else x

    return lambda *args, **options: function(*map(outline, args), **options)


ADAPTED: dict[Any, Callable[..., Any]] = {
    **{each: _of_outline(each) for each in (np.shape, np.ndim, np.size, np.iscomplexobj, np.isrealobj)},
    **{each: _of_outline(each) for each in (np.result_type, np.can_cast, np.common_type)},
    np.allclose: _allclose,
    np.append: lambda arr, values, axis=None: _manipulation.concat([arr, values], axis),
    np.around: _elementwise.round,
    np.array: lambda x, dtype=None, copy=True, ndmin=0: _at_least(ndmin, asarray(x, dtype, copy=copy)),
    np.array_equal: _array_equal,
    np.array_split: functools.partial(_split, False),
    np.asanyarray: asarray,
    np.ascontiguousarray: lambda x, dtype=None: _core.contiguous(_at_least(1, asarray(x, dtype))),
    np.atleast_1d: functools.partial(_at_least, 1),
    np.atleast_2d: functools.partial(_at_least, 2),
    np.average: _average,
    np.clip: _clip,
    np.concatenate: _manipulation.concat,
    np.copy: _elementwise.positive,
    np.corrcoef: lambda x, y=None, rowvar=True: _core.corrcoef(_variables(x, y, rowvar)).squeeze(),
    np.cov: _cov,
    np.dot: _dot,
    np.flatnonzero: lambda x: _searching.nonzero(_manipulation.flatten(x))[0],
    np.fmax: functools.partial(_ignoring_nan, _core.maximum),
    np.fmin: functools.partial(_ignoring_nan, _core.minimum),
    np.histogram: _histogram,
    np.isin: lambda x, test, assume_unique=False, invert=False: _searching.isin(x, test, invert=invert),
    np.nan_to_num: _nan_to_num,
    np.nanpercentile: functools.partial(_percentile, np.nanquantile),
    np.pad: _pad,
    np.percentile: functools.partial(_percentile, np.quantile),
    np.ptp: lambda x, axis=None, **options: _core.max(x, axis, **options) - _core.min(x, axis, **options),
    np.ravel: _manipulation.flatten,
    np.ravel_multi_index: _ravel_multi_index,
    np.rint: lambda x: _core._round(_core.copysign(x, x)),  # which is floating even for integers
    np.split: functools.partial(_split, True),
    np.swapaxes: lambda x, axis1, axis2: _core._swap(x, axis1, axis2),
    np.transpose: lambda x, axes=None: x.transpose(axes),
    np.unique: _unique,
    np.unravel_index: _unravel_index,
    np.where: lambda condition, *branches: (
        _core.where(condition, *branches) if branches else _searching.nonzero(condition)
    ),
}
