"""All use of numba: compiling kernels, and converting them to and from cache entries."""

import pickle
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from types import FunctionType
from typing import Any

import numba
import numba.cpython.hashing  # defines symbols that cached code may link to
from numba import types
from numba.core import config, event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime.nrt import rtsys
from numba.core.serialize import dumps
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import infer_global, make_overload_template
from numba.extending import intrinsic, overload

from kbl.support.compile_interrupts import defer_interrupts, raise_if_interrupted
from kbl.support.digests import compute_digest
from kbl.support.disk_cache import read_entry, write_entry
from kbl.support.kernel_cache import format_entry_name, get_compiled_source, get_source_path

_SHARED_OPTIONS: frozendict[str, Any] = frozendict(error_model="numpy", no_cfunc_wrapper=True)


def make_dispatcher(function: Callable[..., Any], options: frozendict[str, Any]) -> Any:
    """Return a callable that loads `function`, or compiles it with numba's `options`, for each new signature."""
    _register_interrupt_listener()
    dispatcher: Any = numba.njit(**_SHARED_OPTIONS, **options, nogil=True)(get_compiled_source(function))
    if not isinstance(dispatcher, FunctionType):  # NUMBA_DISABLE_JIT returns the function itself
        dispatcher._cache = _DispatcherCache(function)
        dispatcher.compile = defer_interrupts()(dispatcher.compile)  # numba calls it for each new signature
    return dispatcher


@cache
def register_callee(function: Callable[..., Any], options: frozendict[str, Any]) -> None:
    """Allow compiled code to call `function`, which is compiled with numba's `options`.

    numba's `overload` compiles a callee again whenever any flag of its caller differs, and most have no effect on it.
    """
    source = get_compiled_source(function)
    overload_template: Any = make_overload_template(function, source, {}, strict=False, inline="never")

    class CalleeTemplate(overload_template):
        def _get_impl(self, args: Any, kws: Any) -> Any:
            caller_flags = ConfigStack.top_or_none()
            inherited_options = frozendict(_nrt=caller_flags.nrt, forceinline=caller_flags.forceinline)
            return _make_callee_dispatcher(source, inherited_options | options), args

    infer_global(function, types.Function(CalleeTemplate))


@cache
def register_popcount(popcount: Callable[[Any], int]) -> None:
    """Compile each call of `popcount` to LLVM's `ctpop`."""

    @intrinsic
    def ctpop(context: Any, word: Any) -> Any:
        return types.int64(types.uint64), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])

    def implement_popcount(word: Any) -> Any:
        return lambda word: ctpop(word)  # type: ignore[call-arg]

    overload(popcount, strict=False)(implement_popcount)


@cache
def compute_target_digest() -> str:
    """Digest what machine code depends on besides its source: the Python ABI, numba, its settings and the CPU."""
    cpu_description = cpu_target.target_context.codegen().magic_tuple()
    settings = [vars(config)[name] for name in ("BOUNDSCHECK", "OPT")]
    return compute_digest([sysconfig.get_config_var("SOABI"), numba.__version__, cpu_description, settings])


class _DispatcherCache(NullCache):
    """Replaces numba's cache, which has no checksums, ignores the sources of callees and must be writable."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):  # the function has no source file
            if payload := read_entry(self._format_entry_name(sig), get_source_path(self._function)):
                # numba's cache calls `target_context.refresh()`, which imports 200 modules that only compiling needs.
                rtsys.initialize(target_context)
                return CompileResult._rebuild(target_context, *pickle.loads(payload))
        return None

    def save_overload(self, sig: Any, cres: Any) -> None:
        if not cres.library.has_dynamic_globals:  # those are addresses in this process
            with suppress(OSError):
                write_entry(self._format_entry_name(sig), get_source_path(self._function), dumps(cres._reduce()))

    def _format_entry_name(self, argument_types: Any) -> str:
        signature_digest = compute_digest([*map(_describe_type, argument_types)])
        return format_entry_name(self._function, compute_target_digest(), signature_digest)


@cache
def _make_callee_dispatcher(function: Callable[..., Any], options: frozendict[str, Any]) -> Any:
    jit_options: Any = {**_SHARED_OPTIONS, **options, "no_cpython_wrapper": True}
    return numba.njit(**jit_options)(function)


def _describe_type(numba_type: Any) -> Any:
    """Return a JSON value that identifies `numba_type`. A named tuple's own name omits its module and field names."""
    if not issubclass(type(numba_type), types.BaseTuple):
        return str(numba_type)
    member_types = [*map(_describe_type, numba_type)]
    if tuple_class := getattr(numba_type, "instance_class", None):
        return [tuple_class.__module__, tuple_class.__name__, tuple_class._fields, *member_types]
    return member_types


@cache
def _register_interrupt_listener() -> None:

    class InterruptListener(event.Listener):
        def on_start(self, pass_event: Any) -> None:
            raise_if_interrupted()

        def on_end(self, pass_event: Any) -> None:
            pass

    event.register("numba:run_pass", InterruptListener())
