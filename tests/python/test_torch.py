"""Beside PyTorch, which is too large for the environment of these tests. `./dev test slow` runs them in another."""

import multiprocessing
import weakref

import masked_tensor as mt
import numpy as np
import pytest

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    "name", ["bool", "uint8", "int16", "uint32", "int64", "float16", "bfloat16", "float32", "float64"]
)
def test_memory_is_shared_both_ways(name):
    source = torch.tensor([[0, 1, 1], [1, 0, 1]]).to(getattr(torch, name)).T
    x = mt.asarray(source, specified=torch.tensor([True, False]))
    assert x.dtype == getattr(mt, name) and x.tolist() == [[0, None], [1, None], [1, None]]
    back = torch.from_dlpack(x[:, 0])
    assert (back.data_ptr(), back.dtype, back.tolist()) == (source.data_ptr(), source.dtype, [0, 1, 1])


def test_memory_lives_as_long_as_its_last_user():
    source = np.arange(4.0)
    watch = weakref.ref(source)
    x = mt.from_dlpack(torch.from_dlpack(mt.asarray(source)))
    del source
    assert watch() is not None and x.sum() == 6
    del x
    assert watch() is None


def test_a_backward_view_is_copied():
    assert torch.from_dlpack(mt.arange(3)[::-1]).tolist() == [2, 1, 0]
    with pytest.raises(BufferError, match="backward"):
        torch.from_dlpack(mt.arange(3)[::-1], copy=False)


def test_a_sign_that_pytorch_keeps_apart():
    assert mt.asarray(torch.tensor([1 + 2j]).conj().imag).tolist() == [-2]


def test_what_would_be_lost_is_refused():
    with pytest.raises(BufferError, match="gaps"):
        torch.from_dlpack(mt.asarray([1.0, None]))
    with pytest.raises(BufferError, match="gradient"):
        mt.asarray(torch.ones(2, requires_grad=True))
    with pytest.raises(TypeError, match="cannot hold"):
        mt.asarray(torch.ones(2, dtype=torch.complex64))


@pytest.mark.filterwarnings("ignore:The PyTorch API of MaskedTensors")
def test_pytorchs_masked_tensor_keeps_its_gaps():
    source = torch.masked.masked_tensor(torch.tensor([1.0, 2.0]), torch.tensor([True, False]))
    assert mt.asarray(source).tolist() == [1, None]


def products(_):
    ones = np.ones((600, 600), "float32")
    return [float((x @ x).sum()) for x in (mt.asarray(ones), torch.from_numpy(ones), ones)]


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_threads_of_all_three_work_together_and_after_a_fork():
    assert products(0) == [600**3] * 3
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(products, range(2)).get(60) == [[600**3] * 3] * 2
