"""Sums of products. Each takes the terms whose factors are all specified, and is a gap where there is none."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING, Any

from . import _core
from ._elementwise import fused
from ._errors import ShapeError
from ._importing import asarray, astype
from ._manipulation import broadcast_shapes, listed, with_trailing_axes
from ._types import DTypeLike, TensorLike, result_type

if TYPE_CHECKING:
    from ._tensor import MaskedTensor

__all__ = ["einsum", "matmul", "tensordot", "vecdot"]


def _or_zero(product: MaskedTensor, *factors: MaskedTensor) -> MaskedTensor:
    """A sum of no terms at all is 0, as the array API has it."""
    return product if all(x.size > 0 for x in factors) else _core.filled(product, 0)


def matmul(x1: TensorLike, x2: TensorLike, /) -> MaskedTensor:
    """The matrix product over the last two axes."""
    a, b = asarray(x1), asarray(x2)
    return _or_zero(_core._matmul(a, b), a, b)


def tensordot(x1: TensorLike, x2: TensorLike, /, axes: Any = 2) -> MaskedTensor:
    """The sum of products over the last `axes` axes of `x1` and the first of `x2`, or over two lists of paired axes."""
    a, b = asarray(x1), asarray(x2)
    if not hasattr(axes, "__iter__"):
        if axes < 0:
            raise ValueError(f"tensordot: axes is {axes}, but must not be negative")
        axes = range(-axes, 0), range(axes)
    a_axes, b_axes = axes
    return _or_zero(_core._tensordot(a, b, listed(a_axes), listed(b_axes)), a, b)


def vecdot(x1: TensorLike, x2: TensorLike, /, *, axis: int = -1) -> MaskedTensor:
    """The dot product of each pair of lines along an axis. The other axes broadcast."""
    a, b = _core.moveaxis(x1, axis, -1), _core.moveaxis(x2, axis, -1)
    if a.shape[-1] != b.shape[-1]:
        raise ShapeError(f"vecdot: lines of {a.shape[-1]} and of {b.shape[-1]} elements have no dot product")
    return _sum_of_products(a, b)


@fused
def _sum_of_products(a: MaskedTensor, b: MaskedTensor) -> MaskedTensor:
    """Along the last axis. It is quicker than `matmul` where no factor is used twice."""
    dtype = result_type(a, b)
    wide = result_type(dtype, "float32") if dtype.kind == "f" else dtype  # so that no term is rounded to a half type
    return astype(_core.sum(astype(a, wide, copy=False) * b, -1), dtype, copy=False)


class _Factor:
    """An operand of `einsum`, with a label for each axis. Those of an ellipsis are numbers, counted from its end."""

    def __init__(self, x: MaskedTensor, labels: list[str]) -> None:
        self.x, self.labels = x, labels

    def extents(self, labels: list[str]) -> list[int]:
        return [self.x.shape[self.labels.index(label)] for label in labels]

    def arranged(self, labels: list[str]) -> MaskedTensor:
        return _core.permute_dims(self.x, [self.labels.index(label) for label in labels])

    def diagonals(self) -> _Factor:
        """With one axis for each label that is repeated."""
        distinct = list(dict.fromkeys(self.labels))
        if distinct == self.labels:
            return self
        if self.extents(self.labels) != list(self.x.shape):
            raise ShapeError(f"einsum: shape {self.x.shape} has no diagonal {''.join(self.labels)}")
        ranges = {
            label: with_trailing_axes(_core._arange(int, extent, self.x.device), len(distinct) - 1 - place)
            for place, (label, extent) in enumerate(zip(distinct, self.extents(distinct)))
        }
        return _Factor(self.x[tuple(ranges[label] for label in self.labels)], distinct)

    def summed_to(self, needed: set[str]) -> _Factor:
        axes = [axis for axis, label in enumerate(self.labels) if label not in needed]
        total = _core.sum(self.x, axes, self.x.dtype) if axes else self.x
        return _Factor(total, [label for label in self.labels if label in needed])

    def times(self, other: _Factor, needed: set[str]) -> _Factor:
        """One batched matrix product, which sums over the labels that are not `needed`."""
        a, b = self.summed_to(needed | set(other.labels)), other.summed_to(needed | set(self.labels))
        batch = [label for label in a.labels if label in b.labels and label in needed]
        inner = [label for label in a.labels if label not in needed]
        rows, columns = ([label for label in x.labels if label not in batch + inner] for x in (a, b))
        depth = broadcast_shapes(a.extents(inner), b.extents(inner))

        def matrices(x: _Factor, own: list[str]) -> MaskedTensor:
            spread = _core.broadcast_to(x.arranged(batch + own + inner), (*x.extents(batch + own), *depth))
            return _core._reshape(spread, (*x.extents(batch), math.prod(x.extents(own)), math.prod(depth)))

        left, right = matrices(a, rows), matrices(b, columns)
        if not inner:
            product = left * right.mT
        else:
            product = matmul(left, right.mT) if rows or columns else _sum_of_products(left, right)[..., None]
        shape = (*product.shape[:-2], *a.extents(rows), *b.extents(columns))
        return _Factor(_core._reshape(product, shape), batch + rows + columns)


def _labels(term: str, ellipsis_axes: int) -> list[str]:
    before, dots, after = term.partition("...")
    return [*before, *map(str, range(ellipsis_axes if dots else 0, 0, -1)), *after]


def einsum(
    subscripts: str, /, *operands: TensorLike, dtype: DTypeLike | None = None, optimize: Any = False
) -> MaskedTensor:
    """`numpy.einsum`, for subscripts that are a string. It multiplies from left to right, whatever `optimize` is."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(operands) or not all(
        re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", each) for each in [*terms, output]
    ):
        raise ValueError(f"einsum: {subscripts!r} are no subscripts for {len(operands)} operands")
    tensors = [asarray(each) for each in operands]
    common = result_type(*tensors) if dtype is None else dtype
    ellipses = [x.ndim - len(term) + 3 if "..." in term else 0 for term, x in zip(terms, tensors)]
    factors = []
    for term, x, axes in zip(terms, tensors, ellipses):
        if len(_labels(term, axes)) != x.ndim:
            raise ShapeError(f"einsum: the subscripts {term!r} do not suit shape {x.shape}")
        factors.append(_Factor(astype(x, common, copy=False), _labels(term, axes)).diagonals())
    if not arrow:
        output = "..." + "".join(sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1))
    wanted = _labels(output, max(ellipses))
    if len(set(wanted)) < len(wanted) or not set(wanted) <= {label for each in factors for label in each.labels}:
        raise ValueError(f"einsum: the result {output!r} repeats a label, or has one that {inputs!r} lacks")
    result = factors.pop(0)
    while factors:
        result = result.times(factors.pop(0), set(wanted).union(*(each.labels for each in factors)))
    return result.summed_to(set(wanted)).arranged(wanted)
