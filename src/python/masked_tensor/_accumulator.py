"""Reductions of data that comes in chunks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core
from ._types import Axes, DTypeLike, TensorLike, as_dtype

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

__all__ = ["Accumulator"]


class Accumulator:
    """Reduces chunks of `dtype` along `axis` as if they were one tensor, in the memory of a few results.

    The chunks may differ in their extents along `axis`, and nowhere else. Each result is that of the reduction of the
    same name. It can be pickled, so that processes may each take some chunks and then merge.
    """

    def __init__(self, dtype: DTypeLike, axis: Axes = None, *, device: str | None = None) -> None:
        self._settings = as_dtype(dtype), axis, device
        self._state = _core._Accumulation(*self._settings)

    def add(self, chunk: TensorLike) -> None:
        """Takes in the specified elements of `chunk`, and keeps no reference to it."""
        self._state.add(chunk)

    def merge(self, other: Accumulator) -> None:
        """Takes in all that `other` has been given."""
        self._state.merge(other._state)

    def count(self, *, keepdims: bool = False) -> MaskedTensor:
        """The number of specified elements; never a gap."""
        return self._state.result("count", 0, 0, keepdims)

    def sum(self, *, keepdims: bool = False, min_count: int = 1) -> MaskedTensor:
        """The sum of the specified elements; a gap where there are none."""
        return self._state.result("sum", 0, min_count, keepdims)

    def mean(self, *, keepdims: bool = False, min_count: int = 1) -> MaskedTensor:
        """The mean of the specified elements; a gap where there are none."""
        return self._state.result("mean", 0, min_count, keepdims)

    def var(self, *, ddof: int = 0, keepdims: bool = False, min_count: int = 1) -> MaskedTensor:
        """The variance of the specified elements; a gap where they are no more than `ddof`."""
        return self._state.result("var", ddof, min_count, keepdims)

    def amin(self, *, keepdims: bool = False, min_count: int = 1) -> MaskedTensor:
        """The smallest specified element, or NaN if one is; a gap where there are none."""
        return self._state.result("amin", 0, min_count, keepdims)

    def amax(self, *, keepdims: bool = False, min_count: int = 1) -> MaskedTensor:
        """The largest specified element, or NaN if one is; a gap where there are none."""
        return self._state.result("amax", 0, min_count, keepdims)

    def __getstate__(self) -> tuple[Any, Any]:
        return self._settings, self._state.pack()

    def __setstate__(self, state: tuple[Any, Any]) -> None:
        self._settings, packed = state
        self._state = _core._Accumulation(*self._settings)
        if packed is not None:
            self._state.unpack(*packed)
