"""The first pass over a partitioned table: mergeable statistics of its classes, domains and numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.partitions import with_partition
from kbl.learners.base import Task
from kbl.learners.preprocessing.sample_weights import compute_weight_unit
from kbl.learners.trees.candidate_thresholds import BottomKSketch
from kbl.learners.trees.domain_order import sort_open_domain
from kbl.learners.trees.features import Feature, Split, create_features, treats_missing_as_value
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import Array, Column
from kbl.model.tables import Table, TablePartition
from kbl.readers.raw import are_integers


@dataclass(frozen=True)
class PartitionReader:
    """Reads a partition as a task, with the derived attributes of the knowledge base."""

    knowledge: KnowledgeBase  # without examples or results, since it is sent to the workers

    @classmethod
    def from_knowledge(cls, knowledge: KnowledgeBase) -> PartitionReader:
        return cls(replace(knowledge.with_table(Table()), results={}, problems=()))

    def read_task(self, partition: TablePartition) -> tuple[Task, Table]:
        """Return a task with the labelled rows of `partition`, and the table of all its rows."""
        table = partition.read()
        return Task.from_knowledge(with_partition(self.knowledge, table)), table


@dataclass(frozen=True)
class ColumnStatistics:
    attribute: Attribute  # with the values and kind seen so far
    missing_weights: Counter[str]  # by class
    sketch: BottomKSketch | None  # None for a symbolic attribute

    def merge(self, other: ColumnStatistics) -> ColumnStatistics:
        attribute = self.attribute
        if other.attribute.kind is Kind.NUMBER:  # one fraction makes an integer attribute a number
            attribute = other.attribute
        elif attribute.open:
            attribute = replace(attribute, values=tuple(sorted({*attribute.values, *other.attribute.values})))
        sketch = self.sketch.merge(other.sketch) if self.sketch and other.sketch else None
        return ColumnStatistics(attribute, self.missing_weights + other.missing_weights, sketch)


@dataclass(frozen=True)
class TableStatistics:
    row_count: int
    example_count: int  # the rows that have a class and a positive weight
    class_weights: Counter[str]
    target: ColumnStatistics
    columns: tuple[ColumnStatistics, ...]  # of the attributes that may be tested

    @classmethod
    def from_partition(cls, reader: PartitionReader, candidates: int, partition: TablePartition) -> TableStatistics:
        task, table = reader.read_task(partition)
        assert task.target is not None
        labels = task.examples[task.target.name]
        weights = task.examples.weights
        label_codes, class_names = labels.factorize()

        def weigh_classes(rows: Array | slice) -> Counter[str]:
            totals = np.bincount(label_codes[rows], None if weights is None else weights[rows]).tolist()
            return Counter({name: total for name, total in zip(class_names, totals) if total > 0})

        def summarise_column(column: Column) -> ColumnStatistics:
            attribute = sort_open_domain(column.attribute)
            if attribute.kind is Kind.INTEGER and not are_integers(table.columns.get(attribute.name, column).data):
                attribute = replace(attribute, kind=Kind.NUMBER)
            sketch = BottomKSketch.from_column(column, candidates) if attribute.numeric else None
            return ColumnStatistics(attribute, weigh_classes(~column.known), sketch)

        return cls(
            row_count=len(table),
            example_count=len(labels),
            class_weights=weigh_classes(slice(None)),
            target=summarise_column(labels),
            columns=tuple(summarise_column(task.examples[attribute.name]) for attribute in task.attributes),
        )

    @classmethod
    def merge_all(cls, statistics: Sequence[TableStatistics]) -> TableStatistics:
        return reduce(cls.merge, statistics)

    def merge(self, other: TableStatistics) -> TableStatistics:
        return TableStatistics(
            row_count=self.row_count + other.row_count,
            example_count=self.example_count + other.example_count,
            class_weights=self.class_weights + other.class_weights,
            target=self.target.merge(other.target),
            columns=tuple(map(ColumnStatistics.merge, self.columns, other.columns)),
        )

    @property
    def weight_unit(self) -> float:
        """The weight that counts as one example."""
        return compute_weight_unit(self.class_weights.total(), self.example_count)

    def get_nominal_target(self) -> Attribute:
        """Return the target. The values of a numeric one become the names of classes."""
        target = self.target.attribute
        if not target.numeric:
            return target
        return Attribute(target.name, Kind.NOMINAL, tuple(sorted(self.class_weights, key=float)))

    def to_class_array(self, weights: Counter[str]) -> Array:
        """Return `weights` in the order of the classes, in multiples of `weight_unit`."""
        return np.array([weights[name] for name in self.get_nominal_target().values], float) / self.weight_unit

    def build_features(self, split: Split, unknown: str | None) -> list[Feature]:
        class_totals = self.to_class_array(self.class_weights)
        features: list[Feature] = []
        for column in self.columns:
            has_missing = bool(column.missing_weights)
            missing_is_value = has_missing and treats_missing_as_value(
                unknown, self.to_class_array(column.missing_weights), class_totals
            )
            thresholds = column.sketch.choose_thresholds(column.attribute) if column.sketch else None
            features += create_features(
                column.attribute,
                split,
                has_missing=has_missing,
                missing_is_value=missing_is_value,
                thresholds=thresholds,
            )
        return features
