"""The result of a comparison of models of a numeric target."""

from dataclasses import dataclass, field

from kbl.model.columns import Array
from kbl.model.text_format import format_percent
from kbl.tasks.metric_comparison import Metric, MetricComparison, MetricScore

_ERROR_DIGITS = 4


def _format_error(error: float) -> str:
    is_long_integer = 10 ** (_ERROR_DIGITS - 1) <= error < 1e12
    return f"{error:,.0f}" if is_long_integer else f"{error:#.{_ERROR_DIGITS}g}"


REGRESSION_METRICS = (
    Metric("r2", "R²", "{:z.3f}".format),
    Metric("rmse", "RMSE", _format_error),
    Metric("mae", "MAE", _format_error),
    Metric("coverage", "coverage", format_percent),
)


@dataclass(frozen=True, eq=False)
class RegressionScore(MetricScore):
    predicted: Array = field(repr=False)  # for each scored example; NaN is no answer


@dataclass(frozen=True, repr=False, kw_only=True, eq=False)
class RegressionComparison(MetricComparison[RegressionScore]):
    rows: Array  # the index of each scored example in its table
    actual: Array  # its target value
