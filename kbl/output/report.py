"""The report of a comparison: one self-contained HTML page."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import combinations
from typing import Any

from kbl.analysis.diff import diff
from kbl.analysis.diff_result import Diff
from kbl.evaluation.validation.residual_sample import ResidualSample
from kbl.knowledge.base import KnowledgeBase
from kbl.model.protocols import SupportsNumericRules, SupportsRecount
from kbl.model.results import Result
from kbl.output.pages import get_environment
from kbl.output.pages.charts import ClassCharts, estimate_rule_probabilities, make_class_charts, select_chart_classes
from kbl.output.redaction import Redactor
from kbl.support.errors import LimitError
from kbl.tasks.classification.comparison import Comparison
from kbl.tasks.classification.metrics import Score
from kbl.tasks.comparison import BaseComparison
from kbl.tasks.regression.comparison import RegressionComparison

_MAX_MODELS_FOR_ALL_PAIRS = 4  # with more models, each is diffed against the best only
_DIFF_BUDGET = 2  # millions of search steps for each pair; the remainder is reported as undecided


def render_report(kb: KnowledgeBase, comparison: BaseComparison[Any], include_records: bool = False) -> str:
    """Return the HTML page for `comparison`. It holds no individual's record unless `include_records`."""
    redactor = None if include_records else Redactor(kb, {score.name: score.result for score in comparison.scores})
    shared_variables = {
        "comparison": comparison,
        "results_by_name": {score.name: _add_counts(kb, score.result) for score in comparison.scores},
        "diffs": list(_iter_diffs(kb, comparison, redactor)),
        "redactor": redactor,
        "is_weighted": kb.table.weights is not None,
    }
    if not isinstance(comparison, Comparison):
        samples = _sample_residuals(comparison) if isinstance(comparison, RegressionComparison) else {}
        return get_environment().get_template("metric_report.jinja").render(shared_variables, samples_by_name=samples)
    classes = list(dict.fromkeys([*(kb.target.values if kb.target else ()), *comparison.classes]))
    template = get_environment().get_template("report.jinja")
    return template.render(
        shared_variables,
        charts_by_name={score.name: _make_charts(comparison, score, classes) for score in comparison.scores},
        classes=classes,
        is_target_identifier=redactor and kb.target is not None and redactor.is_identifier(kb.target),
    )


def _iter_diffs(kb: KnowledgeBase, comparison: BaseComparison[Any], redactor: Redactor | None) -> Iterator[Diff]:
    for left, right in _list_pairs(comparison):
        if not (redactor and (redactor.is_lookup_table(left.name) or redactor.is_lookup_table(right.name))):
            with suppress(LimitError):  # numeric rules with too many conditions have no diff
                yield diff(kb, left, right, budget=_DIFF_BUDGET)


def _sample_residuals(comparison: RegressionComparison) -> dict[str, ResidualSample]:
    samples = {score.name: ResidualSample() for score in comparison.scores}
    for score in comparison.scores:
        samples[score.name].add(comparison.rows + 1, score.predicted, comparison.actual)
    return samples


def _list_pairs(comparison: BaseComparison[Any]) -> list[tuple[Result, Result]]:
    """Return the pairs of readable models to diff, those with the best one first."""
    scores = sorted(comparison.ranked_scores, key=lambda score: not score.validated)
    if isinstance(comparison, Comparison):
        results = [score.result for score in scores if not score.is_opaque]
    else:
        results = [score.result for score in scores if isinstance(score.result, SupportsNumericRules)]
    if len(results) > _MAX_MODELS_FOR_ALL_PAIRS:
        return [(results[0], other) for other in results[1:]]
    return list(combinations(results, 2))


def _make_charts(comparison: Comparison, score: Score, classes: list[str]) -> list[ClassCharts]:
    return [
        make_class_charts(label, score.distributions[label], estimate_rule_probabilities(score.result, label, classes))
        for label in select_chart_classes(comparison.classes, comparison.positive_class)
        if label in score.distributions
    ]


def _add_counts(kb: KnowledgeBase, result: Result) -> Result:
    """Return `result` with its dependencies and, if it has no counts for the coverage bars, those of `kb`."""
    if isinstance(result, SupportsRecount) and not result.has_counts:
        required_columns = (*kb.get_input_columns([result]), result.target.name)
        if all(name in kb.source for name in required_columns):
            result = result.recount(kb.get_table_with(result.tested_attributes))
    return kb.attach_dependencies(result)
