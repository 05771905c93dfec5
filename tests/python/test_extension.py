"""A user's own C++, bound through <mt/nanobind.hpp>: see extension.cpp."""

import weakref

import extension
import masked_tensor as mt
import numpy as np
import pytest
from support import TYPES, assert_same, with_gaps


@pytest.mark.parametrize("dtype", TYPES)
def test_each_type_finds_its_overload_and_is_not_copied(dtype):
    source = with_gaps((3, 4), dtype)[::-1].T
    for argument in [source, mt.asarray(source)]:
        result = extension.same(argument)
        assert_same(result, source)
        assert np.shares_memory(result.to_ma(copy=False), source)


def test_bfloat16_no_axes_no_elements_and_no_values():
    for x in [mt.asarray([1, None], mt.bfloat16), mt.asarray(2.5), mt.zeros((0, 3)), mt.unspecified(2), mt.ones(3)]:
        assert mt.identical(extension.same(x), x)


def test_a_list_finds_the_overload_of_its_own_type():
    assert extension.same([0.1, 70000.0]).tolist() == [0.1, 70000.0]


def test_arguments_are_converted_only_if_no_value_is_lost():
    assert extension.add([1, None], np.float32(0.5)).tolist() == [1.5, None]
    assert extension.total(np.ma.array([1, 999, 2], mask=[0, 1, 0])) == 3
    for argument in [[1.5], np.ones(2), np.array([999]), "abc", object(), np.ones(2, complex)]:
        with pytest.raises(TypeError, match="incompatible function arguments"):
            extension.total(argument)


def test_containers_and_optional_arguments():
    parts = [np.ma.array([5.0, 9.0], mask=[0, 1]), mt.asarray([3.0])]
    assert extension.extremes(parts) == (3, 5) and extension.extremes(parts, [7.0]) == (3, 7)


def test_its_writes_do_not_reach_the_caller():
    for source in [np.ones(2), mt.ones(2) * 1]:
        assert extension.zero_first(source).tolist() == [0, 1] and source.tolist() == [1, 1]


def test_lifetimes():
    source = np.arange(3.0)
    watch = weakref.ref(source)
    extension.keep(source)
    del source
    assert watch() is not None
    values = extension.keep(mt.zeros(0)).tolist()
    assert values == [0, 1, 2] and watch() is None

    before = extension.live_bytes()
    result = extension.add(np.ones(1000), 1)[::2]
    assert extension.live_bytes() >= before + 8000 and result.sum() == 1000
    del result
    assert extension.live_bytes() == before


def test_its_errors_are_the_packages():
    with pytest.raises(mt.ShapeError, match=r"\(2\) and \(3\)"):
        extension.add(np.ones(2), np.ones(3))
    with pytest.raises(mt.GapError):
        extension.total([None])
    with pytest.raises(IndexError):
        extension.zero_first(np.ones(0))


def test_it_works_inside_fuse_and_refuses_to_lose_a_gradient():
    assert mt.fuse(lambda: extension.add(mt.ones(1 << 18) * 2, 1)).sum() == 3 << 18
    with pytest.warns(UserWarning, match="gradient"), pytest.raises(TypeError):
        mt.grad(lambda x: extension.add(x, 1).sum(), mt.ones(2))
