"""Builds the Cython kernels. Everything else is declared in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# FPCORE_CHECKED=1 makes a build for tests: it checks bounds, and its debug information points at the Cython lines.
CHECKED = os.environ.get("FPCORE_CHECKED") == "1"


def optimiser_flags() -> list[str]:
    if sys.platform == "win32":
        return ["/O2"]
    if CHECKED:
        return ["-O1", "-g"]
    # A square root that need not set errno can be vectorised.
    return ["-O3", "-g0", "-fno-math-errno", *(["-fno-plt"] if sys.platform == "linux" else [])]


extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["fpcore/runtime"],
        depends=["fpcore/runtime/_cpu.h"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=optimiser_flags(),
    )
    for source in sorted(Path("fpcore").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
        nthreads=os.cpu_count() if sys.platform == "linux" else 0,  # Elsewhere, its workers would rerun this script.
        emit_linenums=CHECKED,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "autotestdict": False,
        },
    ),
    options={"bdist_wheel": {"py_limited_api": "cp311"}, "build_ext": {"parallel": True}},
)
