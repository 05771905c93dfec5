"""xarray gives for a tensor what it gives for the same data coded with NaN, in memory and in dask's chunks."""

import pickle

import masked_tensor as mt
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from support import nan_coded, with_gaps

matplotlib.use("agg")
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # NumPy's, of slices that are all NaN

COORDS = {"time": pd.date_range("2001-01-01", periods=24, freq="MS"), "lat": [-30.0, 0, 30, 60], "lon": np.arange(6)}
WEIGHTS = xr.DataArray(np.cos(np.deg2rad(COORDS["lat"])), {"lat": COORDS["lat"]})
POINTS = {"lat": xr.DataArray([0, 3, 1], dims="point"), "lon": xr.DataArray([5, 2, 2], dims="point")}


def fields(dtype="float64", seed=0):
    """One field twice. It has a cell that is never observed, and a month that never is."""
    values = with_gaps((24, 4, 6), dtype, seed)
    values[:, 0, 0] = values[7] = np.ma.masked
    return [xr.DataArray(each, COORDS, name="sst") for each in (mt.asarray(values), nan_coded(values))]


def assigned(x, key, value):
    x = x.copy()
    x[key] = value
    return x


CALLS = [
    *(f"x.{name}({over})" for name in ["sum", "mean", "std", "var", "min", "max", "count"] for over in ["", "'time'"]),
    "x.mean(['lat', 'lon'])",
    "x.prod('lon')",
    "x.sum('time', min_count=15)",
    "x.var('time', ddof=1)",
    "x.median('time')",
    "x.quantile([0.1, 0.5], 'time')",
    "x.quantile(0.9, 'lon')",
    "x.cumsum('time')",
    "x.cumprod('lon')",
    "x.isnull()",
    "x.notnull().all('time')",
    "x.fillna(-1)",
    "x.fillna(x.mean('time'))",
    "x.where(x > 3)",
    "x.where(x.lat > 0, -1)",
    "x.compute().where(lambda x: x > 9.3, drop=True)",
    "x.where(x > 3).mean('time')",
    "x.where(x > 3).count()",
    "xr.where(x.lon > 2, x, 2 * x)",
    "x.shift(time=2)",
    "x.shift(lon=-1, fill_value=0).sum('lon')",
    "x.roll(time=5)",
    "x.diff('time')",
    "x.pad(lat=(1, 2))",
    "x.pad(lon=2, mode='wrap')",
    *(f"x.rolling(time=3, min_periods=2).{name}()" for name in ["mean", "sum", "std", "max", "median", "count"]),
    "x.rolling(time=4, center=True).mean()",
    "x.rolling(lat=3, lon=3, center=True, min_periods=1).mean()",
    "x.rolling(time=3).construct('window')",
    "x.coarsen(lat=2, lon=3).mean()",
    "x.coarsen(time=5, boundary='pad').max()",
    "x.coarsen(lon=2).count()",
    *(f"x.groupby('time.month').{name}()" for name in ["mean", "sum", "std", "min", "count", "median", "first"]),
    "x.groupby('time.season') - x.groupby('time.season').mean()",
    "x.groupby_bins('lon', [-1, 2, 5]).mean()",
    "x.resample(time='QS').mean()",
    *(f"x.weighted(WEIGHTS).{name}(['lat', 'lon'])" for name in ["mean", "sum", "std", "sum_of_weights"]),
    "x.weighted(WEIGHTS).mean()",
    "xr.concat([x, 2 * x], 'time')",
    "xr.concat([x, x.isel(lat=[0, 1])], 'run', join='outer')",
    "xr.corr(x, x.shift(time=1), 'time')",
    "x[3, 1:, ::-2]",
    "x.isel(time=[5, 1, 1], lon=[0, 4])",
    "x.isel(time=2, lon=[0, 4, 1, 2])",
    "x.isel(POINTS)",
    "x.sel(time='2002').sel(lat=25, method='nearest')",
    "x.reindex(lat=[0.0, 15, 30])",
    "x.sortby('lat', ascending=False)",
    "x.dropna('time', how='all')",
    "x.stack(cell=['lat', 'lon']).unstack()",
    "x.transpose('lon', ...).expand_dims(run=2)",
    "assigned(x.compute(), {'time': [0, 1], 'lat': [1, 2]}, 5)",
    "assigned(x, {'time': 0}, x[1])",
    "(x - x.mean('time')) / x.std('time') * WEIGHTS",
    "np.sqrt(x) + np.deg2rad(x) ** 2",
    "(x / 3).round(1).clip(1, 2)",
    "x.astype('float32')",
    "x.combine_first(x.shift(time=1))",
    "x.isel(time=slice(8, None), lat=slice(1, None)).argmax('time')",
    "x.isel(lon=slice(1, None)).idxmin('lon')",
    "x.to_dataset().mean('time').sst",
]


def check(call, ours, coded):
    found, expected = (eval(call, globals(), {"x": x}).compute() for x in (ours, coded))
    assert found.dims == expected.dims
    assert isinstance(found.data, mt.MaskedTensor) or "idx" in call
    np.testing.assert_allclose(np.asarray(found.data, float), expected.values.astype(float), rtol=1e-6, atol=1e-12)
    xr.testing.assert_identical(found.coords.to_dataset(), expected.coords.to_dataset())


@pytest.mark.parametrize("call", CALLS)
def test_in_memory(call):
    check(call, *fields())


@pytest.mark.parametrize("call", CALLS)
def test_in_chunks(call):
    ours, coded = fields()
    check(call, ours.chunk(time=7, lon=4), coded)


@pytest.mark.parametrize("is_chunked", [False, True])
@pytest.mark.parametrize(
    "call",
    [
        *["x.count('time')", "x.isnull()", "x.fillna(-1)", "x.mean('time')", "x.std('time')", "x.max('lon')"],
        *["x.rolling(time=3, min_periods=1).mean()", "x.weighted(WEIGHTS).mean('lat')", "x.shift(time=1)"],
        *["x.groupby('time.month').count()", "x.sum('time', skipna=True, min_count=2)", "x.coarsen(lon=2).mean()"],
        *["x.groupby('time.month').first()", "x.resample(time='QS').last()", "x.cumsum('time', skipna=True)"],
    ],
)
def test_integers_have_gaps_too(call, is_chunked):
    ours, coded = fields("int32")
    check(call, ours.chunk(time=7) if is_chunked else ours, coded)


def test_where_the_laws_differ_from_nan():
    x = xr.DataArray(mt.asarray([1.0, mt.na, 3.0]), dims="t")
    assert (x > 2).data.tolist() == [False, None, True]
    assert (x > 2).mean() == 0.5
    assert x.where(x > 2, 0).data.tolist() == [0, None, 3]
    assert x.mean(skipna=False) == 2
    assert x.cumsum(skipna=False).data.tolist() == [1, None, 4]
    assert x.dot(x) == 10
    assert x.assign_coords(t=[0, 1, 2]).integrate("t").data.item_or(None) is None


@pytest.mark.parametrize("dtype", ["float64", "int8"])
@pytest.mark.parametrize("chunks", [None, 1])
def test_a_gap_equals_only_what_is_missing(dtype, chunks):
    def array(*values):
        x = xr.DataArray(mt.asarray(values, dtype), dims="t")
        return x.chunk(chunks) if chunks else x

    assert array(1, None).equals(array(1, None))
    assert array(None, None).identical(array(None, None))
    assert array(1, None).equals(xr.DataArray([1, np.nan], dims="t"))
    assert not array(1, None).equals(array(1, 2))
    assert not xr.DataArray([1, 2], dims="t").equals(array(1, None))
    with pytest.raises((AssertionError, mt.GapError)):  # the second as it words its message
        xr.testing.assert_duckarray_equal(array(1, None).data, array(1, 2).data)
    with pytest.raises(AssertionError):
        xr.testing.assert_allclose(array(1, None), array(1, 2))
    assert xr.merge(
        [array(1, None).rename("a"), array(None, 2).rename("a")], compat="no_conflicts"
    ).a.values.tolist() == [1, 2]


def test_what_needs_dates_in_a_tensor_raises():
    with pytest.raises(TypeError, match="not datetime64"):
        fields()[0].idxmax("time")


def test_large_integers_are_compared_exactly():
    first, second = (xr.DataArray(mt.asarray([2**60 + each, None])) for each in (0, 1))
    assert not first.equals(second)


def test_copies_printing_and_pickles_keep_the_gaps():
    x = fields()[0]
    for other in [x.copy(), pickle.loads(pickle.dumps(x)), x.chunk().compute(), x.load()]:
        assert mt.identical(other.data, x.data)
    assert mt.identical(mt.asarray(x.chunk()), x.data)
    assert "--" in repr(x[0]) and "--" in x[0]._repr_html_() and "sst" in repr(x.to_dataset())


def test_plots_leave_gaps_blank():
    ours, coded = fields()
    whole = (ours * 0).astype(int) + 1
    np.testing.assert_array_equal(whole[0].plot().get_array().mask, coded[0].isnull())
    for x in [ours, ours.chunk()]:
        np.testing.assert_array_equal(x[0].plot().get_array().filled(np.nan), coded[0])
        np.testing.assert_array_equal(x[:, 1, 1].plot()[0].get_ydata(), coded[:, 1, 1])
        np.testing.assert_array_equal(x.plot.hist()[0], coded.plot.hist()[0])
        matplotlib.pyplot.close("all")


def test_other_arrays_are_left_as_they_were():
    x = xr.DataArray(np.array([[1, 2], [3, 4]]))
    assert x.count() == 4 and x.equals(x.copy()) and not x.equals(x + 1) and type(x[0].data) is np.ndarray


def test_flox_is_not_handed_tensors():
    """It is not installed here, so this asks what `groupby` asks."""
    ours, coded = (each.chunk() for each in fields())
    for module in [xr.core._aggregations, xr.core.groupby]:
        suits = module.contains_only_chunked_or_numpy
        assert [suits(each) for each in (ours, ours.to_dataset(), coded, coded.to_dataset())] == [
            False,
            False,
            True,
            True,
        ]
