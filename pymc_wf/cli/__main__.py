import gc
import signal
import sys

from pymc_wf.cli import main


def program() -> None:
    """The installed command. Collecting garbage at Python's usual pace, and at exit, would cost seconds."""
    gc.set_threshold(200_000)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cluster ends a job so: keep what is done
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    program()
