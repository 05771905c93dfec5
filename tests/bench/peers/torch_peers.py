"""PyTorch's other ways: torch.compile, NaN for gaps, oneDNN for products, and torch.masked."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch
from fitness import Condition
from torch.nn import functional

from .answers import Masked
from .jobs import Library, offer_jobs, offer_running_sums
from .peer import Peer, Setting, from_nan_coded, nan_coded, odd_counts
from .torch_formulas import INFINITY, NAN, Pair, adopt, answer, condition, filled, padded_sums, synchronised, windows_of
from .torch_jobs import BY_HAND, layer_norm_and_gelu, median_by_sorting


def compiled(function: Callable, setting: Setting) -> Callable:
    # With `fullgraph`, what cannot be compiled is an error, where it would otherwise run eagerly.
    return synchronised(torch.compile(function, dynamic=False, fullgraph=True), setting)


def compiler_condition(setting: Setting) -> Condition:
    from torch._inductor.cpu_vec_isa import pick_vec_isa

    eager = condition(setting)
    is_off = torch._dynamo.config.disable or os.environ.get("TORCHDYNAMO_DISABLE") == "1"
    needs = {**eager.needs, "its compiler": not (is_off or torch._dynamo.config.suppress_errors)}
    return Condition(eager.threads, pick_vec_isa().bit_width() if setting.device == "cpu" else None, needs)


COMPILED = Peer("torch.compile", adopt, answer, compiled, compiler_condition)
COMPILED.formulas = {job: [each for each in known if each.compiles] for job, known in BY_HAND.formulas.items()}


def adopt_nan_coded(x: Masked, setting: Setting) -> torch.Tensor:
    part = torch.from_numpy(nan_coded(x, setting)).to(setting.device)
    return torch.cat([part] * x.copies) if x.copies > 1 else part


def numbers_in(x: torch.Tensor, axis: int) -> torch.Tensor:
    """Several times as fast as the count that `nanmean` takes."""
    return x.clamp(1, 1).nansum(axis)


def var_by_nansum(x: torch.Tensor, axis: int) -> torch.Tensor:
    count = numbers_in(x, axis)
    return (x - (x.nansum(axis) / count).unsqueeze(axis)).square_().nansum(axis) / count


NAN_CODED = Peer("PyTorch, NaN", adopt_nan_coded, lambda result: from_nan_coded(result.cpu()), synchronised, condition)
NAN_CODED.offer("add", torch.add)
NAN_CODED.offer("exp", torch.exp)
NAN_CODED.offer("sum", torch.nansum)
NAN_CODED.offer("mean", torch.nanmean)
NAN_CODED.offer("var", lambda x, axis: (x - x.nanmean(axis, keepdim=True)).square_().nanmean(axis))
NAN_CODED.offer("mean", lambda x, axis: x.nansum(axis) / numbers_in(x, axis), "by_nansum")
NAN_CODED.offer("var", var_by_nansum, "by_nansum")
NAN_CODED.offer("argmax", lambda x, axis: x.nan_to_num(-INFINITY).argmax(axis))
NAN_CODED.offer("softmax", lambda x, axis: x.nan_to_num(-INFINITY).softmax(axis).add_(x, alpha=0))
NAN_CODED.offer("cumsum", lambda x, axis: x.nan_to_num(0).cumsum(axis).add_(x, alpha=0))
NAN_CODED.offer("masked_scatter", lambda x, selector, source: x.masked_scatter(selector, source))
NAN_CODED.offer("masked_scatter", lambda x, chosen, source: x.put(chosen.flatten().nonzero(), source), "put_by_index")
NAN_CODED.offer("masked_select", lambda x, selector: x.take(selector.flatten().nonzero()[:, 0]), "take_by_index")
NAN_CODED.offer("stack", lambda *parts: torch.stack(parts))
NAN_CODED.offer("median", lambda x, axis: x.nanmedian(axis).values, "nanmedian", compared=odd_counts)
NAN_CODED.offer("unfold", lambda x: windows_of(x, NAN), "copy_of_window_view")
# With no gaps it is plain PyTorch.
NAN_CODED.formulas["masked_scatter, no gaps"] = []

LIBRARY = Library(
    xp=torch,
    count=numbers_in,
    sum=torch.nansum,
    mean=lambda x, axis: x.nansum(axis) / numbers_in(x, axis),
    max=lambda x, axis: x.nan_to_num(-INFINITY).amax(axis),
    median=median_by_sorting,
    gelu=functional.gelu,
    pad=lambda x, rows, columns: functional.pad(x, (*columns, *rows)),
    keep_where=lambda x, condition: torch.where(condition, x, NAN),
)
offer_jobs(NAN_CODED, LIBRARY)
offer_running_sums(NAN_CODED, torch)
NAN_CODED.offer("norm_gelu", layer_norm_and_gelu, "layer_norm")


# The compiler fuses selections into the reductions, so these are plainer than the eager formulas.


def or_else(x: torch.Tensor, value: float) -> torch.Tensor:
    return torch.where(x == x, x, value)


def fused_count(x: torch.Tensor, axis: int) -> torch.Tensor:
    return torch.where(x == x, 1.0, 0.0).sum(axis)


def fused_mean(x: torch.Tensor, axis: int) -> torch.Tensor:
    return or_else(x, 0).sum(axis) / fused_count(x, axis)


def fused_fold(x: torch.Tensor, *size: int) -> torch.Tensor:
    slots, count = padded_sums(torch.ones_like(x[:1, :9]), *size), padded_sums(torch.where(x == x, 1.0, 0.0), *size)
    return padded_sums(or_else(x, 0), *size) * slots / count


NAN_COMPILED = Peer("torch.compile, NaN", adopt_nan_coded, NAN_CODED.answer, compiled, compiler_condition)
NAN_COMPILED.offer("add", lambda a, b: a + b)
NAN_COMPILED.offer("exp", lambda x: x.exp())
NAN_COMPILED.offer("sum", lambda x: or_else(x, 0).sum())
NAN_COMPILED.offer("mean", fused_mean)
NAN_COMPILED.offer("var", lambda x, axis: fused_mean((x - fused_mean(x, axis).unsqueeze(axis)).square(), axis))
NAN_COMPILED.offer("argmax", lambda x, axis: or_else(x, -INFINITY).argmax(axis))
NAN_COMPILED.offer("softmax", lambda x, axis: torch.where(x == x, or_else(x, -INFINITY).softmax(axis), x))
NAN_COMPILED.offer("cumsum", lambda x, axis: torch.where(x == x, or_else(x, 0).cumsum(axis), x))
NAN_COMPILED.offer("fold", fused_fold)
NAN_COMPILED.offer("unfold", lambda x: windows_of(x, NAN), "copy_of_window_view")
offer_jobs(
    NAN_COMPILED,
    LIBRARY._replace(
        count=fused_count,
        sum=lambda x, axis: or_else(x, 0).sum(axis),
        mean=fused_mean,
        # The compiler takes `0 * x` for 0.
        with_gaps_of=lambda values, x: torch.where(x == x, values, x),
        max=lambda x, axis: or_else(x, -INFINITY).amax(axis),
    ),
)
offer_running_sums(NAN_COMPILED, torch)


def onednn_product(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """For `float`, `a @ b` calls MKL, which on AMD's processors has half of oneDNN's speed."""
    columns = b.T if b.dim() == 2 else b[None]
    product = torch.ops.mkldnn._linear_pointwise(a, columns, None, "none", [], "")
    return product if b.dim() == 2 else product[..., 0]


ONEDNN = Peer("oneDNN", adopt, answer, synchronised, condition)
ONEDNN.offer("matmul, no gaps", onednn_product)


@ONEDNN.formula("matmul")
def mask_by_byte_product(a, b):
    counts = torch._int_mm(a.mask.view(torch.int8), b.mask.view(torch.int8).view(len(b.mask), -1))
    product = onednn_product(filled(a), filled(b))
    return product, counts.view_as(product) > 0


def adopt_masked(x: Masked, setting: Setting) -> Any:
    own = adopt(x, setting)
    if isinstance(own, Pair):
        return torch.masked.as_masked_tensor(own.data, own.mask.expand_as(own.data).contiguous())
    return (
        torch.masked.as_masked_tensor(own, torch.ones_like(own, dtype=torch.bool)) if own.is_floating_point() else own
    )


def masked_answer(result: Any) -> Masked:
    return answer((result.get_data(), result.get_mask()) if torch.masked.is_masked_tensor(result) else result)


def as_function(name: str, keeps_mask: bool = False, **options: Any) -> Callable:
    """The functions of torch.masked take plain tensors, and some are faster than MaskedTensor's methods."""

    def call(x: Any, *axis: int) -> tuple[torch.Tensor, torch.Tensor]:
        mask = x._masked_mask
        data = getattr(torch.masked, name)(x._masked_data, *axis, mask=mask, **options)
        return data, mask if keeps_mask else mask.any(*axis)

    return call


MASKED = Peer("torch.masked", adopt_masked, masked_answer, synchronised, condition)
MASKED.offer("add", lambda a, b: a + b)
MASKED.offer("exp", torch.exp)
MASKED.offer("sum", torch.sum)
MASKED.offer("mean", torch.mean)
MASKED.offer("var", torch.var)  # It takes no correction, which here is within the tolerance.
MASKED.offer("argmax", torch.argmax)
MASKED.offer("softmax", torch.softmax)
MASKED.offer("sum", as_function("sum"), "function")
MASKED.offer("mean", as_function("mean"), "function")
MASKED.offer("var", as_function("var", unbiased=False), "function")
MASKED.offer("argmax", as_function("argmax"), "function")
MASKED.offer("softmax", as_function("softmax", keeps_mask=True), "function")
MASKED.offer("cumsum", as_function("cumsum", keeps_mask=True), "function")
MASKED.offer("median", as_function("median"), "function", compared=odd_counts)
MASKED.offer("masked_scatter", lambda x, selector, source: x.masked_scatter(selector, source))
MASKED.offer("masked_select", torch.masked_select)
MASKED.offer("stack", lambda *parts: torch.stack(parts))
MASKED.offer("unfold", lambda x: functional.unfold(x, 3, padding=1))
MASKED.offer("fold", lambda x, *size: functional.fold(x, size, 3, padding=1))
MASKED.offer("scatter", lambda x, indices, source, axis: x.scatter(axis, indices, source))
MASKED.offer("keep_top_p", BY_HAND.formulas["keep_top_p"][0].function)
MASKED.offer("matmul", torch.matmul)
MASKED.offer("causal_attention", lambda *tokens: functional.scaled_dot_product_attention(*tokens, is_causal=True))
