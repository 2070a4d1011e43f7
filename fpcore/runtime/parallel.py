"""Python threads over kernels that hold no GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
StopFlag = NDArray[np.int64]

#: Below this many rows, starting a thread costs more than it saves.
ROWS_PER_THREAD = 30_000


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads_for(rows: int, threads: int) -> int:
    """How many of `threads` a single pass over `rows` rows can keep busy."""
    return min(threads, 1 + rows // ROWS_PER_THREAD)


def stop_flag() -> StopFlag:
    """A cell that kernels poll: they return early once it is not zero."""
    return np.zeros(1, np.int64)


def split_evenly(cumulative: NDArray, parts: int) -> list[tuple[int, int]]:
    """Cut positions into at most `parts` ranges of like weight, given the weight before each and in all."""
    low, high = int(cumulative[0]), int(cumulative[-1])
    goals = np.array([low + (high - low) * part // parts for part in range(1, parts)], cumulative.dtype)
    cuts = sorted({0, *cumulative.searchsorted(goals).tolist(), len(cumulative) - 1})
    return list(pairwise(cuts))


def run(
    work: Callable[[Job], Outcome], jobs: Iterable[Job], threads: int, stop: StopFlag | None = None
) -> list[Outcome]:
    """Do the jobs and return their outcomes in order. No thread outlives the call.

    Give `stop` for work that may be long. The calling thread then only waits, so it can take Ctrl-C
    and raise the flag.
    """
    jobs = list(jobs)
    if stop is None and min(threads, len(jobs)) <= 1:
        return [work(job) for job in jobs]
    # A thread that set to work at once would often hold up this one, on its core, for milliseconds.
    all_started = threading.Event()
    pool = ThreadPoolExecutor(threads - (stop is None), "fpcore", initializer=all_started.wait)
    try:
        try:
            with _starting_threads():
                futures = [pool.submit(work, job) for job in jobs]
        finally:
            all_started.set()
        for place in reversed(range(len(jobs) if stop is None else 0)):  # this thread works from the other end
            if futures[place].cancel():
                futures[place] = Future()
                futures[place].set_result(work(jobs[place]))
        pending = set(futures)
        while pending:
            # Windows delivers no Ctrl-C during a wait without a timeout.
            done, pending = wait(pending, 0.2, FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
    except BaseException:
        if stop is not None:
            stop[0] = 1
        raise
    finally:
        pool.shutdown(cancel_futures=True)


def overlap(work: Callable[[Job], object], jobs: Iterable[Job]) -> None:
    """Do each job, in order, on another thread while this one gets the next."""
    with ThreadPoolExecutor(1, "fpcore") as pool:
        running = None
        for job in jobs:
            if running:
                running.result()
            with _starting_threads():
                running = pool.submit(work, job)
        if running:
            running.result()


@contextmanager
def _starting_threads() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise MemoryError("No memory is left to start a thread.") from error
