"""The numba decorators, with every option set in one place.

``jit`` compiles a function that may allocate. ``jit_leaf`` turns reference counting off, which
makes calls that pass arrays or a generator several times cheaper; such a function may slice and
write the arrays it is given, but can neither create nor return one. ``jit_inner`` is ``jit_leaf``
for a function that only other kernels call: it compiles much faster, and cannot be called from
Python. Division follows NumPy (no exception at 0) and ``fastmath`` is off, as -inf and NaN
carry meaning.
"""

import contextlib
import functools
import hashlib
import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

F = TypeVar("F", bound=Callable[..., Any])

_ROOT = Path(__file__).parent.parent
_IMPORT = re.compile(r"^from (pymc_wf[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


@functools.cache
def source_stamp(module: str) -> str:
    """A hash of a module's source and of every module of this package that it imports.

    numba stamps a cached function with its own file alone, so after an upgrade it would keep
    running the old code of a callee in another file.
    """
    sources: dict[str, bytes] = {}
    pending = [module]
    while pending:
        name = pending.pop()
        path = _ROOT.joinpath(*name.split(".")).with_suffix(".py")
        if name in sources or not path.is_file():
            continue
        sources[name] = path.read_bytes()
        for parent, names in _IMPORT.findall(sources[name].decode()):
            pending += [parent, *(f"{parent}.{child}" for child in re.findall(r"\w+", names))]
    return hashlib.sha256(b"".join(sources[name] for name in sorted(sources))).hexdigest()


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("pymc_wf").warning("pymc-wf is compiling its kernels; later runs will reuse them.")


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file._source_stamp = (self._cache_file._source_stamp, source_stamp(function.__module__))

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        compiled = super().load_overload(sig, target_context)
        if compiled is None:
            _announce_compilation()
        return compiled


class _Unbuilt(JITCodeLibrary):
    """Code that is left for its caller to optimise and assemble.

    numba does both for every function together with all that it calls, so a kernel ten calls deep would be
    built ten times.
    """

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InnerCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        def entry_point(*arguments: Any) -> None:
            raise TypeError(f"{function.__name__} is a jit_inner kernel, which only other kernels can call.")

        self.state.library = _Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
        self.state.flags.no_compile = self.state.flags.no_cpython_wrapper = True
        result = super().compile_extra(function)
        result.target_context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)


def _dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    dispatcher = numba.njit(function, error_model="numpy", no_cfunc_wrapper=True, **options)
    resolve = dispatcher.get_call_template
    # numba would compile a kernel again for each constant that another one passes to it.
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(numba.types.unliteral, args)), kws)
    return dispatcher


def _cached(dispatcher: Any) -> Any:
    # With no writable folder numba raises; the kernel then compiles afresh in each process.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(dispatcher.py_func)
    return dispatcher


def jit(function: F) -> F:
    return cast(F, _cached(_dispatcher(function, _nrt=True)))


def jit_leaf(function: F) -> F:
    return cast(F, _cached(_dispatcher(function, _nrt=False)))


def jit_inner(function: F) -> F:
    dispatcher = _dispatcher(function, _nrt=False, pipeline_class=_InnerCompiler)
    dispatcher._insert = lambda *arguments: None  # the table for calls from Python takes only machine code
    return cast(F, dispatcher)
