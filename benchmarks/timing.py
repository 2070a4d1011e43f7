"""Times contenders in turn, prints Markdown tables, and judges ratios against targets."""

import gc
import multiprocessing
import re
import statistics
import time
from pathlib import Path

MISSED = []


def race(contenders, before=lambda: None, rounds=7, seconds=2.0):
    """Each contender's best time. They take turns, so noise meets all alike; one that has used `seconds` sits out.

    A contender returns how many rows it found, and all must agree, unless it returns None.
    """
    times, answers = {name: [] for name in contenders}, {}
    for _ in range(rounds):
        for name, contender in contenders.items():
            if sum(times[name]) < seconds:
                before()
                gc.collect()
                started = time.perf_counter()
                answers[name] = contender()
                times[name].append(time.perf_counter() - started)
    assert len(set(answers.values()) - {None}) <= 1, f"the contenders disagree: {answers}"
    return {name: min(taken) for name, taken in times.items()}


def _child(sender, work, arguments):
    sender.send(work(*arguments))


def apart(work, *arguments, seconds=None, start="spawn"):
    """Run in another process. None if that takes over `seconds` or dies, as of memory."""
    context = multiprocessing.get_context(start)
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=_child, args=(sender, work, arguments))
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def _status_bytes(name):
    return 1024 * int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])


def measured(work):
    """The outcome, the seconds, and how far resident memory rose above where it stood. Linux only."""
    Path("/proc/self/clear_refs").write_text("5")
    resident, started = _status_bytes("VmRSS"), time.perf_counter()
    outcome = work()
    return outcome, time.perf_counter() - started, _status_bytes("VmHWM") - resident


def table(title, *columns):
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def row(*cells):
    cells = [round(cell) if isinstance(cell, float) and cell >= 100 else cell for cell in cells]
    shown = (
        f"{cell:.3g}" if isinstance(cell, float) else f"{cell:,}" if isinstance(cell, int) else cell or ""
        for cell in cells
    )
    print(f"| {' | '.join(shown)} |", flush=True)


def judge(what, ratio, at_least=0.0, at_most=float("inf")):
    """The ratio as text, noting a miss."""
    if at_least <= ratio <= at_most:
        return f"{ratio:.3g}x"
    MISSED.append(f"{what}: {ratio:.2f}x against a target of {at_least or at_most:g}x")
    return f"**{ratio:.2f}x**"


def beside(what, theirs, ours, target):
    return f"{theirs:.3g} ({judge(what, theirs / ours, target)})"


def geometric_mean(what, ratios, target):
    print(f"\nGeometric mean: {judge(what, statistics.geometric_mean(ratios), target)} (target {target:g}x).")
