import gc
import sys

from pymc_wf.cli import main


def program() -> None:
    """The installed command. Collecting garbage at Python's usual pace, and at exit, would cost seconds."""
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    program()
