"""Arithmetic, comparisons, logic and casts."""

import operator

import numpy as np
import torch
from cases import with_numpy, with_torch
from elements import EVERY, FLOATING, INTEGERS, MASKED_TENSOR, NUMBERS, TORCH, holder, mean_type, real_type
from expected import Expected, ulps
from torch.masked import masked_tensor

COMPARISONS = {
    "equal": "eq",
    "not_equal": "ne",
    "less": "lt",
    "less_equal": "le",
    "greater": "gt",
    "greater_equal": "ge",
}
BITWISE = ["bitwise_and", "bitwise_or", "bitwise_xor"]


@with_numpy("add", "subtract", "multiply", types=NUMBERS)
@with_numpy(*COMPARISONS)
@with_numpy(*BITWISE, types=["bool", *INTEGERS])
@with_numpy("logical_and", "logical_or", "logical_xor", types=["bool"])
def binary(case):
    a, b = case.pair()
    case.call(a, b)
    return getattr(np.ma, case.name)(a.ma, b.ma)


@with_torch("add same", "subtract same", "multiply same", "minimum same", "maximum same", types=MASKED_TENSOR[1:])
@with_torch(*COMPARISONS, types=MASKED_TENSOR)
@with_torch(*BITWISE, types=[name for name in MASKED_TENSOR if name not in FLOATING])
def binary_masked_tensors(case):
    # MaskedTensor takes only operands with equal masks.
    a = case.tensor(case.shape())
    b = case.tensor(a.shape, specified=a.specified)
    case.call(a, b, join=case.variant or None)
    function = getattr(torch, {"subtract": "sub", "multiply": "mul", **COMPARISONS}.get(case.name, case.name))
    result = function(masked_tensor(a.tensor, a.mask), masked_tensor(b.tensor, b.mask))
    return Expected(result, tolerance=0 if case.name in ("minimum", "maximum") else None)


@with_numpy("add either", "subtract either", "multiply either", types=NUMBERS)
def either(case):
    a, b = case.pair()
    case.call(a, b, join="either")
    # Only -0 leaves both zeros as they are in a sum.
    identity = {"add": -0.0, "subtract": 0, "multiply": 1}[case.name]
    result = getattr(np, case.name)(a.ma.filled(identity), b.ma.filled(identity))
    return Expected(result, a.specified | b.specified)


@with_numpy("minimum", "maximum")
def extreme(case):
    a, b = case.pair()
    case.call(a, b)
    # numpy.ma.minimum drops a NaN on the left, which the plain function keeps. Neither orders the two zeros.
    return Expected(getattr(np, case.name)(a.values, b.values), a.specified & b.specified, tolerance=0)


@with_torch("clamp", types=TORCH[1:])
def clamp(case):
    x, low = case.pair()
    high = case.tensor(case.broadcastable(x.shape))
    case.call(x, low, high)
    return Expected(torch.clamp(x.tensor, low.tensor, high.tensor), x.mask & low.mask & high.mask, tolerance=0)


@with_numpy("divide", "floor_divide", "remainder", "fmod", types=NUMBERS)
def division(case):
    # numpy.ma hides all results that are not finite. We hide only those of an integer division by zero.
    may_be_zero = case.name != "divide" and not case.is_floating
    divisors = case.moderate if may_be_zero else case.nonzero(case.moderate)
    if case.type == "float16":
        divisors = case.between(*case.choice((-20, -0.1), (0.1, 20)))
    a, b = case.pair(case.moderate, divisors)
    case.call(a, b)
    # It also loses the sign of a zero result.
    return Expected(getattr(np.ma, case.name)(a.ma, b.ma), tolerance=0)


@with_numpy("divide limits", "floor_divide limits", "remainder limits", "fmod limits", "copysign", types=NUMBERS)
def division_at_the_limits(case):
    a, b = case.pair()
    case.call(a, b)
    is_real = case.name in ("divide", "copysign")
    result_type = {"divide": mean_type, "copysign": real_type}[case.name](case.type) if is_real else case.type
    result = getattr(np, case.name)(a.values, b.values, dtype=holder(result_type))
    return Expected(result, a.specified & b.specified & (is_real or case.is_floating or b.values != 0))


@with_numpy("pow", types=NUMBERS)
def power(case):
    # numpy.ma hides results that are not finite, and refuses a negative integer exponent.
    if case.is_floating:
        a, b = case.pair(case.between(0.1, 20), case.between(-3, 3))
    else:
        a, b = case.pair(case.anything, case.between(0, 70))
    case.call(a, b)
    result = np.ma.power(a.exact_ma, b.exact_ma)
    return Expected(result, True, case.type, ulps(2, result, case.type) if case.is_floating else None)


@with_numpy("negate", "square", types=NUMBERS)
@with_numpy("abs", "logical_not")
@with_numpy("bitwise_not", types=["bool", *INTEGERS])
def unary(case):
    x = case.tensor(case.shape())
    case.call(x)
    return getattr(np, {"negate": "negative"}.get(case.name, case.name))(x.ma)


@with_numpy("add_in_place", types=NUMBERS)
def add_in_place(case):
    x = case.tensor(case.shape())
    other = case.tensor(case.broadcastable(x.shape))
    case.call(x, other)
    return operator.iadd(x.ma, other.ma)


@with_numpy("subtract_from_integer", "multiply_by_real", types=NUMBERS)
@with_numpy("less_than_integer", types=NUMBERS)
def with_number(case):
    x = case.tensor(case.shape())
    # The numbers are exact in the half types, to which NumPy rounds them and we do not.
    function, number = {
        "subtract_from_integer": (lambda values, number: number - values, case.integer(0, 100)),
        "multiply_by_real": (operator.mul, case.integer(-100, 100) / 8),
        "less_than_integer": (operator.lt, case.choice(-256, -1, 0, 5, 256)),
    }[case.name]
    case.call(x, number=number)
    # numpy.ma makes a number an array, which loses its weakness.
    return Expected(function(x.values, number), x.specified)


@with_numpy("kleene_and", "kleene_or", types=["bool"])
def kleene(case):
    a, b = case.pair()
    case.call(a, b)
    # The result is known where it is the same whatever the gaps stand for.
    function = np.logical_and if case.name == "kleene_and" else np.logical_or
    low, high = (function(a.ma.filled(guess), b.ma.filled(guess)) for guess in (False, True))
    return Expected(low, low == high)


@with_numpy("subtract integers", types=["bool", *INTEGERS])
def mixed_integers(case):
    # Both refuse bool with bool.
    a, b = case.pair(second_type=case.choice(*INTEGERS))
    case.call(a, b)
    return np.ma.subtract(a.ma, b.ma)


@with_torch("subtract mixed", types=FLOATING)
def mixed_floating(case):
    other = case.choice(*TORCH[1:])
    a, b = case.pair(second_type=other)
    case.call(a, b)
    # PyTorch keeps the floating type beside any integer, where NumPy and the package widen it to hold the integer.
    right = b.tensor if other in ("int8", "uint8") else b.tensor.to(getattr(torch, real_type(other)))
    # It takes a 0-d tensor as a weak number.
    result = a.tensor[..., None] - right[..., None]
    return Expected(result[..., 0], a.mask & b.mask)


@with_numpy("cast")
def cast(case):
    target = case.choice(*(name for name in EVERY if name != "bfloat16"))
    # Out of an integer's range, NumPy's conversion from a floating type is undefined.
    in_range = case.between(-100 if target.startswith("int") else 0, 100)
    x = case.tensor(case.shape(), in_range if case.is_floating and target in INTEGERS else case.anything)
    case.call(x, dtype=target)
    return Expected(x.ma.astype(target), element_type=target)


@with_torch("cast", types=TORCH)
def cast_to_bfloat16(case):
    # PyTorch rounds twice, by way of float, so float must hold the values of the wider types.
    def exact_in_float(shape, name):
        if name in ("int32", "int64"):
            return case.between(-(2**24), 2**24)(shape, name)
        return case.anything(shape, "float32" if name == "float64" else name)

    x = case.tensor(case.shape(), exact_in_float)
    case.call(x, dtype="bfloat16")
    return Expected(x.tensor.to(torch.bfloat16), x.mask)
