"""The join graph: a node for each key column, and an edge between two columns that refer to the same things."""

from collections.abc import Container, Iterator

lazy import networkx as nx

from kbl.learners.column_types import Overlap, build_overlap_graph
from kbl.learners.relations.schema import Schema, SchemaColumn, SchemaTable
from kbl.learners.relations.time_units import find_time_unit
from kbl.model.attributes import Kind
from kbl.model.terms import Struct
from kbl.readers.type_inference.column_names import is_code_name, is_identifier_name, split_words
from kbl.support.errors import make_unknown_name_error

type JoinGraph = nx.Graph[SchemaColumn]

_MAX_CATEGORY_COUNT = 20  # a column with more values is not taken for a category, such as a type or a status
_MIN_CONTAINMENT = 0.5
_MIN_NUMERIC_CONTAINMENT = 0.9  # unrelated integers overlap by chance
_MAX_SPARSE_DENSITY = 0.5  # the fraction of its range that a key may fill, for containment in it to be evidence
_MIN_DENSE_JACCARD = 0.5


def build_join_graph(schema: Schema) -> JoinGraph:
    """Return the graph of the `foreign_key` facts or, if there is none, the one that names and values suggest."""
    return nx.Graph(list(_iter_declared_joins(schema) if schema.foreign_keys else _iter_inferred_joins(schema)))


def _iter_declared_joins(schema: Schema) -> Iterator[tuple[SchemaColumn, SchemaColumn]]:
    columns = schema.columns
    for args in schema.foreign_keys:
        names = [f"{table}.{column}" for table, column in (args[:2], args[2:])]
        for name in names:
            if name not in columns:
                raise make_unknown_name_error(f"column in {Struct('foreign_key', args)}:", name, columns)
        yield columns[names[0]], columns[names[1]]


def _iter_inferred_joins(schema: Schema) -> Iterator[tuple[SchemaColumn, SchemaColumn]]:
    """Yield the joins that names support. A column without one refers to the most similar key, if any is similar."""
    overlaps = build_overlap_graph({column: column.values for column in schema.columns.values() if _may_join(column)})
    named_joins = [
        (left, right)
        for left, right, overlap in overlaps.edges(data="overlap")
        if left.table is not right.table and _have_related_names(left, right, overlap)
    ]
    yield from named_joins
    named_columns = {*join for join in named_joins}
    for column, neighbours in overlaps.adjacency():
        if column not in named_columns:
            similarities = {
                other: edge["overlap"].jaccard
                for other, edge in neighbours.items()
                if other.table is not column.table and _may_refer_to(column, other, edge["overlap"])
            }
            if similarities:
                yield column, max(similarities, key=lambda other: (other.is_key, similarities[other]))


def _may_join(column: SchemaColumn) -> bool:
    return column.is_discrete and find_time_unit(column) is None


def _have_related_names(left: SchemaColumn, right: SchemaColumn, overlap: Overlap) -> bool:
    for column, other in ((left, right), (right, left)):
        if other is other.table.primary_key and column.names_rows_of(other.table):
            return True
    words = split_words(left.name)
    if words != split_words(right.name) or words == ["id"] or not (left.table.has_header and right.table.has_header):
        return False
    if is_code_name(left.name):
        return True
    return overlap.containment >= _MIN_CONTAINMENT and any(map(_identifies_things, (left, right)))


def _identifies_things(column: SchemaColumn) -> bool:
    """Return whether the values look like the names of things, and not like categories or measurements."""
    has_many_texts = column.kind is Kind.NOMINAL and len(column.values) > _MAX_CATEGORY_COUNT
    return column.is_key or column.index == 0 or has_many_texts


def _may_refer_to(column: SchemaColumn, other: SchemaColumn, overlap: Overlap) -> bool:
    """Return whether the values alone suggest that `column` refers to the things that `other` identifies."""
    if not (overlap.is_reliable and _identifies_things(other)):
        return False
    if Kind.NOMINAL in (column.kind, other.kind):
        return overlap.containment >= _MIN_CONTAINMENT
    if overlap.containment < _MIN_NUMERIC_CONTAINMENT or len(column.values) <= 2:
        return False
    density = len(other.values) / (other.distinct_codes[-1] - other.distinct_codes[0] + 1)
    if density <= _MAX_SPARSE_DENSITY:
        return True
    # Any two tables may number their rows from 1, so equal ranges of two keys are weak evidence.
    if column.is_key:
        return column.table.facts is None and overlap.jaccard == 1
    may_be_reference = (
        is_code_name(column.name) or len(column.values) > _MAX_CATEGORY_COUNT or not column.table.has_header
    )
    return may_be_reference and overlap.jaccard >= _MIN_DENSE_JACCARD


def restrict_graph(graph: JoinGraph, schema: Schema, hidden_columns: Container[SchemaColumn]) -> JoinGraph:
    """Return the joins that lead from the examples and use none of `hidden_columns`."""
    joins: JoinGraph = nx.Graph()
    for component in nx.connected_components(graph):
        columns = [column for column in schema.columns.values() if column in component and column not in hidden_columns]
        joins.add_edges_from((columns[0], column) for column in columns[1:])
    tables = nx.Graph((left.table, right.table) for left, right in joins.edges)
    tables.add_node(schema.examples)
    reachable = nx.node_connected_component(tables, schema.examples)
    joins.remove_nodes_from([column for column in joins if column.table not in reachable])
    return joins


def list_joined_tables(graph: JoinGraph, schema: Schema) -> list[SchemaTable]:
    return [table for table in schema.fact_tables if any(column in graph for column in table.columns)]


def is_identifier(column: SchemaColumn, graph: JoinGraph) -> bool:
    """Return whether `column` only names things, so that a test of it would not generalise.

    A column that joins on its values alone may still be a measurement, and one with few texts is also a category.
    """
    if column.is_nominal:
        return column in graph and len(column.distinct_codes) > _MAX_CATEGORY_COUNT
    if is_identifier_name(column.name) or column.is_row_name:
        return True
    return column in graph and (
        column.is_key or any(column.name == other.name or column.names_rows_of(other.table) for other in graph[column])
    )


def format_join_graph(graph: JoinGraph, schema: Schema) -> list[str]:
    """Return a line for each set of columns that join one another."""
    positions = {column: position for position, column in enumerate(schema.columns.values())}
    groups = [sorted(component, key=positions.__getitem__) for component in nx.connected_components(graph)]
    return ["join " + " = ".join(map(str, group)) for group in sorted(groups, key=lambda group: positions[group[0]])]
