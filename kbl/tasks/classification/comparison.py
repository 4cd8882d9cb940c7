"""The result of a comparison of classifiers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any, Literal

from kbl.model.literals import format_word
from kbl.model.text_format import format_percent, join_paragraphs
from kbl.tasks.classification.metrics import Score
from kbl.tasks.classification.score_tables import (
    format_payoff,
    format_recurring_conditions,
    format_score_tables,
    format_tables,
)
from kbl.tasks.comparison import BaseComparison

_WEIGHT_DECIMALS = 3


@dataclass(frozen=True, repr=False)
class Comparison(BaseComparison[Score]):
    """Classifiers scored on the same examples. The baseline always predicts the majority class."""

    class_counts: Mapping[str, int] = field(default_factory=dict)  # the number of examples, whatever their weights

    @property
    def classes(self) -> Mapping[str, float]:
        """The total weight of the scored examples in each class."""
        return self.baseline.class_weights

    @property
    def weighted(self) -> bool:
        """Whether the examples have weights, so that `classes` and the confusion matrices are not counts."""
        return self.baseline.weighted

    @property
    def minority_class(self) -> str | None:
        """The minority class, or None if all classes are equally frequent."""
        return self.baseline.minority_class

    @property
    def positive_class(self) -> str | None:
        """The class whose average precision is reported: the rarer of two. None if there are not two."""
        return self.baseline.positive_class

    @property
    def ranked_by(self) -> Literal["accuracy", "payoff"]:
        return "accuracy" if self.baseline.payoff is None else "payoff"

    @property
    def ranked_scores(self) -> list[Score]:
        """The scores in descending order of `ranked_by`."""
        return sorted(self.scores, key=attrgetter(self.ranked_by), reverse=True)

    @property
    def listed_scores(self) -> Sequence[Score]:
        """The scores in the order of a table's rows: by payoff if there are payoffs, and otherwise as given."""
        return self.ranked_scores if self.ranked_by == "payoff" else self.scores

    def _describe_examples(self) -> str:
        if not self.weighted:
            return super()._describe_examples()
        total_weight = round(sum(self.classes.values()), _WEIGHT_DECIMALS)
        return f"{super()._describe_examples()} of total weight {total_weight:,.15g}"

    def _describe_gap(self, score: Score, best: Score) -> tuple[float, str, float]:
        pair = self.get_pair(best.name, score.name)
        gap = getattr(score, self.ranked_by) - getattr(best, self.ranked_by)
        if pair.payoff_p is None:
            return gap, f"{abs(gap) * 100:.1f} points", pair.p
        return gap, format_payoff(abs(gap), self.scores), pair.payoff_p

    def format_text(self, confusion: bool = False, details: bool = False) -> str:
        """Return the scores, gaps and agreement as text, with each confusion matrix if `confusion`.

        A table of AUC, log loss and stability follows for two classes or with `details`, which also lists the
        conditions that recur.
        """
        paragraphs = [
            [f"Predicting {format_word(self.target or '')}: {self.method}"],
            *format_score_tables(self.listed_scores, self.baseline, details),
            self._format_footnotes(self._list_remarks()),
        ]
        if self.pairs:
            paragraphs += [self._format_gaps(self.ranked_by), *self._format_agreement()]
        if details:
            paragraphs += map(format_recurring_conditions, self.scores)
        if confusion:
            paragraphs += [score.format_confusion_matrix() for score in self.scores]
        return join_paragraphs(paragraphs)

    def _list_remarks(self) -> list[str]:
        lines = [
            f"{score.name} answers with groups, which is easier: a group is correct for each class under it"
            for score in self.scores
            if score.answers_in_groups
        ]
        lines.append(f"baseline: {self.baseline.name}, the majority class")
        if any(score.is_opaque for score in self.scores):
            lines.append("scikit-learn: size counts tree nodes or coefficients")
        return lines

    def _format_agreement(self) -> list[list[str]]:
        names = [score.name for score in self.scores]
        columns = [
            [name, *[""] * index, *(format_percent(self.get_pair(name, other).agreement) for other in later_names)]
            for index, name in enumerate(names)
            if (later_names := names[index + 1 :])
        ]
        return format_tables(["Agreement", *(f"  {name}" for name in names[1:])], columns)

    def to_dict(self) -> dict[str, Any]:
        class_entries = {"weighted": self.weighted, "positive_class": self.positive_class, "rare": self.minority_class}
        return super().to_dict() | class_entries
