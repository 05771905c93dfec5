"""Tells whether a peer can run at its best, since a win over a crippled one means nothing.

Libraries fall back to slow paths without a word: `torch.compile` writes scalar code if its probe for SIMD fails.
So before a peer is timed, it describes its state as a `Condition`, and the run stops if that falls short:

    require_fit("torch.compile", Condition(threads=2, vector_bits=0), ours=Condition(threads=2, vector_bits=512))
"""

from __future__ import annotations

import sys
from typing import NamedTuple

VECTOR_BITS = {"avx512": 512, "avx2": 256, "sse2": 128, "neon": 128}


class Condition(NamedTuple):
    # None for a library that never uses threads, or that does not say how wide its vectors are.
    threads: int | None = None
    vector_bits: int | None = None
    # What it would be slow without, such as "its JIT", and whether it has that.
    needs: dict[str, bool] | None = None


def vector_bits(instruction_set: str) -> int:
    """The width of the widest set that the text names, or 0."""
    return max((bits for name, bits in VECTOR_BITS.items() if name in instruction_set.lower()), default=0)


def require_fit(name: str, peer: Condition, ours: Condition) -> None:
    faults = [f"it lacks {need}" for need, is_met in (peer.needs or {}).items() if not is_met]
    if peer.threads is not None and peer.threads < ours.threads:
        faults.append(f"it has {peer.threads} of our {ours.threads} threads")
    if peer.vector_bits is not None and peer.vector_bits < ours.vector_bits:
        code = f"its vectors have {peer.vector_bits} bits" if peer.vector_bits else "its code is scalar"
        faults.append(f"{code}, while our vectors have {ours.vector_bits} bits")
    if faults:
        sys.exit(
            f"bench: {name} cannot run at its best: {'; '.join(faults)}. "
            "Look for a cause in the environment's variables, or choose other peers with --peer."
        )
