"""To and from NumPy and numpy.ma: what is shared, how long it lives, and that no hidden value shows."""

import collections
import copy
import gc
import pickle
import weakref
from types import SimpleNamespace

import masked_tensor as mt
import numpy as np
import pytest
from hypothesis import given
from support import TYPES, assert_same, masked_arrays, tensor

HIDDEN = 77


def hiding(dtype):
    return mt.asarray(np.array([1, HIDDEN, 3], dtype), missing=[False, True, False])


@pytest.mark.any_device
@given(masked_arrays())
def test_round_trips(x):
    ours = tensor(x)
    assert_same(ours, x)
    assert_same(mt.asarray(ours.to_ma()), x)
    assert_same(mt.asarray(x.data, specified=~np.ma.getmaskarray(x)), x)
    assert_same(mt.asarray(ours.tolist(), x.dtype), x)
    for other in [copy.copy(ours), copy.deepcopy(ours), pickle.loads(pickle.dumps(ours)), mt.MaskedTensor(ours)]:
        assert other is not ours and mt.identical(other, ours)


@pytest.mark.parametrize("dtype", TYPES)
def test_memory_is_shared_both_ways(dtype):
    source = np.ones((3, 4), dtype)
    for view in [source, source.T, source[::-1, ::2], np.broadcast_to(source[0], (2, 4))]:
        x = mt.from_dlpack(view, copy=False)
        for back in [np.asarray(x), *([np.from_dlpack(x)] if min(view.strides) >= 0 else [])]:
            assert (back.ctypes.data, back.strides, back.dtype) == (view.ctypes.data, view.strides, view.dtype)
            assert not back.flags.writeable


def test_the_owners_writes_show_unless_it_is_a_copy():
    source = np.ma.array([1.0, 2, 3], mask=[0, 1, 0])
    x = mt.asarray(source)
    copies = [mt.asarray(source, copy=True), x.copy(), copy.deepcopy(x), x.astype(float), x + 0, +x]
    source[0] = 9
    source[2] = np.ma.masked  # which is a write to the mask alone
    assert x.tolist() == [9, None, 3] and np.shares_memory(x.to_ma(copy=False), source)
    assert [each.tolist() for each in copies] == [[1, None, 3]] * 6


def test_flags_for_specified_are_shared_too():
    flags = np.array([True, False])
    x, copied = (mt.asarray(np.ones(2), specified=flags, copy=each) for each in (None, True))
    flags[:] = [False, True]
    assert (x.tolist(), copied.tolist()) == ([None, 1], [1, None])


def test_later_writes_do_not_show_in_an_export_and_a_copy_can_be_written():
    x = mt.arange(3.0)
    view, copies = np.asarray(x), [np.array(x), np.from_dlpack(x, copy=True), x.to_ma()]
    for each in copies:
        each[1] = 5
    x[0] = 9
    assert (view.tolist(), x.tolist()) == ([0, 1, 2], [9, 1, 2])


def test_memory_lives_as_long_as_its_last_user():
    source = np.arange(6.0)
    watch = weakref.ref(source)
    view = np.asarray(mt.asarray(source)[::2])
    del source
    assert watch() is not None and view.tolist() == [0, 2, 4]
    del view
    assert watch() is None

    gc.collect()
    before = mt.memory_use().live
    view = np.asarray(mt.arange(1000.0))
    assert mt.memory_use().live >= before + 8000 and view[-1] == 999
    del view
    assert mt.memory_use().live == before


def unaligned():
    array = np.zeros(17, "uint8")[1:].view("float64")
    array[:] = [0, 1]
    return array


@pytest.mark.parametrize(
    "source",
    [
        np.array([0, 1], ">f4"),
        unaligned(),
        np.array([(0, 7), (1, 7)], "i4,i1")["f0"],
        np.array([0, 2], "u1").view(bool),
        [0, 1],
    ],
)
def test_what_cannot_be_shared_is_copied(source):
    assert mt.asarray(source).tolist() == [0, 1]
    with pytest.raises(ValueError):
        mt.asarray(source, copy=False)


def test_lists_keep_every_kind_of_gap():
    assert mt.identical(mt.asarray([1, None, mt.na, np.ma.masked]), mt.asarray([1, 0, 0, 0], specified=[1, 0, 0, 0]))
    assert mt.asarray([np.ma.array([1, 2], mask=[0, 1]), hiding(int)[1:], [None, 6]]).tolist() == [
        [1, None],
        [None, 3],
        [None, 6],
    ]
    assert mt.asarray(collections.deque([hiding(int).to_ma(copy=False)])).tolist() == [[1, None, 3]]
    assert mt.asarray(np.array([1.5, None])).tolist() == [1.5, None]
    assert [mt.asarray(each).dtype for each in ([None], [True, None], [None, 1], mt.na)] == [float, bool, int, float]


def test_numpy_gets_nan_for_gaps_or_refuses():
    for array in [
        np.asarray(hiding("float32")),
        np.array(hiding("float16")),
        np.asarray(hiding(int), float),
        hiding(int).to_numpy(),
    ]:
        np.testing.assert_array_equal(array, [1, np.nan, 3])
    for convert in [np.asarray, np.array, lambda x: np.asarray(x / 1, int), lambda x: np.arange(9)[x]]:
        with pytest.raises(mt.GapError):
            convert(hiding(int))
    with pytest.raises(ValueError, match="copy=False"):
        np.asarray(hiding(float), copy=False)
    with pytest.raises(BufferError, match="gaps"):
        np.from_dlpack(hiding(float))
    for convert in [float, int, bool, complex, range, mt.MaskedTensor.item]:
        with pytest.raises(mt.GapError):
            convert(hiding(int)[1])


def test_nothing_else_shows_a_hidden_value():
    x = hiding("int8")
    assert x.to_ma(copy=False).data[1] == HIDDEN
    assert x.to_ma().data.tolist() == [1, 0, 3]
    assert pickle.dumps(x) == pickle.dumps(mt.asarray([1, None, 3], "int8"))
    assert str(HIDDEN) not in f"{x!r} {x} {x[1]:.1f} {x.tolist()} {list(x)}"


def test_numpy_ma_operators_keep_the_gaps_of_both():
    theirs, ours = np.ma.array([1.0, 2, 3], mask=[1, 0, 0]), hiding(float)
    for result in [theirs + ours, ours + theirs, np.add(theirs, ours), np.ma.add(theirs, ours)]:
        assert result.tolist() == [None, None, 6]
    assert (theirs == ours).tolist() == [None, None, True]
    theirs += ours
    assert theirs.tolist() == [None, None, 6]


def test_pickles_pass_large_buffers_out_of_band_and_keep_bfloat16():
    x, buffers = mt.arange(100_000.0), []
    stream = pickle.dumps(x, 5, buffer_callback=buffers.append)
    assert len(stream) < 1000 and np.shares_memory(np.asarray(pickle.loads(stream, buffers=buffers)), np.asarray(x))
    narrow = hiding(float).astype(mt.bfloat16)
    assert mt.identical(pickle.loads(pickle.dumps(narrow)), narrow) and mt.identical(mt.from_dlpack(narrow), narrow)


@pytest.mark.any_device
def test_dlpack_on_any_device():
    x = tensor([1.0, 2.0])
    capsule = SimpleNamespace(__dlpack__=x.__dlpack__)
    assert mt.identical(mt.from_dlpack(capsule), x)
    assert np.from_dlpack(x, device="cpu").tolist() == np.asarray(x).tolist() == [1, 2]


def test_printing():
    assert (
        repr(mt.asarray([[1, None], [30, 4]], "int8")) == "MaskedTensor([[ 1 --]\n              [30  4]], dtype=int8)"
    )
    assert repr(mt.zeros((0, 2))) == "MaskedTensor([], shape=(0, 2), dtype=float64)"
    assert repr(mt.unspecified(2000)) == "MaskedTensor([-- -- -- ... -- -- --], shape=(2000,), dtype=float64)"
    assert f"{mt.asarray(2 / 3):.2f} {mt.asarray(None):.2f}" == "0.67 --"
