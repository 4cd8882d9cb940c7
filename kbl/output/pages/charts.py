"""Layout of the gains curve and the calibration plot of one class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from kbl.evaluation.validation.statistics import compute_wilson_interval
from kbl.model.columns import Array
from kbl.model.probabilities import estimate_probabilities
from kbl.model.protocols import SupportsDiff
from kbl.model.results import Result
from kbl.model.text_format import format_rule_numbers
from kbl.output.pages.plot import Box, Scale, choose_ticks, make_scale
from kbl.tasks.classification.score_distribution import GainsPoint, ScoreBin, ScoreDistribution

# Lengths in pixels. A chart is as wide as a phone, so that its text is never scaled down much.
CHART_SIZE = (340, 290)
CHART_FRAME = (58, 12, 320, 244)

_TICK_STEP_COUNT = 5
_CALIBRATION_BIN_COUNT = 20
_MAX_CHART_CLASSES = 30
_MAX_LISTED_RULES = 30
_PROBABILITY_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Axes:
    frame: Box
    x_ticks: list[tuple[float, str]]  # (coordinate, label)
    y_ticks: list[tuple[float, str]]


@dataclass(frozen=True)
class Tier:
    """The rows whose probability reaches a threshold."""

    gains: GainsPoint
    lift: float  # the precision divided by the fraction of all rows that have the class
    rules: str  # the printed rules that reach the threshold
    x: float
    y: float


@dataclass(frozen=True)
class CalibrationPoint:
    score_bin: ScoreBin
    x: float
    y: float
    whisker: tuple[float, float]


@dataclass(frozen=True)
class ClassCharts:
    label: str
    gains_axes: Axes
    tiers: list[Tier]
    initial_tier_index: int  # the tier furthest above the diagonal
    calibration_axes: Axes
    calibration_points: list[CalibrationPoint]


def select_chart_classes(class_weights: Mapping[str, float], first_label: str | None) -> list[str]:
    """Return the classes that get charts: `first_label` alone of two classes, or else it and the most frequent."""
    if len(class_weights) < 2:
        return []
    labels = sorted(class_weights, key=lambda label: (label != first_label, -class_weights[label]))
    return labels[: 1 if len(labels) == 2 else _MAX_CHART_CLASSES]


def estimate_rule_probabilities(result: Result, label: str, classes: Sequence[str]) -> Array | None:
    """Return the probability of `label` under each rule of `result` and under `else`, if it has rules."""
    if not isinstance(result, SupportsDiff):
        return None
    all_classes = list(dict.fromkeys([*classes, label]))
    probabilities = estimate_probabilities(result.to_rule_set().get_outcome_counts(), all_classes)
    return probabilities[:, all_classes.index(label)]


def make_class_charts(label: str, distribution: ScoreDistribution, rule_probabilities: Array | None) -> ClassCharts:
    """Return the charts of `label`, which some rows of `distribution` must have."""
    all_gains = distribution.compute_gains()
    # Once a tier has found the whole class, the curve is flat up to its end.
    complete_index = next(index for index, point in enumerate(all_gains) if point.recall == all_gains[-1].recall)
    gains = [*all_gains[:-1][: complete_index + 1], all_gains[-1]]
    gains_axes, to_x, to_y = _make_axes(1)
    tiers = [
        Tier(
            point,
            lift=point.precision / gains[-1].precision,
            rules=_format_tier_rules(rule_probabilities, point.min_probability),
            x=to_x(point.selected_fraction),
            y=to_y(point.recall),
        )
        for point in gains
    ]
    initial_index = int(np.argmax([point.recall - point.selected_fraction for point in gains]))

    score_bins = distribution.merge_bins(_CALIBRATION_BIN_COUNT)
    intervals = [compute_wilson_interval(item.positive_rate, item.example_count) for item in score_bins]
    calibration_axes, to_x, to_y = _make_axes(max(score_bins[0].probability, *(high for _, high in intervals)))
    points = [
        CalibrationPoint(item, to_x(item.probability), to_y(item.positive_rate), (to_y(low), to_y(high)))
        for item, (low, high) in zip(score_bins, intervals)
    ]
    return ClassCharts(label, gains_axes, tiers, initial_index, calibration_axes, points)


def _make_axes(max_fraction: float) -> tuple[Axes, Scale, Scale]:
    left, top, right, bottom = CHART_FRAME
    fractions = [percentage / 100 for percentage in choose_ticks(0, min(100, 100 * max_fraction), _TICK_STEP_COUNT)]
    to_x, to_y = make_scale(fractions, left, right), make_scale(fractions, bottom, top)
    x_ticks, y_ticks = ([(scale(fraction), f"{fraction:.0%}") for fraction in fractions] for scale in (to_x, to_y))
    return Axes(CHART_FRAME, x_ticks, y_ticks), to_x, to_y


def _format_tier_rules(rule_probabilities: Array | None, min_probability: float) -> str:
    if rule_probabilities is None:
        return ""
    is_selected = rule_probabilities >= min_probability - _PROBABILITY_TOLERANCE
    if is_selected.all():
        return "all rules"
    numbers = np.flatnonzero(is_selected[:-1]) + 1
    parts = [_format_rule_ranges(numbers)] if len(numbers) else []
    if is_selected[-1]:
        parts.append("else")
    return ", and ".join(parts)


def _format_rule_ranges(numbers: Array) -> str:
    """Return `rules 1 to 12` for a run of three or more, as the tiers of a risk list are, and otherwise list them."""
    if len(numbers) > 2 and numbers[-1] - numbers[0] == len(numbers) - 1:
        return f"rules {numbers[0]} to {numbers[-1]}"
    return format_rule_numbers(tuple(numbers.tolist()), _MAX_LISTED_RULES)
