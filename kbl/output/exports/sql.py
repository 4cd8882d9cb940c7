"""SQL export: one SELECT that adds `predicted`, `rule`, `confidence` and any `action` to a table's columns."""

import re

from kbl.model.attributes import KINDS_IN_SECONDS, Attribute
from kbl.model.cell_formats import PERCENT
from kbl.output.exports._request import ExportRequest
from kbl.output.exports._requirements import collect_requirements
from kbl.output.exports._sql.engines import ENGINES
from kbl.readers.raw import make_unique_name
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, import_optional, make_unknown_name_error
lazy from kbl.output.exports._sql.expressions import escape_postgres_literals
lazy from kbl.output.exports._sql.query import build_query

_OUTPUT_NAMES = ("predicted", "rule", "confidence", "action")


def write(request: ExportRequest) -> str:
    decisions = request.require_decision_list(request.require_single_result())
    sqlglot = import_optional("sqlglot", "sql")

    dialect = request.dialect.lower()
    dialects = [dialect.value for dialect in sqlglot.Dialects if dialect.value]
    if dialect not in dialects:
        raise make_unknown_name_error("SQL dialect", request.dialect, dialects)
    if not all(request.table.split(".", 2)):
        raise KblError(f"{request.table!r} is not a table's name", hint="give NAME or SCHEMA.NAME")
    requirements = collect_requirements(request, decisions, supports_joins=True)
    for attribute in requirements.input_attributes:
        _check_attribute(request, attribute, dialect)
    output_names = [make_unique_name(name, requirements.known_names) for name in _OUTPUT_NAMES]
    select = build_query(request.knowledge, decisions, requirements, dialect, request.table, output_names)
    quoted_text = "".join(node.name for node in select.find_all(sqlglot.exp.Literal, sqlglot.exp.Identifier))
    if "\0" in quoted_text:
        raise request.make_unsupported_error(
            "a name or value that holds the character U+0000", "export to python instead"
        )
    if dialect == "postgres":
        escape_postgres_literals(select)
    unsupported_level = sqlglot.ErrorLevel.IGNORE  # without TRY_CAST, a non-numeric cell is a run-time error
    text = select.sql(dialect, copy=False, pretty=True, max_text_width=200, unsupported_level=unsupported_level)
    if "\n" not in quoted_text:  # otherwise the substitution could alter a literal or an identifier
        text = re.sub(r"\n +THEN ", " THEN ", text)
    annotations = "".join(f"-- {outcome.format_annotations()}\n" for outcome in decisions.annotated_outcomes)
    return f"-- Exported by kbl.\n{annotations}{text};\n"


def _check_attribute(request: ExportRequest, attribute: Attribute, dialect: str) -> None:
    """Raise `KblError` if a query in `dialect` cannot read the cells of `attribute` as `predict` does."""
    if len({value.strip() for value in attribute.values}) < len(attribute.values):
        feature = f"the attribute {attribute.name!r}, two of whose values differ only in the spaces around them"
        raise request.make_unsupported_error(feature, "export to python instead")
    cell_format = attribute.cell_format
    needs_parser = attribute.kind in KINDS_IN_SECONDS or cell_format.decimal == "comma" or cell_format.unit == PERCENT
    if dialect not in ENGINES and (needs_parser or cell_format.order or cell_format.first_year):
        raise KblError(
            f"SQL for {dialect} reads only plain numbers and ISO dates, and the rules need `{attribute}`",
            hint=f"set {format_parameter('dialect')} to one of {', '.join(ENGINES)}, or export to python",
        )
