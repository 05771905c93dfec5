"""Corrects what xarray assumes of an array, where that is wrong for a tensor. It is imported with xarray."""

from __future__ import annotations

import functools
import importlib
from typing import Any

import numpy as np

from . import _core
from ._hooks import correcting, holds_tensor, may_hold_tensor
from ._tensor import MaskedTensor

_operations = importlib.import_module("xarray.core.duck_array_ops")
_indexing = importlib.import_module("xarray.core.indexing")


@correcting("xarray.core.duck_array_ops:isnull", "xarray.computation.nanops:isnull")
def _is_missing(original: Any, data: Any) -> Any:
    """xarray takes integers and bool to be never missing, and `count`, `fillna` and `rolling` would follow it."""
    return np.isnan(data) if may_hold_tensor(data) else original(data)


@correcting("xarray.core.duck_array_ops:first", "xarray.core.duck_array_ops:last")
def _first_or_last(original: Any, values: Any, axis: int, skipna: bool | None = None) -> Any:
    """xarray skips missing values in floating types only, and would give the gap at the end of a line of integers."""
    if not holds_tensor(values) or values.dtype.kind == "f" or skipna is False:
        return original(values, axis, skipna)
    fill = _core.fill_backward if original.__name__ == "first" else _core.fill_forward
    if isinstance(values, MaskedTensor):
        return original(fill(values, axis), axis, False)
    return original(values.rechunk({axis: -1}).map_blocks(fill, axis, meta=values._meta), axis, False)


@correcting("xarray.core.indexing:as_indexable", "xarray.core.variable:as_indexable")
def _as_indexable(original: Any, array: Any) -> Any:
    """Its adapter for the array API cannot pick points, and assigns to points where it should to rows and columns."""
    return _indexing.NdArrayLikeIndexingAdapter(array) if isinstance(array, MaskedTensor) else original(array)


def _has_tensor(obj: Any) -> bool:
    """Of a DataArray or a Dataset."""
    variables = obj.variables.values() if hasattr(type(obj), "data_vars") else [obj.variable]
    return any(holds_tensor(variable._data) for variable in variables)


@correcting(*(f"xarray.core.{module}:contains_only_chunked_or_numpy" for module in ("_aggregations", "groupby")))
def _suits_flox(original: Any, obj: Any) -> Any:
    """`groupby` hands every dask array to flox, if that is installed, which takes the chunks to be NumPy's."""
    return not _has_tensor(obj) and original(obj)


@correcting("xarray.core.common:DataWithCoords.where")
def _where(original: Any, self: Any, cond: Any, *args: Any, **kwargs: Any) -> Any:
    """With `drop`, it indexes by whether any of a slice of `cond` is true, which is a gap for a slice of gaps."""
    if kwargs.get("drop", args[1:] == (True,)):
        cond = cond(self) if callable(cond) else cond
        cond = cond.fillna(False).as_numpy() if hasattr(type(cond), "coords") and _has_tensor(cond) else cond
    return original(self, cond, *args, **kwargs)


def _equivalent(compare: Any, a: Any, b: Any) -> Any:
    """xarray asks whether all of `a == b` are true, which would skip a value on one side that is a gap on the other."""
    kinds = {getattr(getattr(x, "dtype", None), "kind", "O") for x in (a, b)}
    if not (may_hold_tensor(a) or may_hold_tensor(b)) or not kinds <= set("biuf"):
        return compare(a, b)
    a_is_missing, b_is_missing = np.isnan(a), np.isnan(b)
    answer = compare(np.where(a_is_missing, np.nan, a), np.where(b_is_missing, np.nan, b))
    if answer and kinds <= set("iu"):  # which were rounded to make room for NaN
        return compare(*(np.where(a_is_missing | b_is_missing, 0, x) for x in (a, b)))
    return answer


correcting("xarray.core.duck_array_ops:array_equiv")(_equivalent)


@correcting("xarray.core.variable:Variable.equals")
def _equals(original: Any, self: Any, other: Any, equiv: Any = None) -> Any:
    """`equiv` defaults to the uncorrected `array_equiv`, and any other that a caller passes needs the same care."""
    return original(self, other, functools.partial(_equivalent, equiv) if equiv else _operations.array_equiv)
