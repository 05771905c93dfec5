"""The class `MaskedTensor`. Its shape, its type and its operators come from the native base."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from . import _core, _elementwise, _exporting, _indexing, _manipulation, _numpy, _products, _searching, _statistics
from ._errors import GapError, ShapeError
from ._importing import asarray, astype
from ._types import DTypeLike, Na, TensorLike

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

__all__ = ["MaskedTensor"]

P = ParamSpec("P")
R = TypeVar("R")

# What an operator takes besides tensors and Python's numbers. Any other type, such as DataArray, runs its own operator.
OPERAND_TYPES = (np.ndarray, np.generic, list, tuple, Na)
API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")


def _method(function: Callable[Concatenate[Any, P], R]) -> Callable[Concatenate[Any, P], R]:
    """A native function as a method."""

    def method(self: Any, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return function(self, *args, **kwargs)

    method.__name__, method.__doc__ = function.__name__, function.__doc__
    return method


def _operators(function: Callable[[Any, Any], MaskedTensor]) -> tuple[Callable[[Any, TensorLike], MaskedTensor], ...]:
    """The plain, the reflected and the in-place form of an operator that is not native."""

    def plain(self: Any, other: Any) -> Any:
        return (
            function(self, other) if isinstance(other, (MaskedTensor, int, float, *OPERAND_TYPES)) else NotImplemented
        )

    def reflected(self: Any, other: Any) -> Any:
        return function(other, self) if isinstance(other, (int, float, *OPERAND_TYPES)) else NotImplemented

    def in_place(self: Any, other: Any) -> Any:
        result = plain(self, other)
        return result if result is NotImplemented else _numpy.store(result, self)

    return plain, reflected, in_place


class MaskedTensor(_core._Tensor):
    """A tensor in which each element is specified or a gap. It takes the arguments of `asarray`.

    It is a value: `x[i] = v` changes `x` and no other tensor, even if that is a view of `x` or `x` is one of it.
    """

    __slots__ = ("__weakref__",)
    __module__ = "masked_tensor"
    __hash__ = None  # type: ignore[assignment]
    base = None  # NumPy's name for the array that a view writes to, which dask reads when it rechunks
    __array_priority__ = 20  # above numpy.ma's, whose operators then defer to ours

    def __init__(
        self,
        obj: TensorLike,
        /,
        dtype: DTypeLike | None = None,
        *,
        device: str | None = None,
        specified: TensorLike = None,
        missing: TensorLike = None,
    ) -> None:
        super().__init__(asarray(obj, dtype, device=device, specified=specified, missing=missing))

    @property
    def specified(self) -> MaskedTensor:
        """True where there is a value. It has no gaps, and takes no copy."""
        return _core._specified(self)

    @property
    def missing(self) -> MaskedTensor:
        """True where there is a gap. It has no gaps itself."""
        return ~_core._specified(self)

    @property
    def _mask(self) -> Any:
        """Where the functions of numpy.ma look for the gaps of an operand."""
        return np.array(self.missing)

    @property
    def T(self) -> MaskedTensor:
        """A view with the axes in reverse order."""
        return _manipulation.transpose(self, None)

    @property
    def mT(self) -> MaskedTensor:
        """A view with the last two axes exchanged."""
        return _manipulation.matrix_transpose(self)

    real = property(_elementwise.real)
    imag = property(_elementwise.imag)

    @property
    def itemsize(self) -> int:
        """The bytes of one value."""
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        """The bytes of the values and, if there may be gaps, of a flag for each, were they all stored."""
        return self.size * (self.itemsize + _core._has_mask(self))

    def reshape(self, *shape: Any, order: str = "C") -> MaskedTensor:
        """The same elements in row-major order, under a shape in which one extent may be -1."""
        if order != "C":
            raise ValueError(f"reshape: the order is {order!r}, but only 'C' is there")
        return _core._reshape(self, shape[0] if len(shape) == 1 else shape)

    def transpose(self, *axes: Any) -> MaskedTensor:
        """A view with the axes in the given order, or else in reverse, as in NumPy."""
        order = axes[0] if len(axes) == 1 else axes or None
        return self.T if order is None else _core.permute_dims(self, order)

    def to_device(self, device: str, /, *, stream: None = None) -> MaskedTensor:
        """The same tensor on "cpu", "cuda" or "cuda:N"."""
        if stream is not None:
            raise ValueError(f"to_device: the stream is {stream}, but work always goes to the default one")
        return _core._to_device(self, device)

    def copy(self) -> MaskedTensor:
        """Another tensor with these elements. Borrowed memory is copied now, and other memory when it is written."""
        return _core._cast(self, self.dtype)

    def tolist(self) -> Any:
        """The elements as nested lists of Python's numbers, with None for each gap."""
        return _core.stop_gradient(self).to_ma().tolist()

    def to_numpy(self) -> Any:
        """`numpy.asarray`, but integers and bool become float64 if they have gaps, as in pandas. xarray plots this."""
        return np.asarray(self, float if self.dtype.kind != "f" and _core._has_gaps(self) else None)

    def item(self) -> Any:
        """The value of a tensor that has one element, as a number of Python's. A gap is a GapError."""
        value = self.item_or(None)
        if value is None:
            raise GapError("item: the element is a gap; item_or takes a fallback")
        return value

    def item_or(self, fallback: Any) -> Any:
        """The value of a tensor that has one element, or `fallback` for a gap."""
        if self.size != 1:
            raise ShapeError(f"item: shape {self.shape} has {self.size} elements, not one")
        value = _core._item(self)
        return fallback if value is None else value

    astype, to_ma = astype, _exporting.to_ma
    filled, compressed, swapaxes = _method(_core.filled), _method(_core.compressed), _method(_core._swap)
    sum, prod, mean, count = _method(_core.sum), _method(_core.prod), _method(_core.mean), _method(_core.count)
    min, max, argmin, argmax = _method(_core.min), _method(_core.max), _method(_core.argmin), _method(_core.argmax)
    all, any = _method(_core.all), _method(_core.any)
    var, std, cumsum, cumprod = _statistics.var, _statistics.std, _statistics.cumsum, _statistics.cumprod
    ravel = flatten = _manipulation.flatten
    squeeze, take, repeat = _manipulation.squeeze, _manipulation.take, _manipulation.repeat
    clip, round, conj = _elementwise.clip, _elementwise.round, _elementwise.conj
    argsort, nonzero = _searching.argsort, _searching.nonzero

    __getitem__, __setitem__ = _indexing.get_item, _indexing.set_item
    __pos__ = _elementwise.positive
    __matmul__, __rmatmul__, __imatmul__ = _operators(_products.matmul)
    __lshift__, __rlshift__, __ilshift__ = _operators(_elementwise.bitwise_left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(_elementwise.bitwise_right_shift)
    __array__, __array_ufunc__, __array_function__ = _exporting.to_numpy, _numpy.array_ufunc, _numpy.array_function
    __dlpack__, __dlpack_device__ = _exporting.to_dlpack, _exporting.dlpack_device
    __reduce__ = _exporting.for_pickle
    __copy__ = copy
    to = to_device

    def __deepcopy__(self, memo: object) -> MaskedTensor:
        return self.copy()

    def __sizeof__(self) -> int:
        """dask decides by this when to spill a chunk to disk."""
        return object.__sizeof__(self) + self.nbytes

    def __array_namespace__(self, *, api_version: str | None = None) -> Any:
        if api_version is not None and api_version not in API_VERSIONS:
            raise ValueError(f"the array API version {api_version!r} is not one of {API_VERSIONS}")
        return sys.modules["masked_tensor"]

    def __len__(self) -> int:
        if self.ndim == 0:
            raise TypeError("a tensor with no axes has no length")
        return self.shape[0]

    def __iter__(self) -> Iterator[MaskedTensor]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: TensorLike) -> bool:
        return bool(_core.any(self == value, min_count=0))

    def _number(self) -> Any:
        if self.ndim != 0:
            raise TypeError(f"only a tensor with no axes is a number, and not one of shape {self.shape}")
        return self.item()

    def __divmod__(self, other: TensorLike) -> tuple[MaskedTensor, MaskedTensor]:
        return self // other, self % other

    def __rdivmod__(self, other: TensorLike) -> tuple[MaskedTensor, MaskedTensor]:
        return _core.floor_divide(other, self), _core.remainder(other, self)

    def __round__(self, ndigits: int | None = None) -> Any:
        return round(self._number(), ndigits)

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self._number())

    def __float__(self) -> float:
        return float(self._number())

    def __complex__(self) -> complex:
        return complex(self._number())

    def __index__(self) -> int:
        if self.dtype.kind not in "iu":
            raise TypeError(f"only an integer can be an index, and not {self.dtype}")
        return int(self._number())

    def __str__(self) -> str:
        return _core._text(self)

    def __format__(self, options: str) -> str:
        if not options:
            return str(self)
        return "--" if self.ndim == 0 and self.item_or(None) is None else format(self._number(), options)

    def __repr__(self) -> str:
        start = "MaskedTensor("
        lines = [" " * len(start) + line if line else line for line in str(self).split("\n")]
        details = [f"shape={self.shape}"] * (self.size == 0 or "..." in "".join(lines))
        details += [f"dtype={self.dtype}", *[f"device='{self.device}'"] * (self.device != "cpu")]
        return start + ", ".join(["\n".join(lines).lstrip(), *details]) + ")"
