"""Constructors of SQL expressions, and layers of intermediate columns."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from kbl.model import literals
from kbl.output.exports._sql.engines import ENGINES

Sql = exp.Expr
type TextEncoder = Callable[[str], str]  # into the representation of a symbolic cell

SOURCE_ALIAS = "t"  # the table's alias
MAX_EXPRESSION_DEPTH = 8  # SQLite's parser has a small stack
_MAX_COLUMN_STEM_LENGTH = 40
_MAX_DECIMAL_LENGTH = 15  # a database may round a longer number, unless an exponent makes it a float


@dataclass
class ColumnLayers:
    """Intermediate columns, each computed once from the table's columns and those of earlier layers."""

    layers: list[list[Sql]] = field(default_factory=list)
    layer_indices: dict[str, int] = field(default_factory=dict)
    last_uses: dict[str, int] = field(default_factory=dict)  # the index of the last layer that reads each column

    def add_column(self, description: str, value: Sql) -> exp.Column:
        """Add a column for `value` and return a reference to it. Its name is unique and needs no quoting."""
        name = "kbl_" + re.sub("[^a-z0-9]+", "_", description.lower())[:_MAX_COLUMN_STEM_LENGTH].strip("_")
        if name in self.layer_indices:
            name += f"__{len(self.layer_indices)}"
        input_names = self.find_references(value)
        layer_index = max((self.layer_indices[input_name] for input_name in input_names), default=-1) + 1
        for input_name in input_names:
            self.last_uses[input_name] = max(layer_index, self.last_uses.get(input_name, 0))
        self.layer_indices[name] = layer_index
        if layer_index == len(self.layers):
            self.layers.append([])
        self.layers[layer_index].append(exp.Alias(this=value, alias=exp.to_identifier(name)))
        return exp.column(name)

    def find_references(self, value: Sql) -> set[str]:
        """Return the names of the intermediate columns that `value` reads."""
        names: set[str] = set()
        for node in value.find_all(exp.Column, exp.Var):
            if isinstance(node, exp.Var):
                names.update(re.findall(r"\bkbl_\w*", node.name))
            elif not node.args.get("table"):
                names.add(node.name)
        return {name for name in names if name in self.layer_indices}


def escape_postgres_literals(query: Sql) -> None:
    """Rewrite each string with a backslash, so that its meaning does not depend on `standard_conforming_strings`."""
    for literal in list(query.find_all(exp.Literal)):
        if literal.is_string and "\\" in literal.name:
            literal.replace(exp.Var(this=ENGINES["postgres"].quote(literal.name)))


def make_fragment(text: str) -> Sql:
    """Return an expression that is generated as `text`, which must be built from the primitives of `engines`."""
    return exp.Var(this=text)


def make_literal(value: str | float | None) -> Sql:
    """Return the SQL literal for `value`. None is NULL."""
    if value is None:
        return exp.Null()
    if isinstance(value, str):
        return exp.Literal.string(value)
    text = literals.format_number(value)
    return exp.Literal(
        this=f"{text}e0" if len(text) > _MAX_DECIMAL_LENGTH and "e" not in text else text, is_string=False
    )


def cast_to_double(value: Sql) -> Sql:
    return exp.Cast(this=value.copy(), to=exp.DataType(this=exp.DataType.Type.DOUBLE))


def make_membership_test(value: Sql, choices: Iterable[str | float]) -> Sql:
    items = [make_literal(choice) for choice in choices]
    if len(items) == 1:
        return exp.EQ(this=value.copy(), expression=items[0])
    return exp.In(this=value.copy(), expressions=items) if items else make_literal(0).eq(1)


def make_case(branches: Iterable[tuple[Sql, Sql]], default_value: Sql | None = None, subject: Sql | None = None) -> Sql:
    """Return one flat CASE expression, or just the default if there are no `branches`."""
    ifs = [exp.If(this=test, true=_copy_expression(value)) for test, value in branches]
    default = None if default_value is None else default_value.copy()
    return exp.Case(this=subject and subject.copy(), ifs=ifs, default=default) if ifs else default or exp.Null()


def _copy_expression(value: Sql) -> Sql:
    """Return `value.copy()`, which is slow for the thousands of literals of a long rule set."""
    return exp.Literal(**value.args) if isinstance(value, exp.Literal) and not value.comments else value.copy()
