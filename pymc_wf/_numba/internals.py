"""Every use of numba's private parts. pyproject.toml caps numba at the versions on which these are tested.

Each piece has a plain Python twin, which serves when ``NUMBA_DISABLE_JIT=1``.
"""

import contextlib
import functools
import logging
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from numba import types
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.imputils import impl_ret_borrowed, lower_getattr
from numba.core.runtime.nrtdynmod import _meminfo_struct_type
from numba.experimental import structref
from numba.extending import intrinsic, lower_builtin, overload, type_callable
from numba.np.arrayobj import populate_array

COMPILING = not numba.config.DISABLE_JIT
GENERATOR = types.NumPyRandomGeneratorType("NumPyRandomGeneratorType")

# Kernels: a cache that knows their callees, and no machine code for those that Python never calls.


@functools.cache
def _announce_compilation() -> None:
    logging.getLogger("pymc_wf").warning("pymc-wf is compiling its kernels; later runs will reuse them.")


class _Cache(FunctionCache):
    def __init__(self, function: Callable[..., Any], stamp: str) -> None:
        super().__init__(function)
        # numba reads an index's version before its signatures, which may name classes that no longer exist.
        self._cache_file._source_stamp = self._cache_file._version = f"{numba.__version__} {stamp}"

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
    dispatcher.get_call_template = lambda args, kws: resolve(tuple(map(types.unliteral, args)), kws)
    return dispatcher


def cached_kernel(
    function: Callable[..., Any], stamp: Callable[[str], str], allocates: bool, vector: bool = False
) -> Any:
    """A kernel whose cache is valid while the `stamp` of its module stays the same."""
    if not COMPILING:
        return function
    # Left unset, `fastmath` would be that of whichever kernel first calls this one.
    dispatcher = _dispatcher(function, _nrt=allocates, fastmath=vector and {"contract", "reassoc"})
    # With no writable folder numba raises; the kernel then compiles afresh in each process.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _Cache(function, stamp(function.__module__))
    return dispatcher


def inner_kernel(function: Callable[..., Any]) -> Any:
    if not COMPILING:
        return function
    dispatcher = _dispatcher(function, _nrt=False, fastmath=False, pipeline_class=_InnerCompiler)
    dispatcher._insert = lambda *arguments: None  # the table for calls from Python takes only machine code
    return dispatcher


def compile_for(kernel: Any, *arguments: Any) -> None:
    """Compile or fetch a kernel for these arguments without running it."""
    if COMPILING:
        kernel.compile(tuple(map(numba.typeof, arguments)))


# Ctrl-C inside a kernel, which can run for seconds and cannot always be cut into calls.

_check_signals = types.ExternalFunction("PyErr_CheckSignals", types.int32())


@intrinsic
def _propagate(typing_context: Any) -> Any:
    """Leave the kernel with the exception that Python already holds; numba cannot raise KeyboardInterrupt."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.if_then(context.get_constant(types.boolean, True)):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.none(), generate


def heed_interrupt() -> None:
    """Run Python's signal handlers, and stop if one raises. Uncompiled, the interpreter does that itself."""


@overload(heed_interrupt)
def _compiled_heed() -> Callable[[], None]:
    def heed() -> None:
        if _check_signals():
            _propagate()

    return heed


# Working memory for kernels that may not allocate.

SCRATCH_SIZE = 64
_VECTOR = types.Array(types.float64, 1, "C")


def scratch() -> np.ndarray:
    """SCRATCH_SIZE uninitialised numbers. Compiled, they are on the caller's stack: never return them."""
    return np.empty(SCRATCH_SIZE)


@type_callable(scratch)
def _type_scratch(context: Any) -> Any:
    return lambda: _VECTOR


@lower_builtin(scratch)
def _lower_scratch(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(_VECTOR)(context, builder)
    data = cgutils.alloca_once(builder, context.get_data_type(types.float64), size=SCRATCH_SIZE)
    size, width = context.get_constant(types.intp, SCRATCH_SIZE), context.get_constant(types.intp, 8)
    populate_array(array, data=data, shape=[size], strides=[width], itemsize=width, meminfo=None)
    return array._getvalue()


# Views that take no reference counting.


@intrinsic
def _data(typing_context: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return context.make_array(vector)(context, builder, values[0]).data

    return types.CPointer(types.float64)(vector), generate


def unowned(vector: np.ndarray) -> np.ndarray:
    """A view of a contiguous vector. Compiled, it owns nothing: the vector must be kept alive."""
    return vector


@overload(unowned)
def _compiled_unowned(vector: Any) -> Callable[[Any], Any]:
    def view(vector: Any) -> Any:
        return numba.carray(_data(vector), len(vector))

    return view


# Calls to compiled functions by address, so that the caller is compiled once for all of them.


def address_of(kernel: Any, signature: Any) -> Any:
    """What a `caller` of this signature takes. The kernel must be kept alive."""
    if not COMPILING:
        return kernel
    _, arguments = kernel.fold_argument_types(signature.args, {})  # *args become a tuple, laid out alike
    kernel.compile(arguments)
    compiled = kernel.overloads[arguments]
    if not compiled.typing_context.can_convert(compiled.signature.return_type, signature.return_type):
        raise TypeError(f"{kernel} returns {compiled.signature.return_type}, not {signature.return_type}.")
    return compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name)


def caller(signature: Any) -> Any:
    """A function (address, arguments) that follows numba's own convention, so exceptions pass through."""
    if not COMPILING:
        return lambda function, arguments: function(*arguments)
    result, arguments = signature.return_type, signature.args

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        convention = context.call_conv
        function = builder.inttoptr(values[0], convention.get_function_type(result, arguments).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, value = convention.call_function(builder, function, result, arguments, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return value

    return intrinsic(lambda context, address, values: (result(types.int64, types.Tuple(arguments)), generate))


# A structure of many arrays behind one pointer, readable without reference counting.

_DATA_FIELD = 3  # of a MemInfo; `check_structure` confirms it before any field is read


def _payload_address(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    meminfo = builder.bitcast(
        context.make_helper(builder, kind, value).meminfo, _meminfo_struct_type.as_pointer()
    )
    return builder.load(cgutils.gep_inbounds(builder, meminfo, 0, _DATA_FIELD))


@intrinsic
def _payload_is_found(typing_context: Any, structure: Any) -> Any:
    """Whether `_payload_address` agrees with numba's runtime. Neither address is followed."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        theirs = context.nrt.meminfo_data(builder, context.make_helper(builder, structure, values[0]).meminfo)
        ours = _payload_address(context, builder, structure, values[0])
        return builder.icmp_unsigned("==", builder.bitcast(ours, theirs.type), theirs)

    return types.boolean(structure), generate


def check_structure(structure: Any) -> None:
    """Call this on each new structure, in a kernel that may allocate."""


@overload(check_structure)
def _compiled_check(structure: Any) -> Callable[[Any], None]:
    def check(structure: Any) -> None:
        if not _payload_is_found(structure):
            raise RuntimeError(
                "This numba lays out its memory in a new way; install one that pymc-wf allows."
            )

    return check


class _PlainStructure(SimpleNamespace):
    def __init__(self, *values: Any) -> None:
        # A record array's elements have their fields as attributes, as they do in a kernel.
        views = (v.view(np.recarray) if isinstance(v, np.ndarray) and v.dtype.names else v for v in values)
        super().__init__(**dict(zip(type(self).__annotations__, views, strict=True)))


Structure: Any = structref.StructRefProxy if COMPILING else _PlainStructure


def define_structure(proxy: type, kind: type) -> None:
    """Make the annotations of `proxy`, a Structure, the fields of `kind`, a ``types.StructRef``."""
    fields = list(proxy.__annotations__)
    structref.define_proxy(proxy, structref.register(kind), fields)

    def define_getter(name: str) -> None:  # numba's own insists on reference counting
        @lower_getattr(kind, name)
        def get(context: Any, builder: Any, kind: Any, value: Any) -> Any:
            layout = context.data_model_manager[kind.get_data_type()].get_value_type()
            payload = builder.bitcast(_payload_address(context, builder, kind, value), layout.as_pointer())
            field = builder.load(cgutils.gep_inbounds(builder, payload, 0, fields.index(name)))
            return impl_ret_borrowed(context, builder, kind.field_dict[name], field)

    for name in fields:
        define_getter(name)
