"""The array API's elementwise functions that are compositions of the library's own."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar, cast

import numpy as np

from . import _core
from ._creation import zeros_like
from ._importing import as_operands, asarray, astype, view_of
from ._types import TensorLike, iinfo, result_type

if TYPE_CHECKING:
    from collections.abc import Callable

    from ._tensor import MaskedTensor

__all__ = ["bitwise_left_shift", "bitwise_right_shift", "clip", "conj", "fuse", "imag", "isclose", "logaddexp"]
__all__ += [
    "logical_and",
    "logical_not",
    "logical_or",
    "logical_xor",
    "nextafter",
    "positive",
    "real",
    "round",
    "signbit",
]

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound="Callable[..., Any]")


def fuse(f: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> R:
    """`f(*args, **kwargs)`, sooner: the calls inside it may be put off and run together, with no temporaries.

    Results, gaps and errors are the same, but for the rounding of floating reductions. Borrowed memory, such as that
    of a NumPy array that is an operand, must stay as it is until `f` returns.
    """
    return cast("R", _core._fuse(functools.partial(f, *args, **kwargs)))


def fused(f: F) -> F:
    """Makes a composition take one pass over memory."""
    return cast("F", functools.wraps(f)(lambda *args, **kwargs: fuse(f, *args, **kwargs)))


def _meeting(x1: TensorLike, x2: TensorLike, lowest_kind: str = "b") -> tuple[MaskedTensor, MaskedTensor]:
    """Both on one device and in their promoted type. `lowest_kind` "i" widens bool, and "f" integers too."""
    operands = as_operands((x1, x2))
    dtype = result_type(*operands)
    if dtype.kind not in {"b": "biuf", "i": "iuf", "f": "f"}[lowest_kind]:
        dtype = result_type(*operands, np.float16 if lowest_kind == "f" else np.int8)
    device = max(getattr(each, "device", "cpu") for each in operands)
    first, second = (asarray(each, dtype, device=None if np.ndim(each) else device) for each in operands)
    return first, second


def positive(x: TensorLike, /) -> MaskedTensor:
    """The same values and gaps."""
    return asarray(x, copy=True)


def real(x: TensorLike, /) -> MaskedTensor:
    """`x`, since there are no complex types."""
    return view_of(x)


def conj(x: TensorLike, /) -> MaskedTensor:
    """`x`, since there are no complex types."""
    return positive(x)


def imag(x: TensorLike, /) -> MaskedTensor:
    """Zero. Gaps stay."""
    return _core.keep_where(zeros_like(x), _core._specified(x))


@fused
def round(x: TensorLike, /, decimals: int = 0) -> MaskedTensor:
    """Rounded to so many decimal places, and halves to the even neighbour. Gaps stay."""
    x = asarray(x)
    if decimals == 0 or (decimals > 0 and x.dtype.kind != "f"):
        return _core._round(x)
    scale = 10.0 ** abs(decimals)
    return astype(_core._round(x * scale) / scale if decimals > 0 else _core._round(x / scale) * scale, x.dtype)


@fused
def clip(x: TensorLike, /, min: TensorLike = None, max: TensorLike = None) -> MaskedTensor:
    """`x`, but at least `min` and at most `max`; a gap where it or a bound is one. A floating `x` keeps its type."""
    x = asarray(x)
    return asarray(clip_promoting(x, min, max), x.dtype if x.dtype.kind == "f" else None)


def clip_promoting(x: TensorLike, min: TensorLike, max: TensorLike) -> MaskedTensor:
    """NumPy's `clip`, in which the bounds take part in the type."""
    x = asarray(x)
    if x.dtype.kind in "iu":  # a limit that the type cannot reach is none
        min = None if isinstance(min, int) and min <= iinfo(x).min else min
        max = None if isinstance(max, int) and max >= iinfo(x).max else max
    if min is None:
        return positive(x) if max is None else _core.minimum(x, max)
    return _core.maximum(x, min) if max is None else _core.clamp(x, min, max)


def signbit(x: TensorLike, /) -> MaskedTensor:
    """Whether the sign bit is set, as it is in -0.0. Gaps stay."""
    return fuse(lambda: _core.copysign(1, x) < 0)


def _truth(x: TensorLike) -> MaskedTensor:
    return astype(x, bool, copy=False)


def logical_not(x: TensorLike, /) -> MaskedTensor:
    """True where `x` is zero or False. Gaps stay."""
    return _core.equal(x, False)


def logical_and(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """Whether both are true; a gap where either is, even beside False. See `kleene_and`."""
    return _truth(x1) & _truth(x2)


def logical_or(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """Whether either is true; a gap where either is, even beside True. See `kleene_or`."""
    return _truth(x1) | _truth(x2)


def logical_xor(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """Whether just one is true; a gap where either is."""
    return _truth(x1) ^ _truth(x2)


def _shift_operands(call: str, x1: TensorLike, x2: TensorLike) -> tuple[MaskedTensor, MaskedTensor]:
    values, places = _meeting(x1, x2, "i")
    if values.dtype.kind == "f":
        raise TypeError(f"{call}: the operands meet in {values.dtype}, but must be integers")
    return values, places


@fused
def bitwise_left_shift(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """`x1 << x2`; a gap where either is, or `x2` is negative."""
    values, places = _shift_operands("bitwise_left_shift", x1, x2)
    return values * 2**places


@fused
def bitwise_right_shift(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """`x1 >> x2`; a gap where either is, or `x2` is negative."""
    values, places = _shift_operands("bitwise_right_shift", x1, x2)
    # In two steps, since the type cannot hold the largest divisors.
    first = _core.minimum(places, 8 * values.dtype.itemsize - 2)
    return values // 2**first // 2 ** _core.minimum(places - first, 2)


@fused
def logaddexp(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """`log(exp(x1) + exp(x2))`, without overflow; a gap where either is."""
    a, b = _meeting(x1, x2, "f")
    # Two equal infinities have no difference, and each of two equal operands has half of the gradient.
    return _core.where(a == b, (a / 2 + b / 2) + math.log(2), _core.maximum(a, b) + _core.log1p(_core.exp(-abs(a - b))))


def nextafter(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """The next floating value after `x1` towards `x2`; a gap where either is."""
    a, b = _meeting(x1, x2, "f")
    # Magnitudes are ordered as their bits are.
    bits = _core._reinterpret(abs(a), f"int{8 * a.dtype.itemsize}")
    grows = (a == 0) | ((b > a) == (a > 0))
    moved = _core.copysign(
        _core._reinterpret(_core.where(grows, bits + 1, bits - 1), a.dtype), _core.where(a == 0, b, a)
    )
    return _core.where((a < b) | (a > b), moved, _core.where(a == b, b, a + b))


@fused
def isclose(a: TensorLike, b: TensorLike, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> MaskedTensor:
    """Whether `abs(a - b) <= atol + rtol * abs(b)`; a gap where either is. With `equal_nan`, a gap counts as NaN."""
    x, y = _meeting(a, b)
    if x.dtype.kind != "f":
        x, y = astype(x, float), astype(y, float)
    close = (x == y) | ((abs(x - y) <= atol + rtol * abs(y)) & _core.isfinite(y))
    return _core.filled(close, False) | (_core.isnan(x) & _core.isnan(y)) if equal_nan else close
