"""Tables of facts as common table expressions, whose columns are parsed as those of the examples are."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from sqlglot import exp

from kbl.logic.columnar.constants import ConstantPool, to_magnitudes
from kbl.logic.columnar.kinds import find_common_kind
from kbl.model.attributes import Attribute, Kind
from kbl.model.fact_tables import FactColumn, FactTable
from kbl.model.terms import UNKNOWN_ATOM, Signature
from kbl.output.exports._requirements import Requirements
from kbl.output.exports._sql.cells import CellReader, make_cell_reader
from kbl.output.exports._sql.expressions import SOURCE_ALIAS, Sql, cast_to_double, make_literal
from kbl.output.exports._sql.layer_queries import select_from_layers
from kbl.output.exports._sql.symbols import UNKNOWN_SYMBOL

_DIALECTS_WITH_MATERIALIZED = ("sqlite", "duckdb", "postgres")


class Value(NamedTuple):
    """A float for a numeric `kind`, and otherwise encoded text. It is NULL if it is unknown."""

    sql: Sql
    kind: Kind
    tested_values: set[str] | None = None  # of a fact column: add to it a value whose other spellings must match


def make_cell_value(cell: Sql, attribute: Attribute, reader: CellReader) -> Value:
    """Return the value of a `cell` that `reader` has parsed."""
    if attribute.numeric:
        return Value(cell, attribute.kind)
    unknown = make_literal(reader.encode_text(UNKNOWN_SYMBOL))
    return Value(exp.Nullif(this=cell.copy(), expression=unknown), Kind.NOMINAL)


class FactTableReader:
    """Records which columns of the `tables` a query reads, and then defines the tables with those columns.

    A table with a header is read from the database, under the name of its predicate. Any other is written out.
    """

    def __init__(self, tables: Mapping[Signature, FactTable], dialect: str) -> None:
        self.tables = tables
        self.get_kind = cache(_infer_kind)
        self._dialect = dialect
        self._tested_values: dict[Signature, dict[int, set[str]]] = {}

    def refer_to_table(self, signature: Signature, alias: str) -> exp.Table:
        self._tested_values.setdefault(signature, {})
        return exp.table_(self._name_table(signature), quoted=True, alias=alias)

    def refer_to_column(self, signature: Signature, index: int, alias: str) -> Value:
        """Return a column of a table for which `refer_to_table` has been called."""
        column = exp.column(self._name_column(signature, index), alias, quoted=True)
        kind = self.get_kind(self.tables[signature].columns[index])
        return Value(column, kind, self._tested_values[signature].setdefault(index, set()))

    def _name_table(self, signature: Signature) -> str:
        name, arity = signature
        return f"kbl_facts_{name}" if self.tables[signature].column_names else f"kbl_facts_{name}_{arity}"

    def _name_column(self, signature: Signature, index: int) -> str:
        column_names = self.tables[signature].column_names
        return column_names[index] if column_names else f"column{index + 1}"

    def build_common_tables(self) -> list[exp.CTE]:
        common_tables = []
        for signature, tested_values in self._tested_values.items():
            tested_values = tested_values or {0: set()}
            build_query = self._select_columns if self.tables[signature].column_names else self._list_rows
            alias = exp.TableAlias(
                this=exp.to_identifier(self._name_table(signature), quoted=True),
                columns=[
                    exp.to_identifier(self._name_column(signature, index), quoted=True) for index in tested_values
                ],
            )
            materialized = self._dialect in _DIALECTS_WITH_MATERIALIZED or None
            common_tables.append(
                exp.CTE(this=build_query(signature, tested_values), alias=alias, materialized=materialized)
            )
        return common_tables

    def _select_columns(self, signature: Signature, tested_values: dict[int, set[str]]) -> Sql:
        requirements = Requirements(frozenset(self.tables[signature].column_names or ()))
        reader = make_cell_reader(self._dialect, requirements)
        outputs = []
        for index, values in tested_values.items():
            attribute = self._make_attribute(signature, index, has_tests=bool(values))
            requirements.tested_values[attribute.name] = values
            outputs.append(make_cell_value(reader.read_cell(attribute), attribute, reader).sql)
        source = exp.table_(signature[0], quoted=True, alias=SOURCE_ALIAS)
        return select_from_layers(outputs, reader.layers, source, dialect=self._dialect)

    def _make_attribute(self, signature: Signature, index: int, has_tests: bool) -> Attribute:
        name, column = self._name_column(signature, index), self.tables[signature].columns[index]
        if column.attribute:
            return replace(column.attribute, name=name)
        if (kind := self.get_kind(column)) is not Kind.NOMINAL:
            return Attribute(name, kind)
        return Attribute(name, kind, tuple(map(str, column.constants or ())) if has_tests else (), open=True)

    def _list_rows(self, signature: Signature, tested_values: dict[int, set[str]]) -> Sql:
        reader = make_cell_reader(self._dialect, Requirements(frozenset()))
        columns = []
        for column in (self.tables[signature].columns[index] for index in tested_values):
            terms = column.decode(slice(None))
            if self.get_kind(column) is Kind.NOMINAL:
                cells = [make_literal(reader.encode_text(str(term))) for term in terms]
            else:
                numbers = to_magnitudes(ConstantPool().encode(terms))
                cells = [
                    cast_to_double(make_literal(0 if term == UNKNOWN_ATOM else number))
                    for term, number in zip(terms, numbers.tolist())
                ]
            columns.append([exp.Null() if term == UNKNOWN_ATOM else cell for term, cell in zip(terms, cells)])
        return exp.values(zip(*columns))


def _infer_kind(column: FactColumn) -> Kind:
    return column.kind if column.constants is None else find_common_kind(ConstantPool().encode(column.constants))
