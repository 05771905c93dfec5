"""The array API's calls that make a tensor. None has gaps unless it is asked for them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._importing import asarray, astype
from ._manipulation import with_trailing_axes
from ._types import NUMBERS, DTypeLike, Shape, TensorLike, as_dtype, result_type

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

__all__ = ["arange", "empty", "empty_like", "eye", "full", "full_like", "linspace", "meshgrid", "ones", "ones_like"]
__all__ += ["unspecified_like", "zeros", "zeros_like"]


def full(shape: Shape, fill_value: Any, dtype: DTypeLike | None = None, *, device: str | None = None) -> MaskedTensor:
    """`fill_value` everywhere. It may be `na`, or an array that broadcasts."""
    if type(fill_value) in NUMBERS:
        return _core._full(result_type(fill_value) if dtype is None else dtype, shape, fill_value, device)
    return _core.broadcast_to(asarray(fill_value, dtype, device=device, copy=True), shape)


def zeros(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> MaskedTensor:
    """Zero everywhere."""
    return full(shape, 0.0, dtype, device=device)


def ones(shape: Shape, dtype: DTypeLike | None = None, *, device: str | None = None) -> MaskedTensor:
    """One everywhere."""
    return full(shape, 1.0, dtype, device=device)


def full_like(
    x: TensorLike,
    /,
    fill_value: Any,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
    shape: Shape | None = None,
) -> MaskedTensor:
    """`full` with the shape, the type and the device of `x`, but not its gaps."""
    model = asarray(x)
    dtype = model.dtype if dtype is None else dtype
    return full(model.shape if shape is None else shape, fill_value, dtype, device=device or model.device)


def zeros_like(
    x: TensorLike, /, dtype: DTypeLike | None = None, *, device: str | None = None, shape: Shape | None = None
) -> MaskedTensor:
    """`zeros` with the shape, the type and the device of `x`, but not its gaps."""
    return full_like(x, 0, dtype, device=device, shape=shape)


def ones_like(
    x: TensorLike, /, dtype: DTypeLike | None = None, *, device: str | None = None, shape: Shape | None = None
) -> MaskedTensor:
    """`ones` with the shape, the type and the device of `x`, but not its gaps."""
    return full_like(x, 1, dtype, device=device, shape=shape)


def unspecified_like(x: TensorLike, /, dtype: DTypeLike | None = None, *, device: str | None = None) -> MaskedTensor:
    """A gap everywhere, with the shape, the type and the device of `x`."""
    return full_like(x, None, dtype, device=device)


# No tensor is ever uninitialised.
empty, empty_like = zeros, zeros_like


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
) -> MaskedTensor:
    """`start`, `start + step` and so on, for as long as they come before `stop`. One argument alone is `stop`."""
    first, end, stride = (
        np.asarray(each).item() for each in ((0, start, step) if stop is None else (start, stop, step))
    )
    if stride == 0:
        raise ValueError("arange: the step is 0")
    if not all(isinstance(each, int) for each in (first, end, stride)):
        steps = _core._arange(float, math.ceil((end - first) / stride), device)
        return astype(_core._fuse(lambda: steps * stride + first), float if dtype is None else dtype, copy=False)
    wanted = as_dtype(int if dtype is None else dtype)
    values = range(first, end, stride)
    if wanted.kind in "iu" and values:
        asarray([values[0], values[-1]], wanted)  # which raises unless they fit
    # Unsigned arithmetic wraps, and so gives the bits of any 64-bit integer.
    steps = _core._arange(np.uint64, len(values), device)
    bits = _core._fuse(lambda: steps * (stride % 2**64) + first % 2**64)
    return astype(bits if wanted == np.uint64 else _core._reinterpret(bits, np.int64), wanted, copy=False)


def linspace(
    start: float,
    stop: float,
    /,
    num: int = 50,
    endpoint: bool = True,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> MaskedTensor:
    """`num` evenly spaced values from `start` to `stop`. Integer types round down."""
    extra = not endpoint and num >= 0
    return _core._linspace(float if dtype is None else dtype, start, stop, num + extra, device)[:num]


def eye(
    n_rows: int, n_cols: int | None = None, /, k: int = 0, dtype: DTypeLike | None = None, *, device: str | None = None
) -> MaskedTensor:
    """A matrix with ones on diagonal `k`, and zeros elsewhere."""
    all_ones = ones((n_rows, n_rows if n_cols is None else n_cols), dtype, device=device)
    return _core.tril(_core.triu(all_ones, k), k)


def meshgrid(*arrays: TensorLike, indexing: str = "xy") -> tuple[MaskedTensor, ...]:
    """Views that repeat each vector, gaps included, along the axes of the others. "xy" exchanges the first two axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"meshgrid: indexing is 'xy' or 'ij', and not {indexing!r}")
    vectors = [_core._reshape(each, -1) for each in arrays]
    shape = [vector.size for vector in vectors]
    grids = [_core.broadcast_to(with_trailing_axes(x, len(shape) - 1 - axis), shape) for axis, x in enumerate(vectors)]
    return tuple(_core._swap(grid, 0, 1) if indexing == "xy" and len(shape) > 1 else grid for grid in grids)
