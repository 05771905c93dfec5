"""Reshaping, joining and padding, with the array API's and NumPy's arguments. Every gap stays a gap."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from . import _core
from ._errors import ShapeError
from ._importing import asarray, view_of
from ._types import Axes, Shape, TensorLike

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ._tensor import MaskedTensor

__all__ = ["broadcast_arrays", "broadcast_shapes", "concat", "expand_dims", "flatten", "lib", "matrix_transpose", "pad"]
__all__ += ["repeat", "reshape", "roll", "sliding_window_view", "squeeze", "take", "take_along_axis", "transpose"]


def listed(entries: Any) -> list[Any]:
    """The entries of a sequence, or one alone."""
    return list(entries) if np.ndim(entries) > 0 else [entries]


def reshape(x: TensorLike, /, shape: Shape, *, copy: bool | None = None) -> MaskedTensor:
    """The same elements in row-major order, under a shape in which one extent may be -1."""
    x = asarray(x)
    result = _core._reshape(x, shape)
    if copy is False and not _core._shares_data(x, result):
        raise ValueError(f"reshape: copy=False cannot be kept for this view of shape {x.shape}")
    return asarray(result, copy=True) if copy else result


def flatten(x: TensorLike, /) -> MaskedTensor:
    """The elements in row-major order, as a vector."""
    return _core._reshape(x, -1)


def along(x: TensorLike, axis: int | None) -> tuple[MaskedTensor, int]:
    """`x` and one of its axes, counted from 0. In NumPy, None stands for the flattened `x`."""
    x = asarray(x)
    return (flatten(x), 0) if axis is None else (x, normalize_axis_index(axis, x.ndim))


def transpose(x: TensorLike, /, a: Axes = -2, b: int = -1) -> MaskedTensor:
    """A view with the axes `a` and `b` exchanged. If `a` is a sequence or None, it is `numpy.transpose(x, a)`."""
    if a is None:
        return _core.permute_dims(x, range(asarray(x).ndim)[::-1])
    return _core.permute_dims(x, a) if np.ndim(a) > 0 else _core._swap(x, a, b)  # type: ignore[arg-type]


def matrix_transpose(x: TensorLike, /) -> MaskedTensor:
    """A view with the last two axes exchanged."""
    return _core._swap(x, -2, -1)


def expand_dims(x: TensorLike, /, axis: Shape = 0) -> MaskedTensor:
    """A view with new axes of extent 1, which are `axis` of the result."""
    x = view_of(x)
    for each in sorted(normalize_axis_tuple(listed(axis), x.ndim + len(listed(axis)))):
        x = _core.unsqueeze(x, each)
    return x


def with_trailing_axes(x: MaskedTensor, count: int) -> MaskedTensor:
    """`x` with `count` more axes of extent 1 at the end."""
    return x[(..., *[None] * count)]


def squeeze(x: TensorLike, /, axis: Axes = None) -> MaskedTensor:
    """A view without some axes of extent 1, or without all of them."""
    x = view_of(x)
    ones = [each for each, extent in enumerate(x.shape) if extent == 1]
    for each in sorted(ones if axis is None else normalize_axis_tuple(listed(axis), x.ndim), reverse=True):
        x = _core._squeeze(x, each)
    return x


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape to which all of these broadcast."""
    return np.broadcast_shapes(*shapes)


def broadcast_arrays(*arrays: TensorLike) -> tuple[MaskedTensor, ...]:
    """Views that all have one shape."""
    tensors = [asarray(each) for each in arrays]
    shape = broadcast_shapes(*(x.shape for x in tensors))
    return tuple(_core.broadcast_to(x, shape) for x in tensors)


def concat(arrays: Iterable[TensorLike], /, axis: int | None = 0) -> MaskedTensor:
    """Joins tensors along an axis, or end to end if that is None."""
    return _core.cat(map(flatten, arrays)) if axis is None else _core.cat(arrays, axis)


def repeat(x: TensorLike, repeats: TensorLike, /, axis: int | None = None) -> MaskedTensor:
    """Each slice along an axis so many times in a row: one count for all, or a vector of them."""
    x, axis = along(x, axis)
    return _core._repeat(x, repeats, axis)


def roll(x: TensorLike, /, shift: Shape, axis: Axes = None) -> MaskedTensor:
    """Moves the elements along some axes, or along the flattened `x`. What leaves one end enters the other."""
    x = view_of(x)
    if axis is None:
        return _core._reshape(roll(flatten(x), shift, 0), x.shape)
    for places, each in zip(*np.broadcast_arrays(listed(shift), listed(axis))):
        x = _core._roll(x, places, each)
    return x


def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> MaskedTensor:
    """The slices at `indices` along an axis. A gap among the indices gives a slice of gaps."""
    x, axis = along(x, axis)
    return _core.index_select(x, axis, asarray(indices, device=x.device))


def take_along_axis(x: TensorLike, indices: TensorLike, /, axis: int | None = -1) -> MaskedTensor:
    """From each line of `x`, the elements that the matching line of `indices` names. A gap among those gives a gap."""
    x, axis = along(x, axis)
    indices = asarray(indices, device=x.device)
    if indices.ndim != x.ndim:
        raise ShapeError(f"take_along_axis: shape {x.shape} and indices of shape {indices.shape} differ in rank")
    shape = broadcast_shapes(*((*each.shape[:axis], 1, *each.shape[axis + 1 :]) for each in (x, indices)))
    lines = [_core.broadcast_to(each, (*shape[:axis], each.shape[axis], *shape[axis + 1 :])) for each in (x, indices)]
    return _core.gather(lines[0], axis, lines[1])


def pad(
    x: TensorLike,
    /,
    before: Any,
    after: Shape | None = None,
    value: Any = None,
    *,
    mode: str = "constant",
    constant_values: Any = None,
) -> MaskedTensor:
    """Grows each axis by `before` and `after` elements, which are gaps unless `value` is given.

    With no `after`, it takes the arguments of `numpy.pad`: `before` is its `pad_width`, and `mode` is "constant",
    "edge", "wrap", "reflect" or "symmetric". The constant is still a gap unless it is given.
    """
    x = view_of(x)
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise ValueError(f"pad: the mode {mode!r} is not 'constant', 'edge', 'wrap', 'reflect' or 'symmetric'")
    widths = np.broadcast_to(before if after is None else np.stack(np.broadcast_arrays(before, after), -1), (x.ndim, 2))
    constants = value if constant_values is None else constant_values
    if mode == "constant" and np.ndim(constants) == 0:
        return _core._pad(x, widths[:, 0].tolist(), widths[:, 1].tolist(), _as_fill(constants)) if x.ndim else x
    for axis, (first, last) in enumerate(widths.tolist()):
        if mode == "constant":
            only_here = np.arange(x.ndim) == axis
            left, right = np.broadcast_to(np.array(constants, object), (x.ndim, 2))[axis]
            x = _core._pad(x, (only_here * first).tolist(), 0, _as_fill(left))
            x = _core._pad(x, 0, (only_here * last).tolist(), _as_fill(right))
        elif first or last:
            x = take(x, np.pad(np.arange(x.shape[axis]), (first, last), mode), axis)  # type: ignore[call-overload]
    return x


def _as_fill(constant: Any) -> Any:
    """None for any kind of gap."""
    return constant if asarray(constant).specified else None


def sliding_window_view(x: TensorLike, /, window_shape: Shape, axis: Axes = None) -> MaskedTensor:
    """A view with a new last axis for each of `axis`, which runs through a window. Each of those counts the windows."""
    x = view_of(x)
    sizes = listed(window_shape)
    axes: Sequence[int] = range(x.ndim) if axis is None else normalize_axis_tuple(listed(axis), x.ndim, None, True)
    if len(sizes) != len(axes):
        raise ShapeError(f"sliding_window_view: the window {window_shape} does not suit the axes {tuple(axes)}")
    for each, size in zip(axes, sizes):
        x = _core.unfold_axis(x, each, size)
    return x


# xarray looks for it where NumPy has it.
lib = types.SimpleNamespace(stride_tricks=types.SimpleNamespace(sliding_window_view=sliding_window_view))
