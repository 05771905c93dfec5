"""Gradients of ordinary code.

Each argument after `f` is a floating tensor, or a list or a tuple of them. Its gradient has its shape, type, device and
gaps. An element that takes no part in the result gets exactly 0, whatever was computed from it on the way.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import _core
from ._importing import asarray
from ._types import TensorLike

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from ._tensor import MaskedTensor

__all__ = ["grad", "value_and_grad", "vjp", "with_gradient"]


def _floating(call: str, given: TensorLike) -> MaskedTensor:
    x = asarray(given)
    if x.dtype.kind != "f":
        raise TypeError(f"{call}: only a floating tensor has a gradient, and not one of {x.dtype}")
    return x


def _is_list(argument: object) -> bool:
    """Whether it is a list of tensors. A list of numbers is one tensor."""
    return isinstance(argument, (list, tuple)) and all(hasattr(item, "shape") for item in argument)


def _tensors(call: str, arguments: Sequence[Any]) -> list[list[MaskedTensor]]:
    if not arguments:
        raise TypeError(f"{call}: it needs one or more arguments after the function")
    return [[_floating(call, x) for x in (each if _is_list(each) else [each])] for each in arguments]


def _arranged_as(arguments: Sequence[Any], flat: Iterable[MaskedTensor]) -> tuple[Any, ...]:
    """The tensors of `flat`, put into lists and tuples where `arguments` has them."""
    rest = iter(flat)

    def in_place_of(argument: Any) -> Any:
        if not _is_list(argument):
            return next(rest)
        tensors = [next(rest) for _ in argument]
        return tuple(tensors) if isinstance(argument, tuple) else tensors

    return tuple(map(in_place_of, arguments))


def _all_or_only(gradients: tuple[Any, ...]) -> Any:
    return gradients[0] if len(gradients) == 1 else gradients


def _record(call: str, f: Callable[..., Any], arguments: Sequence[Any]) -> tuple[MaskedTensor, _core._Tape]:
    def run(watched: Sequence[MaskedTensor]) -> MaskedTensor:
        y = f(*_arranged_as(arguments, watched))
        if not isinstance(y, _core._Tensor):
            raise TypeError(f"{call}: the function must return a MaskedTensor, and not a {type(y).__name__}")
        return _floating(call, y)

    return _core._record(call, run, [x for each in _tensors(call, arguments) for x in each])


def value_and_grad(f: Callable[..., Any], /, *arguments: Any) -> tuple[Any, ...]:
    """`f(*arguments)`, which has one element, and then its gradients: `loss, dw, db = value_and_grad(f, w, b)`."""
    y, tape = _record("value_and_grad", f, arguments)
    return y, *_arranged_as(arguments, tape.take_gradients())


def grad(f: Callable[..., Any], /, *arguments: Any) -> Any:
    """The gradients of `f(*arguments)`, which has one element: `dx = grad(f, x)`, or `dw, db = grad(f, w, b)`."""
    return _all_or_only(_arranged_as(arguments, _record("grad", f, arguments)[1].take_gradients()))


def vjp(f: Callable[..., Any], /, *arguments: Any) -> tuple[MaskedTensor, Callable[[TensorLike], Any]]:
    """`y = f(*arguments)`, of any shape, and a function `pull`. `pull(dy)` gives the gradients of `sum(y * dy)`."""
    y, tape = _record("vjp", f, arguments)
    dtype = y.dtype
    return y, lambda dy: _all_or_only(_arranged_as(arguments, tape.pull(asarray(dy, dtype))))


def with_gradient(y: TensorLike, pull: Callable[[MaskedTensor], Any], /, *arguments: Any) -> MaskedTensor:
    """`y`, which other code made from the `stop_gradient` of each argument. `pull(dy)` gives their gradients."""
    inputs = _tensors("with_gradient", arguments)
    # The rule must not refer to the arguments themselves, or it would keep their memory alive.
    are_lists = [_is_list(each) for each in arguments]

    def pull_lists(dy: MaskedTensor) -> list[list[MaskedTensor]]:
        given = [pull(dy)] if len(are_lists) == 1 else list(pull(dy))
        if len(given) != len(are_lists):
            raise ValueError(f"with_gradient: there are {len(are_lists)} arguments, but {len(given)} gradients")
        return [
            [_floating("with_gradient", x) for x in (each if is_list else [each])]
            for each, is_list in zip(given, are_lists)
        ]

    return _core._with_gradient(_floating("with_gradient", y), pull_lists, inputs)
