"""Losses with masks by hand, and their gradients by autograd."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.nn import functional

from .torch_formulas import BY_HAND, Pair, filled

AUTOGRAD = dataclasses.replace(BY_HAND, name="PyTorch, autograd", formulas={})
formula = AUTOGRAD.formula


def gradients_and_value(loss: Callable[..., torch.Tensor], parameters: Sequence[torch.Tensor]) -> list[Any]:
    leaves = [each.detach().requires_grad_() for each in parameters]
    value = loss(*leaves)
    return [*torch.autograd.grad(value, leaves), value.detach()]


@formula("completion")
def by_where(observed: Pair, *factors: torch.Tensor) -> list[Any]:
    def loss(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        errors = torch.where(observed.mask, left @ right - observed.data, 0)
        return errors.square().sum() / observed.mask.count_nonzero()

    return gradients_and_value(loss, factors)


@formula("completion")
def by_weights(observed: Pair, *factors: torch.Tensor) -> list[Any]:
    """Right only while no hidden value is NaN."""

    def loss(left: torch.Tensor, right: torch.Tensor) -> torch.Tensor:
        errors = torch.addmm(observed.data, left, right, beta=-1).mul_(observed.mask.view(torch.uint8)).flatten()
        return errors.dot(errors) / observed.mask.count_nonzero()

    return gradients_and_value(loss, factors)


@formula("perceptron")
def with_ignored_labels(features: Pair, labels: Pair, *layers: torch.Tensor) -> list[Any]:
    def loss(*p: torch.Tensor) -> torch.Tensor:
        first = torch.addmm(p[1], filled(features), p[0]).tanh_()
        second = torch.addmm(p[3], first, p[2]).tanh_()
        return functional.cross_entropy(torch.addmm(p[5], second, p[4]), labels.data.where(labels.mask, -100)[:, 0])

    return gradients_and_value(loss, layers)


@formula("attention")
def ignoring_the_padding(*tokens: Pair) -> list[Any]:
    def loss(*data: torch.Tensor) -> torch.Tensor:
        return (functional.scaled_dot_product_attention(*data, is_causal=True) * tokens[0].mask).square().sum()

    *gradients, value = gradients_and_value(loss, [each.data for each in tokens])
    return [*((each, tokens[0].mask) for each in gradients), value]


@formula("attention")
def each_sequence_at_its_length(*tokens: Pair) -> list[Any]:
    def loss(*data: torch.Tensor) -> torch.Tensor:
        return functional.scaled_dot_product_attention(*data, is_causal=True).square().sum()

    gradients, total = [torch.empty_like(each.data) for each in tokens], tokens[0].data.new_zeros(())
    for index, length in enumerate(tokens[0].mask[:, 0, :, 0].sum(1).tolist()):
        own = (slice(index, index + 1), slice(None), slice(length))
        *parts, value = gradients_and_value(loss, [each.data[own] for each in tokens])
        total += value
        for whole, part in zip(gradients, parts):
            whole[own] = part
    return [*((each, tokens[0].mask) for each in gradients), total]
