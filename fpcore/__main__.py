"""The process that runs the command. Most of a small job is starting and ending Python, so it is tuned for that."""

import atexit
import gc
import os
import signal
import sys

from fpcore.runtime.termination import raise_terminated

#: Imports make many objects and little garbage, so the collector runs far less often than by default.
OBJECTS_BETWEEN_COLLECTIONS = 200_000


def run() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # BLAS has little to do here, and its idle threads spin.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The process is ending, so its garbage need not be collected.
    # A scheduler may start the job with these closed. What is printed then goes nowhere, as the scheduler asked.
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115
    sys.stderr = sys.stderr or open(os.devnull, "w")  # noqa: SIM115

    from fpcore.cli import main

    signal.signal(signal.SIGTERM, raise_terminated)
    main(windows_expand_args=False)  # Click would expand *, ~, $ and % in every argument, SQL and passwords included.


if __name__ == "__main__":
    run()
