"""Layout of the scatter plot of accuracy or R² against model size."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

from kbl.model.rounded_numbers import format_rounded
from kbl.model.text_format import format_percent
from kbl.support.text_layout import get_display_width, truncate_text
from kbl.tasks.classification.comparison import Comparison
from kbl.tasks.classification.metrics import Score
from kbl.tasks.regression.comparison import RegressionComparison, RegressionScore

type Scale = Callable[[float], float]
type Box = tuple[float, float, float, float]  # left, top, right, bottom

# Lengths in pixels.
_LEFT_MARGIN = 58
_TOP_MARGIN = 14
_RIGHT_MARGIN = 32
_BOTTOM_MARGIN = 46
_CHARACTER_WIDTH = 9.5  # an upper bound for most names in bold type
_LINE_HEIGHT = 17
_POINT_RADIUS = 7
_LABEL_OFFSET = _POINT_RADIUS + 2
_X_TICK_SPACING = 110

_TICK_UNITS = ((10**3, "k"), (10**6, "M"), (10**9, "G"))
_Y_STEP_COUNT = 6
_X_HEADROOM = 1.1  # keeps the largest model off the right edge
_MAX_LABEL_LENGTH = 24
_MAX_LABEL_SHIFT = 7  # lines above or below the point
# The size axis is logarithmic if both of these are exceeded.
_MAX_LINEAR_SIZE = 100
_MAX_LINEAR_SIZE_RATIO = 30
# A baseline further below the models than this many times their range, and than this gap, would crowd them together.
_MAX_BASELINE_DISTANCE_RATIO = 3
_MAX_BASELINE_GAP = 0.2


@dataclass(frozen=True)
class Point:
    score: Score | RegressionScore
    text: str  # of its accuracy or R²
    x: float
    y: float
    whisker: tuple[float, float]
    label: str
    label_box: Box


@dataclass(frozen=True)
class Plot:
    metric_name: str
    frame: Box
    x_ticks: list[tuple[float, str]]  # (coordinate, label)
    y_ticks: list[tuple[float, str]]
    logarithmic: bool
    baseline_y: float | None  # None if it is below the plot
    points: list[Point]


class _Measure(NamedTuple):
    """An accuracy or an R², within the range of the axis."""

    value: float
    spread: float
    text: str

    @property
    def bounds(self) -> tuple[float, float]:
        return max(0, self.value - self.spread), min(1, self.value + self.spread)


def _measure_score(score: Score | RegressionScore) -> _Measure:
    if isinstance(score, Score):
        return _Measure(score.accuracy, score.spread or 0, format_percent(score.accuracy))
    return _Measure(max(0, score.r2 or 0), 0, format_rounded(score.r2, 3))


def make_plot(comparison: Comparison | RegressionComparison, width: int, height: int) -> Plot:
    """Return the axes, points and labels of `comparison` in an image of `width` by `height` pixels."""
    is_accuracy = isinstance(comparison, Comparison)
    scores: Sequence[Score | RegressionScore] = comparison.scores
    measures = list(map(_measure_score, scores))
    baseline = _measure_score(comparison.baseline).value
    frame = (_LEFT_MARGIN, _TOP_MARGIN, width - _RIGHT_MARGIN, height - _BOTTOM_MARGIN)
    left, top, right, bottom = frame

    max_size = max(1, *(score.size for score in scores))
    min_size = min(score.size for score in scores)
    logarithmic = max_size > _MAX_LINEAR_SIZE and max_size > _MAX_LINEAR_SIZE_RATIO * min_size
    if logarithmic:
        sizes = [10.0**power for power in range(math.ceil(math.log10(max_size)) + 1)]
        to_x = make_scale(sizes, left, right, lambda size: math.log(max(size, 1)))
    else:
        sizes = choose_ticks(0, max_size * _X_HEADROOM, width // _X_TICK_SPACING)
        to_x = make_scale(sizes, left, right)
    accuracies = [*measure.bounds for measure in measures]
    max_gap = max(_MAX_BASELINE_GAP, _MAX_BASELINE_DISTANCE_RATIO * (max(accuracies) - min(accuracies)))
    shows_baseline = min(accuracies) - baseline <= max_gap
    if shows_baseline:
        accuracies.append(baseline)
    percentages = choose_ticks(max(0, 100 * min(accuracies) - 1), min(100, 100 * max(accuracies) + 1), _Y_STEP_COUNT)
    to_y = make_scale([percentage / 100 for percentage in percentages], bottom, top)

    positions = [(to_x(score.size), to_y(measure.value)) for score, measure in zip(scores, measures)]
    occupied = [(x - _POINT_RADIUS, y - _POINT_RADIUS, x + _POINT_RADIUS, y + _POINT_RADIUS) for x, y in positions]
    points = []
    for score, measure, (x, y) in zip(scores, measures, positions):
        label = truncate_text(score.name, _MAX_LABEL_LENGTH)
        label_box = _place_label(
            (x, y), get_display_width(label) * _CHARACTER_WIDTH, occupied, (left, 0, width, bottom)
        )
        occupied.append(label_box)
        low, high = measure.bounds
        points.append(
            Point(score, measure.text, x, y, whisker=(to_y(low), to_y(high)), label=label, label_box=label_box)
        )
    return Plot(
        "Accuracy" if is_accuracy else "R²",
        frame,
        x_ticks=[(to_x(size), format_tick(size)) for size in sizes],
        y_ticks=[
            (to_y(percentage / 100), f"{percentage:g}%" if is_accuracy else f"{percentage / 100:g}")
            for percentage in percentages
        ],
        logarithmic=logarithmic,
        baseline_y=to_y(baseline) if shows_baseline else None,
        points=points,
    )


def format_tick(value: float) -> str:
    """Return a tick label that is short enough for a phone.

    >>> [format_tick(value) for value in (500, 1500, -100_000, 10**7, 2e15)]
    ['500', '1.5k', '-100k', '10M', '2e+15']
    """
    unit, suffix = next((item for item in _TICK_UNITS if 1 <= abs(value) / item[0] < 1000), (1, ""))
    return f"{value / unit:.7g}{suffix}"


def choose_ticks(low: float, high: float, step_count: int, min_step: float = 1) -> list[float]:
    """Return round numbers from `low` or below to `high` or above, in about `step_count` steps."""
    first_power = math.floor(math.log10(max(min_step, (high - low) / step_count)))
    steps = (digit * 10**power for power in count(first_power) for digit in (1, 2, 5))
    step = next(step for step in steps if step * step_count >= high - low)
    return [step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)]


def make_scale(ticks: list[float], start: float, end: float, transform: Scale = float) -> Scale:
    first, last = transform(ticks[0]), transform(ticks[-1])
    return lambda value: round(start + (end - start) * (transform(value) - first) / (last - first), 1)


def _place_label(position: tuple[float, float], width: float, occupied: list[Box], bounds: Box) -> Box:
    """Return the box nearest to `position` that minimises overlap with `occupied` and stays within `bounds`."""
    x, y = position
    tops = [
        y - _LINE_HEIGHT / 2 + _LINE_HEIGHT * line_offset
        for distance in range(_MAX_LABEL_SHIFT + 1)
        for line_offset in (distance, -distance)
    ]
    boxes = [
        (left, top, left + width, top + _LINE_HEIGHT)
        for top in tops
        for left in (x + _LABEL_OFFSET, x - _LABEL_OFFSET - width)
    ]
    return min(
        boxes,
        key=lambda box: round(
            sum(_compute_overlap_area(box, other) for other in occupied) - 2 * _compute_overlap_area(box, bounds)
        ),
    )


def _compute_overlap_area(first: Box, second: Box) -> float:
    width = min(first[2], second[2]) - max(first[0], second[0])
    height = min(first[3], second[3]) - max(first[1], second[1])
    return max(0, width) * max(0, height)
