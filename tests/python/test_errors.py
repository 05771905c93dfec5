"""Bad input raises what a user of NumPy would catch, with the call and the values in the message."""

import masked_tensor as mt
import numpy as np
import pytest
from numpy.exceptions import AxisError

CASES = [
    ("x + mt.ones(2)", mt.ShapeError, r"add: shapes \(2, 3\) and \(2\)"),
    ("x.reshape(4)", ValueError, "reshape"),
    ("mt.reshape(x.T, -1, copy=False)", ValueError, "copy=False"),
    ("x.sum(axis=2)", AxisError, "sum: axis 2"),
    ("mt.cumsum(x, 2)", AxisError, "axis 2"),
    ("mt.softmax(x, 2**40)", AxisError, "axis"),
    ("x.mean(axis=(0, 0))", ValueError, "twice"),
    ("x.mean(axis=0.5)", TypeError, "mean: expected an integer, but got float"),
    ("x.astype('uint8') + 300", OverflowError, "uint8 cannot hold 300"),
    ("x.astype(int) + 10**30", OverflowError, "cannot hold"),
    ("x + 10**400", OverflowError, "too large"),
    ("mt.asarray([300], 'uint8')", OverflowError, "300"),
    ("mt.arange(300, dtype='uint8')", OverflowError, "299"),
    ("mt.uniform(3, -1)", OverflowError, "cannot hold -1"),
    ("np.add(x, x, dtype=int)", TypeError, "cannot be cast"),
    ("np.add(x, 1, casting='safe')", TypeError, "casting"),
    ("x & x", TypeError, "bitwise_and: it does not take float64"),
    ("-(x > 0)", TypeError, "negative: it does not take bool"),
    ("x + 'a'", TypeError, "unsupported operand"),
    ("x + 1j", TypeError, "unsupported operand"),
    ("mt.asarray([1j])", TypeError, "not complex128"),
    ("mt.asarray('abc')", TypeError, "not <U3"),
    ("mt.asarray(object())", TypeError, "not object"),
    ("mt.asarray([object()])", TypeError, "not object"),
    ("mt.asarray([[1], [2, 3]])", ValueError, "inhomogeneous"),
    ("mt.asarray([[1], [2, None]])", ValueError, "inhomogeneous|shape"),
    ("mt.asarray(x, specified=[True, False])", ValueError, "broadcast"),
    ("mt.asarray(x, missing=x)", TypeError, "not float64"),
    ("mt.asarray(x, mask=x > 0)", TypeError, "mask"),
    ("mt.zeros((1,) * 17)", ValueError, "limit is 16"),
    ("mt.zeros(-1)", ValueError, "negative"),
    ("mt.arange(2**55) + 1", MemoryError, ""),
    ("mt.keep_where(x, x)", TypeError, "keep_where: expected a tensor of bool"),
    ("mt.gather(x, 0, x)", TypeError, "gather: expected a tensor of integers"),
    ("mt.fold_axis(x, 0, 4, mode='max')", ValueError, "'max' is not one of 'rescale', 'sum'"),
    ("mt.stack([])", ValueError, "stack"),
    ("mt.einsum('ij,jk', x, x)", ValueError, "shape"),
    ("mt.einsum('ij->k', x)", ValueError, "einsum"),
    ("x.to_device('gpu')", ValueError, "'gpu' is not 'cpu'"),
    ("x.to_device('cuda:99')", RuntimeError, "cuda:99"),
    ("mt.load('/no/such.npz')", FileNotFoundError, "/no/such.npz"),
    ("mt.save('/no/such/folder.npz', x)", FileNotFoundError, "folder.npz"),
    ("mt.load(__file__)", OSError, "neither"),
    ("bool(x)", ValueError, "6 elements"),
    ("float(x)", TypeError, r"shape \(2, 3\)"),
    ("list(x[0, 0])", TypeError, "no axes"),
    ("hash(x)", TypeError, "unhashable"),
    ("mt.MaskedTensor.__new__(mt.MaskedTensor) + 1", TypeError, "not been initialised"),
]


@pytest.mark.parametrize(("call", "kind", "message"), CASES)
def test_bad_input(call, kind, message):
    with pytest.raises(kind, match=message or None):
        eval(call, {**globals(), "x": mt.asarray(np.ones((2, 3)))})
