"""What a task type provides, so that `learn` and `compare` need no knowledge of any particular one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError
lazy from kbl.tasks.comparison import BaseComparison

type FoldCount = int | Literal["loo"]


@dataclass(frozen=True)
class EvaluationSettings:
    folds: FoldCount = 10
    seed: int = 0
    test: KnowledgeBase | None = None  # if given, its examples are scored in place of folds
    time_split: str | None = None  # the column by which each fold is later than its training examples
    group_by: str | None = None  # the column whose equal values share a fold

    def __post_init__(self) -> None:
        values = {"on": self.test, "time_split": self.time_split, "group_by": self.group_by}
        given = [format_parameter(name) for name, value in values.items() if value is not None]
        if len(given) > 1:
            raise KblError(f"{' and '.join(given)} each choose the test examples", hint="give only one of them")


class Evaluator[Outcome, Evaluation, Summary](Protocol):
    """A task's folds, baseline and metrics on one knowledge base. It can be pickled, to run folds on a cluster.

    An `Outcome` is what one model did on one fold, and an `Evaluation` is one candidate's score over all folds.
    """

    @property
    def folds(self) -> Sequence[Array]:
        """The examples of each fold. A test table is a single fold."""

    def list_extra_folds(self, result: Result) -> Sequence[Array]:
        """Return any further folds that the stability of a model like `result` needs. They count in no other figure."""

    def hide_fold(self, fold: Array) -> KnowledgeBase:
        """Return the knowledge base from which a learner may learn when it is tested on `fold`."""

    def check_applicable(self, result: Result) -> None:
        """Raise `NotApplicable` if `result` does not solve this task."""

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> Outcome:
        """Apply `result`, which was learned from `training_kb`. It is None if nothing could be learned."""

    def test_on_all_folds(self, result: Result) -> list[Outcome]:
        """Apply one fixed model to the examples of all folds."""

    def score(self, result: Result, outcomes: Sequence[Outcome], fit_seconds: float | None) -> Evaluation:
        """The `outcomes` of any extra folds come last. `fit_seconds` is None if `result` may have seen the examples."""

    def summarize(self, evaluations: Sequence[Evaluation], skipped: Mapping[str, str]) -> Summary:
        """Set the candidates beside the baseline and each other. `skipped` has the reason for each that is absent."""


class TaskType:
    name: str  # as in `Learner.task_type`
    default_learner: str  # that `learn` runs if none is named
    default_candidates: tuple[str, ...]  # the learners that `compare` tries if none is named

    def is_posed_by(self, kb: KnowledgeBase) -> bool:
        raise NotImplementedError

    def choose_default_learner(self, kb: KnowledgeBase) -> str:
        return self.default_learner

    def reads_target_as_numbers(self, kb: KnowledgeBase) -> bool:
        """Return whether this task takes a target column of a few distinct integers as numbers, and not as classes."""
        return False

    def adapt_knowledge(self, kb: KnowledgeBase) -> KnowledgeBase:
        """Return `kb` as this task reads it, if a learner asks for the task although `kb` may pose another."""
        return kb

    def make_evaluator(
        self, kb: KnowledgeBase, settings: EvaluationSettings
    ) -> Evaluator[Any, Any, BaseComparison[Any]]:
        raise NotImplementedError
