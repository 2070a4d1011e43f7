"""Run `python -m benchmarks [suite ...]` from the project's root. It exits with 1 if a target is missed."""

import compileall
import sys
import warnings
from importlib import import_module
from pathlib import Path

import fpcore
from benchmarks import timing

SUITES = [
    "shop_job",
    "main_job",
    "pairs",
    "itemsets",
    "storefront",
    "offers.quality",
    "offers.speed",
    "analyst",
    "repeat_buyers",
    "bought_next",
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
# An installed wheel has its bytecode, so a cold start should not pay for making it.
compileall.compile_dir(Path(fpcore.__file__).parent, quiet=1)
for suite in sys.argv[1:] or SUITES:
    import_module(f"benchmarks.{suite}").run()
print("\n" + ("\n".join(f"MISSED: {miss}" for miss in timing.MISSED) or "Every target was met."))
sys.exit(bool(timing.MISSED))
