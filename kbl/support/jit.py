"""Kernels: inner loops that are interpreted, or compiled by numba as soon as that saves time.

Both modes run the same source and must return the same result.
"""

import os
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from typing import Any, cast

from kbl.support.compile_interrupts import defer_interrupts
from kbl.support.diagnostics import report_progress, warn
lazy from kbl.support import kernel_compiler
lazy from kbl.support.disk_cache import BUILD_FAILURE_LOG_PATH
lazy from kbl.support.kernel_cache import has_kernel_entry

_SECONDS_PER_STEP = 0.5e-6  # when interpreted
# How much interpretation each cost of compiled code is worth.
_LOAD_SECONDS = 0.003  # loading a kernel from the cache
_IMPORT_SECONDS = 0.15  # importing numba, which every later kernel benefits from
_COMPILE_SECONDS = 2.0  # compiling a kernel


class _InterpretedWork:
    """The CPU time spent on interpreted jobs. A job that selects a kernel repeatedly counts once."""

    def __init__(self) -> None:
        self._completed_seconds = 0.0
        self._start_time = self._estimated_end_time = 0.0

    def get_seconds(self, now: float) -> float:
        return self._completed_seconds + min(now, self._estimated_end_time) - self._start_time

    def add_job(self, now: float, estimated_seconds: float) -> None:
        self._completed_seconds = self.get_seconds(now)
        self._start_time = now
        self._estimated_end_time = max(self._estimated_end_time, now + estimated_seconds)


_numba_options_by_kernel: dict[Callable[..., Any], frozendict[str, Any]] = {}
_compiled_kernels: dict[Callable[..., Any], Any] = {}
_process_work = _InterpretedWork()
_work_by_kernel: defaultdict[Callable[..., Any], _InterpretedWork] = defaultdict(_InterpretedWork)
_selection_lock = threading.Lock()


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Mark a module-level function of arrays and numbers as one that compiled kernels may call."""
    _numba_options_by_kernel[function] = frozendict()
    return function


def inline_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `kernel`, for a function that allocates and returns no array. It is inlined without reference counting."""
    _numba_options_by_kernel[function] = frozendict(_nrt=False, forceinline=True)
    return function


def buffer_kernel[F: Callable[..., Any]](function: F) -> F:
    """Like `inline_kernel`, for a function that is too long to inline. It works only in the arrays that it is given."""
    _numba_options_by_kernel[function] = frozendict(_nrt=False)
    return function


def interpret_as[F: Callable[..., Any]](numpy_equivalent: F) -> Callable[[F], F]:
    """Mark a loop as a `buffer_kernel` that is interpreted as `numpy_equivalent`, a faster function of its module."""

    def replace_loop(loop: F) -> F:
        vars(numpy_equivalent)["compiled_as"] = loop
        return buffer_kernel(numpy_equivalent)

    return replace_loop


def select_kernel[F: Callable[..., Any]](function: F, steps: float) -> F:
    """Return `function`, compiled if that saves time. `steps` is the estimated iteration count of the whole job.

    `KBL_KERNELS=compiled` or `plain` in the environment overrides the choice.
    """
    mode = os.environ.get("KBL_KERNELS")
    if mode == "plain":
        return function
    if function not in _compiled_kernels:
        with _selection_lock:
            if mode != "compiled" and _try_interpreting(function, steps * _SECONDS_PER_STEP):
                return function
            if function not in _compiled_kernels:
                _compiled_kernels[function] = _make_dispatcher(function)
    return cast(F, _compiled_kernels[function])


def popcount(word: Any) -> int:
    """Return the number of set bits in the unsigned `word`. It compiles to one instruction."""
    return int(word).bit_count()


def _try_interpreting(function: Callable[..., Any], job_seconds: float) -> bool:
    """Return whether to interpret a job of `job_seconds`, and if so add it to the interpreted work."""
    now = time.process_time()
    kernel_work = _work_by_kernel[function]
    kernel_seconds = kernel_work.get_seconds(now) + job_seconds
    justifies_numba = "numba" in sys.modules or _process_work.get_seconds(now) + job_seconds > _IMPORT_SECONDS
    if kernel_seconds > _COMPILE_SECONDS:
        return False
    if kernel_seconds > _LOAD_SECONDS and justifies_numba and _is_cached(function):
        return False
    kernel_work.add_job(now, job_seconds)
    _process_work.add_job(now, job_seconds)
    return True


@cache
def _is_cached(function: Callable[..., Any]) -> bool:
    """Return whether the cache has `function`. numba is imported only to verify the target of an entry that exists."""
    with defer_interrupts():
        return has_kernel_entry(function) and has_kernel_entry(function, kernel_compiler.compute_target_digest())


def _make_dispatcher(function: Callable[..., Any]) -> Any:
    if not _is_cached(function):
        _report_build_failure()
        report_progress(f"compiling the kernel {function.__name__}, which later runs will reuse")
    with defer_interrupts():
        kernel_compiler.register_popcount(popcount)
        for callee, options in _numba_options_by_kernel.copy().items():  # another thread may be importing kernels
            kernel_compiler.register_callee(callee, options)
        return kernel_compiler.make_dispatcher(function, _numba_options_by_kernel.get(function, frozendict()))


@cache
def _report_build_failure() -> None:
    """Report once that the build step failed, since pip shows no output of a build that completes."""
    if BUILD_FAILURE_LOG_PATH.exists():
        warn(f"compiling kernels now, because that failed during installation; see {BUILD_FAILURE_LOG_PATH}")
