"""What a peer is: a form for tensors with gaps, and formulas for some jobs."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from fitness import Condition

from .answers import Masked


class Setting(NamedTuple):
    device: str
    build: Path
    ours: Condition


class Formula(NamedTuple):
    name: str
    # Takes the row's inputs in the peer's form, and then its job's numbers.
    function: Callable
    # Takes the same in our form, and gives the places where the values must agree.
    compared: Callable = lambda *_: True
    # Whether it is worth giving to torch.compile: not if it is one kernel already, or its shapes depend on its data.
    compiles: bool = True
    # Rearranges each input in memory to suit the formula, which is not timed.
    layout: Callable = lambda x: x


@dataclass
class Peer:
    name: str
    adopt: Callable[[Masked, Setting], Any]
    answer: Callable[[Any], Masked]
    # Turns a formula's function into the one that is timed.
    ready: Callable[[Callable, Setting], Callable] = lambda function, _: function
    condition: Callable[[Setting], Condition] = lambda _: Condition()
    formulas: dict[str, list[Formula]] = field(default_factory=dict)

    def offer(self, job: str, function: Callable, name: str = "", **options: Any) -> Callable:
        """A job that ends in ", no gaps" takes the place of the plain one where no input has any."""
        self.formulas.setdefault(job, []).append(Formula(name or job, function, **options))
        return function

    def formula(self, job: str, **options: Any) -> Callable[[Callable], Callable]:
        return lambda function: self.offer(job, function, function.__name__, **options)

    def formulas_for(self, job: str, has_gaps: bool) -> list[Formula]:
        return self.formulas.get(job if has_gaps or f"{job}, no gaps" not in self.formulas else f"{job}, no gaps", [])


def nan_coded(x: Masked, _: Setting) -> np.ndarray:
    return x.data if x.mask is None else np.where(x.mask, x.data, np.nan)


def from_nan_coded(result: Any) -> Masked:
    data = np.asarray(result)
    return Masked(data, ~np.isnan(data))


def odd_counts(x: Masked, axis: int) -> np.ndarray:
    """Where a median is one of the values. Elsewhere PyTorch's is the lower of two, which is as much work."""
    return x.mask.sum(axis) % 2 == 1
