"""The columns and tables of facts that hold the labels, and that no attribute may therefore read."""

from collections.abc import Iterator

import numpy as np

from kbl.learners.kernels.class_statistics import compute_weighted_entropy
from kbl.learners.relations.join_graph import JoinGraph
from kbl.learners.relations.paths import iter_joins
from kbl.learners.relations.schema import Schema, SchemaColumn, SchemaTable
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes
from kbl.logic.columnar.joins import JoinIndex
from kbl.logic.columnar.keys import find_distinct_rows
from kbl.model.attributes import Kind
from kbl.readers.type_inference.column_names import split_words

type ColumnPair = tuple[SchemaColumn, SchemaColumn]  # of the examples, and of a fact table

_FLAG_WORDS = frozenset({"is", "has", "was", "flag", "label"})
_LABEL_WORDS = frozenset({"label", "target", "outcome", "verdict", "y"})
MAX_CLASS_COUNT = 20  # a column with more values does not hold classes
# What a match must tell about the labels to be no coincidence. Chance exceeds it about once in 100,000 tests.
MIN_EVIDENCE_BITS = 14


def find_label_columns(schema: Schema, graph: JoinGraph) -> dict[SchemaColumn, bool]:
    """Return the columns that hold the labels, each with whether that is certain: more than its values shows it."""
    joins = list(iter_joins(graph, schema.examples))
    columns: dict[SchemaColumn, bool] = {}
    for table in schema.fact_tables:
        if have_same_stem(table.name, schema.labels.name):
            columns |= dict.fromkeys(table.columns, True)
        else:
            keys = [(join.source, join.target) for join in joins if join.table is table and join.target.is_key]
            columns |= _iter_label_columns(schema, table, keys[:1])
    return columns


def have_same_stem(name: str, other_name: str) -> bool:
    """Return whether two names differ at most as `frauds` and `is_fraud` do."""
    return _get_stem(name) == _get_stem(other_name)


def is_label_name(name: str) -> bool:
    return not _LABEL_WORDS.isdisjoint(split_words(name))


def _get_stem(name: str) -> str:
    return "".join(word for word in split_words(name) if word not in _FLAG_WORDS).removesuffix("s") or name


def _iter_label_columns(
    schema: Schema, table: SchemaTable, keys: list[ColumnPair]
) -> Iterator[tuple[SchemaColumn, bool]]:
    """Yield the columns of `table` that have the target's name and values, or that repeat each example's label.

    The classes may have other names in a copy of the examples, which has most of their columns, in a column with a
    name such as `outcome`, and in a table that has a separate row for each of many examples.
    """
    labels = schema.labels
    shared = [
        (own, other)
        for own in schema.examples.columns
        for other in table.columns
        if split_words(own.name) == split_words(other.name) and _share_values(own, other)
    ]
    is_copy = len(shared) >= max(2, len(schema.examples.columns) / 2)
    pairs = shared if is_copy else keys
    label_codes, rows = _match_own_rows(labels, pairs)
    label_bits = float(compute_weighted_entropy(np.unique_counts(label_codes).counts))
    is_one_to_one = len(np.unique(rows)) == len(rows) and label_bits >= MIN_EVIDENCE_BITS
    for column in table.columns:
        has_label_name = have_same_stem(column.name, labels.name)
        # Two tables may each have a `status` of their own, with different values.
        is_homonym = column.name == labels.name and not (is_copy or _share_values(column, labels))
        is_expected = is_copy or is_label_name(column.name)
        if has_label_name and not is_homonym:
            yield column, True
        elif _repeats_labels(column, column.codes[rows], label_codes, allows_renaming=is_expected or is_one_to_one):
            yield column, is_expected


def _share_values(column: SchemaColumn, other: SchemaColumn) -> bool:
    return bool(np.isin(column.distinct_codes, other.distinct_codes).any())


def _match_own_rows(labels: SchemaColumn, pairs: list[ColumnPair]) -> tuple[Codes, Codes]:
    """Return the label and the row of each labelled example that agrees with exactly one row on all `pairs`."""
    if not pairs:
        return labels.codes[:0], labels.codes[:0]
    index = JoinIndex([other.codes for _, other in pairs])
    examples = np.flatnonzero(
        (labels.codes != UNKNOWN_CODE) & (index.count_matches([own.codes for own, _ in pairs]) == 1)
    )
    return labels.codes[examples], index.find_matches([own.codes[examples] for own, _ in pairs])[1]


def _repeats_labels(column: SchemaColumn, cells: Codes, label_codes: Codes, allows_renaming: bool) -> bool:
    class_count = len(np.unique(label_codes))
    if class_count < 2:
        return False
    if (cells == label_codes).all():
        return True
    may_hold_classes = column.kind is not Kind.NUMBER and len(column.distinct_codes) <= MAX_CLASS_COUNT
    if not (allows_renaming and may_hold_classes) or class_count == len(label_codes):
        return False
    return len(np.unique(cells)) == class_count == len(find_distinct_rows([cells, label_codes])[0])
