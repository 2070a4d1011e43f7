"""A status line on standard error for long work."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

#: Work that ends sooner than this shows nothing.
QUIET_SECONDS = 0.5

_reporter: ContextVar[Callable[[str], None]] = ContextVar("fpcore.runtime.progress", default=lambda text: None)


def reporter() -> Callable[[str], None]:
    """A function that sets the status line's text. Any thread may call it. It does nothing if no line is shown."""
    return _reporter.get()


@contextmanager
def status(text: str, enabled: bool) -> Iterator[None]:
    """Show `text`, a spinner and the time taken while the block runs, if standard error is a terminal."""
    if not enabled:
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    console = Console(file=sys.stderr)
    if not (console.is_terminal or console.is_jupyter):
        yield
        return
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    line = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
    task = line.add_task(text)
    token = _reporter.set(lambda text: line.update(task, description=text))
    delay = threading.Timer(QUIET_SECONDS, line.start)
    delay.start()
    try:
        yield
    finally:
        delay.cancel()
        delay.join()
        _reporter.reset(token)
        if line.live.is_started:
            line.stop()
