"""Choosing the operating point that meets a target on new cases.

Training figures are optimistic. So the whole procedure is cross-validated for each level of a training figure, and the
level is raised until the held-out figure passes the target by a margin for sampling error.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.decisions.frontier import Frontier
from kbl.learners.decisions.objective import count_class_weights
from kbl.learners.decisions.operating_targets import FlagCounts, OperatingTargets
from kbl.learners.decisions.reductions import POSITIVE_CODE
from kbl.learners.decisions.tier_fitting import FittedTiers
from kbl.learners.preprocessing.pipeline import get_example_weights, select_rows
from kbl.learners.preprocessing.sample_weights import split_weights
from kbl.model.columns import Array, Mask
from kbl.model.selectors import Complex
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError

FOLD_COUNT = 4
# The held-out figure has the sampling error of the examples, and that of the folds' rules.
_MARGIN_STANDARD_ERRORS = 1.5
_LEVELS = np.linspace(0, 1, 201).tolist()
_MIN_CLASS_WEIGHT = 2 * FOLD_COUNT  # so that each fold holds out some examples of each class
_MIN_FLAGGED_WEIGHT = 20  # a precision of fewer held-out examples says too little
_EPSILON = 1e-9

type PointFinder = Callable[[Frontier], int]


class OperatingPoint(NamedTuple):
    rules: list[Complex]  # the last has no selector if every case is flagged
    held_out_counts: FlagCounts


def choose_operating_point(
    task: Task, targets: OperatingTargets, fit_tiers: Callable[[Task], FittedTiers], break_even_risk: float | None
) -> OperatingPoint:
    """Return the point that just meets `targets` or, given `break_even_risk`, the one among them that pays the most."""
    if (least_weight := count_class_weights(task).min()) < _MIN_CLASS_WEIGHT:
        message = f"an operating point needs {_MIN_CLASS_WEIGHT} examples on each side, and one has {least_weight:g}"
        raise KblError(message, hint="add examples, or use balanced=true")
    frontier = Frontier.from_tiers(fit_tiers(task))
    validator = _CrossValidator(task, fit_tiers)
    find_lowest = _calibrate_recall(validator, targets.min_recall)
    find_highest = _calibrate_upper_limit(validator, targets)

    def find_point(frontier: Frontier) -> int:
        if break_even_risk is not None:
            return min(max(find_lowest(frontier), frontier.find_by_payoff(break_even_risk)), find_highest(frontier))
        if targets.min_recall is None:
            return find_highest(frontier)
        return min(find_lowest(frontier), find_highest(frontier))

    counts = validator.count_held_out(find_point)
    if counts.recall < (targets.min_recall or 0) - _EPSILON:
        raise _make_unreachable_error("recall", targets.min_recall, counts.recall, " under the other limits")
    return OperatingPoint(frontier.decode_point(find_point(frontier)), counts)


def _calibrate_recall(validator: _CrossValidator, min_recall: float | None) -> PointFinder:
    if not min_recall:
        return lambda frontier: 0
    for level in _LEVELS:
        if level >= min_recall - _EPSILON:
            find_point = partial(Frontier.find_by_recall, level=level)
            counts = validator.count_held_out(find_point)
            if _subtract_margin(counts.recall, counts.positives) >= min_recall:
                return find_point
    if counts.recall >= min_recall:
        return find_point
    return lambda frontier: frontier.last_point


def _calibrate_upper_limit(validator: _CrossValidator, targets: OperatingTargets) -> PointFinder:
    """Return the finder of the last point that meets both `min_precision` and `max_positive_rate`."""
    max_rate = 1.0 if targets.max_positive_rate is None else targets.max_positive_rate
    rate_level = _subtract_margin(max_rate, validator.total_weight)
    precision_level = _calibrate_precision(validator, targets.min_precision) if targets.min_precision else 0
    return lambda frontier: min(frontier.find_by_positive_rate(rate_level), frontier.find_by_precision(precision_level))


def _calibrate_precision(validator: _CrossValidator, min_precision: float) -> float:
    """Return the least level that passes `min_precision` by the margin, or else the safest that reaches it."""
    lower_bounds = {}
    best_precision = 0.0
    for level in _LEVELS:
        counts = validator.count_held_out(partial(Frontier.find_by_precision, level=level))
        if counts.flagged < min(_MIN_FLAGGED_WEIGHT, counts.positives / 2):
            continue
        best_precision = max(best_precision, counts.precision)
        if counts.precision >= min_precision:
            lower_bounds[level] = _subtract_margin(counts.precision, counts.flagged)
            if lower_bounds[level] >= min_precision and level >= min_precision - _EPSILON:
                return level
    if not lower_bounds:
        raise _make_unreachable_error("precision", min_precision, best_precision)
    return max(reversed(lower_bounds), key=lower_bounds.__getitem__)


def _subtract_margin(fraction: float, sample_size: float) -> float:
    return fraction - _MARGIN_STANDARD_ERRORS * math.sqrt(max(0, fraction * (1 - fraction)) / sample_size)


def _make_unreachable_error(measure: str, target: float | None, best_value: float, condition: str = "") -> KblError:
    best_text = f"{math.floor(best_value * 1000 + _EPSILON) / 1000:g}"
    setting = f"min_{measure}={target:g}"
    return KblError(
        f"{setting} cannot be reached on new cases: the best reachable {measure}{condition} is {best_text}",
        hint=f"try min_{measure}={best_text}, or add attributes",
    )


class _CrossValidator:
    """The frontier of each fold, and the examples that it holds out."""

    def __init__(self, task: Task, fit_tiers: Callable[[Task], FittedTiers]) -> None:
        self.total_weight = float(get_example_weights(task).sum())
        self._folds = []
        for index, (training_weights, held_out_weights) in enumerate(_generate_fold_weights(task)):
            report_progress("validating the operating point", index, FOLD_COUNT)
            frontier = Frontier.from_tiers(fit_tiers(_reweigh_examples(task, training_weights)))
            self._folds.append((frontier, _make_point_counter(frontier, _reweigh_examples(task, held_out_weights))))

    def count_held_out(self, find_point: PointFinder) -> FlagCounts:
        """Return the counts of all held-out examples, where `find_point` chooses each fold's point."""
        fold_counts = [count_point(find_point(frontier)) for frontier, count_point in self._folds]
        return FlagCounts(*np.sum(fold_counts, axis=0).tolist())


def _make_point_counter(frontier: Frontier, held_out: Task) -> Callable[[int], FlagCounts]:
    find_covered = cache(held_out.examples.covered)

    @cache
    def count_point(point: int) -> FlagCounts:
        return count_flags(held_out, map(find_covered, frontier.decode_point(point)))

    return count_point


def count_flags(task: Task, covered_masks: Iterable[Mask]) -> FlagCounts:
    """Return the counts of the examples of `task`, of which those in any of `covered_masks` are flagged."""
    is_flagged = reduce(np.logical_or, covered_masks, np.zeros(len(task.examples), bool))
    weights = get_example_weights(task)
    positive_weights = weights * (task.labels.data == POSITIVE_CODE)
    sums = (positive_weights @ is_flagged, weights @ is_flagged, positive_weights.sum(), weights.sum())
    return FlagCounts(*map(float, sums))


def _generate_fold_weights(task: Task) -> Iterator[tuple[Array, Array]]:
    """Yield the weights that each fold trains on and holds out. The examples are shuffled within their classes."""
    weights = get_example_weights(task)
    order = np.lexsort((np.random.default_rng(0).random(len(weights)), task.labels.data))
    for offset in reversed(range(FOLD_COUNT)):
        yield split_weights(weights, order, 1 / FOLD_COUNT, offset)


def _reweigh_examples(task: Task, weights: Array) -> Task:
    weighted_task = replace(task, examples=replace(task.examples, weights=weights), trace=False)
    return select_rows(weighted_task, weights > _EPSILON)
