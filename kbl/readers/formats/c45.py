"""The reader for C4.5's file pair: `.names` declares classes and attributes, and `.data` or `.test` has the rows."""

import re
from dataclasses import replace

import numpy as np

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.model.columns import NOT_APPLICABLE
from kbl.readers import grid
from kbl.readers.compression import get_content_suffix, is_compressed_path
from kbl.readers.raw import RawColumn, RawTable, factorize_cells, make_line_locator, make_open_domain, make_unique_name
from kbl.readers.table_input import TableInput
from kbl.support.errors import KblError, Position, make_unknown_name_error

_BEFORE_COMMENT = re.compile(r"(?:[^\\|]|\\.?)*+")
_CELL = re.compile(r"((?:[^\\,]|\\.?)*+),?")
_DECLARATION = re.compile(r"(?P<name>(?:[^\\:]|\\.)++):(?P<domain>.*)")
_ENTRY_TERMINATOR = re.compile(r"(?<!\\)\.(?:\s+|$)")
_IGNORED_TYPES = ("ignore", "label")
_ORDERED_PREFIX = "[ordered]"
_NUMERIC_KINDS = frozendict(continuous=Kind.NUMBER, date=Kind.DATE, time=Kind.TIME, timestamp=Kind.TIMESTAMP)
_NOT_APPLICABLE_TEXT = "N/A"
_WEIGHT_NAME = "case weight"
_EXCLUDED_ENTRY = "attributes excluded"
_INCLUDED_ENTRY = "attributes included"


def read(table_input: TableInput) -> RawTable:
    is_names_file = get_content_suffix(table_input.path) == ".names"
    data_file = _find_companion_file(table_input, ".data") if is_names_file else table_input
    lines = _read_lines(data_file)
    attributes, roles = _parse_names_file(table_input if is_names_file else _find_companion_file(table_input, ".names"))

    rows = [_split_cells(line if line.endswith("\\.") else line.removesuffix(".")) for _, line in lines]
    locate_row = make_line_locator(data_file.source_name, [line_number for line_number, _ in lines])
    grid.check_row_widths(rows, len(attributes), locate_row, "write a comma inside a value as \\,")
    columns = [
        replace(_make_column(attribute, cells, roles), locate_row=locate_row)
        for attribute, cells in zip(attributes, grid.transpose_rows(rows, len(attributes)))
    ]
    return RawTable(columns, data_file.get_position(), roles)


def _make_column(attribute: Attribute, cells: grid.Row, roles: Roles) -> RawColumn:
    codes, texts = factorize_cells(cells)
    column = RawColumn(attribute.name, codes, list(map(_collapse_spaces, texts)), declared_attribute=attribute)
    if attribute.name == roles.weights:
        return _fill_weights(column)
    if _NOT_APPLICABLE_TEXT in attribute.values or _NOT_APPLICABLE_TEXT not in column.values:
        return column
    is_marked = column.expand_to_cells([value == _NOT_APPLICABLE_TEXT for value in column.values], False, bool)
    codes, texts = factorize_cells(
        [None if marked else _collapse_spaces(cell) for cell, marked in zip(cells, is_marked)]
    )
    codes[is_marked] = NOT_APPLICABLE
    return replace(column, data=codes, texts=texts)


def _fill_weights(column: RawColumn) -> RawColumn:
    """Return the weights. As in C5.0, one that is unknown or not positive is the mean of the others."""
    if column.parsed_numbers.failure_count:  # reported when the column is converted
        return column
    weights = column.expand_to_cells(column.parsed_numbers.numbers, np.nan, float)
    is_valid = weights > 0
    weights[~is_valid] = weights[is_valid].mean() if is_valid.any() else 1
    return RawColumn(column.name, weights)


def _collapse_spaces(text: str) -> str:
    """Return `text` trimmed, with each run of whitespace as one space, as C4.5 reads names and values."""
    return " ".join(text.split())


def _find_companion_file(table_input: TableInput, suffix: str) -> TableInput:
    """Return the file that has the same stem and `suffix`, in lower or upper case."""
    base_path = table_input.path.with_suffix("") if is_compressed_path(table_input.path) else table_input.path
    path = base_path.with_suffix(suffix)
    uppercase_path = base_path.with_suffix(suffix.upper())
    if uppercase_path.exists() and not path.exists():
        path = uppercase_path
    if table_input.path.exists() and not path.exists():
        hint = "if this is plain CSV, give it a header and the suffix .csv"
        raise KblError(f"a C4.5 file needs {path.name} beside it", table_input.get_position(), hint)
    return TableInput(path, table_input.options)


def _read_lines(table_input: TableInput) -> list[tuple[int, str]]:
    """Return (line number, text) for each line that is not blank once its `|` comment is removed."""
    lines = (
        (_BEFORE_COMMENT.findall(line)[0] if "|" in line else line).strip() for line in table_input.text.split("\n")
    )
    return [(line_number, line) for line_number, line in enumerate(lines, 1) if line]


def _split_cells(line: str) -> list[str]:
    """Split `line` at unescaped commas, and remove the backslash escapes."""
    if "\\" not in line:
        return line.split(",")
    cells = _CELL.findall(line)
    if not line.endswith(","):
        cells.pop()  # the empty match at the end of the line
    return [re.sub(r"\\(.)", r"\1", cell) for cell in cells]


def _parse_values(text: str) -> list[str]:
    return [value for value in map(_collapse_spaces, _split_cells(text)) if value not in ("", "?")]


def _read_entries(table_input: TableInput) -> list[tuple[int, str]]:
    """Return (line number, text) for each entry of a names file. An entry extends to the next declaration."""
    entries: list[tuple[int, str]] = []
    for line_number, line in _read_lines(table_input):
        for fragment in filter(None, _ENTRY_TERMINATOR.split(line)):
            if entries and not _DECLARATION.fullmatch(fragment):
                first_line_number, text = entries.pop()
                entries.append((first_line_number, f"{text} {fragment}"))
            else:
                entries.append((line_number, fragment))
    return entries


def _parse_names_file(table_input: TableInput) -> tuple[list[Attribute], Roles]:
    """Return the attributes in column order, including the class, and their roles."""
    entries = _read_entries(table_input)
    declarations = [(line_number, match) for line_number, text in entries if (match := _DECLARATION.fullmatch(text))]
    if not declarations or len(declarations) != len(entries) - 1:
        hint = "it lists the classes first, then a line such as 'age: continuous.' for each attribute"
        raise KblError("this is not a C4.5 names file", table_input.get_position(), hint)

    attributes = []
    ignored_names = []
    selections = []
    for line_number, match in declarations:
        name = _collapse_spaces(",".join(_split_cells(match["name"])))
        domain = match["domain"].strip()
        if name in (_EXCLUDED_ENTRY, _INCLUDED_ENTRY):
            selections.append((name, _parse_values(domain), table_input.get_position(line_number)))
            continue
        attributes.append(_parse_attribute(name, domain, table_input.get_position(line_number)))
        if domain in _IGNORED_TYPES:
            ignored_names.append(name)

    names = [attribute.name for attribute in attributes]
    class_line_number, class_entry = entries[0]
    classes = _parse_values(class_entry)
    if len(classes) == 1 and classes[0] in names:  # in C5.0, the first entry may name the target attribute
        target_name = classes[0]
    else:
        target_name = make_unique_name("class", names)
        attributes.append(_parse_attribute(target_name, class_entry, table_input.get_position(class_line_number)))
    weight_name = _WEIGHT_NAME if _WEIGHT_NAME in names and _WEIGHT_NAME not in (target_name, *ignored_names) else None
    for entry_name, listed_names, position in selections:
        excluded_names = _find_excluded_names(names, entry_name, listed_names, position)
        ignored_names += [name for name in excluded_names if name not in (target_name, weight_name, *ignored_names)]
    return attributes, Roles(target=target_name, weights=weight_name, ignored=tuple(ignored_names))


def _find_excluded_names(names: list[str], entry_name: str, listed_names: list[str], position: Position) -> list[str]:
    """Return the `names` that an entry `attributes excluded:` or `attributes included:` leaves out."""
    for name in listed_names:
        if name not in names:
            raise make_unknown_name_error("attribute", name, names, position)
    return listed_names if entry_name == _EXCLUDED_ENTRY else [name for name in names if name not in listed_names]


def _parse_attribute(name: str, domain: str, position: Position) -> Attribute:
    if domain.startswith("="):
        raise KblError(f"{name!r} is defined by a formula", position, "remove it here, and derive it in a .kbl file")
    if domain in _NUMERIC_KINDS:
        return Attribute(name, _NUMERIC_KINDS[domain], position=position)
    if domain in _IGNORED_TYPES or re.fullmatch(r"discrete(\s+\d+)?", domain):
        return replace(make_open_domain(name), position=position)
    values = tuple(dict.fromkeys(_parse_values(domain.removeprefix(_ORDERED_PREFIX))))
    kind = Kind.ORDERED if domain.startswith(_ORDERED_PREFIX) and len(values) > 1 else Kind.NOMINAL
    return Attribute(name, kind, values, open=not values, position=position)
