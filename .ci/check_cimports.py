"""Checks that the Cython files' imports point one way too. import-linter reads only the Python files.

It takes the layers from import-linter's own settings, and prints each import that breaks them and any cycle.
"""

import graphlib
import re
import sys
import tomllib
from collections import defaultdict
from pathlib import Path

IMPORT = re.compile(r"^\s*(?:from (fpcore[\w.]*) c?import|c?import (fpcore[\w.]*))", re.MULTILINE)
#: The FP-tree is in the package's root, and belongs between the miners and the model.
TREE, BELOW_TREE = "_tree", "model"


def read_layers() -> dict[str, dict[str, int]]:
    """For each package that has layers, the depth of each of its children."""
    contracts = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    layers = {each["containers"][0]: each["layers"] for each in contracts if each["type"] == "layers"}
    layers["fpcore"].insert(layers["fpcore"].index(BELOW_TREE), TREE)
    return {
        package: {name.strip(): depth for depth, layer in enumerate(names) for name in layer.split("|")}
        for package, names in layers.items()
    }


def child_of(package: str, module: str) -> str | None:
    return module.removeprefix(f"{package}.").partition(".")[0] if module.startswith(f"{package}.") else None


def main() -> int:
    imports = defaultdict(set)
    for path in [*Path("fpcore").rglob("*.pyx"), *Path("fpcore").rglob("*.pxd")]:
        imports[".".join(path.with_suffix("").parts)] |= {"".join(names) for names in IMPORT.findall(path.read_text())}
    faults = []
    for package, depths in read_layers().items():
        for module, imported in imports.items():
            for other in imported:
                above, below = child_of(package, module), child_of(package, other)
                if above != below and above in depths and below in depths and depths[above] >= depths[below]:
                    faults.append(f"{module} imports {other}, which is not below it.")
    try:
        graphlib.TopologicalSorter({module: others - {module} for module, others in imports.items()}).prepare()
    except graphlib.CycleError as error:
        faults.append(f"These modules import each other: {' -> '.join(error.args[1])}.")
    print("\n".join(faults) or f"The imports of {len(imports)} Cython modules point one way.")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
