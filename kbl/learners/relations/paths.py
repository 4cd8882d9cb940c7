"""The paths of joins that lead from the examples into the fact tables."""

from collections import deque
from collections.abc import Iterator

import numpy as np
lazy import networkx as nx

from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.features import Join, Path
from kbl.learners.relations.join_graph import JoinGraph
from kbl.learners.relations.schema import SchemaTable

_MAX_PATHS = 40
# A path may join this many rows for each row of the schema, which keeps the time linear.
_MAX_JOINED_ROWS_PER_ROW = 30
_MIN_JOINED_ROW_LIMIT = 3_000_000


class PathFinder:
    def __init__(self, graph: JoinGraph, examples: SchemaTable, max_join_count: int) -> None:
        self.graph = graph
        self.examples = examples
        self._max_join_count = max_join_count
        self.skipped_paths: list[Path] = []  # those of the last search that join too many rows

    def iter_paths(self, evaluator: FeatureEvaluator) -> Iterator[Path]:
        """Yield the paths that reach some row, shortest first. Of those that reach the same rows, only the first."""
        row_count = sum(table.row_count for table in {column.table for column in self.graph})
        row_limit = max(_MAX_JOINED_ROWS_PER_ROW * row_count, _MIN_JOINED_ROW_LIMIT)
        sample_row_limit = row_limit * len(evaluator.sample) / self.examples.row_count
        queue: deque[Path] = deque((join,) for join in iter_joins(self.graph, self.examples))
        fingerprints: set[tuple[SchemaTable, int]] = set()
        self.skipped_paths = []
        while queue and len(fingerprints) < _MAX_PATHS:
            path = queue.popleft()
            if evaluator.count_joined_rows(path) > sample_row_limit:
                self.skipped_paths.append(path)
                continue
            owners, rows = evaluator.find_matches(path)
            table = path[-1].table
            fingerprint = table, hash(np.sort(owners * table.row_count + rows).tobytes())
            if len(rows) and fingerprint not in fingerprints:
                fingerprints.add(fingerprint)
                yield path
                if len(path) < self._max_join_count:
                    queue += ((*path, join) for join in iter_joins(self.graph, table) if _may_follow(path, join))


def iter_joins(graph: JoinGraph, table: SchemaTable) -> Iterator[Join]:
    """Yield the joins from `table` to a fact table."""
    for source in table.columns:
        if source in graph:
            targets = nx.dfs_preorder_nodes(graph, source)
            yield from (Join(source, target) for target in targets if target.table.facts is not None)


def is_lookup(path: Path) -> bool:
    """Return whether `path` gives nearly every example exactly one row, which therefore describes it."""
    return all(join.target.is_key and join.is_total for join in path)


def _may_follow(path: Path, join: Join) -> bool:
    """Return whether `join` may extend `path`: it neither repeats a join, nor leads straight back to the same rows."""
    if join.source is path[-1].target or any(
        join.target is earlier.target for earlier in path if not earlier.target.is_key
    ):
        return False
    return join.target is not join.source or not join.source.is_key
