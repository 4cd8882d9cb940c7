"""The notes of a relational model: the cutoff, and what was not read."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from kbl.learners.base import Task
from kbl.learners.relations.cutoffs import NO_CUTOFF, Cutoff, TimeColumns
from kbl.learners.relations.features import Path, find_repeated_key
from kbl.learners.relations.schema import Schema, SchemaColumn, SchemaTable
from kbl.model.attributes import Attribute
from kbl.model.columns import Column
from kbl.support.text_layout import format_count


def describe_cutoff(cutoff: Cutoff, times: TimeColumns, tables: Sequence[SchemaTable]) -> Iterator[str]:
    """Yield the cutoff of `tables`, and name those that have none although the data has times."""
    if cutoff.time_join:
        yield f"the examples are dated by {cutoff.example_time}; cutoff={NO_CUTOFF} lets later rows count too"
    if cutoff.fact_times:
        yield str(cutoff)
    for join in cutoff.parent_joins:
        if join.source.table in tables:
            yield f"cutoff for {join.source.table.name}: that of {join.table.name}, through {join.source}"
    dated_tables = {*cutoff.fact_times, *(join.source.table for join in cutoff.parent_joins)}
    names = ", ".join(table.name for table in tables if table not in dated_tables)
    if names and any(times.candidates.values()):
        yield f"no cutoff for {names}: every row counts, even one added after the example; cutoff= names time columns"


def describe_leaks(label_columns: Mapping[SchemaColumn, bool], leaks: Mapping[SchemaTable, str]) -> Iterator[str]:
    if label_columns:
        yield f"not read, since they hold the labels: {', '.join(map(str, label_columns))}"
    for column, is_certain in label_columns.items():
        if not is_certain:
            yield f"if {column} is known beforehand, cutoff={column.table.name}.{NO_CUTOFF} reads it"
    for table, evidence in leaks.items():
        yield describe_leak(table.name, evidence, f"cutoff={table.name}.{NO_CUTOFF}")


def describe_leak(table_name: str, evidence: str, option: str) -> str:
    return (
        f"{table_name} is not read: it has no cutoff, and {evidence} predicts the label as a later event would; "
        f"if it is known beforehand, {option} reads it"
    )


def describe_omissions(schema: Schema, tables: Sequence[SchemaTable], skipped_paths: Sequence[Path]) -> Iterator[str]:
    if unjoined := [table.name for table in schema.fact_tables if table not in tables]:
        yield f"not joined: {', '.join(unjoined)}"
    for key in filter(None, map(find_repeated_key, tables)):
        yield f"the key {key} is repeated in {format_count(key.repeat_count, 'row')}; each value counts once"
    if skipped_paths:
        joins = dict.fromkeys(f"{path[-1].source} = {path[-1].target}" for path in skipped_paths)
        yield f"{format_count(len(skipped_paths), 'path')} not followed, since too many rows match: {', '.join(joins)}"


def describe_separating_attributes(task: Task, undated_attributes: Iterable[Attribute]) -> Iterator[str]:
    for attribute in undated_attributes:
        if _separates_classes(task.examples[attribute.name], task.labels):
            yield f"{attribute.name} alone gives every label, with no cutoff: check that it is known beforehand"


def _separates_classes(column: Column, labels: Column) -> bool:
    """Return whether each class of `labels` is one interval of the values of `column`. Unknown is the least value."""
    if labels.attribute.numeric:
        return False
    values = np.where(column.known, column.data, -np.inf)
    order = np.argsort(values)
    values, classes = values[order], labels.data[order]
    boundaries = np.flatnonzero(classes[1:] != classes[:-1])
    return 0 < len(boundaries) == len(np.unique(classes)) - 1 and bool(
        (values[boundaries] < values[boundaries + 1]).all()
    )
