"""NumPy's functions give the right answer for a tensor with gaps, or raise."""

import masked_tensor as mt
import numpy as np
import pytest
from support import assert_same, with_gaps

SOURCE = with_gaps((4, 5), seed=3)
W = np.arange(1.0, 6)

# Each call of NumPy's on a tensor, and the same by numpy.ma if that is spelled otherwise.
CALLS = {
    **dict.fromkeys(
        ["np.sum(x, 0)", "np.mean(x, axis=1, dtype='float32', keepdims=True)", "np.amax(x, 1)", "np.ptp(x, 0)"]
    ),
    **dict.fromkeys(["np.std(x, 0, ddof=1)", "np.cumsum(x)", "np.argmin(x, 1)", "np.around(x, 1)", "np.clip(x, 2, 5)"]),
    **dict.fromkeys(["np.transpose(x)", "np.ravel(x)", "np.swapaxes(x, 0, 1)", "np.atleast_2d(x[0])", "np.diff(x)"]),
    **dict.fromkeys(["np.average(x, 1, W)", "np.concatenate([x, x], 1)", "np.append(x, x[0])", "np.median(x, 0)"]),
    **dict.fromkeys(["np.dot(x, W)", "np.outer(x[0], W)", "np.where(W > 2, x, 0)", "np.sort(x, 0, kind='stable')"]),
    **dict.fromkeys(["np.hstack([x, x])", "np.copy(x)", "np.arctan2(x, W)", "np.add.reduce(x)"]),
    "np.multiply.outer(x, W)": "x[..., None] * W",
    "np.add.accumulate(x, 1)": "x.cumsum(1)",
    "np.percentile(x, 50, 1)": "np.median(x, 1)",
    "np.unique(x.round())": "np.unique(x.round()).compressed()",
    "np.split(x, [1, 3])[1]": "x[1:3]",
    "np.array_split(x, 2, 1)[1]": "x[:, 3:]",
    "np.nan_to_num(x, nan=-1)": "x.filled(-1)",
    "np.fmax(x, W)": "np.maximum(x.filled(0), W)",
    "np.cov(x[0], x[0], bias=True)[0, 1]": "x[0].var()",
    # These have no rule of their own, and run on the specified elements.
    "np.deg2rad(x)": "x * (numpy.pi / 180)",
    "np.divmod(x, 2)[1]": "x % 2",
    "np.rint(x)": "x.round()",
    "np.gcd(x.astype(int), 6)": "np.array(numpy.gcd(x.data.astype(int), 6), mask=x.mask)",
}


@pytest.mark.parametrize("call", CALLS)
def test_against_numpy_ma(call):
    expected = eval(CALLS[call] or call, {"np": np.ma, "numpy": np, "x": SOURCE, "W": W})
    assert_same(eval(call, {"np": np, "x": mt.asarray(SOURCE), "W": W}), expected, 1e-6, check_type=False)


def test_answers_that_are_no_tensor():
    x = mt.asarray([1, None, 3, 3])
    assert (np.shape(x), np.ndim(x), np.size(x), np.result_type(x, np.float32)) == ((4,), 1, 4, float)
    assert np.histogram(x, 2)[0].tolist() == [1, 2] and np.histogram(x, 2, weights=[5, 5, None, 2])[0].tolist() == [
        5,
        2,
    ]
    assert np.array_equal(x, x) and np.allclose(x, x + 1e-9)
    assert not np.array_equal(x, x.filled(0)) and not np.allclose(x, x.filled(0))
    assert [each.tolist() for each in np.unique(x, True, True, True)] == [[1, 3], [0, 2], [0, None, 1, 1], [1, 2]]


def test_a_ufunc_of_whole_lines_gets_nan_for_gaps():
    for dtype in [float, int]:
        assert str(np.matvec(mt.asarray([[1, 2], [3, None]], dtype), np.ones(2))) == "[ 3. nan]"


@pytest.mark.parametrize(
    ("dtype", "fraction_bits", "exponent"),
    [("float16", 10, 15), ("bfloat16", 7, 127), ("float32", 23, 127), ("float64", 52, 1023)],
)
def test_nan_to_num_gives_the_largest_value_of_the_type(dtype, fraction_bits, exponent):
    largest = (2 - 2.0**-fraction_bits) * 2.0**exponent
    assert np.nan_to_num(mt.asarray([np.inf, -np.inf, mt.na], dtype)).tolist() == [largest, -largest, 0]


def test_out():
    x, plain, masked = mt.asarray([1.0, None]), np.zeros(2), np.ma.zeros(2)
    target = mt.zeros((1, 2))
    assert np.add(x, 1, out=target) is target and target.tolist() == [[2, None]]
    plain += x
    np.cumsum(x, out=masked)
    assert str(plain) == "[ 1. nan]" and masked.tolist() == [1, None]
    with pytest.raises(TypeError):
        np.add(x, 1, out=mt.zeros(2, int))


@pytest.mark.parametrize(
    "call",
    [
        "np.linalg.det(x)",
        "np.fft.fft(x)",
        "np.trapezoid(x)",
        "np.kron(x, x)",
        "np.subtract.reduce(x)",
        "np.partition(x, 1)",
        "np.column_stack(mt.topk(x, 2))",
    ],
)
def test_a_function_with_no_rule_takes_only_a_tensor_with_no_gaps(call):
    values = np.array([[1.0, 2], [4, 3]])
    np.testing.assert_array_equal(*(eval(call, globals(), {"x": x}) for x in (mt.asarray(values), values)))
    with pytest.raises(TypeError, match="no rule for the gaps"):
        eval(call, globals(), {"x": mt.asarray(values, specified=values > 1)})


@pytest.mark.parametrize(
    "call",
    [
        *["np.add(x, 1, where=x > 0)", "np.add.at(x, 0, 1)", "np.sum(x, initial=3)", "np.mean(x, where=[True, False])"],
        *["np.reshape(x, 2, order='F')", "np.ravel(x, 'F')", "np.quantile(x, 0.5, method='lower')", "np.copyto(x, 0)"],
        *["np.take(x, 5, mode='wrap')", "np.pad(x, 1, 'mean')", "np.put(x, 0, 5)", "np.average(x, returned=True)"],
    ],
)
def test_an_option_is_never_ignored(call):
    x = mt.asarray([1.0, 2.0])
    with pytest.raises((TypeError, ValueError)):
        eval(call)
    assert x.tolist() == [1, 2]
