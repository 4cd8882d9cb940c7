"""Compile the kernels that the learners use, and write their cache entries to a directory.

    python build_backend/precompile.py kbl/precompiled

The workloads are first interpreted, to record the signature of each kernel. The kernels are then compiled in parallel,
each once, although several learners share them.
"""

import inspect
import math
import os
import sys
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Any

import numba
from workloads import WORKLOADS, Workload, run_workload

from kbl.language.parser import get_parser
from kbl.support import disk_cache, kernel_compiler
from kbl.support.jit import select_kernel

type KernelCall = tuple[Callable[..., Any], tuple[Any, ...]]  # a kernel, and the numba types of its arguments

_recorded_calls: dict[KernelCall, None] = {}  # an ordered set


def start_recording() -> None:
    """Make `select_kernel` return, in this process, interpreted kernels that add their calls to `_recorded_calls`."""

    def make_recorder(function: Callable[..., Any], options: frozendict[str, Any]) -> Callable[..., Any]:
        signature = inspect.signature(function)

        def record_call(*positional: Any, **keywords: Any) -> Any:
            arguments = signature.bind(*positional, **keywords).args
            _recorded_calls[function, tuple(map(numba.typeof, arguments))] = None
            return function(*arguments)

        return record_call

    os.environ["KBL_KERNELS"] = "compiled"
    kernel_compiler.make_dispatcher = make_recorder
    warnings.simplefilter("ignore")


def record_calls(workload: Workload) -> list[KernelCall]:
    """Run `workload`, and return the distinct calls of this process so far."""
    run_workload(workload)
    return list(_recorded_calls)


def start_exporting(output_directory: Path) -> None:
    """Copy each cache entry that this process reads or writes to `output_directory`."""
    os.environ["KBL_KERNELS"] = "compiled"
    disk_cache.entry_listeners.append(
        lambda name, payload: disk_cache.write_entry_file(output_directory / name, payload)
    )


def compile_call(call: KernelCall) -> None:
    function, argument_types = call
    start_time = time.process_time()
    dispatcher: Any = select_kernel(function, math.inf)
    dispatcher.compile(argument_types)
    print(f"{time.process_time() - start_time:5.1f} s  {function.__module__}.{function.__name__}", flush=True)


def main(output_directory: Path) -> None:
    # The sources may be a temporary copy. In the user's cache, the entries also serve a build from another checkout.
    os.environ.setdefault("NUMBA_CACHE_DIR", str(disk_cache.get_user_cache_directory()))
    start_exporting(output_directory)
    get_parser()
    with ProcessPoolExecutor(initializer=start_recording) as pool:
        calls = dict.fromkeys(chain.from_iterable(pool.map(record_calls, WORKLOADS)))
    with ProcessPoolExecutor(initializer=start_exporting, initargs=(output_directory,)) as pool:
        list(pool.map(compile_call, calls))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
