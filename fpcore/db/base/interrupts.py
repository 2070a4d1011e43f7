"""Lets Ctrl-C end a query while the driver waits for the database."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def cancel_on_interrupt(cancel: Callable[[], object]) -> Iterator[None]:
    """Call `cancel` from another thread if Ctrl-C is pressed during the block.

    Some drivers wait in C, where Python's signal handler cannot run. The signal still reaches the
    wake-up socket, on which that thread listens.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()
    if not (in_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler):
        yield
        return
    listener, speaker = socket.socketpair()
    interrupted = threading.Event()

    def listen() -> None:
        while heard := listener.recv(64):
            if signal.SIGINT in heard:
                interrupted.set()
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
            if interrupted.is_set():  # A driver can lose the interrupt while it builds its own error.
                raise KeyboardInterrupt from None
            raise
        finally:
            signal.set_wakeup_fd(previous)
            speaker.shutdown(socket.SHUT_WR)
            thread.join()
