"""Lets a program treat SIGTERM as it treats Ctrl-C."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn


class Terminated(KeyboardInterrupt):
    """Raised by SIGTERM. Like Ctrl-C, it stops the threads, rolls back a write and removes scratch files."""


def raise_terminated(*_: object) -> NoReturn:
    """The handler for SIGTERM that the command installs."""
    raise Terminated


def stopping_signals() -> dict[int, type[KeyboardInterrupt]]:
    """Return the signals whose handlers are known to stop the job, each with the exception that it raises."""
    known = {
        signal.SIGINT: (signal.default_int_handler, KeyboardInterrupt),
        signal.SIGTERM: (raise_terminated, Terminated),
    }
    return {number: raised for number, (handler, raised) in known.items() if signal.getsignal(number) is handler}


@contextmanager
def unwinding_on_sigterm() -> Iterator[None]:
    """Hold back SIGTERM's default action until the block has unwound. A program's own handler is left alone."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    terminated = False

    def unwind(*_: object) -> None:
        nonlocal terminated
        terminated = True
        raise Terminated

    signal.signal(signal.SIGTERM, unwind)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        if terminated:
            signal.raise_signal(signal.SIGTERM)
