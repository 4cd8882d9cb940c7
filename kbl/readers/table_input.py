"""The argument of a format's reader: a path, the read options, and the cached content of the file."""

import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from kbl.readers.compression import decompress
from kbl.readers.options import DEFAULT_READ_OPTIONS, ReadOptions
from kbl.readers.raw import RowLocator
from kbl.readers.text import (
    STDIN_PATH,
    Content,
    get_source_name,
    map_file,
    normalize_line_endings,
    read_bytes,
    transcode_to_utf8,
)
from kbl.support.errors import Position

LARGE_FILE_BYTES = 300_000  # bytes; from this size on, Arrow's faster parsing outweighs its import time
_MAPPED_FILE_BYTES = 1 << 22  # from this size on, copying a file into memory adds a tenth to the time of parsing it
_LINE_BLOCK_BYTES = 1 << 16  # lines are split a block at a time, so that reading the first few costs little


@dataclass(frozen=True)
class TableInput:
    """A file to read as a table. Its content is read and decoded at most once."""

    path: Path
    options: ReadOptions = DEFAULT_READ_OPTIONS
    row_groups: range | None = None  # for Parquet; None selects all

    @property
    def source_name(self) -> str:
        return get_source_name(self.path)

    @cached_property
    def content(self) -> Content:
        """The decompressed bytes."""
        is_mappable = (
            str(self.path) != STDIN_PATH and self.path.is_file() and self.path.stat().st_size >= _MAPPED_FILE_BYTES
        )
        stored_content = map_file(self.path) if is_mappable else read_bytes(self.path)
        return decompress(stored_content, self.path, self.source_name)

    @cached_property
    def _transcoded(self) -> tuple[Content, str | None]:
        return transcode_to_utf8(self.content, self.source_name, self.options.encoding)

    @property
    def utf8_content(self) -> Content:
        return self._transcoded[0]

    @property
    def guessed_encoding(self) -> str | None:
        """The name of the detected encoding, if the content has been decoded and is not Unicode."""
        return self._transcoded[1] if "_transcoded" in vars(self) else None

    @cached_property
    def text(self) -> str:
        """The decoded content, with LF line endings."""
        return normalize_line_endings(str(self.utf8_content, "utf-8"))

    @property
    def is_large(self) -> bool:
        return len(self.content) >= LARGE_FILE_BYTES

    def iter_lines(self) -> Iterator[str]:
        """Iterate over the lines with their original line endings, without building the whole string."""
        content = self.utf8_content
        start = 0
        while start < len(content):
            end = content.find(b"\n", start + _LINE_BLOCK_BYTES) + 1 or len(content)
            yield from io.StringIO(content[start:end].decode(), newline="")
            start = end

    def get_position(self, line_number: int = 0) -> Position:
        """Return the position of a line, or by default of the whole file."""
        return Position(self.source_name, line_number)

    def without_content(self) -> TableInput:
        """Return an input to read again later, which does not keep the content in memory unless it is from a pipe."""
        return replace(self) if self.path.is_file() else self

    def make_lazy_locator(self, iter_rows: Callable[[TableInput], Iterable[tuple[int, object]]]) -> RowLocator:
        """Return a locator that reads the file again on its first call. `iter_rows` yields (line number, row)."""
        table_input = self.without_content()
        get_line_numbers = cache(lambda: [line_number for line_number, _ in iter_rows(table_input)])
        return lambda row: table_input.get_position(get_line_numbers()[row])
