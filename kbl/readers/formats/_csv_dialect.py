"""Detection of how delimited text is split into cells: its delimiter and its quoting."""

import _csv
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, dropwhile, islice
from typing import NamedTuple

from kbl.readers.header import HEADER_SEARCH_ROWS
from kbl.readers.options import ReadOptions
from kbl.readers.text import Content
from kbl.readers.type_inference.numbers import has_decimal_commas, is_numeral

SAMPLE_BYTES = 300_000  # bounds the cost of sampling a file with long rows

_DELIMITERS = "\t;,|"
_MAX_FIELD_SIZE = 2**31 - 1  # the largest limit that `csv` accepts on every platform
_MIN_SPACE_SEPARATED_FRACTION = 0.8  # of rows with the header's width; the others are then reported as errors
_MAX_NAME_WORDS = 2  # as in a headerless list of people
_WELL_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+" *')


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    quote: str | None = '"'  # None if quotes are ordinary characters; Weka's single quotes have backslash escapes
    skip_initial_space: bool = False

    def split_lines(self, lines: Iterable[str]) -> _csv.Reader:
        csv.field_size_limit(_MAX_FIELD_SIZE)
        return csv.reader(
            map(_expand_weka_escapes, lines) if self.quote == "'" else lines,
            delimiter=self.delimiter,
            quotechar=self.quote,
            quoting=csv.QUOTE_MINIMAL if self.quote else csv.QUOTE_NONE,
            skipinitialspace=self.skip_initial_space,
        )


class _DialectScore(NamedTuple):
    """The criteria for a dialect, in order of priority. Higher is better."""

    common_width_fraction: float
    preserves_decimal_commas: bool
    common_width: int
    is_comma: bool


def detect_dialect(content: Content, options: ReadOptions) -> CsvDialect:
    """Return the dialect that splits the first rows of UTF-8 `content` most evenly."""
    sample_lines = _read_sample_lines(content)[(options.header_row or 1) - 1 :]
    weka_lines = _read_lines_from_first_apostrophe(content)

    def make_dialect(delimiter: str) -> CsvDialect:
        quote = "'" if _has_single_quoted_cells(weka_lines, delimiter) else '"'
        return CsvDialect(delimiter, quote, skip_initial_space=delimiter == " " or quote == "'")

    scores = {dialect: _score_dialect(sample_lines, dialect) for dialect in map(make_dialect, _DELIMITERS)}
    dialect = max(scores, key=scores.__getitem__)
    best_fraction = scores[dialect].common_width_fraction
    if best_fraction < 1 and _score_spaces(sample_lines, make_dialect(" "), options) > best_fraction:
        return make_dialect(" ")
    if b'"' in content[:SAMPLE_BYTES] and _is_unquoted_tsv(sample_lines):
        literal_dialect = CsvDialect("\t", quote=None)
        if _score_dialect(sample_lines, literal_dialect).common_width_fraction >= best_fraction:
            return literal_dialect
    return dialect


def allow_spaces_before_quotes(dialect: CsvDialect, content: Content) -> CsvDialect:
    """Return `dialect`, skipping the spaces after a delimiter if `content` has a space before a quote."""
    if dialect.quote == '"' and content.find(b' "') >= 0:
        return replace(dialect, skip_initial_space=True)
    return dialect


def _read_sample_lines(content: Content, start: int = 0) -> list[str]:
    """Return the lines in `SAMPLE_BYTES` from `start`, without a last one that is cut off."""
    end = start + SAMPLE_BYTES
    lines = list(io.StringIO(content[start:end].decode(errors="ignore"), newline=None))
    return lines[:-1] if end < len(content) and len(lines) > 1 else lines


def _iter_rows(lines: list[str], dialect: CsvDialect) -> Iterator[list[str]]:
    return filter(None, islice(dialect.split_lines(lines), HEADER_SEARCH_ROWS))


def _score_dialect(lines: list[str], dialect: CsvDialect) -> _DialectScore:
    is_comma = dialect.delimiter == ","
    rows = list(_iter_rows(lines, dialect))
    width_counts = Counter(len(row) for row in rows if len(row) > 1)
    if not width_counts:
        return _DialectScore(0, preserves_decimal_commas=False, common_width=0, is_comma=is_comma)
    [(common_width, row_count)] = width_counts.most_common(1)
    if len(rows[0]) == common_width - 1 > 1:  # R omits the name of its column of row names
        row_count += 1
    return _DialectScore(
        common_width_fraction=row_count / len(rows),
        preserves_decimal_commas=has_decimal_commas(chain.from_iterable(rows), accept_ambiguous=True),
        common_width=common_width,
        is_comma=is_comma,
    )


def _score_spaces(lines: list[str], dialect: CsvDialect, options: ReadOptions) -> float:
    """Return the fraction of rows that spaces split like the header, or 0 if they may be one column of phrases."""
    lines = _skip_titles([line.strip() for line in lines[:HEADER_SEARCH_ROWS]])
    rows = list(_iter_rows(lines, dialect))
    if not rows or lines[0].strip('"').lower() in options.known_columns:
        return 0
    [(width, row_count)] = Counter(map(len, reversed(rows))).most_common(1)
    has_number = any(map(is_numeral, chain.from_iterable(rows)))
    may_list_names = not options.has_header and width <= _MAX_NAME_WORDS and not has_number
    if width == 1 or (may_list_names and len({row[-1] for row in rows}) > len(rows) * _MIN_SPACE_SEPARATED_FRACTION):
        return 0
    omits_row_names = len(rows[0]) == width - 1 and (lines[0].startswith('"') or (len(rows[0]) > 1 and has_number))
    if len(rows[0]) != width and not omits_row_names:
        return 0
    fraction = (row_count + omits_row_names) / len(rows)
    return fraction if fraction >= _MIN_SPACE_SEPARATED_FRACTION else 0


def _skip_titles(lines: list[str]) -> list[str]:
    """Return the longest run of non-empty `lines`, which an empty line separates from any titles."""
    return max((block.strip("\n").split("\n") for block in "\n".join(lines).split("\n\n")), key=len)


def _is_unquoted_tsv(lines: list[str]) -> bool:
    """Return whether every line has as many tabs as the header, and a cell opens a quote that does not enclose it."""
    tab_count = max((line.count("\t") for line in lines), default=0)
    table_lines = [line for line in dropwhile(lambda line: line.count("\t") < tab_count, lines) if line.strip()]
    if not tab_count or any(line.count("\t") != tab_count for line in table_lines):
        return False
    cells = (cell for line in table_lines if '"' in line for cell in line.removesuffix("\n").split("\t"))
    return any(cell.startswith('"') and not _WELL_QUOTED_CELL.fullmatch(cell) for cell in cells)


def _read_lines_from_first_apostrophe(content: Content) -> list[str]:
    """Return a sample of the lines that have an apostrophe or a double quote, or [] if there is no apostrophe."""
    offset = content.find(b"'")
    if offset < 0 or content.find(b'"', 0, offset) >= 0:
        return []
    start = max(content.rfind(b"\n", 0, offset), content.rfind(b"\r", 0, offset)) + 1
    return [line.removesuffix("\n") for line in _read_sample_lines(content, start) if "'" in line or '"' in line]


def _has_single_quoted_cells(lines: list[str], delimiter: str) -> bool:
    """Return whether every quote in `lines` encloses a cell as Weka writes it, or is inside such a cell."""
    if not lines:
        return False
    separator = re.escape(delimiter)
    cell = rf"""(?> *+'(?!'|=)(?:[^'\\]|\\.|'')*+'|''|[^'"{separator}]*+)"""
    row_pattern = re.compile(rf"{cell}(?:{separator}{cell})*+")
    return all(map(row_pattern.fullmatch, lines))


def _expand_weka_escapes(line: str) -> str:
    """Return `line` with the backslash escapes in its quoted cells replaced by what `csv` reads as they mean."""
    if "\\" not in line:
        return line
    replacements = {"'": "''", "n": "\n", "r": "\r", "t": "\t"}

    def expand_cell(cell: re.Match[str]) -> str:
        return re.sub(r"""\\(['"%\\nrt])""", lambda escape: replacements.get(escape[1], escape[1]), cell[0])

    return re.sub(r"'(?:[^'\\]|\\.)*+'", expand_cell, line)
