"""The numba decorators, with every option set in one place.

| decorator | for a function that |
|---|---|
| `jit` | may allocate |
| `jit_leaf` | may slice and write the arrays it is given, but neither creates nor returns one |
| `jit_inner` | is a leaf that only other kernels call; it compiles much faster |
| `jit_vector` | is a leaf whose sums may be reordered and fused with products, for vector instructions |
| `jitable` | is one formula for kernels and for NumPy arrays alike |

A leaf does no reference counting, which makes calls that pass arrays or a generator several times cheaper.
Division follows NumPy (no exception at 0) and the rest of ``fastmath`` is off, as -inf and NaN carry meaning.
With ``NUMBA_DISABLE_JIT=1`` every decorator leaves its function as it is.
"""

import functools
import hashlib
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from numba.extending import register_jitable

from pymc_wf._numba import internals

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^(?:from (pymc_wf[\w.]*) import (\([^)]*\)|.*)|import (pymc_wf[\w.]*))", re.MULTILINE)


@functools.cache
def _read(module: str) -> tuple[bytes, list[str]]:
    """The source of a module or of a package's ``__init__``, and the names in pymc_wf that it imports."""
    path = _ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    source, imported = file.read_bytes() if file.is_file() else b"", []
    for parent, names, whole in _IMPORT.findall(source.decode()):
        imported += [parent or whole, *(f"{parent}.{child}" for child in re.findall(r"\w+", names))]
    return source, imported


@functools.cache
def source_stamp(module: str) -> str:
    """A hash of a module's source and of every module of this package that it imports, directly or not.

    numba stamps a cached function with its own file alone, so after an upgrade it would keep
    running the old code of a callee in another file.
    """
    reached, pending = set(), [module]
    while pending:
        if (name := pending.pop()) not in reached:
            reached.add(name)
            pending += _read(name)[1]
    return hashlib.sha256(b"".join(_read(name)[0] for name in sorted(reached))).hexdigest()


def jit(function: F) -> F:
    return cast(F, internals.cached_kernel(function, source_stamp, allocates=True))


def jit_leaf(function: F) -> F:
    return cast(F, internals.cached_kernel(function, source_stamp, allocates=False))


def jit_vector(function: F) -> F:
    return cast(F, internals.cached_kernel(function, source_stamp, allocates=False, vector=True))


def jit_inner(function: F) -> F:
    return cast(F, internals.inner_kernel(function))


def jitable(function: F) -> F:
    return cast(F, register_jitable(error_model="numpy")(function))
