"""The options that say how a table file is read."""

from dataclasses import dataclass
from typing import Literal

from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError

type Header = int | Literal["none"] | None

NO_HEADER = 0


@dataclass(frozen=True)
class ReadOptions:
    """Each option that is None is detected from the file."""

    sheet: str | None = None
    encoding: str | None = None
    header_row: int | None = None  # the line or the sheet's row, from 1, or `NO_HEADER`
    is_new_cases: bool = False  # the table is an `on` table, whose blank rows are kept
    known_columns: frozenset[str] = frozenset()  # lowercase names that are expected in the header

    @property
    def has_header(self) -> bool:
        return self.header_row != NO_HEADER


DEFAULT_READ_OPTIONS = ReadOptions()


def make_read_options(sheet: str | None, encoding: str | None, header: Header) -> ReadOptions:
    """Return the options for the parameters of the Python API. Raises `KblError` if one is invalid."""
    if encoding is not None:
        _check_encoding(encoding)
    header_row = NO_HEADER if header == "none" else header
    if header_row is not None and (type(header_row) is not int or header_row < 0):
        message = f"{format_parameter('header')} must be a row number from 1, or 'none', got {header!r}"
        raise KblError(message)
    return ReadOptions(sheet, encoding, header_row)


def _check_encoding(encoding: str) -> None:
    try:
        "a".encode(encoding)
    except (LookupError, ValueError) as error:
        hint = f"{format_parameter('encoding')} takes a name such as utf-8, windows-1250, gbk or shift_jis"
        raise KblError(f"unknown encoding {encoding!r}", hint=hint) from error
