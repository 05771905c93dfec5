"""What the tests share: random arrays with gaps, and comparisons with what numpy.ma or NaN-coded data gives."""

import os

import masked_tensor as mt
import numpy as np
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

DEVICE = os.environ.get("MT_TEST_DEVICE", "cpu")
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
FLOATS = ["float16", "float32", "float64"]
TYPES = ["bool", *INTEGERS, *FLOATS]
ANY_SHAPE = arrays.array_shapes(min_dims=0, max_dims=3, max_side=4)
ANY_TYPE = st.sampled_from(TYPES)


def tensor(values, dtype=None):
    return mt.asarray(values, dtype, device=DEVICE)


def with_gaps(shape, dtype="float64", seed=0, share=0.3):
    """A numpy.ma array of small values, with a huge one under each gap."""
    random = np.random.default_rng(seed)
    missing = random.random(shape) < share
    values = random.uniform(0.5, 9.5, shape) if np.dtype(dtype).kind != "b" else random.random(shape) < 0.5
    return np.ma.array(np.where(missing, 111, values).astype(dtype), mask=missing)


@st.composite
def masked_arrays(draw, shape=ANY_SHAPE, dtype=ANY_TYPE):
    """In any layout. The values are whole or halves, so that every type holds their sums and products exactly."""
    shape, dtype = draw(shape) if isinstance(shape, st.SearchStrategy) else shape, np.dtype(draw(dtype))
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    values = random.integers(0 if dtype.kind in "bu" else -6, 2 if dtype.kind == "b" else 7, shape)
    missing = random.random(shape) < draw(st.sampled_from([0, 0.3, 1]))
    data = np.array(values / 2 if dtype.kind == "f" else values, dtype, order=draw(st.sampled_from("CF")))
    if dtype.kind == "f":
        data[missing] = np.nan
    result = np.ma.array(data, mask=missing)
    return result[::-1] if shape and draw(st.booleans()) else result


def assert_same(ours, expected, rtol=0.0, check_type=True):
    """The same shape, type and gaps, and the same values where there are any."""
    assert isinstance(ours, mt.MaskedTensor)
    found, wanted = ours.to_ma(), np.ma.asarray(expected)
    assert found.shape == wanted.shape
    assert not check_type or expected is np.ma.masked or found.dtype == wanted.dtype
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(wanted))
    if rtol:
        np.testing.assert_allclose(found.compressed(), wanted.compressed(), rtol, atol=rtol)
    else:
        np.testing.assert_array_equal(found.compressed(), wanted.compressed())


def nan_coded(x):
    """A tensor or a numpy.ma array as float64, with NaN for its gaps."""
    return np.ma.asarray(x.to_ma() if isinstance(x, mt.MaskedTensor) else x).astype(float).filled(np.nan)
