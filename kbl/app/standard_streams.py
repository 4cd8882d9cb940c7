"""Set-up of the command's standard streams: UTF-8 in any locale, and no failed write goes unreported."""

import io
import os
import sys
from collections.abc import Buffer, Iterator
from contextlib import contextmanager

from kbl.app.exit_status import BAD_INPUT
from kbl.app.terminal import print_problems
from kbl.support.errors import Position, Problem
from kbl.support.files import STANDARD_OUTPUT_NAME


class _StandardOutputFile(io.FileIO):
    """Names standard output in its errors, and records whether a write has failed."""

    has_failed = False

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.has_failed = True
            error.filename = STANDARD_OUTPUT_NAME
            raise


@contextmanager
def use_standard_streams() -> Iterator[None]:
    """Configure the streams for the block. If a write to standard output fails, exit with `BAD_INPUT`."""
    for stream, encoding in ((sys.stdin, "utf-8-sig"), (sys.stdout, "utf-8"), (sys.stderr, "utf-8")):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="surrogateescape", newline=None)
    if sys.stdout is not None and sys.stdout.isatty():
        yield
        return

    # If standard output is closed, a read-only descriptor makes each write fail.
    descriptor = os.open(os.devnull, os.O_RDONLY) if sys.stdout is None else sys.stdout.fileno()
    file = _StandardOutputFile(descriptor, "w", closefd=False)
    # With PYTHONUNBUFFERED, Python's own stream has no BufferedWriter, and so ignores a partial write.
    sys.stdout = output = io.TextIOWrapper(io.BufferedWriter(file), "utf-8", "surrogateescape")
    try:
        try:
            yield
        finally:
            if not file.has_failed:
                output.flush()
    except OSError as error:  # from the flush, or from output such as `--help` that precedes the verb
        if not file.has_failed:
            raise
        print_problems([Problem(error.strerror or str(error), Position(STANDARD_OUTPUT_NAME))])
        sys.exit(BAD_INPUT)
    except SystemExit as exit_request:
        if file.has_failed and not exit_request.code:  # the REPL reports an error and continues
            sys.exit(BAD_INPUT)
        raise
    finally:
        file.close()  # discards what could not be written, which the interpreter would retry at exit
        sys.stdout = sys.__stdout__
