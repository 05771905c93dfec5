"""What `<mt/nanobind.hpp>` calls. Users' compiled extensions name these functions, so each must keep its parameters."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core
from ._errors import exception
from ._importing import asarray
from ._types import as_dtype

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

__all__ = ["exception", "planes", "tensor"]


def planes(argument: Any, dtype_name: str, may_convert: bool) -> tuple[Any, Any] | None:
    """The data of an argument and its mask, if any, as arrays that share them. None if it does not suit the type.

    A conversion may round to a floating type, but never loses a fraction or wraps an integer.
    """
    dtype = as_dtype(dtype_name)
    if not may_convert and isinstance(argument, (int, float)):  # which an overload for a number should get
        return None
    try:
        x = asarray(argument)
        if x.dtype is not dtype:
            is_list_of_gaps = not hasattr(argument, "dtype") and not _core.count(x)
            if not (may_convert and (_rank(x.dtype.kind) <= _rank(dtype.kind) or is_list_of_gaps)):
                return None
            x = _core._cast_checked(x, dtype)
    except (TypeError, ValueError):
        return None
    return _core._lend(x), _core._lend(x.specified) if _core._has_mask(x) else None


def _rank(kind: str) -> int:
    return {"b": 0, "i": 1, "u": 1, "f": 2}[kind]


def tensor(data: Any, specified: Any) -> MaskedTensor:
    """A result, over the memory of two such arrays."""
    return asarray(_core._borrow(data), specified=None if specified is None else _core._borrow(specified))
