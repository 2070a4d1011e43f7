"""Lets Ctrl-C, or the command's SIGTERM, end a query while the driver waits for the database."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from fpcore.runtime.termination import stopping_signals


@contextmanager
def cancel_on_interrupt(cancel: Callable[[], object]) -> Iterator[None]:
    """Call `cancel` from another thread if a signal that stops the job arrives during the block.

    Some drivers wait in C, where Python's signal handler cannot run. The signal still reaches the
    wake-up socket, on which that thread listens.
    """
    stopping = stopping_signals() if threading.current_thread() is threading.main_thread() else {}
    if not stopping:
        yield
        return
    listener, speaker = socket.socketpair()
    interrupts: list[type[KeyboardInterrupt]] = []

    def listen() -> None:
        while heard := listener.recv(64):
            for number in stopping.keys() & set(heard):
                interrupts.append(stopping[number])
                with suppress(Exception):
                    cancel()

    with listener, speaker:
        speaker.setblocking(False)
        thread = threading.Thread(target=listen, name="fpcore-interrupt", daemon=True)
        thread.start()
        previous = signal.set_wakeup_fd(speaker.fileno())
        try:
            if previous != -1:  # An event loop is listening, and must go on hearing.
                signal.set_wakeup_fd(previous)
            yield
        except Exception:
            if interrupts:  # A driver can lose the interrupt while it builds its own error.
                raise interrupts[0] from None
            raise
        finally:
            signal.set_wakeup_fd(previous)
            speaker.shutdown(socket.SHUT_WR)
            thread.join()
