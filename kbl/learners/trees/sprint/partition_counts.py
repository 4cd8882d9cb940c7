"""Class-count tables from a partitioned table. Each partition counts its own rows, and the tables are summed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kbl.learners.preprocessing.sample_weights import scale_to_unit
from kbl.learners.trees.domain_order import recode_column
from kbl.learners.trees.encoding import build_code_matrix
from kbl.learners.trees.features import Feature
from kbl.learners.trees.grower import GrowingTree
from kbl.learners.trees.kernels.arrays import CodeMatrix, Level, NodeArrays, find_leaves
from kbl.learners.trees.kernels.class_counts import allocate_workspace, list_level_counts
from kbl.learners.trees.sprint.partition_statistics import PartitionReader
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.tables import Table, TablePartition
from kbl.support.dask_backend import map_reduce
from kbl.support.diagnostics import report_progress
from kbl.support.errors import LimitError
from kbl.support.jit import select_kernel

MAX_LEVEL_COUNTS = 20_000_000


class SparseCounts(NamedTuple):
    """The nonzero counts of one level, at 16 bytes each. A key is the flat index of (node, feature, code, class)."""

    keys: Array
    weights: Array


def sum_counts(tables: Sequence[SparseCounts]) -> SparseCounts:
    """Return the sum of `tables`, with distinct keys in ascending order."""
    keys = np.concatenate([table.keys for table in tables])
    weights = np.concatenate([table.weights for table in tables])
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    group_starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(group_starts) > MAX_LEVEL_COUNTS:
        raise LimitError(
            f"one level of the tree needs more than the limit of {MAX_LEVEL_COUNTS:,} counts",
            hint="set max_depth or min_leaf, or reduce candidates",
        )
    return SparseCounts(keys[group_starts], np.add.reduceat(weights[order], group_starts))


@dataclass(frozen=True)
class PartitionCounter:
    """Counts the rows of one partition. It is stateless, so any worker can repeat any task."""

    reader: PartitionReader
    features: list[Feature]
    target: Attribute
    weight_unit: float  # the weight that counts as one example
    step_count: float

    def count_partition(self, tree: NodeArrays, open_ids: Array, partition: TablePartition) -> SparseCounts:
        """Return the class-count tables of `partition` at the nodes `open_ids` of the tree grown so far."""
        task, _ = self.reader.read_task(partition)
        table = task.examples
        if not len(table):
            return SparseCounts(np.empty(0, np.int64), np.empty(0))
        codes = build_code_matrix(
            self.features,
            [
                feature.encode_column(recode_column(table[feature.attribute.name], feature.attribute))
                for feature in self.features
            ],
        )
        level = self._build_level(table, codes, tree, open_ids)
        capacity = len(level.rows) * len(self.features)  # only the pages that are written use memory
        keys, weights = np.empty(capacity, np.int64), np.empty(capacity)
        kernel = select_kernel(list_level_counts, self.step_count)
        workspace = allocate_workspace(codes, len(level.rows), len(self.target.values))
        length = kernel(codes, level, workspace, keys, weights)
        return sum_counts([SparseCounts(keys[:length], weights[:length])])

    def _build_level(self, table: Table, codes: CodeMatrix, tree: NodeArrays, open_ids: Array) -> Level:
        """Return the rows of `table` that reach the nodes `open_ids`, grouped by node."""
        leaves = np.empty(len(table), np.uint32)
        select_kernel(find_leaves, self.step_count)(codes, tree, np.arange(len(table)), leaves)

        # All closed nodes share one extra run, which sorts last and is dropped. A narrow dtype sorts by radix.
        closed_run = len(open_ids)
        node_runs = np.full(len(tree.feature), closed_run, np.min_scalar_type(closed_run))
        node_runs[open_ids] = np.arange(len(open_ids))
        row_runs = node_runs[leaves]
        run_starts = np.append(0, np.bincount(row_runs, minlength=closed_run + 1)[:-1].cumsum())
        rows = np.argsort(row_runs, kind="stable")[: run_starts[-1]]

        labels = recode_column(table[self.target.name], self.target).data[rows].astype(np.uint16)
        weights = np.empty(0) if table.weights is None else scale_to_unit(table.weights[rows], self.weight_unit)
        return Level(rows.astype(np.uint32), labels, weights, run_starts, runs_per_node=1)


def describe_features(features: Sequence[Feature]) -> CodeMatrix:
    """Return a `CodeMatrix` of `features` without rows."""
    return build_code_matrix(features, [np.empty(0, np.uint32) for _ in features])


def count_level(
    counter: PartitionCounter, partitions: Sequence[TablePartition], tree: GrowingTree
) -> tuple[CodeMatrix, Level]:
    """Return the counts at the open nodes of `tree`. Each count is one weighted example in the run of its feature."""
    features, nodes, open_ids = counter.features, tree.nodes, tree.open_ids
    weight = nodes.class_counts[open_ids].sum()
    report_progress(f"counting level {tree.depth + 1}: {weight:,.0f} rows in {len(partitions):,} partitions")
    structure = nodes._replace(class_counts=np.empty((0, 0)))  # less to send
    keys, weights = map_reduce(partial(counter.count_partition, structure, open_ids), partitions, sum_counts)

    matrix = describe_features(features)
    run_codes, labels = np.divmod(keys, len(counter.target.values))
    runs, codes = np.divmod(run_codes, matrix.code_counts.max())
    # The runs are disjoint, so all features share the first row of the wide matrix.
    matrix = matrix._replace(wide=codes.astype(np.uint32)[None, :], storage_indices=np.full(len(features), ~0))
    return matrix, Level(
        rows=np.arange(len(keys), dtype=np.uint32),
        labels=labels.astype(np.uint16),
        weights=weights,
        run_starts=np.searchsorted(runs, np.arange(len(open_ids) * len(features) + 1)),
        runs_per_node=len(features),
    )
