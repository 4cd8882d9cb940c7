"""Encoding of a task as features, candidate terms and the arrays of the kernels."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.m5.features import Feature, NumericFeature, SymbolicFeature
from kbl.learners.m5.kernels.arrays import ABOVE_BIN, IN_BIN, MINIMUM, TERMS_PER_BIN, BinLayout, Examples
from kbl.learners.m5.kernels.knots import bin_numbers
from kbl.learners.preprocessing.pipeline import get_example_weights
from kbl.model.attributes import KINDS_IN_SECONDS, Kind
from kbl.model.columns import Array, Column
from kbl.model.tables import Table
from kbl.model.times import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from kbl.support.jit import select_kernel

_MIN_BIN_COUNT, _MAX_BIN_COUNT = 8, 128  # between these, a number has as many bins as the root of the example count
_STEPS_PER_CELL = 2_000  # over a whole fit; interpreting 1,000 cells takes as long as loading the compiled kernels
_PRIOR_WEIGHT = 3  # nominal values are sorted by their mean target, shrunk by so many average examples
_FILL_QUANTILES = (0.45, 0.55)  # an unknown number is replaced by a round number between these
_TIME_UNITS = (SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE)
_MIN_UNITS_IN_RANGE = 3

# Penalties are in units of the residual variance, where Mallows's Cp charges 2 for a term that is fixed in advance.
# A term that was selected among many fits more noise. Each also pays the logarithm of the number of features.
_LINEAR_PENALTY = 0.0
_HINGE_PENALTY = 8.0
_INDICATOR_PENALTY = 2.0
_PENALTY_PER_GROUPED_VALUE = 0.5
_PENALTY_PER_RARE_VALUE = 2.0  # in addition: a subset of values that have few examples each can fit any noise
_MAX_RARE_WEIGHT = 3


class EncodedFeature(NamedTuple):
    feature: Feature
    bins: Array  # by row, from 0
    values: Array  # by row
    knots: Array  # by bin
    penalties: Array  # by bin and form
    subset_penalty: float = 0.0  # for the choice of a subset of its bins


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """The examples of a task, as a table and encoded. An encoded target is `(y - target_center) / target_scale`."""

    table: Table
    labels: Array
    features: list[Feature]
    layout: BinLayout
    penalties: Array  # by term
    subset_penalties: Array  # by feature
    examples: Examples
    target_center: float
    target_scale: float
    step_count: float  # the size of the job, for `select_kernel`
    _kernels: dict[Any, Any] = field(default_factory=dict)

    def select_kernel[F: Callable[..., Any]](self, function: F) -> F:
        if function not in self._kernels:
            self._kernels[function] = select_kernel(function, self.step_count)
        return cast(F, self._kernels[function])


def encode_task(task: Task, allows_hinges: bool) -> TrainingSet:
    """Return the training set of `task`. Constant attributes get no feature."""
    labels = task.numeric_labels.data
    weights = np.array(get_example_weights(task), float)
    target_center, target_scale = _compute_scaling(labels, weights)
    targets = labels / target_scale - target_center / target_scale
    step_count = _STEPS_PER_CELL * len(labels) * len(task.attributes)
    encoder = _ColumnEncoder(targets, weights, allows_hinges, step_count)
    encoded = [*encoder.encode_column(task.examples[attribute.name]) for attribute in task.attributes]
    encoded = [entry for entry in encoded if len(entry.knots) > 1]

    features = [entry.feature for entry in encoded]
    bin_counts = np.array([len(entry.knots) for entry in encoded], np.int64)
    layout = BinLayout(
        starts=np.append(0, bin_counts.cumsum()),
        features=np.arange(len(features)).repeat(bin_counts),
        knots=np.concatenate([np.empty(0), *(entry.knots for entry in encoded)]),
        is_numeric=np.array([isinstance(feature, NumericFeature) for feature in features], bool),
        is_nominal=np.array([not feature.attribute.has_order for feature in features], bool),
    )
    shape = (len(labels), len(features))
    examples = Examples(np.empty(shape, np.uint32), np.empty(shape), targets, weights)
    for index, entry in enumerate(encoded):
        examples.bins[:, index] = entry.bins + layout.starts[index]
        examples.values[:, index] = entry.values
    penalties = np.concatenate([np.empty(0), *(entry.penalties.ravel() for entry in encoded)])
    penalties += math.log(max(len(features), 1))
    subset_penalties = np.array([entry.subset_penalty for entry in encoded], float)
    return TrainingSet(
        task.examples,
        labels,
        features,
        layout,
        penalties,
        subset_penalties,
        examples,
        target_center,
        target_scale,
        step_count,
    )


@dataclass(frozen=True, eq=False)
class _ColumnEncoder:
    targets: Array
    weights: Array
    allows_hinges: bool
    step_count: float

    def encode_column(self, column: Column) -> Iterator[EncodedFeature]:
        """Yield the feature of `column` and, for numbers with unknowns, a second one that marks those."""
        if not column.attribute.numeric:
            yield self._encode_symbols(column)
            return
        is_unknown = np.isnan(column.data)
        unknown_count = np.count_nonzero(is_unknown)
        if unknown_count < len(column):
            yield self._encode_numbers(column, is_unknown if unknown_count else None)
        if 0 < unknown_count < len(column):
            feature = SymbolicFeature(column.attribute, ("known", None))
            yield EncodedFeature(feature, is_unknown, is_unknown, np.zeros(2), _make_indicator_penalties(2))

    def _encode_numbers(self, column: Column, is_unknown: Array | None) -> EncodedFeature:
        attribute, numbers, weights = column.attribute, column.data, self.weights
        order = numbers.argsort()  # NaN sorts last
        known_order = order if is_unknown is None else order[: len(order) - np.count_nonzero(is_unknown)]
        cumulative_weights = weights[known_order].cumsum()
        ranks = cumulative_weights.searchsorted([share * cumulative_weights[-1] for share in _FILL_QUANTILES])
        fill_value = choose_threshold(attribute, *numbers[known_order[ranks]].tolist())
        if is_unknown is not None:
            numbers = np.where(is_unknown, fill_value, numbers)
            order = numbers.argsort()

        minimum, maximum = float(numbers[order[0]]), float(numbers[order[-1]])
        half_range = maximum / 2 - minimum / 2 or 1.0
        unit = _choose_time_unit(2 * half_range) if attribute.kind in KINDS_IN_SECONDS else 1.0
        bin_count = min(max(math.isqrt(int(cumulative_weights[-1])), _MIN_BIN_COUNT), _MAX_BIN_COUNT)
        knots, bins = select_kernel(bin_numbers, self.step_count)(numbers / unit, weights, order, bin_count)
        if attribute.kind in KINDS_IN_SECONDS:
            knots = (knots * unit).round(6)

        penalties = np.full((len(knots), TERMS_PER_BIN), _HINGE_PENALTY if self.allows_hinges else math.inf)
        penalties[-1, MINIMUM] = _LINEAR_PENALTY
        feature = NumericFeature(
            attribute, knots.tolist(), minimum, half_range, unit, fill_value, is_unknown is not None
        )
        offset = fill_value / half_range
        return EncodedFeature(feature, bins, numbers / half_range - offset, knots / half_range - offset, penalties)

    def _encode_symbols(self, column: Column) -> EncodedFeature:
        values = (None, *column.attribute.values)
        codes = column.data.astype(np.intp) + 1
        np.maximum(codes, 0, out=codes)  # all marks of a missing value share the code 0
        code_weights = np.bincount(codes, self.weights, len(values))
        order = code_weights.nonzero()[0]
        if len(order) == 2:
            order = order[(-code_weights[order]).argsort(kind="stable")]  # the term is that of the rarer value
        elif column.attribute.kind is not Kind.ORDERED:
            target_sums = np.bincount(codes, self.weights * self.targets, len(values))
            order = order[(target_sums[order] / (code_weights[order] + _PRIOR_WEIGHT)).argsort(kind="stable")]
        bin_by_code = np.zeros(len(values), np.intp)
        bin_by_code[order] = np.arange(len(order))
        feature = SymbolicFeature(column.attribute, [values[code] for code in order.tolist()])
        subset_penalty = _PENALTY_PER_GROUPED_VALUE * len(order)
        if not column.attribute.has_order:
            subset_penalty += _PENALTY_PER_RARE_VALUE * np.count_nonzero(code_weights[order] <= _MAX_RARE_WEIGHT)
        penalties = _make_indicator_penalties(len(order), subset_penalty)
        bins = bin_by_code[codes]
        return EncodedFeature(feature, bins, bins, np.zeros(len(order)), penalties, subset_penalty)


def _make_indicator_penalties(bin_count: int, subset_penalty: float = 0.0) -> Array:
    penalties = np.empty((bin_count, TERMS_PER_BIN))
    penalties[:, IN_BIN] = _INDICATOR_PENALTY + 2 * math.log(bin_count / 2)
    penalties[:, ABOVE_BIN] = _INDICATOR_PENALTY + subset_penalty
    if bin_count == 2:
        penalties[0] = math.inf  # these terms are equivalent to that of the second bin
    return penalties


def _compute_scaling(numbers: Array, weights: Array) -> tuple[float, float]:
    """Return the mean of `numbers` and half their range, or 1 if that is 0."""
    low, high = float(numbers.min()), float(numbers.max())
    if low == high:
        return low, 1.0
    return float((numbers * (weights / weights.sum())).sum()), high / 2 - low / 2


def _choose_time_unit(range_seconds: float) -> float:
    return float(next((unit for unit in _TIME_UNITS if range_seconds >= _MIN_UNITS_IN_RANGE * unit), 1))
