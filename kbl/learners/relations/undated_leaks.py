"""The tables that no cutoff limits, and whose rows predict the labels so well that they may be later events."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from kbl.learners.kernels.class_statistics import compute_weighted_entropy
from kbl.learners.relations.candidates import iter_equalities
from kbl.learners.relations.cutoffs import Cutoff, TimeColumns
from kbl.learners.relations.evaluation import FeatureEvaluator
from kbl.learners.relations.example_times import has_example_time
from kbl.learners.relations.features import Feature, Join, Path
from kbl.learners.relations.label_columns import MAX_CLASS_COUNT, MIN_EVIDENCE_BITS
from kbl.learners.relations.paths import PathFinder, is_lookup, iter_joins
from kbl.learners.relations.schema import SchemaColumn, SchemaTable
from kbl.model.columns import Array, Mask


class _Criterion(NamedTuple):
    """When a split of the examples into those with fewer and with more rows is too good to trust."""

    min_entropy_fraction: float  # of a class, that the split removes. It suffices alone.
    max_class_fraction: float  # of the examples, for a class to be judged by the next two
    min_recall: float  # of the class, among the examples that have a row
    max_error_ratio: float  # the fraction of other classes among those examples, to that among all examples


# A consequence of a label, such as a chargeback, may be recorded for few of its examples, and seldom for others.
_LATER_EVENT = _Criterion(min_entropy_fraction=0.5, max_class_fraction=0.5, min_recall=0.2, max_error_ratio=1 / 3)
# Where the examples have no time, nothing suggests later events, so only a list of one class is suspect.
_CLASS_LIST = _Criterion(min_entropy_fraction=math.inf, max_class_fraction=1, min_recall=0.5, max_error_ratio=0.1)


def find_undated_leaks(
    finder: PathFinder, evaluator: FeatureEvaluator, times: TimeColumns, labels: SchemaColumn
) -> dict[SchemaTable, str]:
    """Return each such table with the evidence against it.

    The evidence is that a row exists. For dated examples with classes, it may also be the number of rows, or of the
    rows in one category, since later events add rows. The values in a row that describes every example are no evidence.
    """
    are_examples_dated = has_example_time(times, finder)
    is_numeric = labels.attribute is not None and labels.attribute.numeric
    if is_numeric and not are_examples_dated:
        return {}
    criterion = _LATER_EVENT if are_examples_dated else _CLASS_LIST
    class_masks = _list_class_masks(labels, evaluator.sample, is_numeric)
    leaks: dict[SchemaTable, str] = {}
    for path in _iter_unlimited_paths(finder, evaluator, times):
        if any(join.table in leaks for join in path):
            continue
        for feature, evidence in _iter_tested_features(path, tests_counts=are_examples_dated and not is_numeric):
            values = evaluator.compute_values(feature)
            if any(_has_suspect_split(values, mask, criterion) for mask in class_masks):
                leaks[path[-1].table] = evidence
                break
    return leaks


def _list_class_masks(labels: SchemaColumn, sample: Array, is_numeric: bool) -> list[Mask]:
    """Return the mask of each class. Numbers are divided above their minimum, such as a loss of 0, and their median."""
    if is_numeric:
        numbers = labels.magnitudes[sample]
        return [numbers > threshold for threshold in {numbers.min(), np.median(numbers)}]
    codes, counts = np.unique_counts(labels.codes[sample])
    return [labels.codes[sample] == code for code in codes[np.argsort(-counts, kind="stable")[:MAX_CLASS_COUNT]]]


def _iter_unlimited_paths(finder: PathFinder, evaluator: FeatureEvaluator, times: TimeColumns) -> Iterator[Path]:
    """Yield the shortest paths to each table that has no cutoff and no exemption, and may have later rows."""
    cutoff = evaluator.cutoff
    tables = {table for table in times.fact_tables if table not in cutoff.fact_times and not times.is_exempt(table)}
    tables -= set(_iter_referenced_tables(finder, cutoff))
    distances: dict[SchemaTable, int] = {}
    for path in finder.iter_paths(evaluator) if tables else ():
        table = path[-1].table
        if distances.setdefault(table, len(path)) == len(path) and table in tables and _may_be_later(path, cutoff):
            yield path


def _iter_referenced_tables(finder: PathFinder, cutoff: Cutoff) -> Iterator[SchemaTable]:
    """Yield the tables to which nearly every row of a dated table refers. They list things, not events."""
    for table in cutoff.fact_times:
        joins = iter_joins(finder.graph, table)
        yield from (join.table for join in joins if join.target.is_key and not join.source.is_key and join.is_total)


def _may_be_later(path: Path, cutoff: Cutoff) -> bool:
    """Return whether the last rows of `path` are optional, unlike those that every example or every dated row has."""
    *prefix, join = path
    if is_lookup(path):
        return False
    if join.is_total and any(cutoff.applies_to(earlier) or cutoff.list_parent_joins(earlier) for earlier in prefix):
        return False
    return not any(Join(parent.target, parent.source).is_total for parent in cutoff.list_parent_joins(join))


def _iter_tested_features(path: Path, tests_counts: bool) -> Iterator[tuple[Feature, str]]:
    yield Feature(path, "exists"), "whether it has a row"
    if tests_counts:
        count = Feature(path, "count")
        yield count, "the number of its rows"
        for column in path[-1].table.columns:
            if column is not path[-1].target:
                for test in iter_equalities(column):
                    yield count.with_conditions(-1, (test,)), f"the number of its rows with {column} = {test.value}"


def _has_suspect_split(values: Array, class_mask: Mask, criterion: _Criterion) -> bool:
    """Return whether some threshold on `values` meets `criterion` for the class in `class_mask`."""
    distinct_values, ranks = np.unique(values, return_inverse=True)
    # A row for each threshold, with the numbers of examples inside and outside the class.
    running_counts = np.column_stack([np.bincount(ranks, mask) for mask in (class_mask, ~class_mask)]).cumsum(axis=0)
    totals, lower_counts = running_counts[-1], running_counts[:-1]
    upper_counts = totals - lower_counts
    entropy = float(compute_weighted_entropy(totals))
    gains = entropy - compute_weighted_entropy(lower_counts) - compute_weighted_entropy(upper_counts)
    class_fraction = totals[0] / totals.sum()
    hits, errors = upper_counts.T
    isolates_class = (
        (distinct_values[:-1] == 0)  # the highest of many counts isolate a class in any graded effect
        & (class_fraction <= criterion.max_class_fraction)
        & (hits >= criterion.min_recall * totals[0])
        & (errors / (hits + errors) <= criterion.max_error_ratio * (1 - class_fraction))
    )
    return bool(
        ((isolates_class | (gains >= criterion.min_entropy_fraction * entropy)) & (gains >= MIN_EVIDENCE_BITS)).any()
    )
