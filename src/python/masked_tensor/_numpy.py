"""How NumPy's functions and ufuncs reach a tensor, which is also how dask does. None of them drops a gap.

A function that is listed here runs as the library's own. Any other gets a tensor with no gaps as an array, and refuses
one that has some. Any other ufunc runs on the specified elements, or gets NaN for the gaps if it takes whole lines.
"""

from __future__ import annotations

import functools
import operator
import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._errors import ShapeError
from ._importing import SEQUENCES, as_operands, asarray, astype
from ._manipulation import with_trailing_axes
from ._numpy_functions import ADAPTED, SAME_NAME

if TYPE_CHECKING:
    from collections.abc import Callable, Collection

    from ._tensor import MaskedTensor

# NumPy's names for what the array API calls otherwise.
_UFUNC_NAMES = {
    **{f"arc{name}": f"a{name}" for name in ["sin", "cos", "tan", "sinh", "cosh", "tanh", "tan2"]},
    **{f"{side}_shift": f"bitwise_{side}_shift" for side in ["left", "right"]},
    **{"absolute": "abs", "power": "pow", "invert": "bitwise_invert", "conjugate": "conj", "expit": "sigmoid"},
}
_REDUCTIONS = {"add": "sum", "multiply": "prod", "minimum": "min", "maximum": "max", "fmin": "nanmin", "fmax": "nanmax"}
_REDUCTIONS |= {"logical_and": "all", "logical_or": "any", "logaddexp": "logsumexp"}
_SCANS = {"add": "cumsum", "multiply": "cumprod", "minimum": "cummin", "maximum": "cummax"}
# Options that change nothing here if they have these values. A tensor has no order in memory to choose, for one.
_IDLE_OPTIONS: dict[str, tuple[Any, ...]] = {
    "order": (None, "K"),
    "subok": (True, False),
    "where": (True,),
    "overwrite_input": (True, False),
    "writeable": (False,),
    "kind": (None, "stable", "mergesort", "quicksort", "heapsort"),
    "casting": ("same_kind",),
    "dtype": (None,),
    "weights": (None,),
}


def _own(name: str) -> Any:
    return getattr(sys.modules["masked_tensor"], name, None)


def _is_known(kind: type) -> bool:
    """False for the arrays that wrap others, as dask's and xarray's do, which must get their turn."""
    return issubclass(kind, (_core._Tensor, np.ndarray)) or not hasattr(kind, "__array_ufunc__")


def _needed(options: dict[str, Any]) -> dict[str, Any]:
    def is_idle(name: str, value: Any) -> bool:
        is_plain = value is None or isinstance(value, (bool, str))
        return value is np._NoValue or (is_plain and value in _IDLE_OPTIONS.get(name, ()))

    return {
        name: value for name, value in options.items() if not is_idle(name, value) and (name, value) != ("order", "C")
    }


def store(result: MaskedTensor, out: Any, may_broadcast: bool = False) -> Any:
    """Writes a result into a tensor or an array. A plain array shows gaps as NaN, if it can."""
    if result.shape != out.shape and not may_broadcast:
        raise ShapeError(f"a result of shape {result.shape} does not fit the target's {out.shape}")
    if "buif".index(result.dtype.kind) > "buifc".index(out.dtype.kind):
        raise TypeError(f"a target of {out.dtype} cannot take a result of {result.dtype}")
    if isinstance(out, _core._Tensor):
        out[...] = result  # type: ignore[index]
    else:
        out[...] = result.to_ma() if isinstance(out, np.ma.MaskedArray) else np.asarray(result, out.dtype)
    return out


def _as_arrays(call: str, argument: Any) -> Any:
    """`argument` with a read-only array for each tensor in it."""
    if isinstance(argument, SEQUENCES):
        return (tuple if isinstance(argument, tuple) else list)(_as_arrays(call, item) for item in argument)
    if type(argument) is dict:
        return {name: _as_arrays(call, item) for name, item in argument.items()}
    if not isinstance(argument, _core._Tensor):
        return argument
    if argument.device != "cpu":
        raise TypeError(f"{call} runs only on the CPU, and not on {argument.device}; use x.to_device('cpu')")
    if _core._has_gaps(argument):
        raise TypeError(f"{call} has no rule for the gaps of a MaskedTensor; use x.filled(value) or x.compressed()")
    return np.asarray(argument)


def _coded_with_nan(x: Any) -> Any:
    if not (isinstance(x, _core._Tensor) and _core._has_gaps(x)):
        return x
    return _core.coalesce(x, np.nan)


def _on_specified(ufunc: np.ufunc, *inputs: Any, **options: Any) -> Any:
    """Any ufunc of single elements, by NumPy. A result is a gap where an input is, and the ufunc gets 1 there."""
    operands = as_operands(inputs)
    tensors = [each for each in operands if isinstance(each, _core._Tensor)]
    specified = functools.reduce(operator.and_, map(_core._specified, tensors))
    values = [_core.filled(each, 1) if isinstance(each, _core._Tensor) else each for each in operands]
    results = ufunc(*_as_arrays(ufunc.__name__, values), **options)
    wrapped = [asarray(each, specified=specified) for each in (results if ufunc.nout > 1 else [results])]
    return tuple(wrapped) if ufunc.nout > 1 else wrapped[0]


def _operand_as(x: Any, dtype: Any) -> Any:
    return asarray(x, dtype) if type(x) is int else astype(x, dtype, copy=False, casting="same_kind")


def _call_ufunc(ufunc: np.ufunc, *inputs: Any, dtype: Any = None, **options: Any) -> Any:
    name = ufunc.__name__
    function = ADAPTED.get(ufunc) or _own(_UFUNC_NAMES.get(name, name))
    # Another library's ufunc may mean something else by the same name.
    if function is not None and (getattr(np, name, None) is ufunc or name in ("erf", "erfc", "expit")):
        if dtype is None:
            return function(*inputs, **options)
        if np.dtype(dtype).kind != "b":
            inputs = tuple(_operand_as(each, dtype) for each in inputs)
        return astype(function(*inputs, **options), dtype, copy=False, casting="same_kind")
    if ufunc.signature is None:
        return _on_specified(ufunc, *inputs, dtype=dtype, **options)
    # One that takes whole lines, as those of numbagg do, gets what `to_numpy` gives.
    arrays = [_as_arrays(name, _coded_with_nan(each)) for each in inputs]
    results = ufunc(*arrays, **options, **({} if dtype is None else {"dtype": dtype}))
    return tuple(map(asarray, results)) if ufunc.nout > 1 else asarray(results)


def array_ufunc(self: MaskedTensor, ufunc: np.ufunc, method: str, *inputs: Any, **given: Any) -> Any:
    outs = given.pop("out", (None,) * ufunc.nout)
    if not all(_is_known(type(each)) for each in (*inputs, *outs)):
        return NotImplemented
    name, options = ufunc.__name__, _needed(given)
    if method == "at" or "where" in options:
        raise TypeError(f"{name}: a MaskedTensor has neither `at` nor `where=`; use scatter, or where")
    if method == "outer":
        first, second = map(asarray, inputs)
        result = _call_ufunc(ufunc, with_trailing_axes(first, second.ndim), second, **options)
    elif method == "__call__":
        result = _call_ufunc(ufunc, *inputs, **options)
    elif own := {"reduce": _REDUCTIONS, "accumulate": _SCANS}.get(method, {}).get(name):
        result = _own(own)(*inputs, **{"axis": 0, **options})
    else:
        result = getattr(ufunc, method)(*_as_arrays(f"{name}.{method}", inputs), **options)
    results = [
        each if out is None else store(asarray(each), out, method == "__call__")
        for each, out in zip(result if ufunc.nout > 1 else [result], outs)
    ]
    return tuple(results) if ufunc.nout > 1 else results[0]


def array_function(
    self: MaskedTensor, function: Callable[..., Any], types: Collection[type], args: Any, kwargs: Any
) -> Any:
    if not all(map(_is_known, types)):
        return NotImplemented
    own = ADAPTED.get(function) or (_own(function.__name__) if function in SAME_NAME else None)
    if own is None:
        call = f"{function.__module__}.{function.__name__}"
        return function(*_as_arrays(call, args), **_as_arrays(call, kwargs))
    options = _needed(kwargs)
    out = options.pop("out", None)
    result = own(*args, **options)
    return result if out is None else store(result, out)
