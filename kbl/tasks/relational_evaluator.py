"""Scoring clauses on folds of the `positive` and `negative` examples."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.logic.unification import make_general_goal
from kbl.model.columns import Array, Mask
from kbl.model.fact_files import FactFile
from kbl.model.protocols import SupportsProve
from kbl.model.results import ClauseSet, Result
from kbl.model.terms import Clause, Signature, Struct, Term, Var, format_signature
from kbl.model.text_format import format_percent
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, NotApplicable
from kbl.tasks.base import EvaluationSettings
from kbl.tasks.folds import assign_stratified_folds, resolve_fold_count
from kbl.tasks.metric_comparison import Metric, MetricComparison, MetricScore
from kbl.tasks.metric_evaluator import MetricEvaluator
from kbl.tasks.relational_targets import list_target_predicates
from kbl.tasks.splits import Split

_METRICS = (
    Metric("balanced_accuracy", "balanced accuracy", format_percent),
    Metric("accuracy", "accuracy", format_percent),
    Metric("precision", "precision", format_percent),
    Metric("recall", "recall", format_percent),
)


class RelationalEvaluator(MetricEvaluator):
    """A fold holds indices of examples, of which the positives come first. An outcome is a mask of those proved."""

    def __init__(self, kb: KnowledgeBase, settings: EvaluationSettings) -> None:
        _check_settings(settings)
        self._targets = _find_targets(kb)
        positives, negatives = (
            list(dict.fromkeys(goal for goal in goals if goal.signature in self._targets))
            for goals in (kb.positives, kb.negatives)
        )
        self._examples = [*positives, *negatives]
        is_positive = np.arange(len(self._examples)) < len(positives)
        fold_count = resolve_fold_count(settings.folds, len(self._examples), settings.seed)
        fold_indices = assign_stratified_folds(is_positive.astype(int), fold_count, settings.seed)
        folds = [np.flatnonzero(fold_indices == index) for index in range(fold_count)]
        super().__init__(kb, settings, Split(folds), np.arange(len(self._examples)))
        self._actual = is_positive[self._rows]

    def hide_fold(self, fold: Array) -> KnowledgeBase:
        """Remove the examples of `fold`, the facts that repeat them, and any fact file of their predicates."""
        hidden = {self._examples[index] for index in fold}

        def is_hidden(entry: Clause) -> bool:
            if isinstance(entry, FactFile):
                return entry.head.signature in self._targets
            return not entry.body and entry.head in hidden

        return replace(
            self._kb,
            positives=tuple(goal for goal in self._kb.positives if goal not in hidden),
            negatives=tuple(goal for goal in self._kb.negatives if goal not in hidden),
            held_out_goals=frozenset(hidden),
            theory=tuple(entry for entry in self._kb.theory if not is_hidden(entry)),
        )

    def check_applicable(self, result: Result) -> None:
        for target in self._targets:
            if not isinstance(result, SupportsProve) or (result.clauses and target not in result.defined_predicates):
                raise NotApplicable(f"it does not define {format_signature(target)}")

    def test_on_fold(self, training_kb: KnowledgeBase, result: Result | None, fold: Array) -> Mask:
        """Prove the examples with the clauses of `result` in place of all that the theory says of their predicates."""
        clauses = result.clauses if result else ()
        background = (entry for entry in training_kb.theory if entry.head.signature not in self._targets)
        engine = replace(training_kb, theory=(*background, *clauses)).engine
        goals = [self._examples[index] for index in fold]
        proved: set[Term] = set()
        for signature in {clause.head.signature for clause in clauses}.intersection(self._targets):
            example, call = Var("Example"), make_general_goal(signature)
            solutions = engine.solve_for_each([Struct("=", (example, call)), call], example, goals, example)
            proved.update(*solutions)
        return np.array([goal in proved for goal in goals])

    def test_on_all_folds(self, result: Result) -> list[Mask]:
        self.check_applicable(result)
        return [self.test_on_fold(self._kb, result, self._rows)]

    def score(self, result: Result, outcomes: Sequence[Mask], fit_seconds: float | None) -> MetricScore:
        is_proved, actual = np.concatenate(outcomes), self._actual
        is_correct = is_proved == actual
        class_weights = np.where(actual, 0.5 / actual.mean(), 0.5 / (~actual).mean())
        metrics = {
            "balanced_accuracy": float(np.average(is_correct, weights=class_weights)),
            "accuracy": float(is_correct.mean()),
            "precision": float(actual[is_proved].mean()) if is_proved.any() else None,
            "recall": float(is_proved[actual].mean()),
        }
        return MetricScore(result, metrics, self._split.average_by_fold(is_correct, class_weights), fit_seconds)

    def summarize(
        self, evaluations: Sequence[MetricScore], skipped: Mapping[str, str]
    ) -> MetricComparison[MetricScore]:
        target = " and ".join(map(format_signature, self._targets))
        baseline = ClauseSet((), name="always false")
        return MetricComparison(
            target=target,
            **self._get_comparison_fields(evaluations, skipped, _METRICS),
            baseline=self.score(baseline, self.test_on_all_folds(baseline), None),
            title=f"Proving {target}",
            remarks=(f"baseline: {baseline.name}",),
        )


def _check_settings(settings: EvaluationSettings) -> None:
    values = {"on": settings.test, "time_split": settings.time_split, "group_by": settings.group_by}
    for name, value in values.items():
        if value is not None:
            message = f"{format_parameter(name)} needs a table of examples, and these are positive and negative goals"
            raise KblError(message, hint="leave it out to cross-validate")


def _find_targets(kb: KnowledgeBase) -> list[Signature]:
    """Return the predicates of the positive examples. Raise `KblError` unless there are negative ones too."""
    signatures = list_target_predicates(kb)
    if not signatures:
        raise NotApplicable("there is no positive example to score on", hint="write one like this: positive cup(o).")
    if not any(goal.signature in signatures for goal in kb.negatives):
        message = f"balanced accuracy needs negative examples of {format_signature(signatures[0])}, and there is none"
        raise KblError(message, hint="add some, or use diff on two sets of clauses")
    return signatures
