"""Scoring learners and stored results on the same examples, by the folds and metrics of the task type."""

import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from statistics import median
from typing import Any

from kbl.evaluation.cross_validation import FoldMapper, FoldRun, map_folds_in_sequence, map_folds_in_threads, run_fold
from kbl.knowledge.base import KnowledgeBase
from kbl.learners.baselines.learners import prepare_fitting
from kbl.learners.model_dependencies import find_fixed_dependencies
from kbl.learners.registry import LearnerSpec
from kbl.learners.spec_resolution import find_requested_task
from kbl.model.results import Result
from kbl.support.diagnostics import format_parameter, report_progress, warn
from kbl.support.errors import KblError, NotApplicable, Problem
from kbl.tasks.base import EvaluationSettings, Evaluator
from kbl.tasks.comparison import BaseComparison
from kbl.tasks.registry import get_task_type

_MIN_THREADED_FIT_SECONDS = 0.05  # a faster fit spends most of its time holding the GIL


def compare_candidates(
    kb: KnowledgeBase,
    candidates: Sequence[LearnerSpec | Result],
    settings: EvaluationSettings,
    optional_names: Collection[str] = (),
    map_folds: FoldMapper | None = None,
) -> BaseComparison[Any]:
    """Cross-validate each learner on the same folds, or score it on `settings.test`, beside the stored results.

    A candidate that does not apply is listed with the reason, and so is one in `optional_names` that fails in any way.
    By default the folds share this machine's cores. Return the task type's summary.
    """
    if any(isinstance(candidate, LearnerSpec) for candidate in candidates):
        kb = _exclude_split_column(kb, settings)
    requested_task = find_requested_task(kb, candidates)
    if requested_task == "unsupervised" and any(map(_needs_target, candidates)):
        kb = replace(kb, roles=replace(kb.roles, has_default_target=False))  # so that the task keeps the target
    has_examples = kb.labels is not None and kb.labels.known.any()
    task_type = get_task_type(kb if has_examples else settings.test or kb, requested_task)
    kb = task_type.adapt_knowledge(kb)
    settings = replace(settings, test=settings.test and task_type.adapt_knowledge(settings.test))
    evaluator = task_type.make_evaluator(kb, settings)
    evaluations = []
    skipped = {}
    for candidate in candidates:
        try:
            if isinstance(candidate, LearnerSpec):
                with prepare_fitting(candidate.learner):
                    evaluations.append(_evaluate_learner(kb, evaluator, candidate, settings, map_folds))
            else:
                evaluations.append(evaluator.score(candidate, evaluator.test_on_all_folds(candidate), None))
        except KblError as error:
            if not (isinstance(error, NotApplicable) or candidate.name in optional_names):
                raise
            skipped[candidate.name] = error.problems[0].message
    if evaluations:
        return evaluator.summarize(evaluations, skipped)
    if skipped:
        raise KblError.from_problems(Problem(f"{name} does not apply: {reason}") for name, reason in skipped.items())
    raise KblError("nothing to compare", hint=f"name a learner or a result with {format_parameter('learner')}")


def _needs_target(candidate: LearnerSpec | Result) -> bool:
    return isinstance(candidate, LearnerSpec) and not candidate.learner.is_unsupervised()


def _exclude_split_column(kb: KnowledgeBase, settings: EvaluationSettings) -> KnowledgeBase:
    """Return `kb` without the time or group column among its features: no test row has a value seen in training."""
    name = settings.group_by if settings.time_split is None else settings.time_split
    if name is None or name not in {attribute.name for attribute in kb.feature_attributes}:
        return kb
    hint = f"to learn without it elsewhere too, use {format_parameter('ignore')}"
    warn(Problem(f"column {name!r} defines the folds, so it is left out of learning", hint=hint, severity="note"))
    return replace(kb, excluded_columns={**kb.excluded_columns, name: "the column that defines the folds"})


def _evaluate_learner[Evaluation](
    kb: KnowledgeBase,
    evaluator: Evaluator[Any, Evaluation, Any],
    spec: LearnerSpec,
    settings: EvaluationSettings,
    map_folds: FoldMapper | None,
) -> Evaluation:
    report_progress(f"{spec.name}: learning from all examples")
    start = time.perf_counter()
    result = spec.run(kb)
    fit_seconds = time.perf_counter() - start
    if settings.test:
        return evaluator.score(result, evaluator.test_on_all_folds(result), fit_seconds)

    evaluator.check_applicable(result)
    if dependencies := ", ".join(find_fixed_dependencies(kb, spec)):
        warn(f"{spec.name} is not cross-validated: it builds on {dependencies}, which may have seen these examples")
        return evaluator.score(result, evaluator.test_on_all_folds(result), None)

    if map_folds is None:
        map_folds = map_folds_in_threads if fit_seconds > _MIN_THREADED_FIT_SECONDS else map_folds_in_sequence
    folds = [*evaluator.folds, *evaluator.list_extra_folds(result)]
    fold_count = len(folds)
    runs: list[FoldRun] = []
    for run in map_folds(partial(run_fold, evaluator, spec), folds):
        runs.append(run)
        report_progress(f"{spec.name}: {len(runs)} of {fold_count} folds done", len(runs), fold_count)
    # The first fit may include compilation, which the median fold does not.
    fit_seconds = min(fit_seconds, median(run.fit_seconds for run in runs))
    return evaluator.score(result, [run.outcome for run in runs], fit_seconds)
