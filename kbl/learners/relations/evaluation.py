"""The values of candidate features on a sample of the examples. They serve only to rank the candidates."""

from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from kbl.learners.relations.cutoffs import Cutoff
from kbl.learners.relations.features import Comparison, Condition, Feature, Join, Path, Window
from kbl.learners.relations.schema import SchemaTable
from kbl.logic.columnar.constants import UNKNOWN_CODE, Codes
from kbl.logic.columnar.keys import find_distinct_rows
from kbl.logic.columnar.reductions import reduce_groups
from kbl.model.columns import Array, Mask

_MAX_CACHED_PATHS = 8  # candidates come path by path


class Matches(NamedTuple):
    """Pairs of an index into the sample and a row of a table."""

    owners: Array
    rows: Array

    def take(self, mask: Mask) -> Matches:
        return Matches(self.owners[mask], self.rows[mask])


class FeatureEvaluator:
    def __init__(self, sample: Array, cutoff: Cutoff) -> None:
        self.sample = sample  # rows of the examples' table
        self.cutoff = cutoff
        self.find_matches = lru_cache(_MAX_CACHED_PATHS)(self._find_matches)
        self.count_joined_rows = cache(self._count_joined_rows)

    def _find_matches(self, path: Path) -> Matches:
        """Return each row that `path` reaches from each example, once."""
        if not path:
            return Matches(np.arange(len(self.sample)), self.sample)
        *prefix, join = path
        if join.conditions:
            matches = self.find_matches((*prefix, Join(join.source, join.target, join.conditions[:-1])))
            return matches.take(self._test_condition(join.conditions[-1], join.table, matches))
        owners, keys = self._find_keys(path)
        probes, rows = self._probe(join, owners, keys)
        return Matches(owners[probes], rows)

    def _count_joined_rows(self, path: Path) -> int:
        """Return the size of the last join of `path` before its cutoff and conditions, without building it."""
        return int(path[-1].target.join_index.count_matches([self._find_keys(path)[1]]).sum())

    def _find_keys(self, path: Path) -> list[Codes]:
        """Return the distinct pairs of an example and a known key with which the last join of `path` starts."""
        owners, rows = self.find_matches(path[:-1])
        keys = path[-1].source.codes[rows]
        return find_distinct_rows([owners[keys != UNKNOWN_CODE], keys[keys != UNKNOWN_CODE]])

    def _probe(self, join: Join, owners: Array, keys: Codes) -> tuple[Array, Array]:
        """Return the pairs of an index into `keys` and a row with that key that precedes the cutoff."""
        probes, rows = join.target.join_index.find_matches([keys])
        is_kept = keys[probes] != UNKNOWN_CODE
        if self.cutoff.applies_to(join):
            is_kept &= self.cutoff.is_before(join.table, self.sample[owners[probes]], rows)
        for parent_join in self.cutoff.list_parent_joins(join):
            is_kept &= self._test_condition(parent_join, join.table, Matches(owners[probes], rows))
        return probes[is_kept], rows[is_kept]

    def _test_condition(self, condition: Condition, table: SchemaTable, matches: Matches) -> Mask:
        owners, rows = matches
        match condition:
            case Comparison(column, "=", value):
                return np.equal(column.codes[rows], column.pool.encode_term(value))
            case Comparison(column, operator, value):
                compare = np.greater if operator == ">" else np.less_equal
                return compare(column.magnitudes[rows], np.float64(str(value)))
            case Window(seconds):
                return self.cutoff.compute_ages(table, self.sample[owners], rows) <= seconds
        probes, parent_rows = self._probe(condition, owners, condition.source.codes[rows])
        for parent_condition in condition.conditions:
            is_kept = self._test_condition(parent_condition, condition.table, Matches(owners[probes], parent_rows))
            probes, parent_rows = probes[is_kept], parent_rows[is_kept]
        return np.bincount(probes, minlength=len(rows)) > 0

    def compute_values(self, feature: Feature) -> Array:
        """Return a number or NaN for each example. A nominal `value` gives the rank of its code."""
        owners, rows = self.find_matches(feature.path)
        if feature.column is None:
            counts = np.bincount(owners, minlength=len(self.sample))
            return (counts if feature.function == "count" else counts > 0).astype(float)
        numbers = feature.column.magnitudes[rows]
        if feature.column.is_nominal:
            codes = feature.column.codes[rows]
            numbers = np.where(codes == UNKNOWN_CODE, np.nan, np.searchsorted(feature.column.distinct_codes, codes))
        is_known = ~np.isnan(numbers)
        function_name = "max" if feature.function == "value" else feature.function
        return reduce_groups(function_name, owners[is_known], len(self.sample), numbers[is_known])
