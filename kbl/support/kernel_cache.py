"""The names of kernels in the disk cache. This module does not import numba.

A name is `KERNEL-SOURCE-TARGET-SIGNATURE.nbc`, of which the last three parts are digests. It depends on no path or
timestamp, so an entry is valid in every copy of the same source.
"""

import hashlib
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from kbl.support.digests import compute_digest
from kbl.support.disk_cache import has_entry

_COMPILER_PATH = Path(__file__).with_name("kernel_compiler.py")  # its options affect all machine code


def get_compiled_source(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return the function that numba compiles for `function`: itself, unless `interpret_as` has given it a loop."""
    return vars(function).get("compiled_as", function)


def get_source_path(function: Callable[..., Any]) -> Path:
    return Path(function.__code__.co_filename)


def format_entry_name(function: Callable[..., Any], target_digest: str, signature_digest: str) -> str:
    return f"{function.__name__}-{_compute_source_digest(function)}-{target_digest}-{signature_digest}.nbc"


def has_kernel_entry(function: Callable[..., Any], target_digest: str = "*") -> bool:
    """Return whether the current source of `function` has an entry for `target_digest`, by default for any target."""
    try:
        pattern = format_entry_name(function, target_digest, "*")
    except OSError:  # the function has no source file
        return False
    return has_entry(pattern, get_source_path(function))


@cache
def _compute_source_digest(function: Callable[..., Any]) -> str:
    """Digest the files of `function` and of all its callees, and the global constants that numba freezes in them."""
    functions = [function]
    constants = []
    for caller in functions:  # the list grows during the loop
        for name in _iter_names(get_compiled_source(caller).__code__):
            value = caller.__globals__.get(name)
            if isinstance(value, FunctionType) and value not in functions:
                functions.append(value)
            elif isinstance(value, np.ndarray):
                constants.append(hashlib.blake2b(value.tobytes()).hexdigest())
            elif isinstance(value, int | float | str | tuple | np.generic):
                constants.append(repr(value))
            elif isinstance(value, type):
                constants.append(repr((value.__name__, getattr(value, "_fields", ()))))
    paths = {_COMPILER_PATH, *map(get_source_path, functions)}
    file_digests = sorted(hashlib.blake2b(path.read_bytes()).hexdigest() for path in paths)
    return compute_digest([sys.implementation.cache_tag, function.__module__, file_digests, constants])


def _iter_names(code: CodeType) -> Iterator[str]:
    """Yield the global and attribute names in `code`, including those of its nested functions."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant)
