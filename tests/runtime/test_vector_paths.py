"""The kernels use the best vector instructions that the processor has, unless FPCORE_CPU caps them."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from fpcore.runtime.cpu import AVX2, PORTABLE


def level_under(setting):
    environment = {**os.environ, "FPCORE_CPU": setting}
    code = "import fpcore._tree; print(fpcore._tree.CPU_LEVEL)"
    return subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lists the processor's features in a file")
@pytest.mark.parametrize("setting", ["", "avx2", "avx512"])
def test_the_processors_best_path_is_found(setting):
    features = set(Path("/proc/cpuinfo").read_text().split())
    has_avx2 = platform.machine() == "x86_64" and {"avx2", "bmi2", "popcnt"} <= features
    assert int(level_under(setting).stdout) == (AVX2 if has_avx2 else PORTABLE)


def test_the_portable_path_can_be_chosen():
    assert int(level_under("portable").stdout) == PORTABLE


def test_an_unknown_path_is_refused():
    assert "FPCORE_CPU must be one of portable, avx2, avx512" in level_under("sse").stderr
