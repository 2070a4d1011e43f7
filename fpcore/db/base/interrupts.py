"""Lets Ctrl-C, or the command's SIGTERM, end a query without costing the caller their connection."""

import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from fpcore.runtime.termination import stopping_signals

#: While an interrupt is held, the query is cancelled this often, since a cancel between two statements ends neither.
_CANCEL_SECONDS = 0.1


@dataclass
class _Hold:
    """The signals that are being held back, and the interrupt of the one that has come, if any."""

    stopping: dict[int, type[KeyboardInterrupt]]
    interrupt: type[KeyboardInterrupt] | None = None
    #: Whoever has this lock knows that no query is being cancelled.
    cancelling: threading.RLock = field(default_factory=threading.RLock)

    def handle(self, number: int, frame: object) -> None:
        if self.interrupt is not None:
            raise self.stopping[number]
        self.interrupt = self.stopping[number]


class _ThreadState(threading.local):
    #: Only the main thread takes signals, so only it ever has a hold.
    hold: _Hold | None = None


_state = _ThreadState()


def _signals_to_hear() -> dict[int, type[KeyboardInterrupt]]:
    return stopping_signals() if threading.current_thread() is threading.main_thread() else {}


@contextmanager
def holding_interrupts() -> Iterator[None]:
    """Put off an interrupt until `raise_held_interrupt`, or the end of the block. A second one is raised at once.

    Raised inside a driver, an interrupt makes SQLAlchemy close the connection, with the caller's transaction. Raised
    between the statements that undo our work, it would leave our transaction open.
    """
    if not (stopping := _signals_to_hear()):
        yield
        return
    hold = _Hold(stopping)
    handlers = {number: signal.getsignal(number) for number in stopping}
    try:
        _state.hold = hold
        for number in stopping:
            signal.signal(number, hold.handle)
        yield
    except Exception:
        if hold.interrupt is None:
            raise
    finally:
        _state.hold = None
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if hold.interrupt is not None:
        raise hold.interrupt


def raise_held_interrupt() -> None:
    """Stop here if an interrupt has come. Call it where no statement is under way."""
    if _state.hold is not None and _state.hold.interrupt is not None:
        raise _state.hold.interrupt from None


def uncancelled() -> AbstractContextManager[object]:
    """Keep a held interrupt from cancelling the block's statements, such as those that begin and undo a savepoint."""
    return nullcontext() if _state.hold is None else _state.hold.cancelling


@contextmanager
def cancel_on_interrupt(cancel: Callable[[], object]) -> Iterator[None]:
    """Call `cancel` from another thread if a signal that stops the job arrives during the block.

    Some drivers wait in C, where Python's signal handler cannot run. The signal still reaches the
    wake-up socket, on which that thread listens.
    """
    hold, cancelling = _state.hold, uncancelled()
    stopping = _signals_to_hear() if hold is None else hold.stopping
    if not stopping:
        yield
        return
    listener, speaker = socket.socketpair()
    interrupts: list[type[KeyboardInterrupt]] = []

    def listen() -> None:
        while True:
            with suppress(TimeoutError):
                if not (heard := listener.recv(64)):
                    return
                interrupts.extend(stopping[number] for number in heard if number in stopping)
            if interrupts or (hold is not None and hold.interrupt is not None):
                with cancelling, suppress(Exception):
                    cancel()

    with listener, speaker:
        speaker.setblocking(False)
        listener.settimeout(None if hold is None else _CANCEL_SECONDS)
        thread = threading.Thread(target=listen, name="fpcore-interrupt", daemon=True)
        thread.start()
        previous = signal.set_wakeup_fd(speaker.fileno())
        try:
            try:
                if previous != -1:  # An event loop is listening, and must go on hearing.
                    signal.set_wakeup_fd(previous)
                yield
            finally:
                signal.set_wakeup_fd(previous)
                speaker.shutdown(socket.SHUT_WR)
                thread.join()  # Only now has the listener heard every signal.
        except Exception:
            raise_held_interrupt()
            if interrupts:  # A driver can lose the interrupt while it builds its own error.
                raise interrupts[0] from None
            raise
