"""Sets up dask and xarray for tensors if they are used, whether they are imported before this package or after it."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import pkgutil
import re
import sys
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core

if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec

# For each of their modules, the one of ours to import after it.
_FOLLOWERS = {
    "dask.array": "masked_tensor._dask",
    "distributed": "masked_tensor._distributed",
    "xarray": "masked_tensor._xarray",
}


class _Finder:
    """Finds those modules as Python would, and has their loaders import the follower when they are done."""

    def __init__(self) -> None:
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _FOLLOWERS or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec is not None and spec.loader is not None:
            spec.loader = _Loader(spec.loader)  # type: ignore[assignment]
        return spec


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        importlib.import_module(_FOLLOWERS[module.__name__])


def holds_tensor(array: object) -> bool:
    """Whether it is a tensor, or a dask array whose chunks are."""
    return isinstance(getattr(array, "_meta", array), _core._Tensor)


def may_hold_tensor(array: Any) -> bool:
    """`holds_tensor`, or any dask array of numbers: after `from_delayed`, dask takes every chunk to be NumPy's."""
    meta = getattr(array, "_meta", None)
    return holds_tensor(array) or (type(meta) is np.ndarray and meta.dtype.kind in "biuf")


def correcting(*places: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a function of dask's or xarray's that would be wrong about gaps, and for which they have no hook.

    A place is "module:name" or "module:Class.name". The correction gets the original as its first argument, and must
    give the same result for every call that has no tensor in it.
    """

    def replace(correction: Callable[..., Any]) -> None:
        for place in places:
            owner_name, name = re.split(r"[:.](?=\w+$)", place)
            try:
                owner = pkgutil.resolve_name(owner_name)
                setattr(owner, name, _corrected(getattr(owner, name), correction))
            except (AttributeError, ImportError):
                warnings.warn(f"masked_tensor: this version has no {place}, and may miscount gaps", stacklevel=2)

    return replace


def _corrected(original: Callable[..., Any], correction: Callable[..., Any]) -> Callable[..., Any]:
    return functools.wraps(original)(lambda *args, **kwargs: correction(original, *args, **kwargs))


def install() -> None:
    sys.meta_path.insert(0, _Finder())
    for name, follower in _FOLLOWERS.items():
        if sys.modules.get(name) is not None:
            importlib.import_module(name)  # which waits, if another thread is in the middle of importing it
            importlib.import_module(follower)
