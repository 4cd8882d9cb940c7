"""The reader for Weka's ARFF, with dense and sparse rows, instance weights, dates and strings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from kbl.model.attributes import Attribute, Kind, Roles
from kbl.readers import grid
from kbl.readers.formats._arff_dates import EPOCH_TEXT, convert_dates
from kbl.readers.raw import (
    RawColumn,
    RawTable,
    make_line_locator,
    make_open_domain,
    make_token_column,
    make_unique_name,
)
from kbl.readers.table_input import TableInput
from kbl.readers.type_inference.numbers import parse_number
from kbl.support.errors import KblError, Position

_QUOTED_PATTERN = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_CELL_PATTERN = rf"(?:(?P<quoted>{_QUOTED_PATTERN})\s*+|(?P<unquoted>[^,]*+))(?P<separator>,|$)"
_PERCENT_SIGN_PATTERN = r"(?<=[0-9])%(?=\s*+(?:[,}%]|$))"  # it ends a cell such as 7%, and starts no comment
_BEFORE_COMMENT = re.compile(rf"(?:(?<![^\s,{{])(?:{_QUOTED_PATTERN})|[^%]|{_PERCENT_SIGN_PATTERN})*+")
_COMMA_SEPARATED_TOKEN = re.compile(rf"\s*+{_CELL_PATTERN}")
_WEKA_TOKEN = re.compile(rf"{_QUOTED_PATTERN}|[^\s,]+")
_SPARSE_ENTRY = re.compile(rf"\s*+(?P<index>[0-9]{{1,9}})\s++{_CELL_PATTERN}")
_ATTRIBUTE = re.compile(rf"@attribute\s+(?P<name>{_QUOTED_PATTERN}|[^\s{{]+)\s*(?P<domain>.*)", re.IGNORECASE)
_INSTANCE_WEIGHT = re.compile(r"\{(?P<weight>[^{}\s]+)\}")
_ESCAPES = frozendict(n="\n", r="\r", t="\t")
_MAX_EXCERPT_LENGTH = 40  # characters in a message

type NumberedLine = tuple[int, str]


@dataclass(frozen=True)
class _Declaration:
    attribute: Attribute
    domain: str  # the text after the name


def read(table_input: TableInput) -> RawTable:
    declarations, data_lines = _parse_header(_iter_lines(table_input.text), table_input)
    width = len(declarations)
    locate_row = make_line_locator(table_input.source_name, [line_number for line_number, _ in data_lines])

    rows: list[grid.Row] = []
    weights = []
    for row_index, (_, line) in enumerate(data_lines):
        row_text, weight = _split_weight(line)
        if _is_braced(row_text):
            rows.append(_parse_sparse_row(row_text[1:-1], width, locate_row(row_index)))
        else:
            rows.append(_split_row(row_text, width))
        weights.append(weight)
    grid.check_row_widths(rows, width, locate_row, "put quotes around a value that holds a comma")

    columns = list(map(_make_column, declarations, grid.transpose_rows(rows, width)))
    weight_name = None
    if any(weights):
        weight_name = make_unique_name("weight", [column.name for column in columns])
        columns.append(make_token_column(weight_name, [weight or "1" for weight in weights], _parse_quoted))
    columns = [replace(column, locate_row=locate_row) for column in columns]
    return RawTable(columns, table_input.get_position(), Roles(weights=weight_name))


def _iter_lines(text: str) -> Iterator[NumberedLine]:
    """Yield (line number, text) for each line that is not blank once its `%` comment is removed."""
    for line_number, line in enumerate(text.split("\n"), 1):
        content = (_BEFORE_COMMENT.findall(line)[0] if "%" in line else line).strip()
        if content:
            yield line_number, content


def _is_braced(text: str) -> bool:
    return text.startswith("{") and text.endswith("}")


def _parse_header(
    lines: Iterator[NumberedLine], table_input: TableInput
) -> tuple[list[_Declaration], list[NumberedLine]]:
    """Return the declarations, and the lines of data. The first row may be on the `@data` line."""
    declarations: list[_Declaration] = []
    for line_number, line in lines:
        position = table_input.get_position(line_number)
        if line.lower().startswith("@data") and declarations:
            first_row = line[len("@data") :].lstrip(", \t")
            return declarations, [(line_number, first_row), *lines] if first_row else list(lines)
        if match := _ATTRIBUTE.fullmatch(line):
            domain = _complete_value_list(match["domain"], lines)
            attribute = _parse_attribute(_unquote(match["name"]), domain, position)
            declarations.append(_Declaration(replace(attribute, position=position), domain))
        elif not line.lower().startswith("@relation"):
            raise KblError(f"expected @attribute NAME TYPE, not {line[:_MAX_EXCERPT_LENGTH]!r}", position)
    raise KblError("there is no @data line, so there are no examples", table_input.get_position())


def _complete_value_list(domain: str, lines: Iterator[NumberedLine]) -> str:
    """Return `domain`, extended with `lines` up to the closing brace if it has an unclosed one."""
    if domain.startswith("{") and not domain.endswith("}"):
        for _, line in lines:
            domain += f" {line}"
            if domain.endswith("}"):
                break
    return domain


def _parse_attribute(name: str, domain: str, position: Position) -> Attribute:
    if _is_braced(domain):
        return make_open_domain(name)  # its values are parsed with its cells
    match re.split(r"\W", domain.lower())[0]:
        case "numeric" | "real":
            return Attribute(name, Kind.NUMBER)
        case "integer":
            return Attribute(name, Kind.INTEGER)
        case "date":
            return Attribute(name, Kind.DATE)
        case "string":
            return make_open_domain(name)
    hint = "kbl reads numeric, real, integer, string, date and {a, b}"
    raise KblError(f"attribute {name!r} has the type {domain[:_MAX_EXCERPT_LENGTH]!r}", position, hint)


def _split_weight(line: str) -> tuple[str, str | None]:
    """Return the row without its trailing `{weight}`, and the weight or None."""
    start = line.rfind("{")
    if start > 0 and (match := _INSTANCE_WEIGHT.fullmatch(line[start:].replace(" ", ""))):
        return line[:start].rstrip().removesuffix(",").rstrip(), match["weight"]
    return line, None


def _split_row(line: str, width: int) -> list[str]:
    """Return the cells with their quotes. As in Weka, any run of commas and spaces may separate them."""
    tokens = _split_at_commas(line)
    if len(tokens) == width and all(tokens):
        return tokens
    weka_tokens = _WEKA_TOKEN.findall(line)
    if len(weka_tokens) == width or len(tokens) == 1:
        return weka_tokens
    has_trailing_comma = len(tokens) == width + 1 and not tokens[-1]
    return tokens[:-1] if has_trailing_comma else tokens


def _split_at_commas(line: str) -> list[str]:
    if "'" not in line and '"' not in line:
        return list(map(str.strip, line.split(",")))
    tokens = []
    for quoted, unquoted, separator in _COMMA_SEPARATED_TOKEN.findall(line):
        tokens.append(quoted or unquoted.strip())
        if not separator:
            break
    return tokens


def _parse_sparse_row(entries: str, width: int, position: Position) -> list[str | None]:
    """Return the tokens of the row `{entries}`, with None for each omitted cell."""
    tokens: list[str | None] = [None] * width
    weka_tokens = _WEKA_TOKEN.findall(entries)
    indices = weka_tokens[::2]
    if len(weka_tokens) % 2 == 0 and all(_is_column_index(index, width) for index in indices):
        for index, token in zip(indices, weka_tokens[1::2]):
            tokens[int(index)] = token
        return tokens
    offset = 0  # a value has unquoted spaces, or the row is malformed
    end = len(entries.rstrip())
    while offset < end:
        match = _SPARSE_ENTRY.match(entries, offset)
        if not match or int(match["index"]) >= width:
            excerpt = entries[offset : offset + _MAX_EXCERPT_LENGTH].strip()
            raise KblError(f"expected a column from 0 to {width - 1} and its value, not {excerpt!r}", position)
        tokens[int(match["index"])] = match["quoted"] or match["unquoted"].strip()
        offset = match.end()
    return tokens


def _is_column_index(token: str, width: int) -> bool:
    return token.isdecimal() and len(token) <= len(str(width)) and int(token) < width


def _parse_quoted(token: str) -> str | None:
    """Return the text of a quoted token, or None if `token` is not quoted."""
    if not (token.endswith(("'", '"')) and re.fullmatch(_QUOTED_PATTERN, token)):
        return None
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])


def _unquote(token: str) -> str:
    text = _parse_quoted(token)
    return token if text is None else text


def _make_column(declaration: _Declaration, tokens: grid.Row) -> RawColumn:
    attribute = declaration.attribute
    if _is_braced(declaration.domain):
        values = _parse_values(declaration.domain, set(tokens))
        attribute = replace(attribute, values=values, open=not values)
    if None in tokens:
        default_token = _get_sparse_default(attribute, tokens)
        tokens = [default_token if token is None else token for token in tokens]
    column = make_token_column(attribute.name, tokens, _parse_quoted)
    if attribute.kind is Kind.DATE:
        return convert_dates(column, attribute, _unquote(declaration.domain[len("date") :].strip()))
    if attribute.kind is Kind.INTEGER and not all(map(_is_integer, column.texts or ())):
        attribute = replace(attribute, kind=Kind.NUMBER)  # in Weka, integer is a synonym of numeric
    return replace(column, declared_attribute=attribute)


def _is_integer(text: str) -> bool:
    """Return False only for a number that has a fraction or a decimal point."""
    return text.isdecimal() or ("." not in text and not (parse_number(text) or 0) % 1 > 0)


def _parse_values(domain: str, cell_tokens: set[str | None]) -> tuple[str, ...]:
    """Return the values of `{a, b}`. As in Weka, spaces separate them too, except in a phrase that a cell holds."""
    cell_values = {_unquote(token) for token in cell_tokens if token}
    values = []
    for token in _split_at_commas(domain[1:-1]):
        parts = _WEKA_TOKEN.findall(token)
        is_list = token not in cell_values and (
            "," not in domain or any(_unquote(part) in cell_values for part in parts)
        )
        values += [_unquote(part) for part in (parts if is_list else [token]) if part not in ("", "?")]
    return tuple(dict.fromkeys(values))


def _get_sparse_default(attribute: Attribute, tokens: grid.Row) -> str:
    """Return the token for a cell that a sparse row omits: the value that Weka encodes as 0."""
    if attribute.numeric:
        return EPOCH_TEXT if attribute.kind is Kind.DATE else "0"
    if attribute.values:
        escaped_value = re.sub(r"['\\]", r"\\\g<0>", attribute.values[0]).replace("\n", "\\n")
        return f"'{escaped_value}'"
    return next((token for token in tokens if token not in (None, "?")), "?")
