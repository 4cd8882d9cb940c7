"""Layout of the charts of a numeric model: predicted against actual values, and residuals against predicted ones."""

from dataclasses import dataclass

import numpy as np

from kbl.evaluation.validation.residual_sample import ResidualSample
from kbl.model.columns import Array
from kbl.output.pages.charts import CHART_FRAME, Axes
from kbl.output.pages.plot import choose_ticks, format_tick, make_scale

_TICK_STEP_COUNT = 4
_CELL_SIZE = 2  # pixels; the rows of one cell share a dot, which bounds the size of a chart
_OPACITIES = (0.4, 0.6, 0.8, 1.0)  # of a dot of one row, of 2 or 3, of 4 to 7, and of more
_MAX_MAGNITUDE = 1e300  # keeps the width of an axis finite
_MIN_RELATIVE_RANGE = 1e-6  # an axis is at least this fraction of the values wide, so rounding errors look like 0


@dataclass(frozen=True)
class Scatter:
    axes: Axes
    dots: list[tuple[float, str]]  # each opacity, with the SVG path of its dots
    ideal_line: tuple[float, float]  # the y coordinates at both ends of the line of perfect predictions
    has_clipped_rows: bool  # whether a row beyond an axis is drawn at its end


def make_residual_charts(sample: ResidualSample) -> tuple[Scatter, Scatter]:
    """Return both charts of `sample`, which must have a row."""
    predicted, actual = (sample.rows[name].clip(-_MAX_MAGNITUDE, _MAX_MAGNITUDE) for name in ("predicted", "actual"))
    # A wild prediction must not squeeze the other rows into a corner.
    margin = float(np.ptp(actual)) or np.inf
    visible = np.concatenate([actual, predicted.clip(actual.min() - margin, actual.max() + margin)])
    min_range = _MIN_RELATIVE_RANGE * float(abs(visible).max()) or 1.0
    ticks = choose_ticks(visible.min(), max(visible.max(), visible.min() + min_range), _TICK_STEP_COUNT, min_step=0)
    residuals = actual - predicted
    limit = max(min(float(abs(residuals).max()), ticks[-1] - ticks[0]), min_range)
    residual_ticks = choose_ticks(-limit, limit, _TICK_STEP_COUNT, min_step=0)
    return (
        _make_scatter(actual, predicted, ticks, ticks, ideal_values=(ticks[0], ticks[-1])),
        _make_scatter(predicted, residuals, ticks, residual_ticks, ideal_values=(0, 0)),
    )


def _make_scatter(
    x_values: Array, y_values: Array, x_ticks: list[float], y_ticks: list[float], ideal_values: tuple[float, float]
) -> Scatter:
    left, top, right, bottom = CHART_FRAME
    to_x, to_y = make_scale(x_ticks, left, right), make_scale(y_ticks, bottom, top)
    axes = Axes(
        CHART_FRAME,
        [(to_x(tick), format_tick(tick)) for tick in x_ticks],
        [(to_y(tick), format_tick(tick)) for tick in y_ticks],
    )
    x = np.interp(x_values, [x_ticks[0], x_ticks[-1]], [left, right])
    y = np.interp(y_values, [y_ticks[0], y_ticks[-1]], [bottom, top])
    cells, row_counts = np.unique(np.rint(np.column_stack([x, y]) / _CELL_SIZE).astype(int), axis=0, return_counts=True)
    levels = np.minimum(np.log2(row_counts).astype(int), len(_OPACITIES) - 1)
    dots = [
        (opacity, "".join(f"M{x} {y}h0" for x, y in (cells[levels == level] * _CELL_SIZE).tolist()))
        for level, opacity in enumerate(_OPACITIES)
        if (levels == level).any()
    ]
    is_clipped = any(
        values.min() < ticks[0] or values.max() > ticks[-1]
        for values, ticks in ((x_values, x_ticks), (y_values, y_ticks))
    )
    return Scatter(axes, dots, (to_y(ideal_values[0]), to_y(ideal_values[1])), is_clipped)
