"""Corrects what xarray assumes of an array, where that is wrong for a tensor. It is imported with xarray."""

from __future__ import annotations

import importlib
from typing import Any

import numpy as np

from ._hooks import correcting, holds_tensor
from ._tensor import MaskedTensor

_indexing = importlib.import_module("xarray.core.indexing")


@correcting("xarray.core.duck_array_ops:isnull", "xarray.computation.nanops:isnull")
def _is_missing(original: Any, data: Any) -> Any:
    """xarray takes integers and bool to be never missing, and `count`, `fillna` and `rolling` would follow it."""
    return np.isnan(data) if holds_tensor(data) else original(data)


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
        cond = cond.fillna(False) if hasattr(type(cond), "coords") and _has_tensor(cond) else cond
    return original(self, cond, *args, **kwargs)


@correcting("xarray.core.variable:Variable.equals")
def _equals(original: Any, self: Any, other: Any, *args: Any, **kwargs: Any) -> Any:
    """It asks whether all of `a == b` are true, which would skip a value on one side that is a gap on the other."""
    pair = self, getattr(other, "variable", other)
    if not (hasattr(pair[1], "_data") and any(holds_tensor(each._data) for each in pair)):
        return original(self, other, *args, **kwargs)
    is_missing = [np.isnan(each.data) if holds_tensor(each.data) else False for each in pair]
    answer = original(*map(_replaced, pair, is_missing, [np.nan] * 2), *args, **kwargs)
    if answer and all(each.dtype.kind in "iu" for each in pair):  # which were rounded to make room for NaN
        return original(*(_replaced(each, is_missing[0] | is_missing[1], 0) for each in pair), *args, **kwargs)
    return answer


def _replaced(variable: Any, places: Any, value: float) -> Any:
    return variable if places is False else variable.copy(deep=False, data=np.where(places, value, variable.data))
