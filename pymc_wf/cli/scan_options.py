"""The options of pymc-wf scan that are not the model's. The parser reads these: import nothing heavy."""

from typing import Any


def add_scan_options(group: Any) -> None:
    group.add_argument(
        "--out",
        metavar="CSV",
        required=True,
        help="one row for each locus; the settings, peaks and plots go beside it",
    )
    group.add_argument("--max-s", metavar="S", type=float, help="the largest size of s to search")
    group.add_argument("--resume", action="store_true", help="go on with a scan that was stopped")
    add = group.add_mutually_exclusive_group().add_argument
    add("--cores", metavar="N", type=int, default=1, help="processes to use (default 1)")
    add("--scheduler", metavar="ADDRESS", help="of a running Dask scheduler")
