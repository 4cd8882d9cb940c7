"""The candidate features: the conditions on each table of a path, and the functions of the rows that it reaches."""

from collections.abc import Iterator, Set
from dataclasses import replace
from functools import cache

import numpy as np

from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.features import Comparison, Condition, Feature, Function, Join, Path, Window, is_many_to_one
from kbl.learners.relations.join_graph import JoinGraph, is_identifier
from kbl.learners.relations.paths import iter_joins
from kbl.learners.relations.schema import SchemaColumn, SchemaTable
from kbl.learners.relations.time_units import is_moment
from kbl.logic.columnar.constants import UNKNOWN_CODE
from kbl.model.attributes import Kind
from kbl.model.literals import normalize_number
from kbl.model.times import SECONDS_PER_DAY

_MAX_CATEGORY_COUNT = 60  # a column with more values gives no lookup
_MAX_TESTED_CATEGORIES = 24  # the most frequent ones
_MAX_CODE_COUNT = 8  # integers with so few values may be codes, so they are tested for equality
_MAX_PROFILED_ROWS = 20_000
_COARSE_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
_FINE_QUANTILES = tuple(np.linspace(0.01, 0.99, 50))
_THRESHOLD_DIGITS = 2
_WINDOW_DAYS = (1, 7, 30, 90, 365)
_SECONDS_PER_HOUR = 3_600
_AGGREGATES: tuple[Function, ...] = ("sum", "min", "max", "mean")


class CandidateGenerator:
    """Generates features over the columns of `graph`'s tables, other than the `hidden_columns`."""

    def __init__(self, graph: JoinGraph, hidden_columns: Set[SchemaColumn], evaluator: FeatureEvaluator) -> None:
        self._graph = graph
        self._hidden_columns = hidden_columns
        self._evaluator = evaluator
        self._list_conditions = cache(lambda table: list(self._iter_conditions(table)))
        self._is_determined = cache(SchemaColumn.is_determined_by)

    def iter_features(self, path: Path) -> Iterator[Feature]:
        """Yield the features of `path` that have at most one condition, on its last table."""
        join = path[-1]
        measures = [
            column
            for column in self._list_data_columns(join.table)
            if _is_numeric(column) and column is not join.target
        ]
        yield Feature(path, "exists")
        if is_many_to_one(path):
            yield from self._iter_lookups(path)
            return
        features = [
            Feature(path, "count"),
            *(Feature(path, name, column) for column in measures for name in _AGGREGATES),
        ]
        yield from features
        for condition in self._iter_join_conditions(join):
            is_threshold = isinstance(condition, Comparison) and condition.operator != "="
            # An extremum under a threshold adds little to the plain one, and thresholds are many.
            conditioned = features[:1] if is_threshold else [Feature(path, "exists"), *features]
            yield from (feature.with_conditions(-1, (condition,)) for feature in conditioned)

    def _iter_lookups(self, path: Path) -> Iterator[Feature]:
        """Yield the value of each column, or the extrema and tests of one for which a repeated key gives several."""
        table = path[-1].table
        for column in self._list_data_columns(table):
            if column is path[-1].target:
                continue
            steps = zip((join.target for join in path), [*(join.source for join in path[1:]), column], strict=True)
            if all(self._is_determined(dependent, key) for key, dependent in steps):
                if _is_numeric(column) or len(column.distinct_codes) <= _MAX_CATEGORY_COUNT:
                    yield Feature(path, "value", column)
            elif _is_numeric(column):
                yield from (Feature(path, "min", column), Feature(path, "max", column))
            else:
                yield from (Feature(path, "exists").with_conditions(-1, (test,)) for test in iter_equalities(column))

    def iter_refinements(self, feature: Feature) -> Iterator[Feature]:
        """Yield `feature` with one more condition on any table, or with another threshold in a condition."""
        if is_many_to_one(feature.path):
            return
        for step, join in enumerate(feature.path):
            tested_subjects = set(map(_get_subject, join.conditions))
            for condition in self._iter_join_conditions(join):
                if _get_subject(condition) not in tested_subjects:
                    yield feature.with_conditions(step, (*join.conditions, condition))
            for condition in join.conditions:
                if isinstance(condition, Comparison) and condition.operator != "=":
                    others = tuple(other for other in join.conditions if other != condition)
                    for threshold in _list_thresholds(condition.column, _FINE_QUANTILES):
                        yield feature.with_conditions(step, (*others, replace(condition, value=threshold)))

    def _list_data_columns(self, table: SchemaTable) -> list[SchemaColumn]:
        """Return the columns of numbers and categories: those that are not keys, times or hidden."""
        return [
            column
            for column in table.columns
            if (column.is_nominal or _is_numeric(column))
            and column not in self._hidden_columns
            and column is not self._evaluator.cutoff.fact_times.get(table)
            and not is_identifier(column, self._graph)
            and not (column.is_nominal and column is table.primary_key)
            and not is_moment(column)
        ]

    def _iter_join_conditions(self, join: Join) -> Iterator[Condition]:
        """Yield the conditions on the table of `join`, except those on its key, which hold of all its rows or none."""
        for condition in self._list_conditions(join.table):
            if not (isinstance(condition, Join) and condition.source is join.target):
                yield condition

    def _iter_conditions(self, table: SchemaTable) -> Iterator[Condition]:
        for column in self._list_data_columns(table):
            yield from iter_equalities(column)
            if _is_numeric(column):
                for threshold in _list_thresholds(column, _COARSE_QUANTILES):
                    yield from (Comparison(column, ">", threshold), Comparison(column, "<=", threshold))
        yield from self._iter_windows(table)
        for join in iter_joins(self._graph, table):
            if join.target is join.table.primary_key and join.table is not table and not join.source.is_key:
                for column in self._list_data_columns(join.table):
                    yield from (replace(join, conditions=(test,)) for test in iter_equalities(column))

    def _iter_windows(self, table: SchemaTable) -> Iterator[Window]:
        cutoff = self._evaluator.cutoff
        if table in cutoff.fact_times and cutoff.example_time:
            kinds = {cutoff.fact_times[table].kind, cutoff.example_time.kind}
            if kinds == {Kind.TIMESTAMP}:
                yield Window(_SECONDS_PER_HOUR)
            if kinds <= {Kind.DATE, Kind.TIMESTAMP}:
                yield from (Window(days * SECONDS_PER_DAY) for days in _WINDOW_DAYS)


def _get_subject(condition: Condition) -> object:
    """Return what `condition` tests. A second test of it would be empty or redundant."""
    if isinstance(condition, Join):
        return condition.source, _get_subject(condition.conditions[0])
    return (condition.column, condition.operator) if isinstance(condition, Comparison) else Window


def _is_numeric(column: SchemaColumn) -> bool:
    return column.kind in (Kind.INTEGER, Kind.NUMBER)


def _get_profiled_rows(column: SchemaColumn) -> slice:
    return slice(None, None, max(1, len(column.codes) // _MAX_PROFILED_ROWS))


def iter_equalities(column: SchemaColumn) -> Iterator[Comparison]:
    max_value_count = _MAX_CATEGORY_COUNT if column.is_nominal else _MAX_CODE_COUNT
    if column.is_discrete and len(column.distinct_codes) <= max_value_count:
        codes, counts = np.unique_counts(column.codes[column.codes != UNKNOWN_CODE])
        frequent_codes = codes[np.argsort(-counts, kind="stable")[:_MAX_TESTED_CATEGORIES]]
        yield from (Comparison(column, "=", value) for value in column.pool.decode(frequent_codes))


def _list_thresholds(column: SchemaColumn, quantiles: tuple[float, ...]) -> list[float]:
    """Return the rounded `quantiles` of `column`, and 0 if it has negative numbers."""
    numbers = column.magnitudes[_get_profiled_rows(column)]
    numbers = numbers[~np.isnan(numbers)]
    if not len(numbers):
        return []
    thresholds = {float(f"{value:.{_THRESHOLD_DIGITS}g}") for value in np.quantile(numbers, quantiles, method="lower")}
    if numbers.min() < 0:
        thresholds.add(0)
    return [
        normalize_number(threshold) for threshold in sorted(thresholds) if numbers.min() <= threshold < numbers.max()
    ]
