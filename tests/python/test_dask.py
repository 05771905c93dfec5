"""dask gives for a tensor in chunks what NumPy's function gives for the whole tensor, or it raises."""

import subprocess
import sys

import dask
import dask.array as da
import masked_tensor as mt
import numpy as np
import pytest
import xarray as xr
from distributed import Client
from support import assert_same, with_gaps

dask.config.set(scheduler="sync")
WEIGHTS = np.arange(1.0, 7)


def whole(dtype):
    """Some chunks end in gaps, and one is nothing else."""
    values = with_gaps((7, 6), dtype)
    values[:3, :2] = values[5, 3] = np.ma.masked
    return mt.asarray(values)


REDUCTIONS = ["sum", "prod", "mean", "var", "std", "min", "max", "all", "any", "count_nonzero", "ptp"]
REDUCTIONS += ["nansum", "nanmean", "nanvar", "nanstd", "nanmin", "nanmax"]
CALLS = [
    *(f"np.{name}(x, axis={axis})" for name in REDUCTIONS for axis in [None, 0]),
    *(f"np.{name}(x, axis=1)" for name in ["cumsum", "cumprod", "nancumsum", "median", "nanmedian", "argmax"]),
    *["np.cumsum(x)", "x.cumsum(axis=0)", "np.nanargmin(x, axis=0)", "x.var(axis=1, ddof=1)", "np.diff(x, axis=0)"],
    *["np.quantile(x, 0.3, axis=1)", "np.nanquantile(x, [0.3, 0.6], axis=1)", "np.percentile(x, 40, axis=0)"],
    *["np.average(x, axis=1, weights=WEIGHTS)", "np.average(x)", "x @ x.T", "np.tensordot(x, x, (0, 0))"],
    *["np.dot(x, WEIGHTS)", "np.einsum('ij,ij->i', x, x)", "x * WEIGHTS + 1", "WEIGHTS - x", "np.sqrt(x) > 2"],
    *["x[1:6, ::-1]", "x[[5, 0, 0]]", "x[x > 3]", "x.reshape(42)", "np.roll(x, 2, 0)", "np.repeat(x, 2, 0)"],
    *["np.concatenate([x, x], 1)", "np.stack([x, x])", "np.where(x > 3, x, 0)", "np.pad(x, 1)", "np.tril(x)"],
    *["np.isin(x, [1, 2, 3])", "np.unique(x)", "np.isnan(x)", "np.clip(x, 2, 4)", "x.astype('float32')"],
]


@pytest.mark.parametrize("dtype", ["float64", "int16"])
@pytest.mark.parametrize("call", CALLS)
def test_chunks_give_what_the_whole_does(call, dtype):
    x = whole(dtype)
    found, expected = (eval(call, globals(), {"x": each}) for each in (da.from_array(x, (3, 2)), x))
    assert isinstance(found, da.Array)
    assert_same(mt.asarray(found.compute()), expected.to_ma(), rtol=1e-6, check_type=False)


def test_a_mean_counts_only_the_values():
    x = da.from_array(mt.asarray([1.0, mt.na, 3, 5]), 2)
    assert x.mean().compute() == 3
    assert x.cumsum(0).compute().tolist() == da.cumsum(x, 0, method="blelloch").compute().tolist() == [1, None, 4, 9]
    assert (mt.asarray([1, 1, mt.na, 1]) + x).compute().tolist() == [2, None, None, 6]


@pytest.mark.parametrize(
    "call",
    [
        *["da.cov(x)", "da.corrcoef(x)", "da.percentile(x.ravel(), 50)", "da.topk(x, 1)", "da.fft.fft(x.rechunk(-1))"],
        *["da.linalg.qr(x.rechunk((-1, -1)))[0]", "da.bincount(x.ravel().astype(int))", "da.nonzero(x > 3)[0]"],
    ],
)
def test_what_has_no_rule_for_gaps_raises(call):
    with pytest.raises((TypeError, mt.GapError)):
        eval(call, globals(), {"x": da.from_array(whole("float64"), (3, 2))}).compute()


def test_argmax_passes_over_a_chunk_of_gaps():
    assert da.from_array(mt.asarray([[1.0, None], [None, 3]]), 1).argmax().compute() == 3


def test_chunks_that_dask_takes_to_be_numpys_are_counted_right_or_refused():
    parts = [dask.delayed(mt.asarray)(each) for each in ([1, None], [3, 4])]
    x = da.concatenate([da.from_delayed(part, (2,), int) for part in parts])
    assert xr.DataArray(x).count() == 3 and x.mean().compute() == 8 / 3
    assert not xr.DataArray(x).equals(xr.DataArray([1, 2, 3, 4]))
    for result in [x.cumsum(0), da.average(x, weights=np.ones(4)), da.cov(x), x[:, None] @ x[None]]:
        with pytest.raises(TypeError, match="was not told"):
            result.compute()
    assert x.map_blocks(mt.asarray).cumsum(0).compute().tolist() == [1, None, 4, 8]


def test_chunks_of_numpy_give_what_they_did():
    x = da.from_array(np.array([1, 2, 3, 4]), 2)
    assert (x.cumsum(0)[-1].compute(), da.average(x, weights=x).compute(), (x @ x).compute()) == (10, 3, 30)
    assert xr.DataArray(x).count() == 4 and xr.DataArray(x).equals(xr.DataArray(x + 0))


def test_names_depend_on_gaps_and_not_on_hidden_values():
    def token(*values, missing):
        return dask.base.tokenize(mt.asarray(np.array(values), missing=missing))

    assert token(1, 2, missing=[0, 1]) == token(1, 3, missing=[0, 1]) != token(1, 0, missing=[0, 0])


@pytest.mark.parametrize("first", ["masked_tensor", "dask.array, xarray"])
def test_the_order_of_imports_does_not_matter(first):
    program = f"""
import sys, {first}
assert "dask" not in sys.modules or "masked_tensor" not in sys.modules
import dask.array, masked_tensor as mt, xarray
x = mt.asarray([1, None, 3, 5])
assert dask.array.from_array(x, 2).mean().compute() == 3 and xarray.DataArray(x).count() == 3
"""
    subprocess.run([sys.executable, "-W", "error", "-c", program], check=True)


def test_a_cluster_of_processes_gives_the_same():
    values = with_gaps((24, 40), seed=1)
    coords = {"time": np.arange(24) % 12}
    ours, coded = (xr.DataArray(each, coords, ["time", "x"]) for each in (mt.asarray(values), values))
    calls = ["x.mean('time')", "x.count()", "x.std('x')", "x.rolling(time=3, min_periods=1).mean()"]
    calls += ["x.groupby('time') - x.groupby('time').mean()", "x.fillna(0).shift(time=1)"]
    with Client(n_workers=2, threads_per_worker=2, dashboard_address=None, host="127.0.0.1") as client:
        for call in calls:
            found = eval(call, {"x": ours.chunk(time=5, x=20)}).compute(scheduler=client)
            assert isinstance(found.data, mt.MaskedTensor)
            np.testing.assert_allclose(found, eval(call, {"x": coded}), atol=1e-12)
        for side in [8, 512]:  # small pieces travel in another way than large ones
            square = with_gaps((side, side))
            shuffled = da.from_array(mt.asarray(square), (side // 4, -1)).rechunk((-1, side // 4), method="p2p")
            assert_same(shuffled.map_blocks(mt.abs).compute(scheduler=client), square)
        # These workers are handed nothing but a tensor and dask's own functions.
        assert da.from_array(mt.asarray([1, None, 3, 5]), 2).mean().compute(scheduler=client) == 3
