"""A transformer encoder in PyTorch with oneDNN, a sentence at a time, which spends nothing on padding."""

from __future__ import annotations

import dataclasses
from typing import Any

import torch
from torch.nn import functional

from .answers import Masked
from .peer import Setting
from .torch_formulas import BY_HAND, Pair, adopt

# Six projections and two norms, each with a weight and a bias.
TENSORS_IN_LAYER = 16


def adopt_with_weights_reordered(x: Masked, setting: Setting) -> Any:
    """oneDNN is faster with weights in its own layout, to which a model is converted once."""
    own = adopt(x, setting)
    return torch.ops.mkldnn._reorder_linear_weight(own, None) if x.data.ndim == 2 else own


BY_SENTENCE = dataclasses.replace(
    BY_HAND, name="oneDNN, a sentence at a time", adopt=adopt_with_weights_reordered, formulas={}
)


def project(x: torch.Tensor, by: tuple[torch.Tensor, ...], then_gelu: bool = False) -> torch.Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, *by, *(("gelu", [], "none") if then_gelu else ("none", [], "")))


def layer(x: torch.Tensor, tensors: list[torch.Tensor], heads: int) -> torch.Tensor:
    *query_key_value, merge, first_norm, widen, narrow, second_norm = zip(tensors[::2], tensors[1::2])
    split = [project(x, by).view(1, len(x), heads, -1).transpose(1, 2) for by in query_key_value]
    attended = functional.scaled_dot_product_attention(*split).transpose(1, 2).reshape(x.shape)
    x = functional.layer_norm(project(attended, merge).add_(x), x.shape[1:], *first_norm)
    return functional.layer_norm(project(project(x, widen, then_gelu=True), narrow).add_(x), x.shape[1:], *second_norm)


@BY_SENTENCE.formula("encoder")
def encoder(batch: Pair, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
    *tensors, heads = arguments
    encoded = torch.empty_like(batch.data)
    for sentence, length in enumerate(batch.mask.sum((1, 2)).tolist()):
        x = batch.data[sentence, :length]
        for first in range(0, len(tensors), TENSORS_IN_LAYER):
            x = layer(x, tensors[first : first + TENSORS_IN_LAYER], heads)
        encoded[sentence, :length] = x
    return encoded, batch.mask
