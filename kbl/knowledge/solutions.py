"""The values that clauses give the examples, and their conversion to the domain of an attribute."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from kbl.logic.temporal import format_quantity, parse_temporal_atom
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column, Mask
from kbl.model.tables import Table
from kbl.model.terms import UNKNOWN_ATOM, Struct, Term, Var, format_term_truncated, parse_constant, parse_numeral
from kbl.support.errors import KblError, suggest_name

type Solution = tuple[Array, Term | Column]  # rows, and the value that they get or the column that holds it


def build_column(table: Table, attribute: Attribute, solutions: list[Solution]) -> Column:
    """Return the column of `solutions`. Raise `KblError` if a row has several values, or one outside the domain."""
    solutions = [(rows, source) for rows, source in solutions if not is_unknown_value(attribute, source)]
    if not attribute.numeric:
        # A group of a hierarchy is implied by a leaf below it.
        constants = iter_constant_solutions(solutions)
        solutions = [(rows, term) for rows, term in constants if str(term) not in attribute.groups]
        if attribute.open:
            attribute = _extend_domain(attribute, solutions)
    column = Column.make_unknown(attribute, len(table))
    assigned = np.zeros(len(table), bool)
    codes = {constant: attribute.codes[text] for constant, text in _map_constants_to_values(attribute).items()}
    for rows, source in solutions:
        if attribute.numeric:
            cells, in_domain = encode_numeric(attribute, rows, source)
        else:
            cells, in_domain = _encode_symbolic(codes, rows, source)
        conflicts = assigned[rows] & (column.data[rows] != cells)
        if conflicts.any() or not in_domain.all():
            invalid_index = np.argmax(conflicts | ~in_domain)
            row = int(rows[invalid_index])
            text = (source.format_cell(row) or "") if isinstance(source, Column) else _format_value(source)
            prefix = f"the clauses for {attribute.name} give {table.get_row_name(row)}"
            if in_domain[invalid_index]:
                message = f"{prefix} several values: {column.format_cell(row)} and {text}"
                raise KblError(message, attribute.position, "make the clauses exclude one another")
            message = f"{prefix} the value {text}, which is outside its domain"
            raise KblError(message, attribute.position, suggest_name(text, attribute.values))
        column.data[rows] = cells
        assigned[rows] = True
    return column


def is_unknown_value(attribute: Attribute, value: object) -> bool:
    """Return whether `value` is an unknown from a table of facts, which gives `attribute` no value."""
    return isinstance(value, str) and value == UNKNOWN_ATOM and value not in attribute.codes


def _extend_domain(attribute: Attribute, solutions: list[Solution]) -> Attribute:
    """Return `attribute` with the undeclared constants of `solutions` appended to its values."""
    constants = {term for _, term in solutions if not isinstance(term, Struct | Var | Column)}
    undeclared = constants - _map_constants_to_values(attribute).keys()
    if not undeclared:
        return attribute
    return replace(attribute, values=(*attribute.values, *sorted(map(_format_value, undeclared))))


def _map_constants_to_values(attribute: Attribute) -> dict[str | float, str]:
    """Return the domain's values by constant. The number 1 also gives the value `1.0`, unless `1` is a value too."""
    by_number = {parse_numeral(text): text for text in reversed(attribute.values)}
    return by_number | {parse_constant(text): text for text in attribute.values}


def iter_constant_solutions(solutions: list[Solution]) -> Iterator[tuple[Array, Term]]:
    """Yield `solutions`, with each whose value is a column split into one for each distinct cell."""
    for rows, source in solutions:
        if not isinstance(source, Column):
            yield rows, source
            continue
        order = rows[np.argsort(source.data[rows], kind="stable")]
        for group in np.split(order, np.flatnonzero(np.diff(source.data[order])) + 1):
            yield group, source.attribute.to_json_value(source.data.item(group[0]))


def _encode_symbolic(codes: dict[str | float, int], rows: Array, value: Term | Column) -> tuple[Array, Mask]:
    code = -1 if isinstance(value, Struct | Var | Column) else codes.get(value, -1)
    return np.full(len(rows), code), np.full(len(rows), code >= 0)


def have_comparable_kinds(left: Attribute, right: Attribute) -> bool:
    """Return whether two numeric attributes have the same kind, where integers count as numbers."""
    return left.kind is right.kind or {left.kind, right.kind} == {Kind.INTEGER, Kind.NUMBER}


def is_numeric_constant(attribute: Attribute, term: Term) -> bool:
    """Return whether a cell of the numeric `attribute` may unify with `term`."""
    if not attribute.temporal:
        return isinstance(term, int | float)
    quantity = parse_temporal_atom(term) if isinstance(term, str) else None
    return quantity is not None and quantity.kind is attribute.kind and format_quantity(quantity) == term


def encode_numeric(attribute: Attribute, rows: Array, source: Term | Column) -> tuple[Array, Mask]:
    """Return the values of `rows` as floats, and the mask of those in the domain of `attribute`."""
    cells = np.full(len(rows), np.nan)  # an invalid value stays NaN, which is outside every domain
    if isinstance(source, str):
        source = parse_numeral(source)
    if isinstance(source, Column):
        if have_comparable_kinds(attribute, source.attribute):
            cells = source.data[rows]
    elif isinstance(source, str):
        if (quantity := parse_temporal_atom(source)) and quantity.kind is attribute.kind:
            cells[:] = quantity.magnitude
    elif isinstance(source, int | float) and not attribute.temporal:
        with suppress(OverflowError):
            cells[:] = source
    in_domain = cells >= (-np.inf if attribute.low is None else attribute.low)
    in_domain &= cells <= (np.inf if attribute.high is None else attribute.high)
    if attribute.kind is Kind.INTEGER:
        in_domain &= cells == np.floor(cells)
    return cells, in_domain


def _format_value(value: Term | Column) -> str:
    assert not isinstance(value, Column)
    return value if isinstance(value, str) else format_term_truncated(value)


def to_domain_value(attribute: Attribute, value: Term) -> str:
    """Return the text that the domain of `attribute` uses for the constant `value`."""
    text = _format_value(value)
    if text in attribute.codes or isinstance(value, Struct | Var):
        return text
    return _map_constants_to_values(attribute).get(value, text)
