"""Raw tables: the cells of a file or data frame before type inference."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import chain, count
from numbers import Integral, Real
from typing import Any
lazy import json

import numpy as np

from kbl.model import literals, times
from kbl.model.attributes import Attribute, Kind, Roles, format_magnitude
from kbl.model.cell_formats import DEFAULT_CELL_FORMAT, CellFormat
from kbl.model.columns import MARKS, UNKNOWN, Array, Mask, get_code_dtype
from kbl.readers.type_inference.numbers import ParsedColumn, parse_numbers
from kbl.support.errors import KblError, Position, Problem, Severity
lazy from kbl.readers.arrow_buffers import encode_dictionary

type RowLocator = Callable[[int], Position]  # maps a row index to its position in the source

UNKNOWN_TEXTS = frozenset({"", "?", "？"})

_MAX_QUOTED_LENGTH = 60  # characters of a cell in a message
_MAX_CATEGORY_ROWS = 1000  # a longer column of unique texts holds identifiers
_MAX_COUNTING_SPAN = 100_000  # integers within this range are factorized by counting instead of sorting
_FIRST_BLOCK_SIZE = 64  # small, because most non-integer columns have a fraction in their first rows
_BLOCK_SIZE = 16_384  # so that the temporary arrays stay in the processor's cache


@dataclass(frozen=True, eq=False)
class RawColumn:
    """An untyped column: dictionary-encoded text, or float64 numbers if `texts` is None.

    For text, `data` holds indices into `texts`, or negative mark codes, so that parsing runs once per distinct text.
    Only a categorical column has texts that no cell refers to.
    """

    name: str
    data: Array
    texts: Sequence[str] | None = None  # verbatim
    literal_codes: Collection[int] = ()  # texts that are not trimmed, case-folded or read as unknown
    declared_attribute: Attribute | None = None  # the domain that the file or frame declares
    is_meta: bool = False  # the file declares it as metadata, which is excluded from learning
    decimal_comma: bool = False  # the file writes 1.5 as 1,5
    is_decimal_mark_ambiguous: bool = False  # the file's dialect does not say whether 1.200 is 1.2 or 1200
    locate_row: RowLocator = lambda row: Position("table")
    load_source_array: Callable[[], Any] | None = None  # returns the Arrow array that the column was converted from
    is_parsed_from_text: bool = False  # that array holds the strings that the numbers were parsed from
    load_source_cells: Callable[[], Sequence[Any]] | None = None  # returns the typed cells that it was converted from
    has_integer_type: bool = False  # so that its numbers need no check for fractions and infinities
    number_kind: Kind = Kind.NUMBER  # or the temporal kind of a typed column, whose numbers are days or seconds
    cell_format: CellFormat = DEFAULT_CELL_FORMAT  # of typed numbers: their unit, or the zone of timestamps

    @cached_property
    def values(self) -> list[str | None]:
        """The trimmed `texts` with LF line breaks, and None for an empty text or `?`. Literal texts are unchanged."""
        texts = self.texts or ()
        if len(self.literal_codes) == len(texts):
            return list(texts)
        values = [None if text in UNKNOWN_TEXTS else text for text in map(str.strip, texts)]
        if "\r" in "".join(texts):
            values = [value and value.replace("\r\n", "\n").replace("\r", "\n") for value in values]
        for code in self.literal_codes:
            values[code] = texts[code]
        return values

    @cached_property
    def is_identifier(self) -> bool:
        """Whether the column is long and its texts are unique and trimmed, so that `texts` is the list of cells."""
        row_count = len(self.data)
        texts = self.texts or ()
        if row_count <= _MAX_CATEGORY_ROWS or row_count != len(texts) or self.literal_codes:
            return False
        return np.array_equal(self.data, np.arange(row_count)) and self.values == texts

    @cached_property
    def text_counts(self) -> list[int]:
        """The number of cells for each text."""
        return np.bincount(self.data[self.data >= 0], minlength=len(self.values)).tolist()

    @cached_property
    def parsed_numbers(self) -> ParsedColumn:
        return parse_numbers(self.values, self.decimal_comma)

    @property
    def has_plain_numbers(self) -> bool:
        """Whether the source stores the cells as numbers, without a unit."""
        is_typed = self.texts is None and not self.is_parsed_from_text
        return is_typed and self.number_kind is Kind.NUMBER and not self.cell_format.unit

    @cached_property
    def is_integral(self) -> bool:
        """Whether all of the column's numbers are integers."""
        if self.has_integer_type:
            return True
        return are_integers(self.data if self.texts is None else np.array(self.parsed_numbers.numbers, float))

    def expand_to_cells(self, value_per_text: Any, fill_value: Any, dtype: Any = object) -> Array:
        """Expand one value per text to one value per cell. Cells with a mark code get `fill_value`."""
        mark_values = [fill_value] * len(MARKS)  # negative codes index the end of the array
        return np.array([*value_per_text, *mark_values], dtype)[self.data]

    def get_blank_mask(self) -> Mask:
        """Return the mask of the cells that are NaN, marked or whitespace."""
        if self.texts is None:
            return np.isnan(self.data)
        return self.expand_to_cells([not text.strip() for text in self.texts], True, bool)

    def to_text_column(self) -> RawColumn:
        """Return the column as dictionary-encoded text. Numbers that were parsed from text keep their source text."""
        if self.texts is not None:
            return self
        if self.load_source_array and self.is_parsed_from_text:
            codes, texts = encode_dictionary(self.load_source_array())
        else:
            codes, numbers = factorize_numbers(self.data)
            texts = list(map(self._format_number, numbers))
        return replace(self, data=codes, texts=texts)

    def _format_number(self, number: float) -> str:
        text = format_magnitude(number, self.number_kind)
        return f"{text}Z" if self.cell_format.zone else text

    def take(self, rows: Array) -> RawColumn:
        """Return the given rows, without the texts that become unused. The column must have no literal texts."""
        data = self.data[rows]
        texts = self.texts
        if texts is not None:
            data, used_codes = factorize_numbers(np.where(data < 0, np.nan, data))
            texts = [texts[int(code)] for code in used_codes]
        # The closures capture these instead of `self`, so that the full column can be freed.
        locate_row = self.locate_row
        load_array = self.load_source_array
        load_cells = self.load_source_cells
        return replace(
            self,
            data=data,
            texts=texts,
            locate_row=lambda row: locate_row(int(rows[row])),
            load_source_array=(lambda: load_array().take(rows)) if load_array else None,
            load_source_cells=(lambda: list(map(load_cells().__getitem__, rows))) if load_cells else None,
        )

    def mask_last_cell(self) -> RawColumn:
        """Return the column with an unknown last cell, and without its source. It must have no literal texts."""
        column = self.to_text_column() if self.is_parsed_from_text else self
        column = column.take(np.arange(len(column.data) - 1))
        unknown_cell = np.array([np.nan if column.texts is None else UNKNOWN], column.data.dtype)
        return replace(
            column,
            data=np.concatenate([column.data, unknown_cell]),
            locate_row=self.locate_row,
            load_source_array=None,
            load_source_cells=None,
        )

    def get_text(self, row: int) -> str | None:
        """Return the trimmed text of a cell, or None if it is unknown."""
        cell = self.data[row]
        if self.texts is None:
            return None if math.isnan(cell) else self._format_number(float(cell))
        return self.values[cell] if cell >= 0 else None

    def find_first_row(self, code: int) -> int:
        return int(np.argmax(self.data == code))

    def make_problem(self, row: int, reason: str, hint: str | None = None, severity: Severity = "error") -> Problem:
        """Return a problem at one cell, such as `'warm' in row 3 of column 'age' is not a number`."""
        text = self.get_text(row)
        if text is not None and len(text) > _MAX_QUOTED_LENGTH:
            text = text[:_MAX_QUOTED_LENGTH] + "..."
        subject = "the cell" if text is None else repr(text)
        message = f"{subject} in row {row + 1} of column {self.name!r} {reason}"
        return Problem(message, self.locate_row(row), hint, severity)


@dataclass(frozen=True, eq=False)
class RawTable:
    """Raw columns of equal length with distinct names."""

    columns: Sequence[RawColumn]
    position: Position
    roles: Roles = field(default_factory=Roles)  # as declared by the file
    notes: tuple[Problem, ...] = ()
    guessed_encoding: str | None = None  # the name of a legacy encoding that was detected, not named
    has_totals_row: bool = False  # the last row holds totals, and is kept so that predictions line up with the input

    def __post_init__(self) -> None:
        if len(set(self.column_names)) < len(self.columns):
            duplicates = [name for name, name_count in Counter(self.column_names).items() if name_count > 1]
            raise KblError.from_problems(
                Problem(f"two columns are named {name!r}", self.position, "rename one") for name in duplicates
            )

    def __len__(self) -> int:
        return len(self.columns[0].data) if self.columns else 0

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


def make_open_domain(name: str, values: Iterable[str] = ()) -> Attribute:
    """Return a nominal attribute that has the distinct `values` and accepts others."""
    return Attribute(name, Kind.NOMINAL, tuple(dict.fromkeys(values)), open=True)


def factorize_cells(cells: Sequence[Any]) -> tuple[Array, list[Any]]:
    """Return a code for each cell, and the distinct cells in order of first appearance. None is `UNKNOWN`."""
    distinct_cells = [cell for cell in dict.fromkeys(cells) if cell is not None]
    code_by_cell = {None: UNKNOWN} | {cell: code for code, cell in enumerate(distinct_cells)}
    codes = np.fromiter(map(code_by_cell.__getitem__, cells), get_code_dtype(len(distinct_cells)), len(cells))
    return codes, distinct_cells


def are_integers(numbers: Array) -> bool:
    """Return whether every number other than NaN is an integer that float64 represents exactly."""
    start = 0
    block_size = _FIRST_BLOCK_SIZE
    while start < len(numbers):
        block = numbers[start : start + block_size]
        if np.count_nonzero(np.floor(block) < block) or np.count_nonzero(np.abs(block) > literals.MAX_EXACT_INTEGER):
            return False
        start += block_size
        block_size = _BLOCK_SIZE
    return True


def factorize_numbers(numbers: Array) -> tuple[Array, list[float]]:
    """Return a code for each number, and the distinct numbers in ascending order. NaN is `UNKNOWN`."""
    minimum = np.fmin.reduce(numbers, initial=np.inf)
    maximum = np.fmax.reduce(numbers, initial=-np.inf)
    if minimum <= maximum < minimum + _MAX_COUNTING_SPAN and are_integers(numbers):
        return _factorize_by_counting(numbers, minimum, span=int(maximum - minimum) + 1)
    distinct_numbers, codes = np.unique(numbers, return_inverse=True)
    distinct_numbers = distinct_numbers[~np.isnan(distinct_numbers)]
    codes = np.where(np.isnan(numbers), UNKNOWN, codes)
    return codes.astype(get_code_dtype(len(distinct_numbers))), distinct_numbers.tolist()


def _factorize_by_counting(integers: Array, minimum: float, span: int) -> tuple[Array, list[float]]:
    offsets = np.fmin(integers - minimum, span).astype(np.int32)  # NaN gets the extra offset `span`
    is_used = np.zeros(span + 1, bool)
    is_used[offsets] = True
    used_offsets = np.flatnonzero(is_used[:span])
    code_by_offset = np.full(span + 1, UNKNOWN, get_code_dtype(len(used_offsets)))
    code_by_offset[used_offsets] = np.arange(len(used_offsets))
    return code_by_offset[offsets], (used_offsets + minimum).tolist()


def format_cell(cell: Any) -> str | None:
    """Return a Python or numpy value as text, or None if it is null."""
    if isinstance(cell, str):
        return str(cell)
    if isinstance(cell, bool | np.bool_):
        return "true" if cell else "false"
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # by name, to avoid importing pandas
        return None
    if isinstance(cell, np.timedelta64):  # a subclass of Integral
        return None if np.isnat(cell) else times.format_duration(cell / np.timedelta64(1, "s"))
    if isinstance(cell, np.datetime64):
        return None if np.isnat(cell) else str(np.datetime_as_string(cell))
    if isinstance(cell, dict | list):
        return json.dumps(cell, ensure_ascii=False, default=format_cell)
    if isinstance(cell, Integral):
        return str(cell)
    if isinstance(cell, Decimal):
        return None if cell.is_nan() else _format_decimal(cell)
    if isinstance(cell, np.float16 | np.float32):
        cell = float(str(cell))
    if isinstance(cell, Real):
        return None if math.isnan(cell) else literals.format_number(float(cell))
    if isinstance(cell, timedelta):
        return times.format_duration(cell.total_seconds())
    if isinstance(cell, datetime):
        return cell.date().isoformat() if cell.time() == time() and not cell.tzinfo else cell.isoformat(" ")
    if isinstance(cell, date):
        return cell.isoformat()
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)


def _format_decimal(number: Decimal) -> str:
    """Return all significant digits of `number`, without trailing zeros in the fraction."""
    text = f"{number:f}"
    return text.rstrip("0").removesuffix(".") if "." in text else text


def make_raw_column(name: str, cells: Sequence[Any], null_text: str | None = None) -> RawColumn:
    """Return a numeric column if all `cells` are numbers or None, and otherwise a text column.

    Among cells of mixed types, `null_text` is equivalent to None.
    """
    cell_types = set(map(type, cells)) - {type(None)}
    if null_text is not None and str in cell_types and len(cell_types) > 1:
        return make_raw_column(name, [None if cell == null_text else cell for cell in cells])
    is_numeric = bool(cell_types) and cell_types <= {int, float}
    if is_numeric and (int not in cell_types or all(map(_fits_float64, cells))):
        return RawColumn(name, np.array(cells, float))
    texts = cells if cell_types <= {str} else list(map(format_cell, cells))
    return RawColumn(name, *factorize_cells(texts))


def _fits_float64(number: float | None) -> bool:
    return not isinstance(number, int) or abs(number) <= literals.MAX_EXACT_INTEGER


def make_token_column(name: str, tokens: Sequence[str], parse_quoted: Callable[[str], str | None]) -> RawColumn:
    """Return a text column whose quoted tokens are literal. `parse_quoted` returns None for an unquoted token."""
    codes, distinct_tokens = factorize_cells(tokens)
    literal_texts = {code: text for code, text in enumerate(map(parse_quoted, distinct_tokens)) if text is not None}
    texts = [literal_texts.get(code, token) for code, token in enumerate(distinct_tokens)]
    return RawColumn(name, codes, texts, literal_codes=literal_texts)


def make_unique_name(name: str, existing_names: Collection[str]) -> str:
    """Return the first of `name`, `name_2`, `name_3`, ... that is not among the lowercased `existing_names`."""
    lowercase_names = set(map(str.lower, existing_names))
    candidates = chain([name], (f"{name}_{suffix}" for suffix in count(2)))
    return next(candidate for candidate in candidates if candidate not in lowercase_names)


def make_source_locator(source: str) -> RowLocator:
    """Return a locator for a source that has no lines."""
    return lambda row: Position(source)


def make_line_locator(source: str, line_numbers: Sequence[int]) -> RowLocator:
    """Return a locator for a source in which row `i` starts on line `line_numbers[i]`."""
    return lambda row: Position(source, line_numbers[row])
