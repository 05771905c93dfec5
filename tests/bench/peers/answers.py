"""Reads the tensors that our side writes, and compares a peer's answer with ours."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

# Values may differ by this share of their own size plus the mean size. It is loose enough to admit a peer that sums in
# plain float, and a peer that ignores a mask is still far outside it. Masks and integers must be equal.
TOLERANCE = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-9}


class Masked(NamedTuple):
    data: np.ndarray
    # True means specified, and None that there are no gaps. It broadcasts to the data.
    mask: np.ndarray | None
    # The tensor is so many copies of these, end to end along the first axis. More than 1 only for PyTorch's peers.
    copies: int = 1


def read_plane(layout: dict[str, Any]) -> np.ndarray:
    memory = np.fromfile(layout["path"], layout["type"])
    strides = [stride * memory.itemsize for stride in layout["strides"]]
    return np.ndarray(layout["shape"], memory.dtype, memory, strides=strides)


def read_tensor(data: dict[str, Any], mask: dict[str, Any]) -> Masked:
    flags = read_plane(mask)
    is_constant = not any(mask["strides"]) and flags.flat[0]
    return Masked(read_plane(data), None if is_constant else flags, data["copies"])


def full_mask(x: Masked) -> np.ndarray:
    return np.broadcast_to(True if x.mask is None else x.mask, x.data.shape)


class Reference:
    """Our answer."""

    def __init__(self, ours: Masked) -> None:
        self.data, self.mask, self.bound = ours.data, full_mask(ours), None
        if (tolerance := TOLERANCE.get(ours.data.dtype.name)) is not None:
            self.data = ours.data.astype(np.promote_types(ours.data.dtype, np.float32), copy=False)
            sizes = np.nan_to_num(np.abs(self.data) * self.mask, nan=0, posinf=0)
            mean = float(sizes.sum(dtype=np.float64)) / max(int(np.count_nonzero(self.mask)), 1)
            self.bound = tolerance * (sizes + mean) + np.finfo(ours.data.dtype).smallest_subnormal

    def difference(self, theirs: Masked, compared: Any) -> str:
        """Empty if there is none. A flat answer is taken in row-major order, as Arrow's arrays have no shape."""
        data, mask = theirs.data, full_mask(theirs)
        if data.ndim == 1 and data.size == self.data.size:
            data, mask = data.reshape(self.data.shape), mask.reshape(self.data.shape)
        if data.shape != self.data.shape:
            return f"its shape is {data.shape}, not {self.data.shape}"
        if count := np.count_nonzero(mask != self.mask):
            return f"{count} of {mask.size} flags differ"
        is_close = data == self.data if self.bound is None else np.abs(data - self.data) <= self.bound
        if count := np.count_nonzero(~is_close & self.mask & compared):
            return f"{count} of {mask.size} values differ"
        return ""
