"""Handing work to threads, and how many there are."""

import threading

import pytest

import fpcore
from fpcore.runtime import parallel


@pytest.mark.parametrize("threads", [1, 3, 50])
@pytest.mark.parametrize("is_long", [False, True])
def test_outcomes_come_in_order_and_no_thread_stays(threads, is_long):
    before = threading.active_count()
    for n in 0, 1, 20:
        stop = parallel.stop_flag() if is_long else None
        assert parallel.run(lambda job: -job, range(n), threads, stop) == [-job for job in range(n)]
    assert threading.active_count() == before


def test_an_error_stops_the_jobs_under_way_and_begins_no_more():
    stop, begun, both_begun = parallel.stop_flag(), [], threading.Barrier(2)

    def work(job):
        begun.append(job)
        both_begun.wait(30)
        if job == 1:
            raise KeyError(job)
        while not stop[0]:
            pass

    with pytest.raises(KeyError):
        parallel.for_each(work, range(100), 2, stop)
    assert sorted(begun) == [0, 1]


@pytest.mark.parametrize("takes_signals", [False, True])
def test_the_caller_shares_long_work_only_if_that_takes_signals(takes_signals):
    both_begun = threading.Barrier(2)

    def work(_):
        both_begun.wait(30)
        return threading.current_thread()

    workers = parallel.run(work, range(2), 2, parallel.stop_flag(), takes_signals=takes_signals)
    assert (threading.current_thread() in workers) == takes_signals


def test_jobs_are_taken_only_as_threads_come_free():
    done = []

    def jobs():
        for job in range(200):
            assert job - len(done) <= 3
            yield job
        raise EOFError

    with pytest.raises(EOFError):
        parallel.for_each(done.append, jobs(), 3)
    assert sorted(done) == list(range(200))


def test_a_thread_that_comes_late_to_a_queue_finds_nothing():
    queue, early, late = parallel.JobQueue(range(3)), [], []
    queue.drain(early.append)
    queue.finish()
    queue.drain(late.append)
    assert (early, late) == ([0, 1, 2], [])


def test_the_default_follows_the_quota_and_the_cap(monkeypatch):
    monkeypatch.setattr(parallel, "_allowed_cpus", lambda: 8)
    monkeypatch.setattr("pyarrow.cpu_count", lambda: 8)
    for cap, threads in ("", 8), ("3", 3), ("64", 8):
        monkeypatch.setenv("FPCORE_THREADS", cap)
        assert parallel.usable_cpus() == parallel.threads_for(10**9) == threads
        assert parallel.arrow_may_use_threads() == (threads == 8)
    for cap in "0", "many":
        monkeypatch.setenv("FPCORE_THREADS", cap)
        with pytest.raises(fpcore.ArgumentError, match="FPCORE_THREADS must be"):
            parallel.usable_cpus()
