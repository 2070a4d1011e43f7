"""Builds the Cython kernels; everything else is declared in pyproject.toml."""

import os
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# FPCORE_CHECKED=1 turns bounds checks on, for test builds under sanitizers.
CHECKED = os.environ.get("FPCORE_CHECKED") == "1"
OPTIMISE = (
    ["/O2"]
    if sys.platform == "win32"
    else ["-O1", "-g"]
    if CHECKED
    else ["-O3", "-g0", "-fno-plt"]
    if sys.platform == "linux"
    else ["-O3", "-g0"]
)

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["fpcore/runtime"],
        depends=["fpcore/runtime/_cpu.h"],
        define_macros=[("Py_LIMITED_API", "0x030B0000")],
        py_limited_api=True,
        extra_compile_args=OPTIMISE,
    )
    for source in sorted(Path("fpcore").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/checked" if CHECKED else "build/cython",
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
