"""Lets the workers of dask.distributed send each other the pieces of tensors when they rechunk."""

from __future__ import annotations

import importlib
from typing import Any

from ._hooks import correcting, holds_tensor

_flatten = importlib.import_module("dask.core").flatten


@correcting("distributed.shuffle._core:_mean_shard_size")
def _mean_shard_size(original: Any, shards: Any) -> Any:
    """It asks each piece for a buffer, which a tensor does not give."""
    sizes = [shard.nbytes for shard in _flatten(shards, container=(tuple, list)) if holds_tensor(shard)]
    return sum(sizes) // len(sizes) if sizes else original(shards)
