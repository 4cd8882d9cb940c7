"""The comparison of a task type whose scores are a few named metrics."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from kbl.model.columns import Array
from kbl.model.results import Result
from kbl.model.text_format import join_paragraphs
from kbl.support.text_layout import align_columns
from kbl.tasks.comparison import BaseComparison


@dataclass(frozen=True)
class Metric:
    key: str  # in JSON, and as an attribute of a score
    heading: str
    format_value: Callable[[float], str]


@dataclass(frozen=True, eq=False)
class MetricScore:
    """One candidate's metrics, which are also its attributes."""

    result: Result = field(repr=False)  # learned from all examples
    metrics: Mapping[str, float | None]
    fold_values: Array = field(repr=False)  # a gain on each fold or, if there is one fold, on each example
    seconds: float | None  # of one fit; None if `result` may have seen the examples

    def __getattr__(self, key: str) -> float | None:
        if key not in vars(self).get("metrics", ()):
            raise AttributeError(key)
        return self.metrics[key]

    @property
    def name(self) -> str:
        return self.result.name

    @property
    def validated(self) -> bool:
        return self.seconds is not None

    @property
    def size(self) -> int:
        return self.result.size

    def to_dict(self) -> dict[str, Any]:
        sizes = {"rules": self.result.rule_count, "size": self.size}
        return {"name": self.name, "validated": self.validated, **self.metrics, **sizes, "seconds": self.seconds or 0.0}


@dataclass(frozen=True, repr=False, kw_only=True)
class MetricComparison[Score: MetricScore](BaseComparison[Score]):
    title: str  # such as "Predicting mpg"
    metrics: tuple[Metric, ...]  # the first ranks the scores, and a higher value of it is better
    remarks: tuple[str, ...] = ()  # printed below the table

    @property
    def ranked_by(self) -> str:
        return self.metrics[0].key

    @property
    def ranked_scores(self) -> list[Score]:
        return sorted(
            self.scores, key=lambda score: (self._get_rank_value(score), score.fold_values.mean()), reverse=True
        )

    def _get_rank_value(self, score: Score) -> float:
        return score.metrics[self.ranked_by] or 0.0

    def _describe_gap(self, score: Score, best: Score) -> tuple[float, str, float]:
        gap = self._get_rank_value(score) - self._get_rank_value(best)
        return gap, self.metrics[0].format_value(abs(gap)), self.get_pair(best.name, score.name).p

    def format_text(self, confusion: bool = False, details: bool = False) -> str:
        """Return the scores and their gaps as text. `confusion` and `details` add nothing for this task type."""
        rows = [["", *(metric.heading for metric in self.metrics), "rules", "size", "seconds"]]
        rows += ([score.name + ("" if score.validated else "*"), *self._format_cells(score)] for score in self.scores)
        rows.append(["baseline", *self._format_cells(self.baseline)])
        paragraphs = [[f"{self.title}: {self.method}"], align_columns(rows, "<>"), self._format_footnotes(self.remarks)]
        if self.pairs:
            paragraphs.append(self._format_gaps(self.metrics[0].heading))
        return join_paragraphs(paragraphs)

    def _format_cells(self, score: Score) -> list[str]:
        values = ((metric, score.metrics[metric.key]) for metric in self.metrics)
        return [
            *("-" if value is None else metric.format_value(value) for metric, value in values),
            f"{score.result.rule_count:,}" if score.result.rule_count else "-",
            f"{score.size:,}",
            "-" if score.seconds is None else f"{score.seconds:.2f}",
        ]
