import sys

from pymc_wf.cli import main

if __name__ == "__main__":
    sys.exit(main())
