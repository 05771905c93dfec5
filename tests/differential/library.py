"""Calls the library through its Python package, on inputs that have random layouts and hostile hidden values."""

import importlib
import operator
import os

import masked_tensor as mt
import ml_dtypes
import numpy as np
from elements import special_values
from operand import Operand

DEVICE = os.environ.get("MT_TEST_DEVICE", "cpu")

# More than one, so that large cases are split on any machine.
mt.set_num_threads(3)


def assign(x, values, region):
    x[region] = values
    return x


def attention(query, key, value, bias=None, **options):
    return mt.scaled_dot_product_attention(query, key, value, bias=bias, **options)


def save(x, path):
    mt.save(path, x)
    return x


def load_netcdf(dtype, path, variable, region):
    """The extension is only there if the build found netCDF-C."""
    return getattr(importlib.import_module("netcdf_reader"), dtype)(path, variable, region)


# The operations that are not the package's function of the same name, with the tensors as its first arguments.
CALLS = {
    "add_in_place": operator.iadd,
    "assign": assign,
    "bitwise_not": operator.invert,
    "cast": lambda x, dtype: x.astype(dtype),
    "gather": lambda x, indices, axis: mt.gather(x, axis, indices),
    "index_select": lambda x, indices, axis: mt.index_select(x, axis, indices),
    "less_than_integer": lambda x, number: x < number,
    "load_netcdf": load_netcdf,
    "mask": lambda x: x.specified,
    "multiply_by_real": lambda x, number: x * number,
    "negate": operator.neg,
    "nonzero": mt.argwhere,
    "save": save,
    "scaled_dot_product_attention": attention,
    "scatter": lambda x, indices, source, axis, **options: mt.scatter(x, axis, indices, source, **options),
    "slice": lambda x, region: x[region],
    "subtract_from_integer": lambda x, number: number - x,
}
for joining in (mt.stack, mt.cat, mt.hstack, mt.vstack, mt.stack_padded):
    CALLS[joining.__name__] = lambda *parts, join=joining, **options: join(parts, **options)


def laid_out(random, values):
    """The same values, row-major or else transposed, stepped, flipped and at an odd offset."""
    if values.ndim == 0 or random.random() < 0.4:
        return values.copy()
    order = random.permutation(values.ndim)
    steps = random.choice([1, 1, 1, -1, 2, -2], values.ndim)
    shape = [values.shape[axis] * abs(step) for axis, step in zip(order, steps)]
    memory = np.ones(np.prod(shape) + 1, values.dtype)[1:].reshape(shape)
    view = memory[tuple(slice(None, None, step) for step in steps)].transpose(np.argsort(order))
    view[...] = values
    return view


def poisoned(random, x):
    """The stored values, with NaN and extremes in each slot that only gaps refer to."""
    shared = tuple(axis for axis in range(x.rank) if x.stored_values.shape[axis] != x.shape[axis])
    poison = random.choice(special_values(x.type), x.stored_values.shape)
    values = np.where(x.specified.any(shared, keepdims=True), x.stored_values, poison)
    return values.astype(ml_dtypes.bfloat16) if x.type == "bfloat16" else values


def with_mask(random, data, mask):
    """A view of a larger tensor, so that the mask has steps, offsets and flips even where it has been copied."""
    copies = random.choice([1, 1, 2])
    flipped = np.flatnonzero(random.random(data.ndim) < 0.2).tolist()
    planes = data[..., None], laid_out(random, np.stack([~mask, mask][-copies:], -1))
    data, mask = (np.flip(np.broadcast_to(plane, (*data.shape, copies)), flipped) for plane in planes)
    return mt.flip(mt.asarray(data, specified=mask)[..., -1], flipped)


def to_tensor(random, x):
    data = np.broadcast_to(laid_out(random, poisoned(random, x)), x.shape)
    if not x.specified.all() or random.random() < 0.3:
        data = with_mask(random, data, x.stored_mask)
    return mt.asarray(data, device=DEVICE, copy=random.random() < 0.25 or None)


def to_operand(tensor):
    array = tensor.to_ma()
    return Operand(tensor.dtype.name, array.data, ~array.mask)


def gradients(function, *tensors):
    """That of each floating input. The last tensor is the cotangent of the result."""
    *inputs, dy = tensors

    def of_floating(*watched):
        rest = iter(watched)
        return function(*(next(rest) if x.dtype.kind == "f" else x for x in inputs))

    return mt.vjp(of_floating, *(x for x in inputs if x.dtype.kind == "f"))[1](dy)


def call(random, name, inputs, options, pulls):
    """The results of an operation, or with `pulls` its gradients. An option that is None is left out."""
    tensors = [to_tensor(random, x) for x in inputs]
    given = {key: to_tensor(random, x) if isinstance(x, Operand) else x for key, x in options.items() if x is not None}

    def function(*arguments):
        return (CALLS.get(name) or getattr(mt, name))(*arguments, **given)

    results = gradients(function, *tensors) if pulls else function(*tensors)
    return list(map(to_operand, [results] if isinstance(results, mt.MaskedTensor) else results))
