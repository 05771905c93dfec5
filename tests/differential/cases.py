"""The list of checks, and the random draws from which a check makes one case."""

import math
from collections import namedtuple

import library
import numpy as np
from elements import EVERY, FLOATING, rounded, special_values
from operand import Operand

Check = namedtuple("Check", "peer operation types function")
CHECKS = []

# Around the widths of vectors, and of the kernels' tiles.
LONG_EXTENTS = [7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 130, 257]
# The library gives a thread at least 32768 elements.
LARGE_SIZE = 70_000


def checks_against(peer):
    """A decorator that registers a function for some operations: a call's name, and perhaps words for a variant."""

    def check(*operations, types=EVERY):
        def register(function):
            CHECKS.extend(Check(peer, operation, types, function) for operation in operations)
            return function

        return register

    return check


with_numpy = checks_against("numpy")
with_torch = checks_against("torch")
with_scipy = checks_against("scipy")
with_pandas = checks_against("pandas")
with_astropy = checks_against("astropy")


class Case:
    """A check draws inputs, passes them to `call`, and returns what the peer makes of them."""

    def __init__(self, operation, element_type, is_large, seeds):
        self.name, _, self.variant = operation.partition(" ")
        self.type = element_type
        self.is_floating = element_type in FLOATING
        self.is_large = is_large
        self.random = np.random.default_rng(seeds)
        self.inputs, self.options, self.results = (), {}, []

    def call(self, *inputs, pulls=False, **options):
        """The options are the keywords of the package's function, unless `library.CALLS` has the operation."""
        self.inputs, self.options = inputs, options
        self.results = library.call(self.random, self.name, inputs, options, pulls)

    def integer(self, low, high):
        """Both ends are included."""
        return int(self.random.integers(low, high + 1))

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def choice(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def shape(self, min_rank=0, max_rank=4, may_be_empty=True):
        rank = self.integer(max(min_rank, self.is_large), max_rank)
        shape = [self.integer(1, 5) for _ in range(rank)]
        if self.is_large:
            if rank > 1 and self.chance():
                shape[self.integer(0, rank - 1)] = self.choice(*LONG_EXTENTS)
            shape[self.integer(0, rank - 1)] = 0
            shape[shape.index(0)] = LARGE_SIZE // math.prod(filter(None, shape)) + self.integer(1, 9)
        elif rank and may_be_empty and self.chance(0.08):
            shape[self.integer(0, rank - 1)] = 0
        elif rank and self.chance(0.7):
            shape[self.integer(0, rank - 1)] = self.choice(*LONG_EXTENTS)
        return tuple(shape)

    def collapsed(self, shape):
        """`shape`, with some extents of 1."""
        return tuple(1 if self.chance(0.4) else extent for extent in shape)

    def broadcastable(self, shape):
        return shape if self.chance() else self.collapsed(shape)[self.integer(0, len(shape)) :]

    def axis(self, rank):
        return self.integer(-rank, rank - 1)

    def axes(self, rank):
        """Any number of axes, in any order, counted from either end."""
        count = self.integer(1, rank) if rank and self.chance(0.9) else 0
        return tuple(int(axis) - rank * self.chance() for axis in self.random.permutation(rank)[:count])

    def gaps(self, shape):
        """A mask that broadcasts to `shape`. Large cases are too few to spend on nothing but gaps."""
        pattern = self.choice("none", "none", "few", "few", "half", "half", "most", "lines", "broadcast", "all")
        if pattern == "none" or (pattern == "all" and not self.is_large and self.chance()):
            return np.full((1,) * len(shape), pattern == "none")
        if pattern in ("lines", "broadcast"):
            lines = np.asarray(self.random.random(self.collapsed(shape)) < 0.7)
            lines |= lines.size == 1
            return lines if pattern == "broadcast" else lines & (self.random.random(shape) < 0.9)
        return np.asarray(self.random.random(shape) < {"few": 0.95, "most": 0.15}.get(pattern, 0.5))

    def between(self, low, high):
        """A draw of values in a range, of which an integer type gets those that it holds."""

        def draw(shape, name):
            if name in FLOATING:
                return self.random.uniform(low, high, shape)
            least = math.ceil(low if name.startswith("int") else max(low, 0))
            return self.random.integers(least, math.floor(min(high, 1) if name == "bool" else high) + 1, shape)

        return draw

    def moderate(self, shape, name):
        """Finite values far from the limits of every type, at times with many ties."""
        if self.chance(0.25):
            return self.between(-3, 3)(shape, "int8" if name in FLOATING else name)
        return self.between(-20, 20)(shape, name)

    def anything(self, shape, name):
        """Values of any size, with the limits, NaN and infinities among them."""
        if self.chance(0.3) or name == "bool":
            values = self.moderate(shape, name)
        elif name in FLOATING:
            values = self.random.normal(size=shape) * 10 ** self.random.uniform(-3, 3, shape)
        else:
            values = self.random.integers(np.iinfo(name).min, np.iinfo(name).max, shape, name, endpoint=True)
        is_special = self.random.random(shape) < self.choice(0, 0.02, 0.3)
        return np.where(is_special, self.random.choice(special_values(name), shape), rounded(values, name))

    def with_nan(self, shape, name):
        """Moderate values, and in a floating type at times a few NaN."""
        values = self.moderate(shape, name)
        return (
            np.where(self.random.random(shape) < self.choice(0, 0.02), np.nan, values) if name in FLOATING else values
        )

    def nonzero(self, draw):
        def without_zeros(shape, name):
            values = rounded(draw(shape, name), name)
            return np.where(values == 0, np.ones_like(values), values)

        return without_zeros

    def tensor(self, shape, draw=None, element_type=None, specified=None):
        name = element_type or self.type
        stored_shape = self.collapsed(shape) if self.chance(0.1) else shape
        values = rounded((draw or self.anything)(stored_shape, name), name)
        return Operand(name, values, self.gaps(shape) if specified is None else specified, shape)

    def condition(self, shape):
        return self.tensor(shape, self.between(0, 1), "bool")

    def pair(self, first_draw=None, second_draw=None, second_type=None):
        """Two tensors that broadcast against each other."""
        shape = self.shape()
        shapes = [shape, self.broadcastable(shape)][:: self.choice(1, -1)]
        return self.tensor(shapes[0], first_draw), self.tensor(shapes[1], second_draw or first_draw, second_type)

    def number(self):
        """One that the case's type holds exactly."""
        return self.integer(0, 1) if self.type == "bool" else self.integer(0, 3)
