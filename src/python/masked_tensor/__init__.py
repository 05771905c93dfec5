"""Tensors with gaps. No result depends on what lies under a gap, and every reduction skips them.

    >>> import masked_tensor as mt
    >>> x = mt.asarray([[1.0, mt.na, 3.0], [4.0, 5.0, mt.na]])
    >>> x.mean(axis=0).tolist()
    [2.5, 5.0, 3.0]

The module is a namespace of the array API standard, and has the C++ library's other calls under their own names.
"""

import copyreg as _copyreg
import os as _os
import pkgutil as _pkgutil
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from . import _core, _hooks, _importing, _statistics, _tensor, _types
from ._accumulator import *
from ._core import *
from ._creation import *
from ._elementwise import *
from ._errors import *
from ._gradients import *
from ._importing import *
from ._manipulation import *
from ._products import *
from ._searching import *
from ._statistics import *
from ._tensor import *
from ._types import *

_core._connect(
    _tensor.MaskedTensor, _importing.asarray, _types.na, _tensor.OPERAND_TYPES, _types.DTYPES, _types.as_dtype
)

__version__ = _core._version
__array_api_version__ = _tensor.API_VERSIONS[-1]

newaxis = None
bool, int8, uint8, int16, uint16, int32, uint32, int64, uint64, float16, _, float32, float64 = _types.DTYPES

# The C++ names of calls that the array API has too.
amin, amax, stddev, cast = _core.min, _core.max, _statistics.std, _importing.astype
permute, unbind = _core.permute_dims, _core.unstack


class MemoryUse(_typing.NamedTuple):
    """Bytes that tensors hold, and bytes of freed tensors that are kept for reuse. Borrowed memory is in neither."""

    live: int
    cached: int


def memory_use(device: str | None = None) -> MemoryUse:
    """What the library holds on a device."""
    return MemoryUse(*_core._memory_use(device))


# Native functions are pickled by name, as Python's are, so that they can be sent to other processes.
_copyreg.pickle(type(_core.sum), lambda function: (_pkgutil.resolve_name, (f"{_core.__name__}:{function.__name__}",)))

# dask sets this for its workers, which it stops or kills if they keep the memory that they have freed.
if (_threshold := _os.environ.get("MALLOC_TRIM_THRESHOLD_", "")).isdecimal():
    _core.set_cache_limit(int(_threshold))

_hooks.install()
