"""The examples and the fact tables in one form: columns of codes that compare across tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.fact_columns import get_fact_tables
from kbl.knowledge.predicates import get_provided_signatures
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes, ConstantPool, to_magnitudes
from kbl.logic.columnar.joins import JoinIndex
from kbl.logic.columnar.keys import find_distinct_rows
from kbl.logic.columnar.kinds import find_common_kind
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array
from kbl.model.fact_tables import FactColumn, FactTable
from kbl.model.terms import Term, parse_constant
from kbl.readers.type_inference.column_names import is_code_name, split_words

EXAMPLES_NAME = "examples"
FOREIGN_KEY_SIGNATURE = ("foreign_key", 4)
_MIN_KEY_DISTINCTNESS = 0.95  # distinct values per row, at which the repeats of an identifier count as mistakes


@dataclass(eq=False)
class SchemaTable:
    name: str
    row_count: int
    facts: FactTable | None = field(default=None, repr=False)  # None for the examples
    columns: list[SchemaColumn] = field(default_factory=list, repr=False)

    @property
    def has_header(self) -> bool:
        return self.facts is None or self.facts.column_names is not None

    @cached_property
    def primary_key(self) -> SchemaColumn | None:
        """The column that identifies a row. It may have repeats."""
        named_keys = (column for column in self.columns if column.is_row_name)
        return next(named_keys, None) or next((column for column in self.columns[:1] if column.is_key), None)


@dataclass(eq=False)
class SchemaColumn:
    table: SchemaTable
    name: str  # its position from 1 if the table has no header
    index: int
    codes: Codes = field(repr=False)
    pool: ConstantPool = field(repr=False)
    attribute: Attribute | None = None  # of a column of the examples, unless it is their key

    def __str__(self) -> str:
        return f"{self.table.name}.{self.name}"

    @cached_property
    def distinct_codes(self) -> Codes:
        (codes,) = find_distinct_rows([self.codes[self.codes != UNKNOWN_CODE]])
        return codes

    @cached_property
    def values(self) -> frozenset[Term]:
        return frozenset(self.pool.decode(self.distinct_codes))

    @cached_property
    def kind(self) -> Kind:
        return find_common_kind(self.distinct_codes)

    @cached_property
    def magnitudes(self) -> Array:
        return to_magnitudes(self.codes)

    @cached_property
    def join_index(self) -> JoinIndex:
        return JoinIndex([self.codes])

    @property
    def is_nominal(self) -> bool:
        return self.kind is Kind.NOMINAL

    @property
    def is_discrete(self) -> bool:
        return self.kind in (Kind.NOMINAL, Kind.INTEGER) and len(self.distinct_codes) > 0

    @cached_property
    def repeat_count(self) -> int:
        """The number of known cells that equal an earlier one."""
        return int(np.count_nonzero(self.codes != UNKNOWN_CODE)) - len(self.distinct_codes)

    @cached_property
    def is_key(self) -> bool:
        """Whether a value is meant to occur in one row only."""
        if not self.is_discrete:
            return False
        if self.is_row_name:
            return True
        distinct_count = len(self.distinct_codes)
        return self._may_be_key and distinct_count >= _MIN_KEY_DISTINCTNESS * (distinct_count + self.repeat_count)

    @property
    def _may_be_key(self) -> bool:
        return self.index == 0 or is_code_name(self.name) or self.kind is Kind.NOMINAL

    @property
    def is_row_name(self) -> bool:
        """Whether it identifies what its table lists, as `cards.card` does, unlike the amount `payments.payment`."""
        return self.is_discrete and self._may_be_key and self.names_rows_of(self.table)

    def is_determined_by(self, key: SchemaColumn) -> bool:
        """Return whether the rows with one value of `key` all have one value of this column."""
        is_known = key.codes != UNKNOWN_CODE
        return len(find_distinct_rows([key.codes[is_known], self.codes[is_known]])[0]) == len(key.distinct_codes)

    def names_rows_of(self, table: SchemaTable) -> bool:
        """Return whether the name is that of a row of `table`: `card` or `card_id` for `cards`, or its own `id`."""
        words = split_words(self.name)
        if words == ["id"]:
            return table is self.table
        if is_code_name(self.name):
            words = words[:-1]
        return bool(words) and "".join(split_words(table.name)) in _iter_inflections("".join(words))


def _iter_inflections(noun: str) -> Iterator[str]:
    yield from (noun, f"{noun}s", f"{noun}es", f"{noun.removesuffix('y')}ies")


@dataclass(frozen=True)
class Schema:
    examples: SchemaTable  # every row of the table, without the target
    labels: SchemaColumn
    fact_tables: tuple[SchemaTable, ...]
    foreign_keys: tuple[tuple[Term, ...], ...]  # the arguments of each `foreign_key` fact

    @property
    def columns(self) -> dict[str, SchemaColumn]:
        """Every column under its qualified name."""
        return {str(column): column for table in (self.examples, *self.fact_tables) for column in table.columns}


def build_schema(kb: KnowledgeBase) -> Schema:
    """Return the schema of `kb`, which has a target. Facts that give an attribute its values are not tables."""
    assert kb.labels is not None
    pool = ConstantPool()
    fact_tables = get_fact_tables(kb)
    foreign_keys = tuple(fact_tables.pop(FOREIGN_KEY_SIGNATURE, ()))
    attribute_signatures = get_provided_signatures(kb)
    tables = [
        encode_facts(name, facts, pool)
        for (name, arity), facts in fact_tables.items()
        if (name, arity) not in attribute_signatures and name not in kb.withheld_names
    ]
    examples = _encode_examples(kb, pool)
    codes = pool.encode_column(FactColumn.from_cells(kb.labels))
    labels = SchemaColumn(examples, kb.labels.attribute.name, -1, codes, pool, kb.labels.attribute)
    return Schema(examples, labels, tuple(tables), foreign_keys)


def encode_facts(name: str, facts: FactTable, pool: ConstantPool) -> SchemaTable:
    table = SchemaTable(name, len(facts), facts)
    for index, codes in enumerate(pool.encode_table(facts)):
        column_name = facts.column_names[index] if facts.column_names else str(index + 1)
        table.columns.append(SchemaColumn(table, column_name, index, codes, pool))
    return table


def _encode_examples(kb: KnowledgeBase, pool: ConstantPool) -> SchemaTable:
    table = SchemaTable(EXAMPLES_NAME, len(kb.table))
    if kb.roles.key:
        codes = pool.encode(map(parse_constant, kb.table.row_names))
        table.columns.append(SchemaColumn(table, kb.roles.key, 0, codes, pool))
    for name, column in kb.table.columns.items():
        if name not in (kb.roles.target, kb.roles.key, kb.roles.weights):
            codes = pool.encode_column(FactColumn.from_cells(column))
            table.columns.append(SchemaColumn(table, name, len(table.columns), codes, pool, column.attribute))
    return table
