"""The library's own calls reach the right C++ with every keyword. The values are worked out by hand."""

import math
import pickle
import re
from pathlib import Path

import masked_tensor as mt
import numpy as np
import pytest
from support import DEVICE, nan_coded, tensor

pytestmark = pytest.mark.any_device
_ = None
CASES = {
    "average(x, t([1, 5, 3, 0, 0, 0]))": 2.5,
    "average(x, t([1, 5, 3, 0, 0, 0]), 0, keepdims=True, min_count=4)": [_],
    "norm(x, p=1)": 13,
    "logsumexp(x[:3], keepdims=True)": [math.log(math.e + math.e**3)],
    "stddev(x, ddof=1)": math.sqrt(52 / 3),
    "sum(x, min_count=4)": _,
    "quantiles(x, [0, 0.25])": [1, 2],
    "cov(t([[1, 2, 3, _], [2, 4, 6, 9]]), ddof=0)[0]": [2 / 3, 4 / 3],
    "corrcoef(t([[1, 2, 3, _], [6, 4, 2, 9]]))[0]": [1, -1],
    "polyfit(t([0, 1, 2, 3, 4, 8]), x, 1)": [1, 1],
    "lstsq(t([[1], [1], [3], [1], [1], [9]]), x)": [1],
    "topk(x, 4).indices": [5, 2, 0, _],
    "topk(x, 1, descending=False).values": [1],
    "keep_top_k(x, 2)": [_, _, 3, _, _, 9],
    "keep_top_p(x, 0.5)": [_, _, _, _, _, 9],
    "sample(x, t(0.2))": 2,
    "bin_labels(x, t([0, 2, 4]))": [0, _, 1, _, _, _],
    "histogram(x, t([0, 4, 10]))": [2, 1],
    "rankdata(-x, 0)": [3, _, 2, _, _, 1],
    "sigma_clip(x, sigma=1.5, max_iterations=1, robust=True)": [1, _, 3, _, _, _],
    "cummin(-x, 0) - cummax(x, 0)": [-2, _, -6, _, _, -18],
    "fill_forward(x, 0) + 10 * fill_backward(x, 0)": [11, 31, 33, 93, 93, 99],
    "fill_forward_at_most(x, 0, 1)": [1, 1, 3, 3, _, 9],
    "fill_backward_at_most(x, 0, 1)": [1, 3, 3, _, 9, 9],
    "interpolate(x, 0)": [1, 2, 3, 5, 7, 9],
    "interpolate(x, 0, max_gap=1, coordinates=t([0, 3, 4, 5, 6, 7]))": [1, 2.5, 3, _, _, 9],
    "ewm_mean(x[:3], 0, 0.5)": [1, _, 2.6],
    "softmax(log(x), 0) * 13": [1, _, 3, _, _, 9],
    "exp(log_softmax(log(x), 0)) * 13": [1, _, 3, _, _, 9],
    "count_by(x, 0, labels, 3)": [2, 1, 0],
    "sum_by(x, 0, labels, 3, min_count=2)": [4, _, _],
    "mean_by(x, 0, labels, 3)": [2, 9, _],
    "var_by(x, 0, labels, 3, ddof=1)": [2, _, _],
    "amax_by(x, 0, labels, 3) - amin_by(x, 0, labels, 3)": [2, 0, _],
    "median_by(x, 0, labels, 3) + quantile_by(x, 0.25, 0, labels, 3)": [3.5, 18, _],
    "index_select(x, 0, t([2, _, 1]))": [3, _, _],
    "gather(x, 0, t([5, 0]))": [9, 1],
    "scatter(x, 0, t([0, 1, 1]), t([4, 5, 6]), 'add', include_self=False)": [4, 11, 3, _, _, 9],
    "scatter(x, 0, t([0]), na)": [_, _, 3, _, _, 9],
    "masked_scatter(x, x.missing, t([7, _, 8, 0]), allow_extra=True)": [1, 7, 3, _, 8, 9],
    "masked_select(x, labels == 0)": [1, _, 3],
    "masked_fill(x, labels == 1, 0)": [1, _, 3, 0, 0, 0],
    "compressed(hide_equal(hide_invalid(1 / (x - 1)), 0.5))": [0.125],
    "keep_where(x, labels == 0) + hide_where(x, x == 1)": [_, _, 6, _, _, _],
    "sequence_mask(t([1, _]), 2)": [[1, 0], [_, _]],
    "stack_padded([x[:1], x[2:4]])": [[1, _], [3, _]],
    "pad(x[:1], 1, 2)": [_, 1, _, _],
    "pad(x[:2], [1], [0], 7)": [7, 1, _],
    "pad(x[:1], 1, constant_values=(5, None))": [5, 1, _],
    "hstack([split(x, [1, 5])[0], chunk(x, 4)[3]])": [1, 9],
    "transpose(vstack([x[:2], x[2:4]]))": [[1, 3], [_, _]],
    "outer(x[:2], x[5:])": [[9], [_]],
    "mean(rolling(x, 0, 3, center=True), -1)": [1, 2, 3, 3, 9, 9],
    "fold_axis(unfold_axis(x, 0, 4, 2), 0, 6, 2, 'sum')": [1, _, 6, _, _, 9],
    "unfold(x[None, :3], 2, stride=2, padding=1, pad_value=0)": [[0, _], [1, 3]],
    "unfold(x[None, :3], 2, dilation=2)": [[1], [3]],
    "fold(t([[1, 2], [_, 4]]), 3, 2)": [[1, 4, 4]],
    "fold(t([[1, 2], [3, 4]]), 3, 2, mode='mean', min_count=2)": [[_, 2.5, _]],
    "avg_pool(x[None], 3)": [[2, 9]],
    "max_pool(x[None], 2, stride=3, padding=1)": [[1, 3, 9]],
    "partial_conv(x[None], t([[[1, 1, 1]]]), stride=3)": [[6, 27]],
    "convolve(x, t([1, 1, 1]), mode='sum', boundary='wrap')": [10, 4, 3, 3, 9, 10],
    "convolve(x, t([1, 1, 1]), 0, min_weight=0.5)": [_, 6, _, _, _, _],
    "gaussian_filter(x[:3], 0.3, boundary=['gaps'])": [1, 2, 3],
    "scaled_dot_product_attention(0 * v, v, v, causal='top_left')": [[2], [3], [4]],
    "scaled_dot_product_attention(v[:1], v, v, allowed=t([True, True, False]), scale=0)": [[3]],
    "scaled_dot_product_attention(0 * v[:1], v, v, bias=t([_, 0, 0]))": [[5]],
    "rsqrt(x[5]) + sigmoid(x[0] - 1) + erf(x[0]) + erfc(x[0])": 1 / 3 + 1.5,
}


@pytest.mark.parametrize("call", CASES)
def test_a_call(call):
    inputs = {"x": tensor([1.0, _, 3, _, _, 9]), "labels": tensor([0, 0, 0, 1, 1, 1]), "v": tensor([[2.0], [4], [6]])}
    found = eval(call, {**vars(mt), **inputs, "t": tensor, "_": None})
    assert found.device == DEVICE
    np.testing.assert_allclose(nan_coded(found), np.array(CASES[call], float), atol=1e-12, strict=True)
    assert not mt.any(mt.isnan(found) & found.specified)


def test_every_call_of_the_manual_is_there():
    page = (Path(__file__).parents[2] / "docs/operations.md").read_text()
    cells = [
        row.split("|")[1] for table in re.findall(r"\| Calls \|.*\n((?:\|.*\n)+)", page) for row in table.splitlines()
    ]
    absent = {name for cell in cells for name in re.findall(r"`(\w+)`", cell) if not hasattr(mt, name)}
    python_page = (Path(__file__).parents[2] / "docs/python.md").read_text()
    assert {name for name in absent if f"`{name}`" not in python_page} == set()


def test_every_function_can_be_pickled():
    for name in dir(mt):
        if callable(function := getattr(mt, name)) and name[0].islower():
            assert pickle.loads(pickle.dumps(function)) is function


def test_random_numbers_depend_on_the_seed_and_the_position():
    assert mt.identical(mt.uniform((2, 3), 7).ravel(), mt.uniform(8, 7)[:6])
    assert not mt.identical(mt.uniform(6, 7), mt.uniform(6, 2**64 - 1))
    x = mt.normal(10_000, 1, mt.float32, device=DEVICE)
    assert x.dtype == mt.float32 and abs(x.mean()) < 0.05 and abs(x.std() - 1) < 0.05


def test_an_accumulator_merges_and_pickles():
    first, second = (mt.Accumulator(mt.int8, 0, device=DEVICE) for _ in range(2))
    first.add(tensor([[1, _, _], [3, 4, _]], "int8"))
    second = pickle.loads(pickle.dumps(second))
    second.add(tensor([[5, _, _]], "int8"))
    first.merge(pickle.loads(pickle.dumps(second)))
    results = [first.count(), first.sum(min_count=2), first.mean(), first.var(ddof=1), first.amin(), first.amax()]
    assert [x.tolist() for x in results] == [[3, 1, 0], [9, _, _], [3, 4, _], [4, _, _], [1, 4, _], [5, 4, _]]
    with pytest.raises(TypeError, match="holds float64"):
        first.add(tensor([[1.0, 2, 3]]))


def test_files(tmp_path):
    x = tensor([[1, _], [3, 4]], "int16")
    mt.save(tmp_path / "x.npz", x)
    assert np.ma.array(**np.load(tmp_path / "x.npz")).tolist() == x.tolist()
    assert mt.identical(mt.load(tmp_path / "x.npz"), x.to_device("cpu"))
    assert mt.load(str(tmp_path / "x.npz"), mt.float32).dtype == mt.float32
    assert mt.load_member(tmp_path / "x.npz", "mask").tolist() == x.missing.tolist()
    np.save(tmp_path / "y.npy", np.arange(3, dtype="uint8"))
    assert mt.identical(mt.memory_map(tmp_path / "y.npy"), mt.arange(3, dtype=mt.uint8))


def test_fuse_stores_no_temporary():
    x = mt.uniform(1 << 20, 0)

    def job(scale):
        y = mt.exp(x * scale) + 1
        return y.mean(), mt.memory_use().live

    before = mt.memory_use().live
    mean, live = mt.fuse(job, scale=2)
    assert live - before < x.nbytes // 8 < job(2)[1] - before
    assert float(mean) == pytest.approx(np.exp(np.asarray(x) * 2).mean() + 1)


def test_fuse_that_raises_leaves_its_tensors_whole():
    kept = []
    with pytest.raises(KeyError):
        mt.fuse(lambda: (kept.append(mt.ones(1 << 18) * 2), {}[0]))
    assert kept[0].sum() == 1 << 19
