"""Our own Python package. It is entered and checked as a peer is, and then takes our side in the group python."""

from __future__ import annotations

import masked_tensor as mt
import xarray as xr
from fitness import Condition

from .analysis import offer_monthly
from .answers import Masked
from .peer import Peer


def answer(result: mt.MaskedTensor | xr.DataArray) -> Masked:
    """It fails if xarray has turned the tensor into a NumPy array."""
    array = (result.data if isinstance(result, xr.DataArray) else result).to_ma()
    return Masked(array.data, ~array.mask)


PACKAGE = Peer(
    "masked_tensor",
    # In the library's own memory, as the inputs are in C++.
    lambda x, _: mt.asarray(x.data, specified=x.mask, copy=True),
    answer,
    condition=lambda _: Condition(threads=mt.num_threads()),
)
for name in ("exp", "sum", "mean", "var", "argmax", "softmax", "cumsum", "median", "keep_top_p"):
    PACKAGE.offer(name, getattr(mt, name))
PACKAGE.offer("add", lambda a, b: a + b)
PACKAGE.offer("masked_scatter", mt.masked_scatter)
PACKAGE.offer("masked_select", lambda x, selector: x[selector])
PACKAGE.offer("stack", lambda *parts: mt.stack(parts))
PACKAGE.offer("unfold", lambda x: mt.unfold(x, (3, 3), padding=1))
PACKAGE.offer("fold", lambda x, *size: mt.fold(x, size, (3, 3), padding=1))
PACKAGE.offer("scatter", lambda x, indices, source, axis: mt.scatter(x, axis, indices, source))
PACKAGE.offer("matmul", lambda a, b: a @ b)
PACKAGE.offer("causal_attention", lambda *inputs: mt.scaled_dot_product_attention(*inputs, causal="top_left"))
offer_monthly(PACKAGE, "default")
