"""What the comparisons of all task types share: the method, the ranking, and the verdicts on gaps."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, Protocol

from kbl.model.literals import format_word
from kbl.model.results import Result
from kbl.support.display import HtmlDisplay
from kbl.support.text_layout import format_count
from kbl.tasks.significance import SIGNIFICANCE_LEVEL, format_p_statement

_NUMBER_SUFFIX = re.compile(r"_\d+$")


class CandidateScore(Protocol):
    @property
    def result(self) -> Result: ...

    @property
    def name(self) -> str: ...

    @property
    def validated(self) -> bool:
        """Whether it was scored on examples that it has not seen."""

    def to_dict(self) -> dict[str, Any]: ...


@dataclass(frozen=True)
class PairwiseComparison:
    """The comparison of two candidates."""

    left: str
    right: str
    agreement: float | None  # the fraction of examples that get the same class, or none, from both
    gap: float  # the task's main metric of `left` minus that of `right`
    p: float  # the two-sided p-value of `gap`
    payoff_gap: float | None = None  # the mean payoff of `left` minus that of `right`
    payoff_p: float | None = None

    @property
    def significant(self) -> bool:
        return self.p < SIGNIFICANCE_LEVEL


@dataclass(frozen=True, repr=False)
class BaseComparison[Score: CandidateScore](HtmlDisplay):
    """Candidates scored on the same examples. `comparison["aq"]` is the score of one."""

    target: str | None  # None for an unsupervised task
    examples: int
    folds: int | None  # None if they were scored on a test table
    seed: int
    baseline: Score
    scores: tuple[Score, ...]
    pairs: tuple[PairwiseComparison, ...]
    skipped: Mapping[str, str] = field(default_factory=dict)  # the candidates that do not apply, with the reason
    records: int | None = None  # the number of distinct records, if some examples are copies, which share a fold
    time_split: str | None = None  # the column by which the scored examples are later than the training examples
    group_by: str | None = None  # the column whose equal values share a fold
    groups: int | None = None  # the number of its values

    def __getitem__(self, name: str) -> Score:
        return {score.name: score for score in self.scores}[name]

    @property
    def ranked_by(self) -> str:
        """The metric that ranks the scores."""
        raise NotImplementedError

    @property
    def ranked_scores(self) -> list[Score]:
        """The scores, the best first."""
        raise NotImplementedError

    def format_text(self, confusion: bool = False, details: bool = False) -> str:
        raise NotImplementedError

    def _describe_gap(self, score: Score, best: Score) -> tuple[float, str, float]:
        """Return the lead of `score` over `best`, its magnitude as text, and its p-value."""
        raise NotImplementedError

    def _describe_examples(self) -> str:
        return format_count(self.examples, "example")

    @property
    def best(self) -> Score:
        """The first of `ranked_scores` that is validated, or else the first."""
        return max(self.ranked_scores, key=lambda score: score.validated)

    def get_pair(self, first_name: str, second_name: str) -> PairwiseComparison:
        return next(pair for pair in self.pairs if {pair.left, pair.right} == {first_name, second_name})

    @property
    def method(self) -> str:
        """A description of the evaluation method."""
        examples = self._describe_examples()
        if self.folds is None:
            return f"scored on a test table of {examples}"
        if self.time_split is not None:
            periods = f", in {self.folds} periods" if self.folds > 1 else ""
            return f"scored on the last {examples} by {format_word(self.time_split)}{periods}"
        if not any(score.validated for score in self.scores):
            return f"scored on {examples}"
        if self.group_by is not None:
            examples += f" ({self.groups:,} groups by {format_word(self.group_by)})"
        if self.records is not None:
            examples += f" ({format_count(self.records, 'distinct record')}, each in one fold with its copies)"
        if self.folds == (self.records or self.examples):
            return f"leave-one-out cross-validation on {examples}"
        return f"{self.folds}-fold cross-validation on {examples}, seed {self.seed}"

    def format_verdicts(self) -> list[str]:
        """Return a line for each candidate but the best, which says whether its gap to the best is significant."""
        best = self.best
        return [self._format_verdict(score, best) for score in self.scores if score is not best]

    def _format_verdict(self, score: Score, best: Score) -> str:
        gap, distance, p_value = self._describe_gap(score, best)
        if not gap:
            return f"{score.name} is level with {best.name}"
        direction = "ahead of" if gap > 0 else "behind"
        verdict = "more than noise" if p_value < SIGNIFICANCE_LEVEL else "could be noise"
        return f"{score.name} is {distance} {direction} {best.name}: {verdict} ({format_p_statement(p_value)})"

    def _format_gaps(self, metric_name: str) -> list[str]:
        test = "paired t-test" if (self.folds or 1) == 1 else "corrected resampled t-test"
        return [f"Gaps in {metric_name} ({test})", *(f"  {line}" for line in self.format_verdicts())]

    def _format_footnotes(self, task_lines: Sequence[str]) -> list[str]:
        lines = self._describe_numbered_names()
        if not all(score.validated for score in self.scores):
            lines.append("* stored, and scored as it is: it may have seen these examples")
        return [*lines, *task_lines, *(f"{name} does not apply: {reason}" for name, reason in self.skipped.items())]

    def _describe_numbered_names(self) -> list[str]:
        """Return the learner and options behind each name that differs from another only by a number, as aq_2 does."""
        name_counts = Counter(_NUMBER_SUFFIX.sub("", score.name) for score in self.scores)
        return [
            f"{score.name} is {score.result.provenance.learner}"
            for score in self.scores
            if name_counts[_NUMBER_SUFFIX.sub("", score.name)] > 1
            and score.result.provenance
            and score.result.provenance.learner != score.name
        ]

    def __repr__(self) -> str:
        return self.format_text()

    def to_dict(self) -> dict[str, Any]:
        return {
            **{name: getattr(self, name) for name in ("target", "examples", "folds", "seed", "records")},
            **{name: getattr(self, name) for name in ("time_split", "group_by", "groups", "ranked_by")},
            "ranking": [score.name for score in self.ranked_scores],
            "best": self.best.name,
            "baseline": self.baseline.to_dict(),
            "results": [score.to_dict() for score in self.scores],
            "pairs": [asdict(pair) | {"significant": pair.significant} for pair in self.pairs],
            "skipped": [{"name": name, "reason": reason} for name, reason in self.skipped.items()],
        }
