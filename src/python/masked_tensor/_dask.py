"""Makes tensors chunks of dask's arrays. It is imported with `dask.array`, in the workers too."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from . import _core
from ._hooks import correcting, holds_tensor, may_hold_tensor
from ._tensor import MaskedTensor

_dispatch = importlib.import_module("dask.array.dispatch")
importlib.import_module("dask.array.chunk_types").register_chunk_type(MaskedTensor)


def _count(x: MaskedTensor, axis: Any = None, dtype: Any = np.float64, keepdims: bool = False) -> MaskedTensor:
    """The divisor of a mean, which dask would take from the shape."""
    return _core.count(x, axis, keepdims=keepdims).astype(dtype or int, copy=False)


_dispatch.numel_lookup.register(MaskedTensor, _count)
_dispatch.nannumel_lookup.register(MaskedTensor, lambda x, **options: _count(_core.hide_where(x, x != x), **options))


def _checked(call: str, x: Any) -> Any:
    """`x`, whose chunks are said not to be tensors. Computing it raises if one is a tensor with gaps after all."""

    def check(chunk: Any) -> Any:  # it is pickled whole, so that workers without this package can run it
        if type(chunk).__name__ == "MaskedTensor" and chunk.missing.any():
            raise TypeError(
                f"{call}: dask was not told that the chunks are tensors; use x.map_blocks(mt.asarray) first"
            )
        return chunk

    return x.map_blocks(check, meta=x._meta) if may_hold_tensor(x) else x


def _with_gaps_of(values: Any, x: Any) -> MaskedTensor:
    return _core.keep_where(values, _core._specified(x))


@correcting("dask.array.reductions:cumreduction")
def _scan(
    original: Any, scan: Any, join: Any, identity: Any, x: Any, axis: Any = None, *args: Any, **kwargs: Any
) -> Any:
    """dask carries the last element of a chunk into the next. Were it a gap, all that follows would be."""
    if scan not in (np.cumsum, np.cumprod):
        return original(scan, join, identity, x, axis, *args, **kwargs)
    if not holds_tensor(x):
        return original(scan, join, identity, _checked(scan.__name__, x), axis, *args, **kwargs)
    x = x.ravel() if axis is None else x
    out = kwargs.pop("out", None)
    totals = original(
        scan, join, identity, x.map_blocks(_core.filled, identity, meta=x._meta), axis or 0, *args, **kwargs
    )
    result = totals.map_blocks(_with_gaps_of, x, meta=x._meta.astype(totals.dtype))
    return importlib.import_module("dask.array.core").handle_out(out, result)


@correcting("dask.array.routines:_sum_wo_cat")
def _sum_of_partial_products(original: Any, a: Any, axis: Any = None, dtype: Any = None) -> Any:
    """`matmul` adds the products of chunks with `+`, which would make a gap of any sum that has one among its terms."""
    return a.sum(axis=axis, dtype=dtype or a.dtype) if holds_tensor(a) else original(_checked("matmul", a), axis, dtype)


@correcting("dask.array.routines:_average")
def _average(
    original: Any, a: Any, axis: Any = None, weights: Any = None, returned: bool = False, **options: Any
) -> Any:
    """The weights of gaps must not count, as they do not for numpy.ma. `cov` would go on to count them by the shape."""
    if holds_tensor(a) or holds_tensor(weights):
        if returned:
            raise TypeError("dask's cov, corrcoef and average(returned=True) would count the gaps of a MaskedTensor")
        options["is_masked"] = True
    elif returned or weights is not None:
        a = _checked("average", a)
    return original(a, axis, weights, returned, **options)
