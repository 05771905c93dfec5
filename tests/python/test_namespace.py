"""The array API's namespace: its names and parameters against array-api-strict, and its results against NumPy's."""

import inspect
import re

import array_api_strict
import masked_tensor as mt
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import DEVICE, TYPES, assert_same, masked_arrays, tensor

# The warnings are NumPy's, of too few values.
pytestmark = [pytest.mark.any_device, pytest.mark.filterwarnings("ignore::RuntimeWarning")]

NOT_REAL_OR_NOT_MAIN = {"complex64", "complex128", "fft", "linalg", "Device"}
STANDARD = [name for name in array_api_strict.__all__ if name not in NOT_REAL_OR_NOT_MAIN and "trict" not in name]


def parameters(function):
    """A native function has its signature on the first line of its docstring."""
    if inspect.isfunction(function):
        return set(inspect.signature(function).parameters)
    return set(re.findall(r"(\w+):", function.__doc__.splitlines()[0]))


def test_it_has_every_name_and_keyword_of_the_standard():
    assert mt.__array_api_version__ == array_api_strict.__array_api_version__
    for name in STANDARD:
        ours, theirs = getattr(mt, name), getattr(array_api_strict, name)
        if inspect.isfunction(theirs) and not name.startswith("_"):
            named = [
                each for each in inspect.signature(theirs).parameters.values() if each.kind.name.endswith("KEYWORD")
            ]
            named += [
                each for each in inspect.signature(theirs).parameters.values() if each.kind.name == "KEYWORD_ONLY"
            ]
            assert {each.name for each in named} <= parameters(ours), name
    members = {name for name in dir(array_api_strict.asarray(1)) if not re.match(r"_[a-z]", name)}
    assert members - set(dir(mt.MaskedTensor)) <= {"__buffer__", "__annotations__"}


def test_every_public_name_is_documented_and_none_is_called_mask():
    for name in dir(mt):
        if callable(function := getattr(mt, name)) and name[0].islower():
            assert function.__doc__ and "mask" not in parameters(function), name
    assert not hasattr(mt.asarray(1), "mask")


MOVES = """
xp.permute_dims(x, (2, 0, 1)); xp.moveaxis(x, (0, 1), (2, 0)); xp.matrix_transpose(x); x.T; x.mT; x.swapaxes(0, 2)
xp.reshape(x, (4, -1)); x.reshape(2, -1); x.ravel(); xp.expand_dims(x, axis=(0, -1)); xp.squeeze(x[:1], axis=0)
xp.flip(x); xp.flip(x, axis=1); xp.roll(x, 5); xp.roll(x, (1, -2), axis=(0, 2)); xp.tile(x, (2, 1, 1, 2))
xp.repeat(x, 2); xp.repeat(x, [2, 0, 1], axis=1); xp.concat([x, x], axis=1); xp.concat([x, x[0]], axis=None)
xp.stack([x, x], axis=-1); xp.unstack(x, axis=1)[2]; xp.broadcast_to(x[:, :1], (2, 2, 5, 4))
xp.broadcast_arrays(x[:1], x[..., :1])[1]; xp.meshgrid(x[0, 0], x[0, :, 0], x[:, 0, 0])[0]
xp.meshgrid(x[0, 0], x[0, :, 0], indexing='ij')[1]; xp.take(x, [[3, -1]], axis=2); xp.take(x, [7, 0])
xp.take_along_axis(x, np.array([[[2], [0]]]), axis=1); xp.tril(x, k=1); xp.triu(x, k=-1)
xp.lib.stride_tricks.sliding_window_view(x, (2, 3), axis=(1, 2)); xp.pad(x, ((0, 1), (4, 2), (1, 1)), mode='reflect')
xp.pad(x, 1, mode='edge'); xp.pad(x, (1, 2), mode='constant', constant_values=0); x.transpose(1, 0, 2)
"""


def calls(text):
    return re.split(r"; |\n", text.strip())


@pytest.mark.parametrize("call", calls(MOVES))
@given(masked_arrays((2, 3, 4)))
def test_values_and_gaps_move_together(call, x):
    data, missing = (eval(call, {"xp": np, "np": np, "x": each}) for each in (x.data, np.ma.getmaskarray(x)))
    for namespace in [mt, np]:
        assert_same(eval(call, {"xp": namespace, "np": np, "x": tensor(x)}), np.ma.array(data, mask=missing))


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max", "all", "any", "median", "count"])
@given(
    masked_arrays((2, 3, 4), st.sampled_from([each for each in TYPES if each != "float16"])),
    st.sampled_from([None, 1, -1, (0, 2)]),
    st.booleans(),
)
def test_reductions(name, x, axis, keepdims):
    expected = getattr(np.ma, name)(x.astype(float) if name == "median" else x, axis=axis, keepdims=keepdims)
    found = getattr(mt, name)(tensor(x), axis=axis, keepdims=keepdims)
    assert_same(found, expected, rtol=1e-5, check_type=False)
    assert found.dtype == (int if name == "count" else getattr(np, name)(np.ones(1, x.dtype)).dtype)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "var", "std", "min", "max", "median", "cumsum", "cumprod"])
@given(masked_arrays((3, 5), st.just("float64")), st.sampled_from([None, 0, 1]))
def test_reductions_that_skip_nan(name, x, axis):
    x[0, :2] = np.nan
    found = np.asarray(getattr(mt, "nan" + name)(tensor(x), axis=axis))
    np.testing.assert_allclose(found, getattr(np, "nan" + name)(x.filled(np.nan), axis=axis), atol=1e-12)


WITHOUT_GAPS = """
xp.argmax(x, axis=1); xp.argmin(x, keepdims=True); xp.sort(x, axis=0); xp.argsort(x, stable=True); xp.nonzero(x)[1]
xp.count_nonzero(x, axis=0); xp.cumulative_sum(x, axis=1, include_initial=True); xp.cumulative_prod(x[0])
xp.sum(x, dtype='int8'); xp.var(x, axis=0, correction=0.5); xp.std(x, correction=1)
xp.quantile(x.astype('float64'), [[0.2], [1]], axis=1); xp.diff(x, n=2, prepend=x[:, :1])
xp.diff(x, axis=0, append=x[0, 0]); xp.searchsorted(xp.sort(x[0]), x, side='right')
xp.searchsorted(x[0], x[1], sorter=xp.argsort(x[0])); xp.isin(x, x[0, :2]); xp.isin(x, x[:0], invert=True)
xp.sort(xp.unique_values(x)); xp.unique_counts(x).counts; xp.unique_all(x).indices
xp.unique_inverse(x).inverse_indices; x @ x.T; xp.matmul(x[0], x.T); xp.tensordot(x, x); xp.tensordot(x, x, axes=0)
xp.tensordot(x, x.T, axes=([0], [1])); xp.vecdot(x, x[0]); xp.vecdot(x, x, axis=-2); x[:, :0] @ x[:, :0].T
xp.sum(x[:0], axis=0); xp.prod(x[:0]); xp.all(x[:0]); xp.einsum('ij,kj', x, x); xp.einsum('ii->i', x[:, :3])
xp.einsum('...j,...j->...', x, x[0]); xp.einsum('ji', x); xp.einsum('ij,jk,k->i', x, x.T, x[:, 0])
xp.einsum('ij,i->', x, x[:1, 0]); xp.einsum('ij,ij->ji', x, x[:1]); xp.zeros_like(x); xp.ones_like(x, dtype='int8')
xp.full_like(x, 1); xp.astype(x, 'float32')
"""


@pytest.mark.parametrize("call", calls(WITHOUT_GAPS))
@given(masked_arrays((3, 4)))
def test_without_gaps_it_is_numpy(call, x):
    values = x.filled(1)
    expected = np.asarray(eval(call, {"xp": np, "x": values}))
    rtol = 8 * np.finfo(expected.dtype).eps if expected.dtype.kind == "f" else 0
    for namespace in [mt, np]:
        assert_same(eval(call, {"xp": namespace, "x": tensor(values)}), expected, rtol)


CREATION = """
arange(5); arange(2, 11, 3, dtype='uint8'); arange(5, -5, -2); arange(0, 1, 0.25); arange(3, 1)
arange(2**62, 2**62 + 2); arange(2**64 - 3, 2**64 - 1, dtype='uint64'); arange(-2, 2, dtype='float32')
linspace(0, 1, 5); linspace(0, 1, 0); linspace(2, 3, num=4, endpoint=False, dtype='float32'); eye(3)
eye(2, 4, k=1, dtype='bool'); eye(3, k=-5); zeros(()); ones((2, 0)); full((2,), True); full(3, 7)
full((1, 2), 0.5, dtype='float16'); full((2, 2), [1, 2]); asarray([[1, 2.5]]); asarray(True); asarray([])
asarray(range(3)); asarray([2**63]); asarray([np.float32(1), np.int8(2)])
"""


@pytest.mark.parametrize("call", calls(CREATION))
def test_creation(call):
    found = eval(f"mt.{call[:-1]}, device=DEVICE)")
    assert found.device == DEVICE
    assert_same(found, eval("np." + call))


def test_searching_with_gaps_and_nan():
    x = tensor([3, None, np.nan, 1, 3, np.nan])
    assert str(mt.sort(x, descending=True)) == "[nan nan  3.  3.  1.  --]"
    assert mt.argsort(x).tolist() == [3, 0, 4, 2, 5, None]
    found = mt.unique_all(x)
    assert (found.indices.tolist(), found.inverse_indices.tolist()) == ([3, 0, 2, 5], [1, None, 2, 0, 1, 3])
    assert found.counts.tolist() == mt.unique_counts(x).counts.tolist() == [1, 2, 1, 1]
    assert mt.unique(x).counts.tolist() == [1, 2, 2]
    assert mt.isin(x, [3, None, np.nan]).tolist() == [True, None, False, False, True, False]
    assert mt.searchsorted(mt.sort(x), [2, None, 9]).tolist() == [1, None, 3]
    assert mt.nonzero(x)[0].tolist() == [0, 2, 3, 4, 5]
    assert (mt.nanargmax(x), mt.count_nonzero(x[1:2]), mt.sum(x[1:2]).item_or("gap")) == (0, 0, "gap")


def test_numbers_and_mixed_types():
    assert mt.isin(tensor([2**53 + 1], "uint64"), tensor([-1, *range(2**53 - 20, 2**53 + 2)]))
    assert mt.searchsorted(tensor([0.1], "float32"), 0.1, side="right") == 1
    assert mt.clip(tensor([1, 5], "float32"), tensor([2.0, 2.0]), 3).dtype == mt.float32
    assert mt.concat([mt.ones(1, each) for each in ("int16", "uint16", "float32")]).dtype == mt.float32
    assert (round(tensor(2.5)), round(tensor(2.25), 1), divmod(tensor(7), 2), divmod(7, tensor(4))) == (
        2,
        2.2,
        (3, 1),
        (1, 3),
    )
    assert [mt.nansum(tensor([1, np.nan, None]), min_count=each).item_or(None) for each in (1, 2)] == [1, None]


@pytest.mark.parametrize(
    "call",
    calls("""
expand_dims(x, ()); squeeze(x); roll(x, (), ()); pad(x, 0); pad(x, 0, mode='edge'); diff(x, 0); real(x); positive(x)
clip(x); reshape(x, 2); flatten(x); broadcast_arrays(x)[0]; einsum('i', x)
sliding_window_view(x, (), ()); astype(x, float)
"""),
)
def test_no_call_gives_its_own_argument(call):
    x = tensor([1.0, 2.0])
    assert eval("mt." + call) is not x


def test_isin_of_many_values():
    x = tensor([3, None, 50, 7])
    assert mt.isin(x, 3 * np.arange(17)).tolist() == [True, None, False, False]
    assert mt.isin(x, 3 * np.arange(17), invert=True).tolist() == [False, None, True, True]


def test_products_take_the_terms_that_are_whole():
    a, b = tensor([[1, None, 2], [None, 3, None]]), tensor([10, None, 100])
    for product in [a @ b, mt.vecdot(a, b), mt.tensordot(a, b, 1), mt.einsum("ij,j", a, b)]:
        assert product.tolist() == [210, None]


def test_questions_about_types():
    info = mt.__array_namespace_info__()
    assert info.default_device() == "cpu" and DEVICE in info.devices()
    assert list(info.dtypes(kind="real floating")) == ["float32", "float64"]
    assert mt.isdtype(mt.bfloat16, ("bool", "real floating")) and not mt.isdtype(mt.uint8, ("signed integer", mt.int8))
    assert (mt.iinfo(mt.int8).min, mt.finfo(mt.float32).max) == (-128, float(np.finfo("float32").max))
    assert mt.zeros(1).__array_namespace__(api_version="2023.12") is mt
