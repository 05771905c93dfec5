"""Calls the library through the module that module.cpp defines."""

import ctypes

import numpy as np
from elements import EVERY, from_memory, holder, special_values, to_memory
from operand import Operand

Extents = ctypes.c_int64 * 16


class Array(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int64),
        ("rank", ctypes.c_int64),
        ("is_copied", ctypes.c_int64),
        ("data", ctypes.c_void_p),
        ("mask", ctypes.c_void_p),
        ("shape", Extents),
        ("data_strides", Extents),
        ("mask_strides", Extents),
    )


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
    return np.where(x.specified.any(shared, keepdims=True), x.stored_values, poison)


def strides_of(plane):
    return Extents(*(stride // plane.itemsize for stride in plane.strides))


def describe(random, x):
    data = np.broadcast_to(laid_out(random, to_memory(poisoned(random, x), x.type)), x.shape)
    mask = np.broadcast_to(laid_out(random, x.stored_mask), x.shape)
    has_mask = not x.specified.all() or random.random() < 0.3
    is_copied = random.random() < 0.25
    planes = data.ctypes.data, mask.ctypes.data if has_mask else None
    array = Array(EVERY.index(x.type), x.rank, is_copied, *planes, Extents(*x.shape), *map(strides_of, (data, mask)))
    return array, (data, mask)


def copy_plane(address, dtype, shape, strides):
    if 0 in shape:
        return np.empty(shape, dtype)
    first = np.frombuffer((ctypes.c_char * dtype.itemsize).from_address(address), dtype)
    return np.lib.stride_tricks.as_strided(first, shape, [stride * dtype.itemsize for stride in strides]).copy()


def copy_result(array):
    name, shape = EVERY[array.type], array.shape[: array.rank]
    dtype = np.dtype("uint16") if name == "bfloat16" else holder(name)
    data = copy_plane(array.data, dtype, shape, array.data_strides[: array.rank])
    mask = copy_plane(array.mask, np.dtype(bool), shape, array.mask_strides[: array.rank])
    return Operand(name, from_memory(data, name), mask)


def as_text(option):
    if isinstance(option, (list, tuple)):
        return " ".join(map(as_text, option))
    if isinstance(option, slice):
        return f"range {option.start} {option.stop} {option.step}"
    return str(int(option) if isinstance(option, (bool, np.bool_)) else option)


class Library:
    def __init__(self, path):
        self.module = ctypes.CDLL(str(path))
        self.module.make_call.restype = ctypes.c_char_p
        self.module.read_result.restype = ctypes.c_bool

    def call(self, random, name, element_type, inputs, options):
        """The results of a call, whose inputs get random layouts. An option that is None is left out."""
        described = [describe(random, x) for x in inputs]
        arrays = (Array * len(inputs))(*(array for array, _ in described))
        given = {key: as_text(value) for key, value in options.items() if value is not None}
        words = [word.encode() for pair in given.items() for word in pair]
        error = self.module.make_call(
            name.encode(),
            ctypes.c_int64(EVERY.index(element_type)),
            arrays,
            ctypes.c_int64(len(inputs)),
            (ctypes.c_char_p * (len(words) + 1))(*words),
        )
        if error:
            raise RuntimeError(error.decode())
        results, array = [], Array()
        while self.module.read_result(ctypes.c_size_t(len(results)), ctypes.byref(array)):
            results.append(copy_result(array))
        self.module.release_results()
        return results
