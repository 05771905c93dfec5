import masked_tensor as mt
import numpy as np
import pytest
from support import tensor

pytestmark = pytest.mark.any_device


def test_a_gradient_has_its_arguments_gaps_and_type():
    gradient = mt.grad(mt.mean, tensor([1, None, 3], "float32"))
    assert mt.identical(gradient, tensor([0.5, None, 0.5], "float32"))


def test_several_arguments_and_lists():
    a, b, c = tensor(2.0), tensor([3.0, None]), tensor([5.0, 7.0])
    value, da, (db, dc) = mt.value_and_grad(lambda a, pair: mt.sum(a * pair[0] * pair[1]), a, [b, c])
    assert [each.tolist() for each in (value, da, db, dc)] == [30, 15, [10, None], [6, 0]]
    assert mt.grad(mt.sum, [1.0, 2.0]).tolist() == mt.grad(mt.sum, np.ones(2)).tolist() == [1, 1]


@pytest.mark.parametrize(
    "call",
    [
        *[
            "x[[0, 1, 1], [2, 0, 0]]",
            "x[x > 1]",
            "x[None, :, [0, 2]]",
            "np.einsum('ij,kj->ik', x, x)",
            "mt.nanmean(x, 0)",
        ],
        *[
            "mt.logaddexp(x, x[0, 0])",
            "np.pad(x, 1, 'edge')",
            "np.diff(x)",
            "mt.var(x, correction=0.5)",
            "np.clip(x, 1, 3)",
        ],
        *["written(x, ([0, 1], [0, 0]))", "written(x, x > 2)", "written(x, 0)", "mt.asarray([x[0, 0], 1.0, x[1, 1]])"],
        *["np.add.reduce(x)", "x * tensor(np.arange(3, dtype='int32'))", "mt.fuse(pow, x.copy(), 2)", "scaled(x)"],
    ],
)
def test_against_differences(call):
    def written(x, key):
        y = x * x
        y[key] = x[1, 0] * 3
        return y

    def scaled(x):
        y = x.copy()
        y *= x
        return y

    def loss(x):
        return mt.sum(mt.sin(eval(call, globals(), {"x": x, "written": written, "scaled": scaled})))

    x = tensor([[0.5, None, 1.5], [2.5, 3.5, 0.7]])
    steps = [tensor(step.reshape(2, 3)) for step in 1e-6 * np.eye(6)]
    expected = [float(loss(x + step) - loss(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(mt.grad(loss, x).filled(0).ravel(), expected, atol=1e-6)


def test_vjp_and_second_derivatives():
    y, pull = mt.vjp(mt.square, tensor([1.0, None, 3.0]))
    assert (y.tolist(), pull(tensor([1, 1, None])).tolist(), pull(y).tolist()) == (
        [1, None, 9],
        [2, None, 0],
        [2, None, 54],
    )
    assert mt.grad(lambda x: mt.grad(lambda x: x**3, x), tensor(2.0)) == 12


def test_a_rule_of_your_own():
    def cube(x):
        constant = mt.stop_gradient(x)
        y = tensor(constant.to_ma() ** 3)
        return mt.with_gradient(y, lambda dy: dy * 3 * constant**2, x)

    assert mt.grad(lambda x: cube(x).sum(), tensor([2.0, None])).tolist() == [12, None]
    with pytest.raises(ZeroDivisionError):
        mt.grad(lambda x: mt.with_gradient(mt.stop_gradient(x), lambda dy: 1 / 0, x), tensor(1.0))


@pytest.mark.parametrize(
    "leave",
    [
        np.asarray,
        np.deg2rad,
        np.sinc,
        mt.MaskedTensor.to_ma,
        lambda x: mt.nextafter(x, 0),
        lambda x: x.filled(x[0]),
        lambda x: mt.pad(x, 1, 1, x[0]),
        lambda x: mt.linspace(x[0], 3, 2),
    ],
)
def test_no_gradient_is_lost_in_silence(leave):
    with pytest.raises(ValueError, match="no gradient"):
        mt.grad(lambda x: mt.sum(leave(x)), mt.ones(2))


def test_bad_arguments():
    with pytest.raises(TypeError, match="int64"):
        mt.grad(mt.sum, tensor([1, 2]))
    with pytest.raises(TypeError, match="not a float"):
        mt.grad(lambda x: x.sum().item(), tensor([1.0]))
    with pytest.raises(mt.ShapeError, match="one element"):
        mt.grad(mt.exp, tensor([1.0, 2.0]))
