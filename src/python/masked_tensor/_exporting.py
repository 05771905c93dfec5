"""Tensors as other libraries' arrays. Only `to_ma(copy=False)` shows what lies under a gap."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._errors import GapError
from ._importing import asarray, astype
from ._types import DTypeLike, bfloat16, numpy_type

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

Array = np.ndarray[Any, Any]

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


def _for_numpy(x: MaskedTensor, copy: bool | None) -> MaskedTensor:
    """`x` on the CPU, in a type that NumPy has."""
    if x.device == "cpu" and x.dtype is not bfloat16:
        return x
    if copy is False:
        raise ValueError(f"copy=False cannot be kept, since NumPy cannot share {x.dtype} on {x.device}")
    return astype(x, numpy_type(x.dtype), device="cpu")


def _shared(x: MaskedTensor) -> Array:
    return np.asarray(_core._lend(x))


def _copied(x: MaskedTensor, fill: float) -> Array:
    return np.asarray(_core._give(x, fill))


def to_numpy(x: MaskedTensor, dtype: Any = None, copy: bool | None = None) -> Array:
    """`numpy.asarray`: NaN for the gaps of a floating tensor, and else the memory itself, read-only."""
    host = _for_numpy(x, copy)
    if not _core._has_gaps(host):
        return np.asarray(_copied(host, 0), dtype) if copy else np.asarray(_shared(host), dtype, copy=copy)
    wanted = numpy_type(x.dtype) if dtype is None else np.dtype(dtype)
    if wanted.kind not in "fc":
        raise GapError(
            f"numpy.asarray: a tensor of shape {x.shape} has gaps, which {wanted} cannot show as NaN; "
            "use x.filled(value), x.to_ma() or a floating type"
        )
    if copy is False:
        raise ValueError("numpy.asarray: copy=False cannot be kept, since gaps must become NaN")
    return np.asarray(_copied(host if host.dtype.kind == "f" else astype(host, float), np.nan), wanted)


def to_ma(x: MaskedTensor, *, copy: bool = True) -> np.ma.MaskedArray[Any, Any]:
    """A numpy.ma array with the same gaps, and zeros under them.

    With `copy=False` it shares the data instead, read-only, and with whatever lies under the gaps.
    """
    host = _for_numpy(x, copy)
    return np.ma.MaskedArray(_copied(host, 0) if copy else _shared(host), _copied(host.missing, 0))


def to_dlpack(
    x: MaskedTensor,
    /,
    *,
    stream: Any = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> Any:
    """A capsule of the data, which is marked read-only unless it is a copy. There must be no gap."""
    if _core._has_gaps(x):
        raise BufferError("__dlpack__: DLPack cannot carry the gaps of a tensor; pass x.filled(0) and x.specified")
    # A consumer from before DLPack 1 cannot be told not to write, and PyTorch does not survive a negative stride.
    must_copy = max_version is None or max_version < (1, 0) or min(_core._strides(x), default=0) < 0
    if dl_device is not None and tuple(dl_device) != dlpack_device(x):
        if dl_device[0] not in (_DLPACK_CPU, _DLPACK_CUDA):
            raise BufferError(f"__dlpack__: the device {dl_device} is neither the CPU nor a CUDA GPU")
        x, must_copy = x.to_device("cpu" if dl_device[0] == _DLPACK_CPU else f"cuda:{dl_device[1]}"), True
    if must_copy and copy is False:
        raise BufferError("__dlpack__: copy=False cannot be kept for a backward view, another device or DLPack 0")
    array: Any = _core._give(x, 0) if copy or must_copy else _core._lend(x)
    if x.device != "cpu" and stream != -1:
        _core.synchronize(x.device)
    return array.__dlpack__(max_version=max_version)


def dlpack_device(x: MaskedTensor) -> tuple[int, int]:
    """DLPack's code for the kind of device, and its number."""
    return (_DLPACK_CPU, 0) if x.device == "cpu" else (_DLPACK_CUDA, int(x.device.partition(":")[2]))


def for_pickle(x: MaskedTensor) -> tuple[Any, ...]:
    """Pickles a tensor as NumPy's arrays, which protocol 5 passes on with no copy. There are zeros under the gaps."""
    host = _for_numpy(x, None)
    has_gaps = _core._has_gaps(host)
    planes = (_copied(host, 0), _shared(host.specified)) if has_gaps else (_shared(host), None)
    return unpickle, (*planes, x.dtype.name, x.device)


def unpickle(data: Array, specified: Array | None, dtype: DTypeLike, device: str) -> MaskedTensor:
    """Pickles name this function, so it must keep its place and its parameters."""
    return asarray(data, dtype, device=device, specified=specified)
