"""The whole jobs as a PyTorch user would write them by hand, on pairs of data and mask."""

from __future__ import annotations

import numpy as np
import torch
from torch.nn import functional

from .answers import Masked
from .jobs import PATCH, stddev_from_sums
from .torch_formulas import BY_HAND, NAN, Pair, counted, filled, formula, mean, numbers

__all__ = ["BY_HAND", "layer_norm_and_gelu", "median_by_sorting"]


def median_by_sorting(x: torch.Tensor, axis: int) -> torch.Tensor:
    """Of NaN-coded data. `nanmedian` gives the lower of two middle values, which would clip other pixels."""
    count = (x == x).sum(axis, keepdim=True)
    ordered = x.sort(axis).values
    return (ordered.gather(axis, (count - 1).clamp(min=0) // 2) + ordered.gather(axis, count // 2)).squeeze(axis) / 2


def centred(x: Pair) -> torch.Tensor:
    """Less its mean along axis 0, and 0 at gaps."""
    return filled(Pair(x.data - mean(x, 0)[0], x.mask))


@formula("rmse")
def rmse(a, b):
    squares, mask = mean(Pair((a.data - b.data).square_(), a.mask & b.mask), 1)
    return squares.sqrt(), mask


@formula("vegetation")
def vegetation(infrared, red):
    total = infrared.data + red.data
    return (infrared.data - red.data).div_(total), infrared.mask & red.mask & (total > 0.2)


@formula("humidity")
def humidity(air, dew_point):
    def vapour_pressure(celsius):
        return (17.67 * celsius).div_(celsius + 243.5).exp_().mul_(6.112)

    return vapour_pressure(dew_point.data).mul_(100).div_(vapour_pressure(air.data)).clamp_(
        0, 100
    ), air.mask & dew_point.mask


@formula("standardise")
def standardise(x):
    departure = centred(x)
    return departure / (departure.square().sum(0) / counted(x.mask, 0)).sqrt(), x.mask


@formula("trend")
def trend(x, time):
    times = centred(Pair(time.expand_as(x.data), x.mask))
    return (centred(x) * times).sum(0) / times.square().sum(0), x.mask.any(0)


@formula("anomaly")
def anomaly(sea, _month, latitude):
    """The months come in order, so a reshape can group them."""
    departure = centred(Pair(*(plane.unflatten(0, (-1, 12)) for plane in sea))).flatten(0, 1)
    weights = latitude[:, 0].cos()
    total = (counted(sea.mask, 2) * weights).sum(1)
    return (departure.sum(2) * weights).sum(1) / total, total > 0


@formula("clipped_stack", compiles=False)
def clipped_stack(frames):
    values = filled(frames, NAN)
    distance = (values - median_by_sorting(values, 0)).abs_()
    return mean(Pair(frames.data, distance <= 3 * 1.4826 * median_by_sorting(distance, 0)), 0)


@formula("patch_fill", compiles=False)
def unfold_and_fold(image):
    patches, known = functional.unfold(filled(image), PATCH), functional.unfold(image.mask.float(), PATCH)
    count = known.sum(1, keepdim=True)
    whole = patches.addcmul_(1 - known, patches.sum(1, keepdim=True) / count.clamp(min=1))
    slots = functional.fold(count.clamp(max=1).expand_as(whole), image.data.shape[2:], PATCH)
    return torch.where(image.mask, image.data, functional.fold(whole, image.data.shape[2:], PATCH) / slots), slots > 0


def layer_norm_and_gelu(x: torch.Tensor, gain: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
    return functional.gelu(functional.layer_norm(x, gain.shape, gain, bias))


@formula("norm_gelu")
def padding_too(x, gain, bias):
    return layer_norm_and_gelu(x.data, gain, bias), x.mask


@formula("norm_gelu", compiles=False)
def packed_rows(x, gain, bias):
    rows, places = x.data.flatten(0, 1), x.mask[..., 0].flatten().nonzero()[:, 0]
    packed = layer_norm_and_gelu(rows.index_select(0, places), gain, bias)
    return torch.empty_like(rows).index_copy_(0, places, packed).view_as(x.data), x.mask


@formula("entropy")
def entropy(logits):
    # Not infinity, whose product with 0 is NaN.
    logs = filled(logits, -1e30).div_(0.7).log_softmax(1)
    return -logs.exp().mul_(logs).sum(1), logits.mask.any(1)


def window_sums(x: torch.Tensor, length: int) -> torch.Tensor:
    running = x.cumsum(0)
    return torch.cat([running[:length], running[length:] - running[:-length]])


@formula("moving_mean", compiles=False)
def mean_by_running_sums(x, length):
    count = window_sums(x.mask.float(), length)
    return window_sums(filled(x), length) / count, count > 0


@formula("moving_stddev", compiles=False)
def stddev_by_running_sums(x, length):
    values = filled(x)
    return numbers(
        stddev_from_sums(torch, *(window_sums(each, length) for each in (x.mask.float(), values, values.square())))
    )


def odd_windows(x: Masked, length: int) -> np.ndarray:
    """Where the median is one of the values; see `odd_counts`."""
    count = x.mask.cumsum(0)
    return np.concatenate([count[:length], count[length:] - count[:-length]]) % 2 == 1


@formula("moving_median", compiles=False, compared=odd_windows)
def nanmedian_of_windows(x, length):
    padded = torch.cat([x.data.new_full((length - 1, *x.data.shape[1:]), NAN), filled(x, NAN)])
    return numbers(padded.unfold(0, length, 1).nanmedian(-1).values)
