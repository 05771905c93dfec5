"""Element types, the literal for a gap, and the array API's questions about types and devices."""

from __future__ import annotations

import types
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from . import _core

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = ["DType", "DTypeLike", "TensorLike", "__array_namespace_info__", "bfloat16", "na"]
__all__ += ["can_cast", "finfo", "iinfo", "isdtype", "result_type"]


class BFloat16:
    """The type of `bfloat16`, the one element type that NumPy lacks."""

    name, kind, itemsize = "bfloat16", "f", 2

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> str:
        return self.name


class Na:
    """The type of `na`, which stands for a gap in a list, an operand or an assignment."""

    def __repr__(self) -> str:
        return "na"

    def __reduce__(self) -> str:
        return "na"


bfloat16 = BFloat16()
na = Na()
# Python's own numbers, which adapt to a tensor's type. Compare types exactly: NumPy's `float64` derives from `float`.
NUMBERS = (bool, int, float)

DType: TypeAlias = "np.dtype[Any] | BFloat16"
DTypeLike: TypeAlias = "DType | type | str"
# A tensor, a number, `na`, nested lists of these, or an array of another library.
TensorLike: TypeAlias = object
Axes: TypeAlias = "int | Sequence[int] | None"
Shape: TypeAlias = "int | Sequence[int]"

# In the order of the C++ enumeration.
_INTEGERS = [f"{sign}int{bits}" for bits in (8, 16, 32, 64) for sign in ("", "u")]
_BY_NAME: dict[str, DType] = {
    name: bfloat16 if name == "bfloat16" else np.dtype(name)
    for name in ["bool", *_INTEGERS, "float16", "bfloat16", "float32", "float64"]
}
DTYPES = tuple(_BY_NAME.values())


def as_dtype(dtype: DTypeLike) -> DType:
    """The one of `DTYPES` that `dtype` names, whatever its byte order."""
    if any(dtype is each for each in DTYPES):
        return dtype  # type: ignore[return-value]
    name = dtype if isinstance(dtype, str) and dtype in _BY_NAME else np.dtype(dtype).name  # type: ignore[arg-type]
    if name not in _BY_NAME:
        raise TypeError(f"a MaskedTensor holds bool, integers or real floating values, and not {np.dtype(dtype)}")  # type: ignore[arg-type]
    return _BY_NAME[name]


def numpy_type(dtype: DType) -> np.dtype[Any]:
    """The type in which NumPy gets the elements. float32 holds every bfloat16."""
    return np.dtype(np.float32) if isinstance(dtype, BFloat16) else dtype


def _dtype_of(thing: Any) -> DType:
    return as_dtype(thing if isinstance(thing, type) else getattr(thing, "dtype", thing))


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type in which operands meet. A Python number changes only bool, or an integer type to float64."""
    if not arrays_and_dtypes:
        raise ValueError("result_type needs at least one array, type or number")
    weak = {type(each) for each in arrays_and_dtypes} & {bool, int, float}
    strong = [_dtype_of(each) for each in arrays_and_dtypes if type(each) not in weak and each is not na]
    common = _core._promote(strong)
    if float in weak and common.kind != "f":
        return _BY_NAME["float64"]
    return _BY_NAME["int64"] if int in weak and common.kind == "b" else common


def can_cast(from_: Any, to: DTypeLike, /) -> bool:
    """Whether promotion takes the type of `from_` to the type `to`."""
    return result_type(_dtype_of(from_), to) is as_dtype(to)


def isdtype(dtype: DTypeLike, kind: Any) -> bool:
    """Whether a type is of a kind, such as "real floating", or of one in a tuple of kinds and types."""
    if isinstance(kind, tuple):
        return any(isdtype(dtype, each) for each in kind)
    if not isinstance(kind, str):
        return as_dtype(dtype) is as_dtype(kind)
    return np.isdtype(numpy_type(as_dtype(dtype)), kind)


def finfo(type: Any, /) -> Any:
    """The `bits`, `eps`, `max`, `min` and `smallest_normal` of a floating type, or of a tensor's."""
    dtype = _dtype_of(type)
    info = np.finfo(numpy_type(dtype))
    eps = 2.0**-7 if dtype is bfloat16 else float(info.eps)
    largest = (2 - eps) * 2.0 ** (info.maxexp - 1)
    limits = {"eps": eps, "max": largest, "min": -largest, "smallest_normal": float(info.smallest_normal)}
    return types.SimpleNamespace(bits=8 * dtype.itemsize, dtype=dtype, **limits)


def iinfo(type: Any, /) -> Any:
    """The `bits`, `max` and `min` of an integer type, or of a tensor's."""
    return np.iinfo(numpy_type(_dtype_of(type)))


class __array_namespace_info__:
    """What the array API lets a program ask about this namespace."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 16}

    def default_device(self) -> str:
        return "cpu"

    def devices(self) -> tuple[str, ...]:
        return ("cpu", *(f"cuda:{ordinal}" for ordinal in range(_core.cuda_device_count())))

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType]:
        return {"real floating": _BY_NAME["float64"], "integral": _BY_NAME["int64"], "indexing": _BY_NAME["int64"]}

    def dtypes(self, *, device: str | None = None, kind: Any = None) -> dict[str, DType]:
        """The standard's types, which do not include float16 and bfloat16."""
        standard = {name: dtype for name, dtype in _BY_NAME.items() if "float16" not in name}
        return {name: dtype for name, dtype in standard.items() if kind is None or isdtype(dtype, kind)}
