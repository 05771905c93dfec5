"""Tensors from Python's lists and from other libraries' arrays, with their gaps and, where it can be, with no copy."""

from __future__ import annotations

import collections
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from . import _core
from ._types import NUMBERS, DType, DTypeLike, TensorLike, as_dtype, bfloat16, na, numpy_type

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ._tensor import MaskedTensor

__all__ = ["asarray", "astype", "from_dlpack"]

SEQUENCES = (list, tuple, collections.deque, collections.UserList)


def is_gap(item: object) -> bool:
    return item is na or item is None or item is np.ma.masked


def _need_copy(may_copy: bool, reason: str) -> None:
    if not may_copy:
        raise ValueError(f"asarray: copy=False cannot be kept, since {reason}")


def _from_numpy(array: np.ndarray[Any, Any], may_copy: bool) -> MaskedTensor:
    dtype = as_dtype(array.dtype)
    if dtype is bfloat16:  # of ml_dtypes
        return _core._reinterpret(_from_numpy(array.view(np.uint16), may_copy), dtype)
    if not (array.dtype.isnative and array.flags.aligned):
        _need_copy(may_copy, "the array is unaligned or has another byte order")
        array = array.astype(numpy_type(dtype))
    try:
        return _core._borrow(array)
    except ValueError:
        if dtype.kind != "b" or not may_copy:
            raise
        # NumPy takes any byte but 0 as true, and the kernels only 1.
        return _core._borrow(array.view(np.uint8)) != 0


def _leaf_types(item: Any) -> set[type]:
    """The types of what nested lists hold."""
    if not isinstance(item, (list, tuple)):
        return {type(item)}
    found = set(map(type, item))
    is_nested = any(issubclass(each, (list, tuple)) for each in found)
    return set().union(*map(_leaf_types, item)) if is_nested else found


def _from_list(items: Any, dtype: DType | None) -> MaskedTensor:
    if is_gap(items):
        return _core.unspecified((), dtype)
    numpy_dtype: Any = np.float64 if dtype is bfloat16 else dtype
    others = {each for each in _leaf_types(items) if not issubclass(each, (np.generic, int, float, complex, str))}
    if not others:
        return _from_numpy(np.array(items, numpy_dtype), True)
    if not others <= {type(na), type(None)}:
        # Arrays may have gaps, a device or a gradient. A gap of bool leaves the type to the others.
        parts = [_core.unspecified((), bool) if is_gap(item) else asarray(item, dtype) for item in items]
        device = max(part.device for part in parts)  # a GPU's name comes after "cpu"
        return _core.stack([_core._to_device(part, device) for part in parts])
    elements = np.array(items, object)
    missing = np.equal(elements, None) | np.equal(elements, np.array(na))  # type: ignore[call-overload]
    if missing.all():
        return _core.unspecified(elements.shape, dtype)
    elements[missing] = False
    return _core.hide_where(np.array(elements.tolist(), numpy_dtype), missing)


def _adopt(obj: Any, dtype: DType | None, may_copy: bool) -> MaskedTensor:
    if isinstance(obj, _core._Tensor):
        return cast("MaskedTensor", obj)
    if type(obj) is np.ndarray and obj.dtype != object:
        return _from_numpy(obj, may_copy)
    if is_gap(obj) or (isinstance(obj, (int, float, *SEQUENCES)) and not isinstance(obj, np.generic)):
        _need_copy(may_copy, f"a {type(obj).__name__} has no memory to share")
        return _from_list(list(obj) if isinstance(obj, SEQUENCES) else obj, dtype)
    # Through NumPy, these would turn the gaps of a tensor inside them into NaN.
    if hasattr(obj, "dims") and hasattr(type(obj), "data"):  # xarray's
        return _adopt(obj.data, dtype, may_copy)
    if hasattr(obj, "__dask_graph__"):
        return _adopt(obj.compute(), dtype, may_copy)
    # That is where numpy.ma, astropy and marray keep their gaps.
    if isinstance(missing := getattr(obj, "mask", None), (np.ndarray, np.bool_)):
        data = _adopt(np.asarray(obj if isinstance(obj, np.ndarray) else obj.data), dtype, may_copy)
        return _core.hide_where(data, missing) if missing.any() else data
    if hasattr(obj, "get_mask"):  # torch.masked's, which is true where there is a value
        return _core.keep_where(from_dlpack(obj.get_data()), from_dlpack(obj.get_mask()))
    if hasattr(obj, "__dlpack__") and not isinstance(obj, np.ndarray):
        return from_dlpack(obj)
    array = np.asarray(obj, copy=None if may_copy else False)
    if array.dtype == object and array.ndim > 0:
        return _adopt(array.tolist(), dtype, may_copy)
    return _from_numpy(array, may_copy)


def _flags_for(x: MaskedTensor, flags: TensorLike) -> MaskedTensor:
    given = asarray(flags, device=x.device)
    if given.dtype.kind == "f" and given.size > 0:
        raise TypeError(f"asarray: `specified` and `missing` hold bool or integers, and not {given.dtype}")
    return _core.broadcast_to(astype(given, bool, copy=False), x.shape)


def asarray(
    obj: TensorLike,
    /,
    dtype: DTypeLike | None = None,
    *,
    device: str | None = None,
    copy: bool | None = None,
    specified: TensorLike = None,
    missing: TensorLike = None,
) -> MaskedTensor:
    """A tensor with the values and the gaps of `obj`. NaN is a value: `hide_invalid` makes it a gap.

    `obj` is a number, nested lists with `na` or None for gaps, or an array of NumPy, numpy.ma, PyTorch or any library
    that has DLPack. An array's memory is borrowed unless `copy` is True: it is never written, and its owner's writes
    show, but for those to the mask of a numpy.ma array, which is read once. There are further gaps where `specified`
    is False or `missing` is True, both of which broadcast to `obj`.
    """
    wanted = None if dtype is None else as_dtype(dtype)
    x = _adopt(obj, wanted, copy is not False)
    if specified is not None:
        x = _core._with_specified(x, _flags_for(x, specified))
    if missing is not None:
        x = _core.hide_where(x, _flags_for(x, missing))
    if wanted is None and device is None and not copy:
        return x
    result = astype(x, x.dtype if wanted is None else wanted, copy=bool(copy), device=device)
    _need_copy(copy is not False or (result.dtype, result.device) == (x.dtype, x.device), "the type or device differs")
    return result


def as_operands(items: Iterable[TensorLike]) -> list[Any]:
    """Each as a tensor, except Python's numbers."""
    return [each if type(each) in NUMBERS else asarray(each) for each in items]


def view_of(x: TensorLike) -> MaskedTensor:
    """A new object for the same tensor. A call must not return its own argument, or a write would change both."""
    return asarray(x)[...]


def astype(
    x: TensorLike, dtype: DTypeLike, /, *, copy: bool = True, device: str | None = None, casting: Any = "unsafe"
) -> MaskedTensor:
    """`x` as `dtype`, with the same gaps. Integers wrap; floating to integer truncates and saturates, NaN giving 0."""
    result, wanted = asarray(x), as_dtype(dtype)
    if casting != "unsafe" and not np.can_cast(numpy_type(result.dtype), numpy_type(wanted), casting):
        raise TypeError(f"astype: {result.dtype} cannot be cast to {wanted} by the rule {casting!r}")
    if device is not None and str(device) != result.device:
        result = _core._to_device(result, device)
    return _core._cast(result, wanted) if copy or result.dtype is not wanted else result


def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> MaskedTensor:
    """A tensor over the memory of an array of another library, on the CPU or a GPU. It is `asarray` by another name."""
    if not isinstance(x, (np.ndarray, _core._Tensor)):
        if hasattr(x, "resolve_neg"):  # PyTorch may keep a sign apart, and its capsule then lacks it
            x = x.resolve_neg()
        try:
            capsule = x.__dlpack__(max_version=(1, 0))
        except TypeError:  # which is how a library from before DLPack 1 answers
            capsule = x.__dlpack__()
        x = _core._borrow(capsule)
    return asarray(x, device=device, copy=copy)
