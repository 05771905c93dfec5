"""Reading and writing by every kind of key, against numpy.ma."""

import masked_tensor as mt
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import assert_same, masked_arrays, tensor, with_gaps

pytestmark = pytest.mark.any_device
SHAPE = (4, 3, 5, 2)
many = settings(max_examples=12 * settings().max_examples)


@st.composite
def keys(draw):
    """Any mix of integers, slices, new axes, an ellipsis, and arrays of integers or bool. Some do not broadcast."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    key, axis = [], 0
    # After an ellipsis, the items must reach the last axis to be for the axes that they were drawn for.
    while axis < len(SHAPE) and (random.random() < 0.85 or any(item is ... for item in key)):
        extent, kind = SHAPE[axis], random.choice(["int", "slice", "new", "dots", "ints", "flags", "flag"])
        used = {"new": 0, "flag": 0, "dots": random.integers(len(SHAPE) - axis), "flags": random.integers(1, 3)}.get(
            kind, 1
        )
        if kind == "dots" and any(item is ... for item in key):
            continue
        shape = [(), (2,), (3, 1), (1, 2), (0,)][random.choice(5, p=[0.1, 0.4, 0.25, 0.2, 0.05])]
        item = {
            "int": int(random.integers(-extent, extent)),
            "slice": draw(st.slices(extent)),
            "new": None,
            "dots": ...,
            "ints": random.integers(-extent, extent, shape),
            "flags": random.random(SHAPE[axis : axis + used]) < 0.4,
            "flag": bool(random.random() < 0.8),
        }[kind]
        key.append(item.tolist() if isinstance(item, np.ndarray) and random.random() < 0.3 else item)
        axis += used
    return tuple(key)


def as_tensors(key):
    return tuple(tensor(item) if isinstance(item, np.ndarray) else item for item in key)


@many
@given(masked_arrays(SHAPE), keys())
def test_reading(x, key):
    try:
        expected = np.ma.array(x.data[key], mask=np.ma.getmaskarray(x)[key])
    except IndexError:
        with pytest.raises(IndexError):
            tensor(x)[key]
        return
    assert_same(tensor(x)[key], expected)
    assert_same(tensor(x)[as_tensors(key)], expected)


@many
@given(masked_arrays(SHAPE), keys(), st.sampled_from(["whole", "last axis", "number", "gap"]), st.booleans())
def test_writing(x, key, kind, is_shared):
    target = tensor(x).copy()
    other = target[...] if is_shared else None
    data, missing = x.data.copy(), np.ma.getmaskarray(x).copy()
    try:
        shape = np.shape(data[key])
    except IndexError:
        with pytest.raises(IndexError):
            target[key] = 1
        return assert_same(target, x)
    values = with_gaps({"whole": shape, "last axis": shape[-1:]}.get(kind, ()), x.dtype, share=kind == "gap" or 0.3)
    if kind == "number":
        values = np.ma.array(1)
    data[key], missing[key] = values.data, np.ma.getmaskarray(values)
    target[key] = {"number": 1, "gap": mt.na}.get(kind, values)
    assert_same(target, np.ma.array(data, mask=missing))
    if is_shared:
        assert_same(other, x)


def test_a_write_changes_no_other_tensor():
    source = np.arange(6).reshape(2, 3)
    x = mt.asarray(source)
    y = x[0]
    y[1] = 5
    x[0, 0] = 9
    x += 1
    assert (source.tolist(), y.tolist(), x.tolist()) == ([[0, 1, 2], [3, 4, 5]], [0, 5, 2], [[10, 2, 3], [4, 5, 6]])


def test_gaps_in_a_key():
    x = tensor([10, 20, None, 40])
    assert x[x > 10].tolist() == [20, 40]
    assert x[[3, None, 0]].tolist() == x[np.ma.array([3, 99, 0], mask=[0, 1, 0])].tolist() == [40, None, 10]
    x[x > 20] = 0
    x[[None, 0]] = [1, 2]
    x[1] = np.ma.masked
    assert x.tolist() == [2, None, None, 0]


def test_writes_by_index_are_in_place():
    x = mt.zeros(100_000) + 1
    address = np.asarray(x).ctypes.data
    x[[1, 5]] = 3
    x[7] = 4
    x[None, [9]] = 1
    x *= 2
    assert np.asarray(x).ctypes.data == address and x.sum() == 2 * (100_000 + 7)


@pytest.mark.parametrize("key", [4, -5, (0, 0, 0), [0, 4], ([0], [3]), 1.0, "a", [0.5], [True], (..., ...), 2**70])
def test_a_bad_key_is_an_index_error_and_changes_nothing(key):
    x = tensor(np.ones((4, 3))).copy()
    with pytest.raises(IndexError):
        x[key]
    with pytest.raises(IndexError):
        x[key] = 0
    assert x.sum() == 12


@pytest.mark.parametrize("key", [0, [0, 1], (None, 0), np.ones((4, 3), bool)])
@pytest.mark.parametrize("values", [[1, 2], 300, 0.5, "a", np.float64("nan")])
def test_bad_values_change_nothing(key, values):
    x = tensor(np.ones((4, 3), "uint8")).copy()
    with pytest.raises((ValueError, TypeError)):
        x[key] = values
    assert x.sum() == 12
