"""Unfolding, folding and pooling, against plain PyTorch with the mask carried beside the data."""

import math

import torch
from cases import LARGE_SIZE, with_torch
from elements import TORCH, mean_type
from expected import Expected, sum_error
from torch.nn import functional

FOLD_MODES = ["rescale", "sum", "mean", "strict"]


def draw_window(case, rank, max_dilation=2):
    """A window, and spatial extents that hold it once they are padded."""
    window = {
        "kernel": [case.integer(1, 3) for _ in range(rank)],
        "stride": [case.choice(1, 1, 2, 3) for _ in range(rank)],
        "padding": [case.choice(0, 0, 1, 2) for _ in range(rank)],
        "dilation": [case.integer(1, max_dilation) for _ in range(rank)],
    }
    spare = round((LARGE_SIZE / 2) ** (1 / rank)) if case.is_large else 0
    extents = [
        max(1, dilation * (kernel - 1) + 1 - 2 * padding) + spare + case.integer(0, 36 // rank**2)
        for kernel, _, padding, dilation in zip(*window.values())
    ]
    return window, tuple(extents)


def draw_leading(case):
    """The channels, with or without a batch."""
    return (2,) if case.is_large else (case.integer(1, 2), case.integer(1, 3))[case.integer(0, 1) :]


def in_two_axes(window):
    """The arguments of PyTorch's unfold and fold, which take exactly two spatial axes."""
    missing = 2 - len(window["kernel"])
    return {
        {"kernel": "kernel_size"}.get(name, name): [0 if name == "padding" else 1] * missing + extents
        for name, extents in window.items()
    }


def padded(tensor, window, value=0.0):
    return functional.pad(tensor, [width for width in reversed(window["padding"]) for _ in range(2)], value=value)


def unfolded(tensor, window, value):
    rank = len(window["kernel"])
    tensor = padded(tensor, window, value)
    return functional.unfold(tensor.unsqueeze(-2) if rank == 1 else tensor, **in_two_axes(window) | {"padding": 0})


@with_torch("unfold")
def unfold(case):
    window, extents = draw_window(case, case.integer(1, 2))
    # PyTorch unfolds only floating types, so the integers must be exact in double.
    x = case.tensor((*draw_leading(case), *extents), case.anything if case.is_floating else case.moderate)
    number = case.choice(None, case.number())
    case.call(x, pad_value=number, **window)
    specified = unfolded(x.mask.double(), window, number is not None) > 0
    return Expected(unfolded(x.double, window, number or 0), specified, case.type)


@with_torch("unfold_axis", types=TORCH)
def unfold_axis(case):
    x = case.tensor(case.shape(1, may_be_empty=False))
    axis = case.axis(x.rank)
    size, step = case.integer(1, min(x.shape[axis], 6)), case.integer(1, 4)
    case.call(x, axis=axis, size=size, step=step)
    return Expected(x.tensor.unfold(axis, size, step), x.mask.unfold(axis, size, step))


@with_torch("rolling", types=TORCH)
def rolling(case):
    x = case.tensor(case.shape(1, may_be_empty=False))
    axis, length, center = case.axis(x.rank), case.integer(1, 6), case.chance()
    case.call(x, axis=axis, length=length, center=center)
    before = length // 2 if center else length - 1

    def windows(tensor):
        padded_last = functional.pad(tensor.movedim(axis, -1), [before, length - 1 - before])
        return padded_last.movedim(-1, axis).unfold(axis, length, 1)

    return Expected(windows(x.tensor), windows(x.mask))


def check_fold(case, x, fold, **options):
    """Each mode is a formula in three of PyTorch's folds: of ones, of the mask, and of the specified values."""
    min_count = case.choice(1, 1, 1, 2)
    case.call(x, mode=case.variant, min_count=min_count, **options)
    slots, count = fold(torch.ones_like(x.double)), fold(x.mask.double())
    factor = {"rescale": slots / count, "mean": 1 / count}.get(case.variant, 1)
    specified = (count >= min_count) & ((count == slots) | (case.variant != "strict"))
    tolerance = sum_error(case.type, count) * fold(x.double_filled().abs()) * factor
    return Expected(fold(x.double_filled()) * factor, specified, mean_type(case.type), tolerance)


@with_torch(*(f"fold {mode}" for mode in FOLD_MODES))
def fold(case):
    window, extents = draw_window(case, case.integer(1, 2))
    image = torch.zeros(*draw_leading(case), *extents)
    x = case.tensor(tuple(unfolded(image, window, 0).shape), case.with_nan)

    def plain_fold(tensor):
        return functional.fold(tensor, (1, *extents)[-2:], **in_two_axes(window)).reshape(image.shape)

    return check_fold(case, x, plain_fold, output_size=extents, **window)


@with_torch(*(f"fold_axis {mode}" for mode in FOLD_MODES))
def fold_axis(case):
    shape = case.shape(1, 3, may_be_empty=False)
    axis = case.axis(len(shape))
    size, step = case.integer(1, min(shape[axis], 6)), case.integer(1, 4)
    x = case.tensor(tuple(torch.zeros(shape).unfold(axis, size, step).shape), case.with_nan)

    def plain_fold(tensor):
        return torch.ops.aten.unfold_backward(tensor, shape, axis % len(shape), size, step)

    return check_fold(case, x, plain_fold, axis=axis, length=shape[axis], step=step)


def draw_pooling(case, max_dilation):
    """The padding is applied beforehand, because PyTorch's pooling takes no more than half a kernel of it."""
    rank = case.integer(1, 3)
    window, extents = draw_window(case, rank, max_dilation)
    x = case.tensor((*draw_leading(case), *extents), case.with_nan)
    if case.chance(0.3):
        window["stride"] = []
    return x, window, rank


@with_torch("avg_pool")
def avg_pool(case):
    # PyTorch's has no dilation.
    (x, window, rank), min_count = draw_pooling(case, 1), case.choice(1, 1, 2)
    case.call(x, min_count=min_count, **window)

    def pool(tensor):
        return getattr(functional, f"avg_pool{rank}d")(padded(tensor, window), window["kernel"], window["stride"])

    taps, share = math.prod(window["kernel"]), pool(x.mask.double())
    tolerance = sum_error(case.type, taps) * pool(x.double_filled().abs()) / share
    specified = (share * taps).round() >= min_count
    return Expected(pool(x.double_filled()) / share, specified, mean_type(case.type), tolerance)


@with_torch("max_pool")
def max_pool(case):
    x, window, rank = draw_pooling(case, 2)
    case.call(x, **window)

    def pool(tensor, padding_value):
        function = getattr(functional, f"max_pool{rank}d")
        return function(
            padded(tensor, window, padding_value), window["kernel"], window["stride"], 0, window["dilation"]
        )

    return Expected(pool(x.double_filled(-math.inf), -math.inf), pool(x.mask.double(), 0) > 0, case.type)
