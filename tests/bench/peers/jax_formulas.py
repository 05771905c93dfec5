"""JAX, compiled by `jit`, with NaN for gaps."""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
from fitness import Condition
from jax import lax

from .answers import Masked
from .jobs import NAN, Library, offer_jobs, offer_running_sums, stddev_from_sums
from .peer import Peer, Setting, from_nan_coded, nan_coded

SECONDS_TO_START = 0.5
TAPS = list(itertools.product(range(3), repeat=2))


def adopt(x: Masked, setting: Setting) -> jax.Array:
    return jax.block_until_ready(jnp.array(nan_coded(x, setting)))


def jitted(function: Callable, _: Setting) -> Callable:
    """A job's numbers, such as an axis, are constants of the compiled code."""

    @functools.cache
    def compiled_for(*types: type) -> Callable:
        return jax.jit(function, static_argnums=[place for place, each in enumerate(types) if each in (int, float)])

    return lambda *arguments: jax.block_until_ready(compiled_for(*map(type, arguments))(*arguments))


@functools.cache
def threads() -> int:
    """JAX has no call for this, so its workers are found by the name that each takes as it starts."""
    jax.devices()
    time.sleep(SECONDS_TO_START)
    count = 0
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # another library's thread may end meanwhile
            count += "XLAEigen" in (thread / "comm").read_text()
    return count


def condition(_: Setting) -> Condition:
    needs = {
        "its JIT": not jax.config.jax_disable_jit,
        "its optimiser": not jax.config.read("jax_disable_most_optimizations"),
        "freedom from checks for NaN": not (jax.config.jax_debug_nans or jax.config.jax_debug_infs),
        "all of this processor's instructions": "max_isa" not in os.environ.get("XLA_FLAGS", ""),
    }
    return Condition(threads=threads(), needs=needs)


JAX = Peer("JAX", adopt, from_nan_coded, jitted, condition)
offer, formula = JAX.offer, JAX.formula


def filled(x: jax.Array, value: float = 0) -> jax.Array:
    return jnp.where(x == x, x, value)


def flags(x: jax.Array) -> jax.Array:
    return (x == x).astype(x.dtype)


def scanned_means(terms: Callable, *inputs: jax.Array) -> list[jax.Array]:
    """The means along axis 0 of `terms(*inputs)`, where the first is not NaN. They are made a row at a time."""

    def step(sums: list[jax.Array], rows: Any) -> Any:
        values = terms(*rows)
        return [total + jnp.where(values[0] == values[0], each, 0) for total, each in zip(sums, [1, *values])], None

    zeros = [jnp.zeros_like(each) for each in terms(*(x[0] for x in inputs))]
    count, *sums = lax.scan(step, [zeros[0], *zeros], inputs)[0]
    return [total / count for total in sums]


def one_pass_mean(x: jax.Array, axis: int) -> jax.Array:
    """`nanmean` first stores what it sums, and along axis 0 takes four times as long."""
    if axis == 0:
        return scanned_means(lambda row: [row], x)[0]
    return jnp.divide(*lax.reduce((filled(x), flags(x)), (0.0, 0.0), lambda a, b: (a[0] + b[0], a[1] + b[1]), [axis]))


def scanned_var(x: jax.Array, centre: jax.Array) -> jax.Array:
    return scanned_means(lambda row: [(row - centre) ** 2], x)[0]


offer("add", jnp.add)
offer("exp", jnp.exp)
offer("sum", jnp.nansum)
offer("mean", jnp.nanmean)
offer("var", jnp.nanvar)
offer("mean", one_pass_mean, "one_pass")
offer("argmax", jnp.nanargmax)
offer("softmax", lambda x, axis: jax.nn.softmax(filled(x, -jnp.inf), axis) + 0 * x)
offer("cumsum", lambda x, axis: jnp.nancumsum(x, axis) + 0 * x)
offer("stack", lambda *parts: jnp.stack(parts))
offer("median", jnp.nanmedian)
offer("scatter", lambda x, indices, source, _axis: x.at[0, indices[0]].set(source[0], unique_indices=True))
offer("matmul", lambda a, b: jnp.where(flags(a) @ flags(b) > 0, filled(a) @ filled(b), NAN))
offer("matmul, no gaps", jnp.matmul)
# There is no masked_select, since `jit` must know the size of a result.


@formula("var")
def two_passes(x, axis):
    centre = one_pass_mean(x, axis)
    return scanned_var(x, centre) if axis == 0 else one_pass_mean((x - centre[:, None]) ** 2, 1)


@formula("masked_scatter")
def gather_by_running_count(x, selector, source):
    return jnp.where(selector, source[selector.ravel().cumsum().reshape(x.shape) - 1], x)


@formula("masked_scatter, no gaps")
def gather_rows(x, selector, source):
    return jnp.where(selector, source[:, selector.ravel().cumsum() - 1], x)


@formula("unfold")
def stack_of_shifts(x):
    padded, (height, width) = jnp.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=NAN), x.shape[2:]
    taps = [padded[..., row : row + height, column : column + width] for row, column in TAPS]
    return jnp.stack(taps, 2).reshape(len(x), -1, height * width)


@formula("fold")
def shifted_sums(x, height, width):
    def overlap(plane):
        taps = plane.reshape(-1, 3, 3, height, width)
        margins = {(row, column): [(0, 0), (row, 2 - row), (column, 2 - column)] for row, column in TAPS}
        return sum(jnp.pad(taps[:, row, column], margins[row, column]) for row, column in TAPS)[:, 1:-1, 1:-1]

    return (overlap(filled(x)) * overlap(jnp.ones_like(x[0, :9])) / overlap(flags(x))).reshape(
        len(x), -1, height, width
    )


@formula("keep_top_p")
def threshold_by_sorting(logits, p):
    ordered = -jnp.sort(-logits)
    weights = jax.nn.softmax(ordered)
    least = jnp.where(weights.cumsum(1) - weights < p, ordered, jnp.inf).min(1, keepdims=True)
    return jnp.where(logits >= least, logits, NAN)


@formula("causal_attention")
def ignoring_the_padding(query, key, value):
    tokens = [filled(x).swapaxes(1, 2) for x in (query, key, value)]
    return jax.nn.dot_product_attention(*tokens, is_causal=True).swapaxes(1, 2) + 0 * query


# Whole jobs.

LIBRARY = Library(
    xp=jnp,
    count=lambda x, axis: flags(x).sum(axis),
    sum=jnp.nansum,
    mean=jnp.nanmean,
    max=jnp.nanmax,
    median=jnp.nanmedian,
    gelu=lambda x: 0.5 * x * (1 + lax.erf(x * 0.5**0.5)),
    pad=lambda x, rows, columns: jnp.pad(x, [(0, 0), (0, 0), rows, columns]),
    keep_where=lambda x, condition: jnp.where(condition, x, NAN),
)
offer_jobs(JAX, LIBRARY)
offer_jobs(JAX, LIBRARY._replace(mean=one_pass_mean), only=["rmse", "anomaly"], name="one_pass")
offer_running_sums(JAX, jnp)


@formula("standardise")
def scanned_standardise(x):
    centre = one_pass_mean(x, 0)
    return (x - centre) / jnp.sqrt(scanned_var(x, centre))


@formula("trend")
def scanned_trend(x, times):
    def products(row, now):
        return [(row - centre) * (now - middle), jnp.broadcast_to((now - middle) ** 2, row.shape)]

    centre, middle = scanned_means(lambda row, now: [row, jnp.broadcast_to(now, row.shape)], x, times)
    return jnp.divide(*scanned_means(products, x, times))


@formula("scores")
def scanned_scores(forecast, observed):
    def step(so_far, rows):
        count, total, size, worst = so_far
        error = rows[0] - rows[1]
        return (
            count + flags(error),
            total + filled(error),
            size + abs(filled(error)),
            jnp.fmax(worst, abs(error)),
        ), None

    zeros = jnp.zeros_like(forecast[0])
    count, total, size, worst = lax.scan(step, (zeros, zeros, zeros, zeros + NAN), (forecast, observed))[0]
    return [total / count, size / count, worst]


def slide(x: jax.Array, length: int, powers: int, finish: Callable) -> jax.Array:
    """Steps along axis 0, and keeps the window's count and its sums of so many powers."""

    def terms(row: jax.Array) -> list[jax.Array]:
        return [flags(row), *(filled(row) ** power for power in range(1, powers + 1))]

    def step(sums: list[jax.Array], now: jax.Array) -> Any:
        leaving = jnp.where(now >= length, x[now - length], NAN)
        sums = [total + new - old for total, new, old in zip(sums, terms(x[now]), terms(leaving))]
        return sums, finish(*sums)

    return lax.scan(step, [jnp.zeros_like(x[0])] * (powers + 1), jnp.arange(len(x)))[1]


offer("moving_mean", lambda x, n: slide(x, n, 1, lambda count, total: jnp.where(count > 0, total / count, NAN)), "scan")
offer("moving_stddev", lambda x, n: slide(x, n, 2, functools.partial(stddev_from_sums, jnp)), "scan")
