"""Which vector instructions the kernels use."""

import os

from fpcore.errors import ArgumentError

LEVELS = ("portable", "avx2", "avx512")


def chosen_level(best: int) -> int:
    """The processor's best level, or a lower one if FPCORE_CPU names it."""
    name = os.environ.get("FPCORE_CPU") or LEVELS[-1]
    if name not in LEVELS:
        raise ArgumentError(f"FPCORE_CPU must be one of {', '.join(LEVELS)}, not {name!r}.")
    return min(best, LEVELS.index(name))
