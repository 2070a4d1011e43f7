"""Chooses which vector instructions the kernels use."""

import os

from fpcore.errors import ArgumentError

PORTABLE, AVX2 = 0, 1
#: What each value of FPCORE_CPU allows. No kernel gained from AVX-512, so processors that have it run AVX2.
LEVELS = {"portable": PORTABLE, "avx2": AVX2, "avx512": AVX2}


def chosen_level(best: int) -> int:
    """The processor's best level, or a lower one if FPCORE_CPU names it."""
    name = os.environ.get("FPCORE_CPU") or "avx2"
    if name not in LEVELS:
        raise ArgumentError(f"FPCORE_CPU must be one of {', '.join(LEVELS)}, not {name!r}.")
    return min(best, LEVELS[name])
