"""A peer's result, the tolerances that our documented accuracy gives, and the comparison with ours."""

import numpy as np
import torch
from elements import EPSILON, FLOATING, computed_in, rounded, wide


class MismatchError(Exception):
    pass


def to_numpy(values):
    if isinstance(values, torch.Tensor):
        return (values.float() if values.dtype == torch.bfloat16 else values).numpy()
    return np.asarray(values)


class Expected:
    def __init__(self, values, specified=True, element_type=None, tolerance=None):
        """`values` is from either peer, and brings its mask and, unless another is named, its type.

        With no tolerance, floating values must be the same down to the sign of a zero. With one, ours must be the
        rounding of a number that is at most so far from the peer's.
        """
        # numpy.ma gives one constant for a 0-d gap of any type.
        self.has_type = element_type is not None or values is not np.ma.masked
        self.may_be_bfloat16 = element_type is None and not isinstance(values, torch.Tensor)
        if isinstance(values, torch.masked.MaskedTensor):
            values, specified = values.get_data(), values.get_mask()
        if isinstance(values, np.ma.MaskedArray):
            values, specified = values.data, ~np.ma.getmaskarray(values) & to_numpy(specified)
        self.values = to_numpy(values)
        self.specified = np.broadcast_to(to_numpy(specified), self.values.shape)
        self.type = element_type or str(getattr(values, "dtype", self.values.dtype)).removeprefix("torch.")
        self.tolerance = None if tolerance is None else to_numpy(tolerance)

    def compare(self, ours, case_type):
        """Raises MismatchError, or gives the number of specified values that were compared."""
        stands_in = self.may_be_bfloat16 and case_type == "bfloat16" and self.type == "float32"
        wanted_type = "bfloat16" if stands_in else self.type
        if self.has_type and ours.type != wanted_type:
            raise MismatchError(f"the type is {ours.type}, but the peer's is {wanted_type}")
        if ours.shape != self.values.shape:
            raise MismatchError(f"the shape is {ours.shape}, but the peer's is {self.values.shape}")
        self.require(ours.specified == self.specified, "masks", ours.specified, self.specified)
        self.require(self.agrees(ours) | ~self.specified, "values", ours.values, self.values)
        return int(self.specified.sum())

    def agrees(self, ours):
        if ours.type not in FLOATING:
            return ours.values == self.values
        nearest = rounded(self.values, ours.type)
        equal = ours.values == nearest
        both_nan = np.isnan(ours.values) & np.isnan(nearest)
        if self.tolerance is None:
            return both_nan | (equal & (np.signbit(ours.values) == np.signbit(nearest)))
        centre = self.values.astype(wide(ours.type))
        low, high = rounded(centre - self.tolerance, ours.type), rounded(centre + self.tolerance, ours.type)
        return both_nan | equal | (np.isfinite(self.tolerance) & (low <= ours.values) & (ours.values <= high))

    def require(self, agreement, what, ours, theirs):
        if not agreement.all():
            position = tuple(map(int, np.argwhere(~agreement)[0]))
            tolerance = None if self.tolerance is None else np.broadcast_to(self.tolerance, ours.shape)[position]
            raise MismatchError(
                f"the {what} differ in {np.sum(~agreement)} of {agreement.size} places, first at {position}: "
                f"ours {ours[position]!r}, the peer's {theirs[position]!r}, tolerance {tolerance}"
            )


def ulps(count, values, element_type):
    """So many units in the last place of the type in which the library computes."""
    compute_type = computed_in(element_type)
    magnitudes = np.abs(to_numpy(values))
    below_largest = np.nextafter(np.finfo(compute_type).max, 0)
    return count * np.spacing(np.minimum(magnitudes, below_largest).astype(compute_type)).astype(wide(element_type))


def sum_error(element_type, terms):
    """Relative to the sum of magnitudes: our stated 1e-6 for float, or else the worst that a sum in double can lose.

    That is half an epsilon for each step, on our side and on the peer's, with a few steps for a product or a quotient.
    """
    return 1e-6 if computed_in(element_type) is np.float32 else (terms + 4) * EPSILON


def product_error(element_type, terms):
    """The same for the products, which accumulate in the compute type."""
    return (terms + 4) * float(np.finfo(computed_in(element_type)).eps)
