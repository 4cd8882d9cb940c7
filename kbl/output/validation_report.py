"""The report of a validation: one self-contained HTML page."""

from collections import Counter, defaultdict

import numpy as np

from kbl.evaluation.validation.numeric_validation import NumericValidation
from kbl.evaluation.validation.result import Validation
from kbl.evaluation.validation.totals import Totals, sum_totals
from kbl.knowledge.base import KnowledgeBase
from kbl.output.pages import get_environment
from kbl.output.pages.charts import ClassCharts, estimate_rule_probabilities, make_class_charts, select_chart_classes
from kbl.output.redaction import Redactor
from kbl.tasks.classification.metrics import Score
from kbl.tasks.classification.score_distribution import make_score_distribution


def render_validation_report(
    kb: KnowledgeBase, validation: Validation | NumericValidation, include_records: bool = False
) -> str:
    """Return the HTML page for `validation`. It holds no individual's record unless `include_records`."""
    rules = validation.result
    redactor = None if include_records else Redactor(kb, {rules.name: rules})
    template = get_environment().get_template("validation_report.jinja")
    if isinstance(validation, NumericValidation):
        return template.render(validation=validation, class_charts=[], classes=[], redactor=redactor)
    score = _make_score(validation)
    class_weights = score.class_weights
    classes = list(dict.fromkeys([*rules.target.values, *class_weights]))
    shows_classes = bool(class_weights) and not (redactor and redactor.is_identifier(rules.target))
    chart_classes = select_chart_classes(class_weights, validation.positive_class) if shows_classes else []
    return template.render(
        validation=validation,
        score=score if shows_classes else None,
        class_charts=[_make_charts(validation, label, classes) for label in chart_classes],
        classes=classes,
        redactor=redactor,
    )


def _make_score(validation: Validation) -> Score:
    """Return the score that holds the confusion matrix of the labelled rows."""
    rules = validation.result
    confusion: dict[str, Counter[str | None]] = defaultdict(
        Counter, {label: Counter() for label in rules.target.values}
    )
    for answer, counts in zip([*(rule.label for rule in rules.rules), rules.default], validation.outcome_counts):
        for label, totals in counts.items():
            confusion[label].update({answer: totals.weight})
    rows = {label: +row for label, row in confusion.items() if row.total()}  # the sign removes zeros
    return Score(rules, True, rows, weighted=validation.is_weighted, groups=rules.target.groups)


def _make_charts(validation: Validation, label: str, classes: list[str]) -> ClassCharts:
    probabilities = estimate_rule_probabilities(validation.result, label, classes)
    assert probabilities is not None
    totals = [sum_totals(counts.values()) for counts in validation.outcome_counts]
    distribution = make_score_distribution(
        probabilities,
        positive_weights=np.array([counts.get(label, Totals()).weight for counts in validation.outcome_counts]),
        weights=np.array([outcome.weight for outcome in totals]),
        example_counts=np.array([outcome.row_count for outcome in totals]),
    )
    return make_class_charts(label, distribution, probabilities)
