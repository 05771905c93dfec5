"""Elementwise calls give NumPy's values and types, with a gap wherever an operand has one."""

import itertools
import operator

import masked_tensor as mt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DEVICE, FLOATS, INTEGERS, TYPES, assert_same, masked_arrays, tensor

# The warnings are NumPy's, of values outside a domain.
pytestmark = [pytest.mark.any_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

UNARY = """
abs acos acosh asin asinh atan atanh bitwise_invert cbrt ceil conj cos cosh exp expm1 floor isfinite isinf log log10
log1p log2 logical_not negative real imag round signbit sin sinh sqrt square tan tanh trunc
"""
BINARY = """
add atan2 bitwise_and bitwise_or bitwise_xor copysign divide equal greater greater_equal hypot less less_equal
logaddexp logical_and logical_or logical_xor maximum minimum multiply nextafter not_equal subtract floor_divide fmod
remainder pow bitwise_left_shift bitwise_right_shift
"""
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"]


def tolerance(dtype):
    return 4 * np.finfo(dtype).eps if dtype.kind == "f" else 0


def by_numpy(name, *operands):
    """NumPy's result on plain arrays, and the gaps that the laws give it. None if NumPy refuses the types."""
    missing = np.logical_or.reduce(np.broadcast_arrays(*map(np.ma.getmaskarray, operands)))
    values = [each.filled(1) if np.ma.isMA(each) else each for each in operands]
    if np.result_type(*values).kind != "f" and len(values) == 2:
        has_no_result = values[1] == 0 if name in ("floor_divide", "fmod", "remainder", "floordiv", "mod") else False
        has_no_result = values[1] < 0 if name == "pow" or "shift" in name else has_no_result
        missing = missing | has_no_result
        values[1] = np.where(has_no_result, np.ones_like(values[1]), values[1]) if np.any(has_no_result) else values[1]
    try:
        return np.ma.array((getattr(np, name, None) or getattr(operator, f"__{name}__"))(*values), mask=missing)
    except TypeError:
        return None


def check(function, expected, *operands):
    if expected is None:
        with pytest.raises(TypeError):
            function(*operands)
    else:
        assert_same(function(*operands), expected, tolerance(expected.dtype))


@pytest.mark.parametrize("name", UNARY.split())
@given(masked_arrays(dtype=st.sampled_from(TYPES[1:])))
def test_functions_of_one_tensor(name, x):
    check(getattr(mt, name), by_numpy(name, x), tensor(x))


@pytest.mark.parametrize("name", BINARY.split())
@given(masked_arrays((3, 1, 4)), masked_arrays(st.sampled_from([(), (2, 4), (3, 2, 1)])))
def test_functions_of_two_tensors(name, a, b):
    expected = by_numpy(name, a, b)
    check(getattr(mt, name), expected, tensor(a), tensor(b))
    check(getattr(np, name), expected, tensor(a), tensor(b))


@pytest.mark.parametrize("name", OPERATORS)
@given(masked_arrays((2, 3)), st.sampled_from([True, 3, 1.5, np.float32(2), np.int16(2)]))
def test_operators_with_a_number(name, x, number):
    function = getattr(operator, f"__{name}__")
    expected = by_numpy(name, x, number)
    check(function, expected, tensor(x), number)
    check(function, by_numpy(name, number, x), number, tensor(x))
    target = tensor(x)
    in_place = getattr(operator, f"__i{name}__")
    if expected is None or not np.can_cast(expected.dtype, x.dtype, "same_kind"):
        check(in_place, None, target, number)
        assert_same(target, x)
    else:
        assert in_place(target, number) is target
        assert_same(target, expected.astype(x.dtype), tolerance(x.dtype))


def test_every_pair_of_types_meets_where_numpy_has_it():
    for a, b in itertools.product(TYPES, TYPES):
        assert mt.result_type(a, b) == np.result_type(a, b) == mt.maximum(mt.ones(1, a), mt.ones(1, b)).dtype
        assert mt.can_cast(a, b) == np.can_cast(a, b)
    assert mt.result_type("int16", "uint16", "float32") == np.result_type("int16", "uint16", "float32")
    assert mt.result_type(mt.bfloat16, mt.int8, 2.5) is mt.bfloat16
    assert mt.result_type(mt.bfloat16, mt.float16) == mt.float32


def test_64_bit_integers_compare_exactly():
    unsigned = tensor([2**63, 2**62 + 1, 5, None], "uint64")
    signed = tensor([2**63 - 1, 2**62, -1, 0], "int64")
    assert (unsigned > signed).tolist() == (signed != unsigned).tolist() == [True, True, True, None]
    assert (unsigned > -1).tolist() == (unsigned < 2**70).tolist() == [True, True, True, None]


@pytest.mark.parametrize("dtype", INTEGERS)
def test_shifts_by_any_number_of_places(dtype):
    values = np.array([[np.iinfo(dtype).min], [np.iinfo(dtype).max], [5]], dtype)
    places = np.arange(70, dtype=dtype)
    assert_same(tensor(values) << tensor(places), values << places)
    assert_same(tensor(values) >> tensor(places), values >> places)


@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", ["nextafter", "logaddexp", "fmax", "fmin", "isclose"])
def test_special_values(name, dtype):
    info = np.finfo(dtype)
    values = np.array([0, -0.0, 1, -1, np.inf, -np.inf, np.nan, info.max, info.min, info.smallest_subnormal], dtype)
    found, expected = (getattr(np, name)(x[:, None], x) for x in (tensor(values), values))
    assert_same(found, expected, tolerance(expected.dtype) * (name == "logaddexp"))


def test_isnan_is_true_of_a_gap():
    assert mt.isnan(tensor([1.0, None, np.nan])).tolist() == [False, True, True]
    assert np.isnan(tensor([1, None])).tolist() == [False, True]


def test_joins_and_masks():
    x, y = tensor([1, None, None, 4]), tensor([1, 2, None, None])
    assert mt.add(x, y, join="either").tolist() == [2, 2, None, 4]
    assert mt.coalesce(x, y).tolist() == [1, 2, None, 4]
    assert mt.coalesce(x, 0.5).tolist() == [1, 0.5, 0.5, 4]
    assert mt.where(x > 2, y, mt.na).tolist() == [None] * 4
    assert mt.where(True, x, np.float32(7)).tolist() == x.tolist()
    assert mt.where(x.missing, 0, x).tolist() == x.filled(0).tolist() == [1, 0, 0, 4]
    assert mt.kleene_or(x > 2, y > 1).tolist() == [False, True, None, True]
    assert mt.kleene_and(x > 2, y > 1).tolist() == [False, None, None, None]
    assert mt.clip(x, 2, y).tolist() == [1, None, None, None]
    assert mt.clip(x.astype("uint8"), -5, 3).tolist() == [1, None, None, 3]
    assert (x + mt.na).count() == 0 and (x + mt.na).device == DEVICE
    assert mt.round(tensor([1.234, None, 1250]), 2).tolist() == [1.23, None, 1250]
    assert mt.round(tensor([1250, 1350]), -2).tolist() == [1200, 1400]


def test_bfloat16():
    x = tensor([1, None, 257.0], mt.bfloat16)
    assert (x + 1).dtype is mt.bfloat16 and (x + 1).tolist() == [2, None, 256]
    assert mt.nextafter(x, 300).tolist() == [1 + 2**-7, None, 258]
    assert np.asarray(x).dtype == np.float32
    assert (mt.finfo(x).eps, mt.finfo(x).max) == (2**-7, 255 * 2.0**120)
