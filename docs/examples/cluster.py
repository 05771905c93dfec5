"""The climatology of a field that is larger than all the memory of a dask cluster's workers."""

from __future__ import annotations

import dask.array as da
import masked_tensor as mt
import numpy as np
import xarray as xr
from dask.distributed import Client

YEARS, SIDE = 30, 1024
WORKER_BYTES = 500_000_000


def read_month(block_id: tuple[int, int, int]) -> mt.MaskedTensor:
    """It stands in for reading a file: the month's number, with some noise, and with gaps for three cells in ten."""
    month = block_id[0]
    noise = mt.uniform((1, SIDE, SIDE), month, mt.float32)
    return mt.keep_where(month % 12 + noise, noise < 0.7)


def main() -> None:
    chunks = ((1,) * 12 * YEARS, SIDE, SIDE)
    field = da.map_blocks(read_month, chunks=chunks, meta=mt.zeros((0, 0, 0), mt.float32))
    months = xr.DataArray(field, {"month": ("time", np.arange(12 * YEARS) % 12)}, ["time", "y", "x"])
    assert months.nbytes > 3 * WORKER_BYTES

    with Client(n_workers=2, threads_per_worker=1, memory_limit=WORKER_BYTES, dashboard_address=None):
        climatology = months.groupby("month").mean().compute()

    assert isinstance(climatology.data, mt.MaskedTensor)
    assert np.allclose(climatology.mean(["y", "x"]).values, np.arange(12) + 0.35, atol=1e-3)


if __name__ == "__main__":
    main()
