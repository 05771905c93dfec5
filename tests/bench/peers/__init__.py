"""The other ways to do a row's job. A peer's module is only imported if it is asked for."""

from __future__ import annotations

import functools
import importlib
import json
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass

from fitness import require_fit

from .answers import Masked, Reference, read_tensor
from .peer import Formula, Peer, Setting

__all__ = ["Entry", "Masked", "Reference", "Setting", "entries", "fit_peer", "read_tensor", "versions"]

PEERS = {
    "masked_tensor": "package.PACKAGE",
    "numpy.ma": "numpy_formulas.MASKED",
    "torch.masked": "torch_peers.MASKED",
    "PyTorch": "torch_jobs.BY_HAND",
    "torch.compile": "torch_peers.COMPILED",
    "PyTorch, NaN": "torch_peers.NAN_CODED",
    "torch.compile, NaN": "torch_peers.NAN_COMPILED",
    "oneDNN": "torch_peers.ONEDNN",
    "JAX": "jax_formulas.JAX",
    "NumPy, NaN": "numpy_formulas.NAN_CODED",
    "bottleneck": "other_libraries.BOTTLENECK",
    "numbagg": "other_libraries.NUMBAGG",
    "Arrow": "other_libraries.ARROW",
    "xtensor": "other_libraries.XTENSOR",
    "SciPy": "analysis.SCIPY",
    "xarray": "analysis.XARRAY",
    "pandas": "analysis.PANDAS",
    "astropy": "analysis.ASTROPY",
    "NumPy": "plain.NUMPY",
    "plain PyTorch": "plain.TORCH",
    "oneDNN, a sentence at a time": "torch_encoder.BY_SENTENCE",
    "PyTorch, autograd": "torch_gradients.AUTOGRAD",
}


@dataclass
class Entry:
    """A formula with its inputs."""

    peer: Peer
    formula: Formula
    call: Callable[[], object]
    compared: Callable[[], object]

    def check(self, references: list[Reference]) -> tuple[str, str]:
        """The outcome of a first call, which also compiles whatever must be, and the reason for it."""
        try:
            result = self.call()
        except Exception as error:
            return "refuses", f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:100]}"
        pairs = zip(references, result if len(references) > 1 else [result], strict=True)
        difference = max(ours.difference(self.peer.answer(theirs), self.compared()) for ours, theirs in pairs)
        return ("wrong", difference) if difference else ("agrees", "")


def fit_peer(name: str, setting: Setting) -> Peer:
    """Ends the run if the peer is crippled."""
    # Hidden slots overflow and divide by zero, and torch.masked says at each call that it is a prototype.
    warnings.simplefilter("ignore")
    module, _, variable = PEERS[name].partition(".")
    peer = getattr(importlib.import_module(f"{__name__}.{module}"), variable)
    require_fit(name, peer.condition(setting), setting.ours)
    return peer


def entries(peers: list[Peer], job: str, inputs: list[Masked], setting: Setting) -> list[Entry]:
    name, *words = job.split()
    numbers = list(map(json.loads, words))
    found = []
    for peer in peers:
        formulas = peer.formulas_for(name, has_gaps=any(x.mask is not None for x in inputs))
        # Turning the inputs into a peer's own form is not timed.
        own = [peer.adopt(x, setting) for x in inputs] if formulas else []
        for formula in formulas:
            call = functools.partial(peer.ready(formula.function, setting), *map(formula.layout, own), *numbers)
            found.append(Entry(peer, formula, call, functools.partial(formula.compared, *inputs, *numbers)))
    return found


def versions() -> str:
    known = ["numpy", "torch", "jax", "bottleneck", "numbagg", "pyarrow", "scipy", "xarray", "flox", "astropy"]
    used = [name for name in known if name in sys.modules]
    return ", ".join(f"{name} {sys.modules[name].__version__}" for name in used)
