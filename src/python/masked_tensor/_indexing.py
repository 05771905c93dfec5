"""`x[key]` and `x[key] = values`, by NumPy's rules.

Integers, slices and the ellipsis make a view, which the library takes. Arrays of indices are *advanced*: they broadcast
together, and their common shape takes the place of their axes if those are neighbours, and else comes first. A gap in
an array of integers reads a gap and writes nothing. A gap in an array of bool selects nothing.
"""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._creation import arange
from ._errors import ShapeError
from ._importing import asarray, is_gap
from ._manipulation import flatten, with_trailing_axes
from ._types import NUMBERS, TensorLike, na

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

_BASIC = {int, np.int64, slice, type(...)}


def _checked(item: Any, device: str) -> Any:
    """One item of a key as None, an ellipsis, a slice, an int or a tensor."""
    if isinstance(item, np.integer):
        return operator.index(item)
    if item is None or type(item) in _BASIC:
        return item
    try:
        indices = asarray(item, device=device)
    except TypeError:
        raise IndexError(f"a {type(item).__name__} cannot be an index") from None
    if indices.dtype.kind != "f":
        return indices
    if _core.count(indices) > 0 or not isinstance(item, (list, tuple)):
        raise IndexError(f"indices must be integers or bool, and not {indices.dtype}")
    return indices.astype(int)  # a list with no value has no type of its own


def _is_flags(item: Any) -> bool:
    return isinstance(item, _core._Tensor) and item.dtype.kind == "b"


def _coordinates(item: Any, extent: int, device: str) -> MaskedTensor:
    """The positions along one axis that an item names, from 0. It takes no time for those that it leaves out."""
    if isinstance(item, slice):
        return arange(*item.indices(extent), device=device)
    _core.unspecified(extent, device=device)[item]  # which raises if an index is out of range
    indices = asarray(item, int, device=device)
    return _core.where(indices < 0, indices + extent, indices)


class _Key:
    """A key with None or arrays in it, spelled out as an item for each axis of a view of the tensor."""

    def __init__(self, x: MaskedTensor, given: tuple[Any, ...]) -> None:
        key = [_checked(item, x.device) for item in given]
        used = sum(item.ndim if _is_flags(item) else item is not None and item is not ... for item in key)
        ellipses = sum(item is ... for item in key)
        if used > x.ndim or ellipses > 1:
            raise IndexError(f"a key with {used} indices and {ellipses} ellipses does not suit shape {x.shape}")
        self.has_arrays = any(isinstance(item, _core._Tensor) for item in key)
        places = [place for place, item in enumerate(key) if isinstance(item, (int, _core._Tensor))]
        self.are_neighbours = not places or places[-1] - places[0] == len(places) - 1

        self.view = x
        self.items: list[Any] = []
        for item in key if ellipses else [*key, ...]:
            axis = len(self.items)
            if item is ...:
                self.items += [slice(None)] * (x.ndim - used)
            elif item is None or (_is_flags(item) and item.ndim == 0):
                self.view = _core.unsqueeze(self.view, axis)
                self.items.append(slice(None) if item is None else _core.argwhere(item[None])[:, 0])
            elif _is_flags(item):
                if item.shape != self.view.shape[axis : axis + item.ndim]:
                    raise IndexError(f"an index of bool has shape {item.shape}, which does not suit shape {x.shape}")
                self.items += _core.unstack(_core.argwhere(item), 1)
            else:
                self.items.append(item)
        self.array_axes = [axis for axis, item in enumerate(self.items) if isinstance(item, _core._Tensor)]

    def first_result_axis(self) -> int:
        """Where the common shape of the arrays starts in the result."""
        before = self.items[: self.array_axes[0]] if self.are_neighbours else []
        return sum(isinstance(item, slice) for item in before)

    def is_along_one_axis(self) -> bool:
        """Whether it has one vector of indices, and takes all of each other axis."""
        others = [item for item in self.items if not (isinstance(item, slice) and item == slice(None))]
        return len(others) == len(self.array_axes) == 1 and others[0].ndim == 1

    def positions(self) -> MaskedTensor:
        """The row-major position in the tensor of each element that the key selects."""
        shape, device = self.view.shape, self.view.device
        try:
            common = np.broadcast_shapes(*(self.items[axis].shape for axis in self.array_axes))
        except ValueError:
            shapes = [self.items[axis].shape for axis in self.array_axes]
            raise IndexError(f"indices of shapes {shapes} do not broadcast together") from None
        first = self.first_result_axis()
        slice_axes = [axis for axis, item in enumerate(self.items) if isinstance(item, slice)]
        total = _core._full(int, (), 0, device)
        for axis, item in enumerate(self.items):
            term = _coordinates(item, shape[axis], device) * math.prod(shape[axis + 1 :])
            if isinstance(item, slice):
                place = slice_axes.index(axis)
                axes_after = len(slice_axes) - 1 - place + (len(common) if place < first else 0)
            else:
                axes_after = len(slice_axes) - first
            total = total + with_trailing_axes(term, axes_after)
        return total

    def read(self) -> MaskedTensor:
        if len(self.array_axes) > 1:
            axis = self.array_axes[0]
            indices = self.items[axis]
            if indices.size < self.view.shape[axis] and not _core._is_row_major(self.view):
                # Flattening copies such a view, so first it is cut down to the slices that are picked from.
                self.view = _core.index_select(self.view, axis, flatten(indices))
                self.items[axis] = arange(indices.size, device=indices.device).reshape(indices.shape)
            return _core.index_select(flatten(self.view), 0, self.positions())
        view = _core._slice(
            self.view, [slice(None) if isinstance(item, _core._Tensor) else item for item in self.items]
        )
        if not self.has_arrays:
            return view
        indices = self.items[self.array_axes[0]]
        axis = sum(isinstance(item, slice) for item in self.items[: self.array_axes[0]])
        picked = _core.index_select(view, axis, indices)
        first = self.first_result_axis()
        return _core.moveaxis(picked, range(axis, axis + indices.ndim), range(first, first + indices.ndim))


def _is_whole_selector(x: MaskedTensor, items: tuple[Any, ...]) -> bool:
    only = items[0] if len(items) == 1 else None
    return isinstance(only, (np.ndarray, _core._Tensor)) and only.dtype.kind == "b" and only.shape == x.shape


def get_item(x: MaskedTensor, key: Any) -> MaskedTensor:
    items = key if isinstance(key, tuple) else (key,)
    if set(map(type, items)) <= _BASIC:
        return _core._slice(x, items)
    if _is_whole_selector(x, items):
        return _core.masked_select(x, asarray(items[0], device=x.device))
    return _Key(x, items).read()


def _fitted(values: TensorLike, x: MaskedTensor, shape: tuple[int, ...]) -> MaskedTensor:
    """`values` in the type of `x`, over `shape`. As in NumPy, they may have more leading axes of extent 1."""
    if type(values) in NUMBERS:
        return _core._full(x.dtype, shape, values, x.device)  # type: ignore[arg-type]
    given = asarray(values, x.dtype, device=x.device)
    extra = max(given.ndim - len(shape), 0)
    if given.shape[:extra] != (1,) * extra:
        raise ShapeError(f"values of shape {given.shape} do not broadcast to the selection's {shape}")
    return _core.broadcast_to(given[(0,) * extra], shape)


def set_item(x: MaskedTensor, key: Any, values: TensorLike) -> None:
    items = key if isinstance(key, tuple) else (key,)
    if is_gap(values):
        values = na
    elif isinstance(values, np.generic) and values.dtype.kind in "biuf":
        values = values.item()  # so that it too must fit the type
    elif type(values) is not x.__class__ and type(values) not in NUMBERS:
        values = asarray(values, x.dtype, device=x.device)
    if set(map(type, items)) <= _BASIC:
        return x._assign(items, values)
    if _is_whole_selector(x, items) and getattr(values, "ndim", 0) == 0:
        selector = _core.filled(asarray(items[0], device=x.device), False)
        return x._fill_where(selector, _fitted(values, x, ()))
    spelled = _Key(x, items)
    if spelled.is_along_one_axis() and spelled.view is x:
        [axis] = spelled.array_axes
        rows = _coordinates(spelled.items[axis], x.shape[axis], x.device)
        shape = (*x.shape[:axis], rows.size, *x.shape[axis + 1 :])
        indices = _core.broadcast_to(with_trailing_axes(rows, x.ndim - 1 - axis), shape)
        return x._put(indices, _fitted(values, x, shape), axis)
    if spelled.has_arrays:
        positions = spelled.positions()
        del spelled  # whose view would make the write copy `x`
        return x._put(flatten(positions), flatten(_fitted(values, x, positions.shape)))
    # The new axes are dropped from the key and from the values.
    plain = [_checked(item, x.device) for item in items if item is not None]
    return x._assign(plain, _core._reshape(_fitted(values, x, spelled.read().shape), _core._slice(x, plain).shape))
