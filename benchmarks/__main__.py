"""Run `python -m benchmarks [suite ...]` from the project's root. It exits with 1 if a target is missed."""

import compileall
import sys
import warnings
from importlib import import_module
from itertools import chain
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
    "corners",
    "nightly",
    "other_databases",
    "files",
    "sweep.features",
    "sweep.reading",
    "sweep.layouts",
    "sweep.writing",
    "sweep.commands",
    "scale",
    "spark",
]

warnings.simplefilter("ignore")
# A name such as `sweep` stands for all of its parts.
chosen = {name: [each for each in SUITES if name in (each, each.partition(".")[0])] for name in sys.argv[1:] or SUITES}
if unknown := [name for name, suites in chosen.items() if not suites]:
    sys.exit(f"No suite is called {min(unknown)}. Choose from {', '.join(SUITES)}.")
# An installed wheel has its bytecode, so a cold start should not pay for making it.
compileall.compile_dir(Path(fpcore.__file__).parent, quiet=1)
for suite in chain(*chosen.values()):
    import_module(f"benchmarks.{suite}").run()
print("\n" + ("\n".join(f"MISSED: {miss}" for miss in timing.MISSED) or "Every target was met."))
sys.exit(bool(timing.MISSED))
