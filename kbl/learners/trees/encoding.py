"""Encoding of a task's columns as a `CodeMatrix`."""

import math
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.dense_ranks import rank_numbers
from kbl.learners.trees.candidate_thresholds import BottomKSketch
from kbl.learners.trees.features import Feature, Split, create_features, treats_missing_as_value
from kbl.learners.trees.kernels.arrays import NUMERIC_THRESHOLD, CodeMatrix
from kbl.model.attributes import Attribute
from kbl.model.columns import NOT_APPLICABLE, UNKNOWN, Array, Column
from kbl.support.threads import map_in_threads

_MAX_STORED_NUMBERS = 1 << 20  # a feature with more distinct numbers restores them from its codes when needed
_CELLS_PER_STEP = 8  # vectorised encoding is cheaper than a kernel's inner loop


class EncodedTask(NamedTuple):
    features: list[Feature]
    numbers: list[Array | None]  # by feature: the number of each rank, if it is ranked and they are not too many
    codes: CodeMatrix


def encode_task(task: Task, split: Split, unknown: str | None, candidates: int | None) -> EncodedTask:
    """Return the features of `task` and their codes. Numbers are ranked, or binned by `candidates` thresholds."""
    labels, weights = task.labels.data, task.examples.weights
    class_totals = np.bincount(labels, weights)

    def describe_missing_values(column: Column) -> tuple[bool, bool]:
        """Return whether `column` has missing values, and whether they get a code of their own, as `n/a` does."""
        cells = column.data
        minimum = cells.item(cells.argmin())  # NaN, or the lowest mark; `min` has four times the fixed cost
        if column.attribute.numeric:
            if not math.isnan(minimum):
                return False, False
            is_missing, minimum = np.isnan(cells), UNKNOWN if column.marks is None else int(column.marks.min())
        elif minimum < 0:
            is_missing = cells < 0
        else:
            return False, False
        missing_weights = None if weights is None else weights[is_missing]
        missing_counts = np.bincount(labels.compress(is_missing), missing_weights, len(class_totals))
        return True, minimum == NOT_APPLICABLE or treats_missing_as_value(unknown, missing_counts, class_totals)

    def encode_attribute(attribute: Attribute) -> list[tuple[Feature, Array | None, Array]]:
        column = task.examples[attribute.name]
        has_missing, missing_is_value = describe_missing_values(column)
        if attribute.numeric and candidates is None:
            numbers, ranks = rank_numbers(column.data)
            feature = Feature(attribute, NUMERIC_THRESHOLD, len(numbers), has_missing, missing_is_value)
            return [(feature, numbers if len(numbers) <= _MAX_STORED_NUMBERS else None, feature.encode_ranks(ranks))]
        thresholds = None
        if attribute.numeric and candidates:
            thresholds = BottomKSketch.from_column(column, candidates).choose_thresholds(attribute)
        features = create_features(
            attribute, split, has_missing=has_missing, missing_is_value=missing_is_value, thresholds=thresholds
        )
        return [(feature, None, feature.encode_column(column)) for feature in features]

    step_count = len(task.attributes) * len(labels) // _CELLS_PER_STEP
    encoded = [*triples for triples in map_in_threads(encode_attribute, task.attributes, step_count)]
    features, numbers, feature_codes = map(list, zip(*encoded))
    del encoded  # so that `build_code_matrix` can free each array once it is copied
    return EncodedTask(features, numbers, build_code_matrix(features, feature_codes))


def build_code_matrix(features: Sequence[Feature], feature_codes: list[Array]) -> CodeMatrix:
    """Return the matrix of `feature_codes`. The list is emptied during the copy, to limit peak memory."""
    row_count = len(feature_codes[0])
    narrow_indices, wide_indices = count(), count(-1, -1)
    storage_indices = [next(narrow_indices if codes.itemsize == 1 else wide_indices) for codes in feature_codes]
    narrow = np.empty((next(narrow_indices), row_count), np.uint8)
    wide = np.empty((len(feature_codes) - len(narrow), row_count), np.uint32)
    for index in reversed(storage_indices):
        if index >= 0:
            narrow[index] = feature_codes.pop()
        else:
            wide[~index] = feature_codes.pop()
    return CodeMatrix(
        narrow=narrow,
        wide=wide,
        storage_indices=np.array(storage_indices, np.int64),
        code_counts=np.array([feature.code_count for feature in features], np.int64),
        split_kinds=np.array([feature.split_kind for feature in features], np.int64),
    )
