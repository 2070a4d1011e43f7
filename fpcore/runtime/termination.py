"""Lets a program treat SIGTERM as it treats Ctrl-C."""

import signal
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
