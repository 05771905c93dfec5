"""Sorting, searching and distinct values. NaN is the largest value, and gaps come after every value."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, NamedTuple

from . import _core
from ._creation import full_like
from ._elementwise import fuse
from ._errors import ShapeError
from ._importing import asarray
from ._manipulation import along, take
from ._statistics import diff
from ._types import TensorLike

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

__all__ = ["argsort", "isin", "nonzero", "searchsorted", "sort", "topk", "unique"]
__all__ += ["unique_all", "unique_counts", "unique_inverse", "unique_values"]

# For `isin`. With fewer values, comparing with each in one pass is quicker.
_FEWEST_TO_SEARCH = 16


class TopK(NamedTuple):
    values: MaskedTensor
    indices: MaskedTensor


class UniqueCounts(NamedTuple):
    values: MaskedTensor
    counts: MaskedTensor


class UniqueInverse(NamedTuple):
    values: MaskedTensor
    inverse_indices: MaskedTensor


class UniqueAll(NamedTuple):
    values: MaskedTensor
    indices: MaskedTensor
    inverse_indices: MaskedTensor
    counts: MaskedTensor


def _order(descending: bool) -> str:
    return "descending" if descending else "ascending"


def sort(x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> MaskedTensor:
    """Each line in order, with its gaps last. It is always stable."""
    return _core._sort(*along(x, axis), _order(descending))


def argsort(x: TensorLike, /, axis: int | None = -1, *, descending: bool = False, stable: bool = True) -> MaskedTensor:
    """The position that each element of `sort` comes from; a gap where that has one."""
    return _core._argsort(*along(x, axis), _order(descending))


def topk(x: TensorLike, /, k: int, axis: int = -1, *, descending: bool = True) -> TopK:
    """The first `k` of `sort` and of `argsort`, which end in gaps where a line has fewer values."""
    return TopK(*_core._topk(x, k, axis, _order(descending)))


def nonzero(x: TensorLike, /) -> tuple[MaskedTensor, ...]:
    """For each axis, the positions of the specified elements that are not zero. `argwhere` has them side by side."""
    x = asarray(x)
    if x.ndim == 0:
        raise ShapeError("nonzero: a tensor with no axes has no positions")
    return _core.unstack(_core.argwhere(x), 1)


def _to_compare(values: TensorLike, x: MaskedTensor) -> MaskedTensor:
    """`values` on the device of `x`. A number of Python's takes its type, if that is floating."""
    return asarray(values, x.dtype if type(values) in (int, float) and x.dtype.kind == "f" else None, device=x.device)


def searchsorted(x1: TensorLike, x2: TensorLike, /, side: str = "left", sorter: TensorLike = None) -> MaskedTensor:
    """Where each of `x2` goes in the sorted vector `x1`. The gaps of `x2` stay."""
    x1 = asarray(x1) if sorter is None else take(x1, sorter, 0)
    return _core._searchsorted(x1, _to_compare(x2, x1), side)


def isin(x1: TensorLike, x2: TensorLike, /, *, invert: bool = False) -> MaskedTensor:
    """Whether each of `x1` equals a specified element of `x2`. The gaps of `x1` stay."""
    x1 = asarray(x1)
    table = unique(_to_compare(x2, x1)).values
    if x1.dtype.kind in "iu" and table.dtype.kind in "iu":  # whose promoted type may be floating, and so inexact
        table = table[table.astype(x1.dtype) == table].astype(x1.dtype)
    if table.size < _FEWEST_TO_SEARCH:
        none = _core.keep_where(full_like(x1, False, bool), x1.specified)
        return fuse(lambda: functools.reduce(operator.or_, (x1 == each for each in table), none) ^ invert)
    nearest = take(table, _core.minimum(searchsorted(table, x1), table.size - 1))
    return nearest != x1 if invert else nearest == x1


def unique(x: TensorLike, /) -> UniqueCounts:
    """The distinct specified values in order, and how often each occurs. All NaNs are one value."""
    return UniqueCounts(*_core._unique(x))


def unique_counts(x: TensorLike, /) -> UniqueCounts:
    """As `unique`, but no two NaNs are the same value."""
    values, counts = unique(x)
    if not _core.any(_core.isnan(values[-1:])):
        return UniqueCounts(values, counts)
    is_nan = _core.isnan(values)
    copies = _core.where(is_nan, counts, 1)
    return UniqueCounts(_core._repeat(values, copies, 0), _core._repeat(_core.where(is_nan, 1, counts), copies, 0))


def unique_values(x: TensorLike, /) -> MaskedTensor:
    """The values of `unique_counts`."""
    return unique_counts(x).values


def unique_all(x: TensorLike, /) -> UniqueAll:
    """Those of `unique_counts`, the first position of each, and which of them each element is. Its gaps stay gaps."""
    x = asarray(x)
    order = _core.compressed(argsort(x, None))
    in_order = take(x, order)
    is_first = _core._pad(in_order[1:] != in_order[:-1], min(order.size, 1), 0, True)
    starts = _core.argwhere(is_first)[:, 0]
    no_places = _core.unspecified(x.size, int, device=x.device)
    inverse = _core.scatter(no_places, 0, order, _core._cumsum(is_first, 0) - 1)
    counts = diff(starts, append=order.size)
    return UniqueAll(take(in_order, starts), take(order, starts), _core._reshape(inverse, x.shape), counts)


def unique_inverse(x: TensorLike, /) -> UniqueInverse:
    """Two of the results of `unique_all`."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)
