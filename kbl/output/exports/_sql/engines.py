"""The SQL primitives that differ between the databases for which cells are parsed in full.

They take and return SQL text. A user's value enters it only through `quote`, and a user's name never does.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from itertools import batched, groupby

_MAX_WHITESPACE_CODE = 0x3000  # the ideographic space
WHITESPACE = "".join(filter(str.isspace, map(chr, range(_MAX_WHITESPACE_CODE + 1))))  # what `str.strip` removes

_PLAIN_NUMERAL = "^[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?$"
_MAX_NESTED_CALLS = 8  # SQLite's parser has a small stack


class Engine(ABC):
    double_type = "DOUBLE"
    integer_division = "/"
    find_function = "INSTR"
    character_function = "CHR"

    def encode_text(self, text: str) -> str:
        """Return `text` in the representation that `trim` gives a cell."""
        return text

    def quote(self, text: str) -> str:
        """Return a constant for `text`, in which no control character or line break is written literally."""
        parts = []
        for is_printable, characters in groupby(text, str.isprintable):
            if is_printable:
                parts.append("'" + "".join(characters).replace("'", "''") + "'")
            else:
                parts += [f"{self.character_function}({ord(character)})" for character in characters]
        return " || ".join(parts) or "''"

    def quote_cell(self, text: str) -> str:
        """Return the literal that equals a trimmed cell that holds `text`."""
        return self.quote(self.encode_text(text))

    def quote_cells(self, texts: Iterable[str]) -> str:
        return "(" + ", ".join(map(self.quote_cell, texts)) + ")"

    def to_double(self, value: str) -> str:
        return f"CAST({value} AS {self.double_type})"

    def find(self, text: str, substring: str) -> str:
        """Return the index from 1 of the expression `substring` in `text`, or 0."""
        return f"{self.find_function}({text}, {substring})"

    @property
    def infinity(self) -> str:
        return self.to_double("'Infinity'")

    def to_text(self, cell: str) -> str:
        return f"CAST({cell} AS TEXT)"

    def is_null(self, cell: str) -> str:
        return f"{cell} IS NULL"

    def to_iso_text(self, cell: str) -> str:
        """Like `to_text`, but a date or timestamp is in ISO 8601 under any session settings."""
        return self.to_text(cell)

    def replace_all(self, steps: Steps, text: str, replacements: Mapping[str, str]) -> str:
        """Return `text` with each key of `replacements` replaced by its value, one after another."""
        for batch in batched(replacements.items(), _MAX_NESTED_CALLS, strict=False):
            for old, new in batch:
                text = f"REPLACE({text}, {self.quote_cell(old)}, {self.quote_cell(new)})"
            text = steps.define("mapped", text)
        return text

    def ends_with_letter_and(self, text: str, marks: str) -> str:
        """Return a test that `text` ends with a letter and one of `marks`. Any non-ASCII character is a letter."""
        return f"({self.matches(text, f'*[a-zA-Z][{marks}]')} OR {self.matches(text, f'*[^ -~][{marks}]')})"

    @property
    @abstractmethod
    def whitespace(self) -> str:
        """The constant with which `trim` removes the characters that `str.strip` does."""

    def trim(self, text: str, whitespace: str) -> str:
        """Return `text` without white space at its ends. `whitespace` is an expression for that property."""
        return f"TRIM({text}, {whitespace})"

    @abstractmethod
    def matches(self, text: str, glob: str) -> str:
        """Return a test that `text` matches `glob`, which has `*`, character classes, and letters or digits."""

    @abstractmethod
    def is_boolean(self, cell: str) -> str:
        """Return a test that `cell` has the type that stores booleans."""

    @abstractmethod
    def read_typed_number(self, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches for a `cell` of a numeric type. A 32-bit float is its shortest decimal."""

    @abstractmethod
    def read_plain_numeral(self, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches for a text such as `-6.5e3`."""

    @abstractmethod
    def read_iso_date(self, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches that give the days since 1970 of the commonest dates, without parsing them in steps."""

    def read_interval(self, cell: str) -> list[tuple[str, str]]:
        """Return CASE branches that give the seconds of a `cell` of an interval type."""
        return []


class Steps(ABC):
    """Named intermediate values of one scalar expression, each computed once."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    @abstractmethod
    def define(self, description: str, value: str) -> str:
        """Add a step that computes `value`, and return its name."""

    @abstractmethod
    def format_result(self, result: str) -> str:
        """Return the expression that evaluates the steps, and then `result`."""


class SubquerySteps(Steps):
    """Steps in a scalar subquery, which runs only for the rows that reach it."""

    def __init__(self, engine: Engine) -> None:
        super().__init__(engine)
        self._groups: list[dict[str, str]] = []  # expressions by name; none refers to another of its group
        self._step_count = 0

    def define(self, description: str, value: str) -> str:
        if not self._groups or not self._groups[-1].keys().isdisjoint(re.findall(r"\w+", value)):
            self._groups.append({})
        self._step_count += 1
        name = f"{description}{self._step_count}"
        self._groups[-1][name] = value
        return name

    def format_result(self, result: str) -> str:
        tables = []
        for index, group in enumerate(self._groups):
            columns = ", ".join(f"{value} AS {name}" for name, value in group.items())
            selection = f"*, {columns} FROM s{index - 1}" if index else columns
            tables.append(f"s{index} AS (SELECT {selection} LIMIT 1)")  # LIMIT prevents inlining a step at every use
        return "(WITH " + ",\n  ".join(tables) + f"\n  SELECT {result} FROM s{len(tables) - 1})"


def format_case(branches: Iterable[tuple[str, str]], default: str = "NULL") -> str:
    conditionals = " ".join(f"WHEN {test} THEN {value}" for test, value in branches)
    return f"CASE {conditionals} END" if default == "NULL" else f"CASE {conditionals} ELSE {default} END"


class RegexEngine(Engine):
    @abstractmethod
    def matches_regex(self, text: str, pattern: str) -> str: ...

    def matches(self, text: str, glob: str) -> str:
        return self.matches_regex(text, f"^{glob.replace('*', '.*')}$".removeprefix("^.*").removesuffix(".*$"))


class Sqlite(Engine):
    double_type = "REAL"
    character_function = "CHAR"

    @property
    def infinity(self) -> str:
        return "9e999"

    def to_text(self, cell: str) -> str:
        return f"({cell} || '')"  # unlike CAST, it drops the column's collation

    @property
    def whitespace(self) -> str:
        return f"CHAR({', '.join(str(ord(character)) for character in WHITESPACE)})"

    def matches(self, text: str, glob: str) -> str:
        return f"{text} GLOB '{glob}'"

    def is_boolean(self, cell: str) -> str:
        return f"TYPEOF({cell}) = 'integer'"

    def read_typed_number(self, cell: str) -> list[tuple[str, str]]:
        return [(f"TYPEOF({cell}) IN ('integer', 'real')", self.to_double(cell))]

    def read_plain_numeral(self, cell: str) -> list[tuple[str, str]]:
        return [(f"{cell} = {self.to_double(cell)}", self.to_double(cell))]  # `=` converts only a whole numeral

    def read_iso_date(self, cell: str) -> list[tuple[str, str]]:
        is_valid = f"DATE({cell}, '+0 days') = {cell} AND {cell} >= '0001'"  # 30 February would become a day of March
        return [(is_valid, f"JULIANDAY({cell}) - JULIANDAY('1970-01-01')")]


class Duckdb(RegexEngine):
    integer_division = "//"

    @property
    def whitespace(self) -> str:
        return " || ".join(f"CHR({ord(character)})" for character in WHITESPACE)

    def replace_all(self, steps: Steps, text: str, replacements: Mapping[str, str]) -> str:
        if not replacements or any(len(old) != 1 or len(new) > 1 for old, new in replacements.items()):
            return super().replace_all(steps, text, replacements)
        pairs = sorted(replacements.items(), key=lambda pair: not pair[1])  # TRANSLATE deletes the unpaired characters
        old, new = map("".join, zip(*pairs))
        return steps.define("mapped", f"TRANSLATE({text}, {self.quote(old)}, {self.quote(new)})")

    def matches_regex(self, text: str, pattern: str) -> str:
        return f"REGEXP_MATCHES({text}, {self.quote(pattern)})"

    def is_boolean(self, cell: str) -> str:
        return f"TYPEOF({cell}) = 'BOOLEAN'"

    def read_typed_number(self, cell: str) -> list[tuple[str, str]]:
        is_number = f"REGEXP_MATCHES(TYPEOF({cell}), '^(FLOAT|DOUBLE|DECIMAL.*[)]|[A-Z]*INT|U?INTEGER)$')"
        return [(is_number, f"NULLIF(TRY_CAST({self.to_text(cell)} AS DOUBLE), {self.to_double("'NaN'")})")]

    def read_plain_numeral(self, cell: str) -> list[tuple[str, str]]:
        text = self.to_text(cell)
        return [(f"REGEXP_MATCHES({text}, '{_PLAIN_NUMERAL}')", self.to_double(text))]

    def read_iso_date(self, cell: str) -> list[tuple[str, str]]:
        text = self.to_text(cell)
        day = f"TRY_CAST({text} AS DATE)"
        is_valid = f"LENGTH({text}) = 10 AND CAST({day} AS TEXT) = {text}"
        return [(is_valid, self.to_double(f"{day} - DATE '1970-01-01'"))]

    def read_interval(self, cell: str) -> list[tuple[str, str]]:
        return [(f"TYPEOF({cell}) = 'INTERVAL'", f"EPOCH(TRY_CAST({self.to_text(cell)} AS INTERVAL))")]


class Postgres(RegexEngine):
    """A trimmed cell is held as its UTF-8 bytes with octal escapes, so a query runs in a database of any encoding."""

    double_type = "DOUBLE PRECISION"
    find_function = "STRPOS"

    def encode_text(self, text: str) -> str:
        escaped_bytes = text.replace("\\", "\\\\").encode(errors="surrogatepass")
        return "".join(chr(byte) if chr(byte).isascii() else f"\\{byte:o}" for byte in escaped_bytes)

    def quote(self, text: str) -> str:
        """Return a literal that does not depend on `standard_conforming_strings`."""
        if "\\" not in text and text.isprintable():
            return super().quote(text)
        characters = (
            character if character.isprintable() else f"\\U{ord(character):08x}"
            for character in text.replace("\\", "\\\\")
        )
        return "E" + super().quote("".join(characters))

    def to_text(self, cell: str) -> str:
        # A column that is found by a case-insensitive search arrives as JSON.
        is_json = self._has_type(cell, "json")
        return format_case([(is_json, self.to_iso_text(cell))], f"CAST({cell} AS TEXT)") + ' COLLATE "C"'

    def is_null(self, cell: str) -> str:
        return f"{self.to_text(cell)} IS NULL"  # which JSON's null is too

    def ends_with_letter_and(self, text: str, marks: str) -> str:
        return f"{text} ~ {self.quote(rf'([a-zA-Z]|\\[0-7]{{3}})[{marks}]$')}"

    def to_iso_text(self, cell: str) -> str:
        return f"TO_JSON({cell}) #>> '{{}}'"

    @property
    def whitespace(self) -> str:
        wide_spaces = (re.escape(self.encode_text(character)) for character in WHITESPACE if not character.isascii())
        spaces = r"([\t-\r\x1c-\x20]|" + "|".join(wide_spaces) + ")+"
        return self.quote(f"^{spaces}|{spaces}$")

    def trim(self, text: str, whitespace: str) -> str:
        escaped_text = f"ENCODE(CONVERT_TO({text}, 'UTF8'), 'escape') COLLATE \"C\""
        return f"REGEXP_REPLACE({escaped_text}, {whitespace}, '', 'g')"

    def matches_regex(self, text: str, pattern: str) -> str:
        return f"{text} ~ {self.quote(pattern)}"

    def is_boolean(self, cell: str) -> str:
        return f"JSON_TYPEOF(TO_JSON({cell})) = 'boolean'"

    def read_typed_number(self, cell: str) -> list[tuple[str, str]]:
        # A cast through text compiles for a column of any type.
        text = f"CAST({cell} AS TEXT)"
        is_number = self._has_type(cell, "float8", "int4", "int8", "numeric", "float4", "int2")
        return [
            (is_number, f"NULLIF({self.to_double(text)}, 'NaN')"),
            (self._has_type(cell, "money"), self.to_double(f"CAST(CAST({text} AS MONEY) AS NUMERIC)")),
            (f"JSON_TYPEOF(TO_JSON({cell})) = 'number'", self.to_double(text)),
        ]

    def read_plain_numeral(self, cell: str) -> list[tuple[str, str]]:
        text = f"CAST({cell} AS TEXT)"
        return [(f"{text} COLLATE \"C\" ~ '{_PLAIN_NUMERAL}'", self.to_double(text))]

    def read_iso_date(self, cell: str) -> list[tuple[str, str]]:
        day = f"CAST(CAST({cell} AS TEXT) AS DATE)"
        days = format_case([(f"ISFINITE({day})", self.to_double(f"{day} - DATE '1970-01-01'"))], self.infinity)
        return [(self._has_type(cell, "date"), days)]

    def read_interval(self, cell: str) -> list[tuple[str, str]]:
        seconds = f"EXTRACT(EPOCH FROM CAST(CAST({cell} AS TEXT) AS INTERVAL))"
        return [(self._has_type(cell, "interval"), self.to_double(seconds))]

    def _has_type(self, cell: str, *type_names: str) -> str:
        types = ", ".join(f"CAST('{name}' AS REGTYPE)" for name in type_names)
        return f"PG_TYPEOF({cell}) IN ({types})"


ENGINES = frozendict(sqlite=Sqlite(), duckdb=Duckdb(), postgres=Postgres())
