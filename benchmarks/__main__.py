"""Run `python -m benchmarks [suite ...]` from the project's root. It exits with 1 if a target is missed."""

import sys
import warnings
from importlib import import_module

from benchmarks import timing

SUITES = [
    "main_job",
    "pairs",
    "itemsets",
    "storefront",
    "analyst",
    "explorer",
    "released",
    "nightly",
    "other_databases",
    "files",
    "sweep",
    "scale",
    "spark",
]

warnings.simplefilter("ignore")
if unknown := set(sys.argv[1:]) - set(SUITES):
    sys.exit(f"No suite is called {min(unknown)}. Choose from {', '.join(SUITES)}.")
for suite in sys.argv[1:] or SUITES:
    import_module(f"benchmarks.{suite}").run()
print("\n" + ("\n".join(f"MISSED: {miss}" for miss in timing.MISSED) or "Every target was met."))
sys.exit(bool(timing.MISSED))
