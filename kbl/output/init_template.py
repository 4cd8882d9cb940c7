"""The template that `init` writes: a commented `.kbl` file that declares a table's columns and loads the table."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.language.statements import FORMAT_VERSION
from kbl.model.attributes import Kind
from kbl.model.columns import Column
from kbl.model.literals import format_comments, format_identifier, format_word, quote
from kbl.model.terms import Struct, Var, parse_constant
from kbl.readers.files import get_table_format
from kbl.readers.options import ReadOptions
from kbl.readers.type_inference.exclusion import IDENTIFIER
from kbl.session.state import Session
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count, get_display_width

_MAX_DECLARED_VALUES = 50  # a larger open domain is declared with one value, and takes the rest from the table
_COMMENT_COLUMN = 56

_DOMAIN_HELP = """\
# The domains below were inferred from the table. Tell kbl what you know better:
#   {a, b, ...}            open: other values may come. Remove the dots to make them errors
#   {low < mid < high}     ordered, so that rules can say [size >= mid]
#   {pet: {cat, dog}, ox}  a hierarchy, so that rules can name a group
#   integer ...            whole so far, but fractions may come
#   integer 0..120         a range, outside which a value is an error
#   date (order: dmy)      a cell format, which says how cells are written; also time, timestamp and duration"""


def make_template(session: Session, output_directory: Path) -> str:
    """Return the template for the session's sources, which must all be table files."""
    tables = [
        (path, replace(group.read_options, sheet=sheet))
        for group in session.state.statement_groups
        for path, sheet, _ in group.file_uses
    ]
    if not tables or not all(get_table_format(path) for path, _ in tables):
        raise KblError("init starts from table files alone", hint="give one, such as loans.csv")
    return _format_template(session.load_all_partitions(), tables, output_directory)


def _format_template(kb: KnowledgeBase, tables: Sequence[tuple[Path, ReadOptions]], output_directory: Path) -> str:
    """Return the file's text. Learning from it equals learning from `tables`."""
    title = f"{', '.join(path.name for path, _ in tables)}: {format_count(len(kb.table), 'example')}."
    sections = [
        [
            *format_comments([title, "Try `kbl check FILE`, `kbl learn FILE` and `kbl compare FILE`."]),
            f"kbl {FORMAT_VERSION}",
        ],
        [_DOMAIN_HELP],
        _align_comments([_format_declaration(kb, kb.table[name]) for name in kb.attributes]),
        _align_comments(list(_iter_role_statements(kb))),
        [
            f"examples from {quote(_format_relative_path(path, output_directory))}" + _format_read_options(options)
            for path, options in tables
        ],
        [
            "# Background knowledge goes here, and every learner can use it. For instance:",
            *format_comments(list(_iter_sample_statements(kb))),
        ],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines) + "\n"


def _format_read_options(options: ReadOptions) -> str:
    text = ""
    if options.sheet:
        text += f" sheet {quote(options.sheet)}"
    if options.encoding:
        text += f" encoding {quote(options.encoding)}"
    if options.header_row is not None:
        text += f" header {options.header_row}" if options.has_header else " no header"
    return text


def _format_relative_path(path: Path, output_directory: Path) -> str:
    same_drive = path.resolve().drive == output_directory.resolve().drive
    return Path(os.path.relpath(path, output_directory.resolve()) if same_drive else path).as_posix()


def _align_comments(lines: list[tuple[str, str]]) -> list[str]:
    """Join each (statement, comment) pair, with the comments in one column except after overlong statements."""
    widths = [get_display_width(statement) for statement, _ in lines]
    column = max((width for width in widths if width <= _COMMENT_COLUMN), default=0)
    return [f"{statement}{' ' * (column - width)}  # {comment}" for (statement, comment), width in zip(lines, widths)]


def _format_declaration(kb: KnowledgeBase, column: Column) -> tuple[str, str]:
    """Return the declaration of `column` and its comment. That of an excluded column is commented out."""
    attribute = column.attribute
    exclusion_reason = kb.excluded_columns.get(attribute.name)
    if attribute.open and (exclusion_reason or len(attribute.values) > _MAX_DECLARED_VALUES):
        attribute = replace(attribute, values=attribute.values[:1])
    if exclusion_reason:
        return f"# {attribute}", f"looks like {exclusion_reason}; remove the first # to learn from it"
    return str(attribute), _summarize_column(column)


def _summarize_column(column: Column) -> str:
    attribute = column.attribute
    known_values = column.data[column.known]
    if attribute.numeric and len(known_values):
        low, high = float(known_values.min()), float(known_values.max())
        summary = f"from {attribute.format_value(low)} to {attribute.format_value(high)}"
    else:
        summary = format_count(len(np.unique(known_values)), "value")
    unknown_count = len(column) - len(known_values)
    return summary + (f", {unknown_count:,} unknown" if unknown_count else "")


def _iter_role_statements(kb: KnowledgeBase) -> Iterator[tuple[str, str]]:
    roles = kb.roles
    if kb.target:
        is_unsuitable = kb.target.numeric or kb.target.name in kb.excluded_columns
        warning = "; it does not hold classes, so choose another or use rote" if is_unsuitable else ""
        yield f"target {format_word(kb.target.name)}", f"the column to predict{warning}"
    if roles.key is not None:
        yield f"key {format_word(roles.key)}", "names each example"
    elif identifiers := [
        name for name, exclusion_reason in kb.excluded_columns.items() if exclusion_reason == IDENTIFIER
    ]:
        yield f"# key {format_word(identifiers[0])}", "would name each example; they are e1, e2, ... without it"
    if roles.weights is not None:
        yield f"weights {format_word(roles.weights)}", "weighs each example"
    if roles.ignored:
        yield f"ignore {', '.join(map(format_word, roles.ignored))}", "not to be learned from"


def _iter_sample_statements(kb: KnowledgeBase) -> Iterator[str]:
    """Yield sample background knowledge, using the table's columns where possible."""
    numeric_names = [
        format_identifier(attribute.name)
        for attribute in kb.feature_attributes
        if attribute.kind in (Kind.INTEGER, Kind.NUMBER)
    ]
    symbolic_attributes = [attribute for attribute in kb.feature_attributes if attribute.values]
    yield f"  attribute ratio = {' / '.join(numeric_names[:2]) if len(numeric_names) > 1 else 'weight / height'}"
    name, value = (
        (symbolic_attributes[0].name, symbolic_attributes[0].values[0]) if symbolic_attributes else ("colour", "red")
    )
    yield "  attribute special: boolean"
    yield f"  special(E) :- {Struct(name, (Var('E'), parse_constant(value)))}."
