"""Views and stacking."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import MASKED_TENSOR, TORCH
from expected import Expected
from torch.masked import masked_tensor


def draw_region(case, shape):
    def bound(extent):
        return None if case.chance(0.6) else case.integer(-extent - 2, extent + 2)

    return tuple(
        case.axis(extent)
        if extent and case.chance(0.25)
        else slice(bound(extent), bound(extent), case.choice(1, 1, 2, 3, -1, -2))
        for extent in shape[: case.integer(0, len(shape))]
    )


def with_extent(shape, axis, extent):
    shape = list(shape)
    shape[axis] = extent
    return tuple(shape)


def on_both_planes(function, x):
    """For the NumPy functions that drop a mask."""
    return Expected(function(x.values), function(x.specified))


@with_numpy("slice")
def sliced(case):
    x = case.tensor(case.shape())
    region = draw_region(case, x.shape)
    case.call(x, region=region)
    return x.ma[(*region, ...)]


@with_numpy("assign")
def assign(case):
    x = case.tensor(case.shape())
    region = draw_region(case, x.shape)
    values = case.tensor(case.broadcastable(x.values[region].shape))
    case.call(x, values, region=region)
    result = x.ma
    result[(*region, ...)] = values.ma
    return result


@with_numpy("reshape")
def reshape(case):
    x = case.tensor(case.shape())
    shape = case.random.permutation(x.shape).tolist()
    if shape and x.values.size and case.chance():
        shape[: case.integer(1, x.rank)] = [-1]
    case.call(x, shape=shape)
    return x.ma.reshape(shape)


@with_numpy("flatten", "contiguous")
def flatten(case):
    x = case.tensor(case.shape())
    case.call(x)
    return x.ma.ravel() if case.name == "flatten" else x.ma.copy()


@with_numpy("permute")
def permute(case):
    x = case.tensor(case.shape())
    order = case.random.permutation(x.rank).tolist()
    case.call(x, axes=order)
    return x.ma.transpose(order)


@with_numpy("transpose")
def transpose(case):
    x = case.tensor(case.shape(1))
    first, second = case.axis(x.rank), case.axis(x.rank)
    case.call(x, a=first, b=second)
    return x.ma.swapaxes(first, second)


@with_torch("transpose", types=MASKED_TENSOR)
def transpose_masked_tensor(case):
    x = case.tensor(case.shape(1))
    first, second = case.axis(x.rank), case.axis(x.rank)
    case.call(x, a=first, b=second)
    return masked_tensor(x.tensor, x.mask).transpose(first, second)


@with_numpy("unsqueeze")
def unsqueeze(case):
    x = case.tensor(case.shape())
    axis = case.axis(x.rank + 1)
    case.call(x, axis=axis)
    return np.ma.expand_dims(x.ma, axis)


@with_numpy("squeeze")
def squeeze(case):
    shape = case.shape(0, 3)
    axis = case.integer(0, len(shape))
    x = case.tensor((*shape[:axis], 1, *shape[axis:]))
    case.call(x, axis=axis)
    return x.ma.squeeze(axis)


@with_numpy("broadcast_to")
def broadcast_to(case):
    shape = case.shape()
    x = case.tensor(case.broadcastable(shape))
    case.call(x, shape=shape)
    return on_both_planes(lambda plane: np.broadcast_to(plane, shape), x)


@with_numpy("flip")
def flip(case):
    x = case.tensor(case.shape())
    axes = case.axes(x.rank)
    case.call(x, axis=axes)
    return np.flip(x.ma, axes)


@with_numpy("chunk", "split")
def pieces(case):
    x = case.tensor(case.shape(1))
    axis, parts = case.axis(x.rank), case.integer(1, 5)
    cuts = sorted(case.integer(0, x.shape[axis]) for _ in range(parts - 1))
    sizes = np.diff([0, *cuts, x.shape[axis]]).tolist()
    case.call(x, axis=axis, **({"parts": parts} if case.name == "chunk" else {"sizes": sizes}))
    return np.array_split(x.ma, parts if case.name == "chunk" else cuts, axis)


@with_torch("unbind", types=TORCH)
def unbind(case):
    shape = case.shape(0, 3)
    axis = case.integer(0, len(shape))
    x = case.tensor((*shape[:axis], case.integer(0, 4), *shape[axis:]))
    case.call(x, axis=axis)
    return list(map(Expected, x.tensor.unbind(axis), x.mask.unbind(axis)))


def draw_parts(case, shape, axis):
    others = (with_extent(shape, axis, case.integer(0, 5)) for _ in range(case.integer(0, 3)))
    return [case.tensor(part) for part in [shape, *others][:: case.choice(1, -1)]]


@with_numpy("stack")
def stack(case):
    shape = case.shape(0, 3)
    parts, axis = [case.tensor(shape) for _ in range(case.integer(1, 4))], case.axis(len(shape) + 1)
    case.call(*parts, axis=axis)
    return np.ma.stack([part.ma for part in parts], axis)


@with_numpy("cat")
def cat(case):
    shape = case.shape(1)
    axis = case.axis(len(shape))
    parts = draw_parts(case, shape, axis)
    case.call(*parts, axis=axis)
    return np.ma.concatenate([part.ma for part in parts], axis)


@with_torch("cat", types=MASKED_TENSOR)
def cat_masked_tensors(case):
    shape = case.shape(1)
    axis = case.axis(len(shape))
    parts = draw_parts(case, shape, axis)
    case.call(*parts, axis=axis)
    return torch.cat([masked_tensor(part.tensor, part.mask) for part in parts], axis)


@with_numpy("hstack", "vstack")
def hstack_and_vstack(case):
    shape = case.shape()
    if len(shape) > (case.name == "vstack"):
        parts = draw_parts(case, shape, int(case.name == "hstack" and len(shape) > 1))
    else:
        parts = [case.tensor(shape) for _ in range(case.integer(1, 3))]
    case.call(*parts)
    return getattr(np.ma, case.name)([part.ma for part in parts])


@with_torch("stack_padded", types=TORCH)
def stack_padded(case):
    # pad_sequence pads only the first axis.
    parts = draw_parts(case, case.shape(1, 3), 0)
    case.call(*parts)
    planes = [part.tensor for part in parts], [part.mask for part in parts]
    return Expected(*(torch.nn.utils.rnn.pad_sequence(plane, batch_first=True) for plane in planes))


@with_numpy("pad")
def pad(case):
    x = case.tensor(case.shape(1))
    widths = case.random.integers(0, 2 if case.is_large else 4, (x.rank, 2))
    number = case.choice(None, case.number())
    case.call(x, before=widths[:, 0].tolist(), after=widths[:, 1].tolist(), value=number)
    values = np.pad(x.values, widths, constant_values=number or 0)
    return Expected(values, np.pad(x.specified, widths, constant_values=number is not None))


@with_numpy("roll")
def roll(case):
    x = case.tensor(case.shape(1))
    axis, shift = case.axis(x.rank), case.integer(-300, 300)
    case.call(x, axis=axis, shift=shift)
    return np.roll(x.ma, shift, axis)
