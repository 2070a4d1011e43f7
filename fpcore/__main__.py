"""The process that runs the command. Most of a small job is starting and ending Python, so it is tuned for that."""

import atexit
import gc
import os


def run() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fpcore uses no BLAS, whose idle threads spin for a while
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    atexit.register(gc.freeze)  # nor need it be collected at the very end

    from fpcore.cli import main

    main()


if __name__ == "__main__":
    run()
