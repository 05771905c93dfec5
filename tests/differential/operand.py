"""A tensor with gaps, in the forms that the peers take."""

import numpy as np
import torch
from elements import FLOATING, wide


class Operand:
    def __init__(self, element_type, values, specified, shape=None):
        """`values` and `specified` broadcast to `shape`, and the library gets them with those strides of zero."""
        self.type = element_type
        self.shape = np.shape(values) if shape is None else tuple(shape)
        self.rank = len(self.shape)
        self.stored_values, self.stored_mask = np.asarray(values), np.asarray(specified)
        self.values = np.broadcast_to(values, self.shape).copy()
        self.specified = np.broadcast_to(specified, self.shape).copy()

    def __repr__(self):
        return f"{self.type} {self.shape}\n{self.ma}"

    @property
    def ma(self):
        return np.ma.array(self.values, mask=~self.specified, copy=True)

    @property
    def wide_ma(self):
        return self.ma.astype(wide(self.type))

    @property
    def exact_ma(self):
        """Integers as they are, to wrap as ours do, and floating values widened."""
        return self.wide_ma if self.type in FLOATING else self.ma

    @property
    def tensor(self):
        return torch.tensor(self.values).to(getattr(torch, self.type))

    @property
    def double(self):
        return torch.tensor(self.values.astype(np.float64))

    @property
    def mask(self):
        return torch.tensor(self.specified)

    def double_filled(self, value=0.0):
        return torch.where(self.mask, self.double, value)
