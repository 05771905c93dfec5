"""The elementwise functions. The peers work in a wider type, where they have one."""

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import FLOATING, MASKED_TENSOR, NUMBERS, mean_type, real_type
from expected import Expected, ulps
from torch.masked import masked_tensor

# The documented bounds, in units in the last place. The rest are within 2.
BOUNDS = dict.fromkeys(["sigmoid", "erfc", "tan", "atan2", "sinh", "cosh", "asinh", "acosh", "atanh"], 4)
BOUNDS |= {"sqrt": 0.5, "reciprocal": 0.5}
# PyTorch has no type wider than double, so there its own error counts too.
TORCH_BOUND = 2

# numpy.ma hides the results outside these domains, and the infinite ones at their edges.
DOMAINS = {
    **dict.fromkeys(["sqrt", "log", "log2", "log10"], (0.01, 100)),
    **dict.fromkeys(["asin", "acos"], (-1, 1)),
    "atanh": (-0.99, 0.99),
    "acosh": (1, 100),
    "tan": (-100, 100),
}
SHARED = ["exp", "expm1", "log1p", "sin", "cos", "atan", "sinh", "cosh", "tanh", "asinh", "reciprocal", *DOMAINS]


def numpy_function(name):
    return getattr(np, "arc" + name[1:] if name.startswith("a") else name)


def within_bound(case, result, peer_bound=0):
    expected = Expected(result, element_type=(mean_type if case.name == "reciprocal" else real_type)(case.type))
    bound = BOUNDS.get(case.name, 2) + (peer_bound if expected.type == "float64" else 0)
    expected.tolerance = ulps(bound, expected.values, expected.type)
    return expected


def as_argument(x):
    """The widest integers are rounded to double first, as our functions take them."""
    return x.ma.astype(np.float64).astype(np.longdouble) if x.type not in FLOATING else x.wide_ma


@with_numpy(*SHARED, "cbrt")
def real_function(case):
    x = case.tensor(case.shape(), case.between(*DOMAINS[case.name]) if case.name in DOMAINS else case.anything)
    case.call(x)
    return within_bound(case, numpy_function(case.name)(as_argument(x)))


@with_torch(*DOMAINS, "exp", "expm1", "log1p", "tanh", "rsqrt", "erf", "erfc")
def real_function_of_masked_tensor(case):
    x = case.tensor(case.shape())
    case.call(x)
    return within_bound(case, getattr(torch, case.name)(masked_tensor(x.double, x.mask)), TORCH_BOUND)


@with_torch("sigmoid")
def sigmoid(case):
    # Below -709 PyTorch's formula overflows and gives 0, where we give a subnormal.
    x = case.tensor(case.shape(), case.choice(case.with_nan, case.between(-120, 120)))
    case.call(x)
    return within_bound(case, torch.sigmoid(masked_tensor(x.double, x.mask)), TORCH_BOUND)


@with_numpy("atan2", "hypot", types=NUMBERS)
def real_function_of_two(case):
    a, b = case.pair()
    case.call(a, b)
    return within_bound(case, numpy_function(case.name)(as_argument(a), as_argument(b)))


@with_numpy("pow limits", types=FLOATING)
def power_at_the_limits(case):
    a, b = case.pair()
    case.call(a, b)
    result = np.power(a.wide_ma.data, b.wide_ma.data)
    return within_bound(case, np.ma.array(result, mask=~(a.specified & b.specified)))


def with_halves(case):
    return case.choice(case.anything, lambda shape, name: case.between(-40, 40)(shape, "int8") / 2)


@with_numpy("floor", "ceil", "round", "trunc", "sign", types=NUMBERS)
@with_numpy("isnan", "isinf", "isfinite")
def exact_function(case):
    x = case.tensor(case.shape(), with_halves(case) if case.is_floating else case.anything)
    case.call(x)
    result = getattr(np, case.name)(x.ma)
    # In Python, isnan of a gap is true.
    return np.ma.filled(result, True).astype(bool) if case.name == "isnan" else result


@with_torch("floor", "ceil", "round", "trunc", "abs", "square", "isnan", types=MASKED_TENSOR[1:])
def exact_function_of_masked_tensor(case):
    x = case.tensor(case.shape(), with_halves(case) if case.is_floating else case.anything)
    case.call(x)
    result = getattr(torch, case.name)(masked_tensor(x.tensor, x.mask))
    return result.to_tensor(True) if case.name == "isnan" else result
