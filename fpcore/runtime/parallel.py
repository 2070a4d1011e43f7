"""Hands work to Python threads. They run at once because the kernels, NumPy and Arrow release the GIL."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from itertools import islice, pairwise
from typing import Generic, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.errors import ArgumentError

Job = TypeVar("Job")
Outcome = TypeVar("Outcome")
StopFlag = NDArray[np.int64]

#: The environment variable that caps the threads of reading, mining and writing.
THREADS_VARIABLE = "FPCORE_THREADS"
#: Below this many rows, starting a thread costs more than it saves.
ROWS_PER_THREAD = 30_000
#: Waits wake this often, because Windows delivers no Ctrl-C during a wait that has no timeout.
_WAKE_SECONDS = 0.2


def usable_cpus() -> int:
    """The default number of threads: the CPUs that affinity and any container's quota allow, within the cap."""
    return capped(_allowed_cpus())


@cache
def _allowed_cpus() -> int:
    # Python's own counts ignore a container's quota. The import is late because a small job may not need it.
    from loky import cpu_count  # type: ignore[import-untyped]

    return cpu_count()


def capped(threads: int) -> int:
    """`threads`, or the cap in the environment if that is lower."""
    cap = os.environ.get(THREADS_VARIABLE, "").strip()
    if not cap:
        return threads
    if not cap.isdecimal() or int(cap) < 1:
        raise ArgumentError(f"{THREADS_VARIABLE} must be a whole number, 1 or more, not {cap!r}.")
    return min(threads, int(cap))


def arrow_may_use_threads() -> bool:
    """The value for Arrow's `use_threads`. Its pool belongs to the whole process, so fpcore does not resize it."""
    return pa.cpu_count() <= usable_cpus()


def threads_for(rows: int, threads: int | None = None) -> int:
    """How many of `threads`, or of the usable CPUs, a single pass over `rows` rows can keep busy."""
    if rows < ROWS_PER_THREAD:
        return 1
    return min(usable_cpus() if threads is None else threads, 1 + rows // ROWS_PER_THREAD)


def stop_flag() -> StopFlag:
    """A cell that kernels poll. They return early once it is not zero."""
    return np.zeros(1, np.int64)


def split_evenly(cumulative: NDArray, parts: int) -> list[tuple[int, int]]:
    """Cut positions into at most `parts` ranges of like weight, given the weight before each position and in all."""
    low, high = int(cumulative[0]), int(cumulative[-1])
    goals = np.array([low + (high - low) * part // parts for part in range(1, parts)], cumulative.dtype)
    cuts = sorted({0, *cumulative.searchsorted(goals).tolist(), len(cumulative) - 1})
    return list(pairwise(cuts))


class JobQueue(Generic[Job]):
    """Jobs that any number of threads take in turn. After an error, no further job is begun.

    `run` and `for_each` bring their own threads. Use the queue itself where each thread has something of its own, such
    as a connection, and may come late or not at all.
    """

    def __init__(self, jobs: Iterable[Job], stop: StopFlag | None = None) -> None:
        self._jobs = iter(jobs)
        self._stop = stop
        self._errors: list[BaseException] = []
        self._taking = threading.Lock()
        self._draining = 0
        self._drained = threading.Condition()

    def drain(self, work: Callable[[Job], object]) -> None:
        """Do jobs on this thread until none is left. An error is kept for `finish` to raise."""
        with self._drained:
            self._draining += 1
        try:
            while taken := self._take():
                work(taken.pop())
        except BaseException as error:
            self.fail(error)
        finally:
            with self._drained:
                self._draining -= 1
                self._drained.notify_all()

    def _take(self) -> list[Job]:
        """The next job in a list, which is empty if there is none."""
        with self._taking:
            return [] if self._errors else list(islice(self._jobs, 1))

    def fail(self, error: BaseException) -> None:
        """Begin no further job, and raise the stop flag for those under way."""
        self._errors.append(error)
        if self._stop is not None:
            self._stop[0] = 1

    def finish(self) -> None:
        """Wait for the jobs under way, and raise the first error. An interrupt goes before the errors it caused."""
        try:
            with self._drained:
                while self._draining:
                    self._drained.wait(_WAKE_SECONDS)
        except BaseException as error:
            self.fail(error)
            raise
        if self._errors:
            interrupts = [error for error in self._errors if not isinstance(error, Exception)]
            raise (interrupts or self._errors)[0]


def for_each(
    work: Callable[[Job], object],
    jobs: Iterable[Job],
    threads: int,
    stop: StopFlag | None = None,
    *,
    takes_signals: bool = False,
) -> None:
    """Do the jobs, taking each from `jobs` only when a thread is free for it. No thread outlives the call.

    Give `stop` for work that may be long. The calling thread then only waits, so that it can take Ctrl-C and raise the
    flag. Otherwise it is one of the `threads`, as it is if the work `takes_signals` by itself.
    """
    caller_works = stop is None or takes_signals
    n_helpers = threads - 1 if caller_works else threads
    if n_helpers <= 0:
        for job in jobs:
            work(job)
        return
    queue = JobQueue(jobs, stop)
    # A thread that set to work at once would often hold this one up, on its core, for milliseconds.
    all_started = threading.Event()
    with ThreadPoolExecutor(n_helpers, "fpcore", initializer=all_started.wait) as pool:
        try:
            with _starting_threads():
                helpers = [pool.submit(queue.drain, work) for _ in range(n_helpers)]
            all_started.set()
            if caller_works:
                queue.drain(work)
            while wait(helpers, _WAKE_SECONDS).not_done:
                pass
        except BaseException as error:
            queue.fail(error)
            all_started.set()
    queue.finish()


def run(
    work: Callable[[Job], Outcome],
    jobs: Iterable[Job],
    threads: int,
    stop: StopFlag | None = None,
    *,
    takes_signals: bool = False,
) -> list[Outcome]:
    """Like `for_each`, and return the jobs' outcomes in order."""
    listed = list(jobs)
    outcomes: dict[int, Outcome] = {}

    def do(place: int) -> None:
        outcomes[place] = work(listed[place])

    for_each(do, range(len(listed)), min(threads, len(listed)), stop, takes_signals=takes_signals)
    return [outcomes[place] for place in range(len(listed))]


def overlap(work: Callable[[Job], object], jobs: Iterable[Job]) -> None:
    """Do each job, in order, on another thread while this one gets the next.

    It is for jobs that only the calling thread may fetch, as from a database connection.
    """
    if capped(2) == 1:
        for_each(work, jobs, 1)
        return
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
