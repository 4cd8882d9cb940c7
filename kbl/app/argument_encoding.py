"""Errors for arguments and file names that are not UTF-8, as in a Latin-1 locale.

Python represents each byte that it cannot decode as a lone surrogate. Such a name still opens its file, but it equals
no text and cannot be written to a UTF-8 file.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from kbl.support.errors import KblError

_UNDECODED_BYTE = "[\udc80-\udcff]"
_CONTEXT_LENGTH = 30  # characters that are quoted on each side of an undecoded byte


def require_utf8_options(command: click.Command) -> click.Command:
    """Return `command`, which now rejects an undecoded byte in an option whose value is text and not a path."""
    run_command = command.callback
    assert run_command is not None
    text_options = [item for item in command.params if isinstance(item, click.Option) and item.type is click.STRING]

    def check_and_run(**values: Any) -> Any:
        for option in text_options:
            value = values[str(option.name)]
            for text in value if isinstance(value, tuple) else [value]:
                if isinstance(text, str) and re.search(_UNDECODED_BYTE, text):
                    raise _make_encoding_error(f"the value of {option.opts[0]}", text)
        with report_undecoded_names():
            return run_command(**values)

    command.callback = check_and_run
    return command


@contextmanager
def report_undecoded_names() -> Iterator[None]:
    """Raise `KblError` if the block fails to encode an undecoded byte."""
    try:
        yield
    except UnicodeEncodeError as error:
        if not re.match(_UNDECODED_BYTE, error.object[error.start]):
            raise
        before = error.object[: error.start].rpartition("\n")[2][-_CONTEXT_LENGTH:]
        after = error.object[error.start :].partition("\n")[0][:_CONTEXT_LENGTH]
        raise _make_encoding_error("a name that the output must hold", before + after) from error


def _make_encoding_error(subject: str, text: str) -> KblError:
    escaped_text = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    hint = "use a UTF-8 locale and UTF-8 file names, or set PYTHONUTF8=0 to use the encoding of your locale"
    return KblError(f"{subject} is not valid UTF-8: {escaped_text}", hint=hint)
