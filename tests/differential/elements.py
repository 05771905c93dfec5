"""The element types, and how NumPy holds them. It has no bfloat16, so float32 holds those values."""

import numpy as np

INTEGERS = [f"{sign}int{bits}" for bits in [8, 16, 32, 64] for sign in ["", "u"]]
FLOATING = ["float16", "bfloat16", "float32", "float64"]
NUMBERS = [*INTEGERS, *FLOATING]
EVERY = ["bool", *NUMBERS]

# PyTorch has few kernels for its wider unsigned types, and MaskedTensor refuses two more types.
TORCH = [name for name in EVERY if name not in ("uint16", "uint32", "uint64")]
MASKED_TENSOR = [name for name in TORCH if name not in ("uint8", "bfloat16")]

EPSILON = np.finfo(np.float64).eps


def holder(name):
    return np.dtype("float32" if name == "bfloat16" else name)


def wide(name):
    """A type with enough further digits that the peer's own rounding hardly counts."""
    return np.float64 if name in ("float16", "bfloat16", "float32") else np.longdouble


def computed_in(name):
    return np.float32 if name in ("float16", "bfloat16", "float32") else np.float64


def mean_type(name):
    """The type of NumPy's mean."""
    return name if name == "bfloat16" else np.ones(1, name).mean().dtype.name


def real_type(name):
    """The type of NumPy's exp."""
    return name if name == "bfloat16" else np.exp(np.ones(1, name)).dtype.name


def sum_type(name):
    """The type of NumPy's sum."""
    return name if name == "bfloat16" else np.ones(1, name).sum().dtype.name


def rounded(values, name):
    """The nearest values of a type."""
    if name == "bfloat16":
        values = np.asarray(values, np.float64)
        step = np.ldexp(1.0, np.maximum(np.frexp(values)[1], -125) - 8)
        values = np.rint(values / step) * step
    return np.asarray(values).astype(holder(name))


def special_values(name):
    """The values at which arithmetic goes wrong, and which other libraries take as sentinels."""
    if name == "bool":
        return np.array([False, True])
    if name in INTEGERS:
        limits = np.iinfo(name)
        return np.array([limits.min, limits.max, 0, 1, max(limits.min, -1)], name)
    limits = np.finfo(holder(name))
    largest = 255 * 2.0**120 if name == "bfloat16" else limits.max
    return rounded([np.nan, np.inf, -np.inf, 0.0, -0.0, largest, -largest, limits.tiny, limits.tiny / 8], name)
