"""Writes that either complete or fail with an error. A failure leaves a file's previous content intact."""

import errno
import os
import shutil
import signal
import stat
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import BinaryIO

from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError, Position

type Content = str | bytes | Iterable[bytes]

STANDARD_OUTPUT_NAME = "<stdout>"

_OWNER_ONLY_MODE = 0o600
_NEW_FILE_MODE = 0o666  # the umask applies
# By default these end the process without running `finally` blocks. Windows has only the first.
_TERMINATION_SIGNALS = [item for item in signal.Signals if item.name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGXCPU")]


def iter_chunks(content: Content) -> Iterable[bytes]:
    """Return `content` as chunks of bytes. Text is encoded as UTF-8."""
    if isinstance(content, str):
        return [content.encode()]
    return [content] if isinstance(content, bytes) else content


def write_standard_output(content: Content) -> None:
    """Write and flush all of `content`, or raise `OSError`."""
    sys.stdout.flush()
    for chunk in iter_chunks(content):
        if not _is_redirected_to_file():
            report_progress("")  # a progress bar would overwrite the text
        remainder = memoryview(chunk)
        while remainder:  # an unbuffered stream may accept only a part
            written_count = sys.stdout.buffer.write(remainder)
            if not written_count:
                raise BlockingIOError(errno.EAGAIN, os.strerror(errno.EAGAIN), STANDARD_OUTPUT_NAME)
            remainder = remainder[written_count:]
    sys.stdout.buffer.flush()


def write_atomically(path: Path, content: Content) -> None:
    """Write `content` to a temporary file, then rename it to `path`. Symbolic links and permissions are preserved."""
    try:
        if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
            with path.open("wb") as file:
                file.writelines(iter_chunks(content))
        elif path.exists() and not os.access(path, os.W_OK):  # a rename ignores these permissions
            raise KblError("this file is read-only", Position(str(path)))
        else:
            _replace_file(path.resolve(), content)
    except OSError as error:
        raise KblError(f"cannot write the file: {error.strerror}", Position(str(path))) from error


def _is_redirected_to_file() -> bool:
    """Return whether standard output is a regular file. A pipe may lead back to the terminal."""
    return sys.stdout.seekable() and not sys.stdout.isatty()


def _replace_file(path: Path, content: Content) -> None:
    temporary_path = path.with_name(f".kbl-{uuid.uuid4().hex}.tmp")
    is_new = not path.exists()
    with _remove_on_exit(temporary_path):
        with _create_file(temporary_path, _NEW_FILE_MODE if is_new else _OWNER_ONLY_MODE) as file:
            file.writelines(iter_chunks(content))
            file.flush()
            os.fsync(file.fileno())
        if not is_new:
            _copy_permissions(path, temporary_path)
        temporary_path.replace(path)


def _create_file(path: Path, mode: int) -> BinaryIO:
    return open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode))


def _copy_permissions(source: Path, destination: Path) -> None:
    """Give `destination` the group, mode and access control list of `source`, and never wider access."""
    source_status = source.stat()
    has_same_group = _change_group(destination, source_status.st_gid)
    shutil.copystat(source, destination)  # includes the extended attributes, which hold the access control list
    if not has_same_group:
        destination.chmod(stat.S_IMODE(source_status.st_mode) & ~stat.S_IRWXG)
    os.utime(destination)  # `copystat` also copied the modification time


def _change_group(path: Path, group_id: int) -> bool:
    """Return whether `path` now belongs to `group_id`, which requires membership of that group."""
    if path.stat().st_gid == group_id:
        return True
    try:
        os.chown(path, -1, group_id)
    except OSError:
        return False
    return True


@contextmanager
def _remove_on_exit(path: Path) -> Iterator[None]:
    """Remove `path` when the block ends, or when a signal terminates the process during it."""

    def remove_and_terminate(signal_number: int, frame: FrameType | None) -> None:
        path.unlink(missing_ok=True)
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)

    handled_signals = []
    if threading.current_thread() is threading.main_thread():  # no other thread may set a handler
        handled_signals = [item for item in _TERMINATION_SIGNALS if signal.getsignal(item) == signal.SIG_DFL]
    for item in handled_signals:
        signal.signal(item, remove_and_terminate)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)
        for item in handled_signals:
            signal.signal(item, signal.SIG_DFL)
