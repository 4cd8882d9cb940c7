"""The disk cache of compiled kernels and parse tables. It only saves time, so a failed read or write is a cache miss.

An entry's name must identify its content. The functions take `source_path`, the module that the entry is made from.
"""

import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
lazy import uuid

lazy import platformdirs

PRECOMPILED_DIRECTORY = Path(__file__).parent.parent / "precompiled"  # written by the build step
BUILD_FAILURE_LOG_PATH = PRECOMPILED_DIRECTORY / "failure.log"

_CHECKSUM_BYTES = hashlib.blake2b().digest_size

# Each is called with the name and payload of every entry that is read or written. The build step collects them so.
entry_listeners: list[Callable[[str, bytes], None]] = []


def has_entry(name_pattern: str, source_path: Path) -> bool:
    """Return whether the name of any entry matches the glob `name_pattern`."""
    return any(any(directory.glob(name_pattern)) for directory in _iter_readable_directories(source_path))


def read_entry(name: str, source_path: Path) -> bytes | None:
    """Return the payload of the first intact entry called `name`. Damaged machine code would crash the process."""
    for directory in _iter_readable_directories(source_path):
        try:
            content = (directory / name).read_bytes()
        except OSError:
            continue
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum == _compute_checksum(name, payload):
            _notify_listeners(name, payload)
            return payload
    return None


def write_entry(name: str, source_path: Path, payload: bytes) -> None:
    """Store `payload` in the first cache directory that accepts it, if any does."""
    _notify_listeners(name, payload)
    for directory in _iter_writable_directories(source_path):
        with suppress(OSError):
            write_entry_file(directory / name, payload)
            return


def write_entry_file(path: Path, payload: bytes) -> None:
    """Write `payload` and its checksum to `path`. A concurrent reader never sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f"{uuid.uuid4().hex}.tmp")
    try:
        temporary_path.write_bytes(_compute_checksum(path.name, payload) + payload)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def get_user_cache_directory() -> Path:
    return platformdirs.user_cache_path("kbl")


def _iter_readable_directories(source_path: Path) -> Iterator[Path]:
    yield PRECOMPILED_DIRECTORY
    yield from _iter_writable_directories(source_path)


def _iter_writable_directories(source_path: Path) -> Iterator[Path]:
    if configured_directory := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(configured_directory)
    else:
        yield source_path.parent / "__pycache__"
        yield get_user_cache_directory()


def _notify_listeners(name: str, payload: bytes) -> None:
    for listener in entry_listeners:
        listener(name, payload)


def _compute_checksum(name: str, payload: bytes) -> bytes:
    return hashlib.blake2b(name.encode() + payload).digest()
