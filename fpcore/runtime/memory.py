"""Allocators keep what a thread frees for that thread, so each stage of a job would add to the last one's peak."""

import ctypes
import sys

import pyarrow as pa


def give_back_arrow_memory() -> None:
    pa.default_memory_pool().release_unused()


def give_back_heap() -> None:
    """Only glibc has a call for it."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(ctypes.c_size_t(0))
