"""Validating a rule set: one pass over the new rows, and their comparison with the baseline."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from kbl.evaluation.validation.baseline import (
    Baseline,
    DriftBaseline,
    get_weights_column,
    make_baseline,
    make_drift_baseline,
    summarize_examples,
)
from kbl.evaluation.validation.drift import Drift, DriftBin, make_drift, measure_drift
from kbl.evaluation.validation.error_checks import check_errors, compute_pooled_rmse
from kbl.evaluation.validation.error_sums import add_error_sums, check_rmse_range
from kbl.evaluation.validation.groups import GroupSummary
from kbl.evaluation.validation.numeric_validation import NumericValidation, list_training_errors, merge_reference_errors
from kbl.evaluation.validation.result import Validation
from kbl.evaluation.validation.rule_checks import check_rules
from kbl.evaluation.validation.table_summary import Batch, TableSummary, make_batch
from kbl.evaluation.validation.totals import Totals, compute_proportion, sum_totals
from kbl.knowledge.base import KnowledgeBase
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.protocols import SupportsDiff, SupportsNumericRules
from kbl.model.results import Result
from kbl.model.rules import RuleSet, include_operands
from kbl.model.text_format import NO_ANSWER
from kbl.readers.raw import RawTable
from kbl.readers.type_inference.value_matching import match_names
from kbl.session.new_cases import read_cases
from kbl.support.diagnostics import format_parameter, report_progress, warn
from kbl.support.errors import KblError, NotApplicable, Problem, make_unknown_name_error

type OutcomeCounts = Sequence[Mapping[str, Totals]]  # the labelled rows of each outcome, by class


def validate_result(
    kb: KnowledgeBase,
    result: Result,
    new_tables: Iterable[RawTable],
    reference_tables: Iterable[RawTable] | None = None,
    group_by: str | None = None,
    positive_class: str | None = None,
) -> Validation | NumericValidation:
    """Score `result` on the batches `new_tables`, against the training examples or else `reference_tables`."""
    rules = _get_rule_set(kb, result)
    if positive_class is not None:
        _check_class(rules, positive_class)
    reference = None
    if reference_tables is not None:
        reference = TableSummary(rules)
        for _, _, batch in _iter_batches(kb, rules, reference_tables, "reference", kb.attributes):
            reference.add(batch)
    examples = summarize_examples(kb, rules)
    baseline = make_drift_baseline(rules, examples, reference)

    summary = TableSummary(rules, baseline.bins)
    groups = None
    if group_by is not None:
        groups = GroupSummary(match_names([group_by], kb.attributes)[0], rules, baseline.bins)
    for raw_table, cases, batch in _iter_batches(kb, rules, new_tables, "on", baseline.columns):
        summary.add(batch)
        if groups:
            groups.add(raw_table, cases, batch)
    if not baseline.columns and rules.tested_attributes:
        _warn_of_baseline(
            f"the drift of attributes is not measured: {rules.name} has no histograms of its training examples"
        )
    shared_fields = _measure_drift(kb, rules, summary, baseline)
    if isinstance(rules, SupportsNumericRules):
        return _compare_errors(rules, summary, examples, reference, groups, shared_fields)
    class_baseline = make_baseline(rules, examples, reference)
    return _compare_classes(rules, summary, class_baseline, positive_class, groups, shared_fields)


def _get_rule_set(kb: KnowledgeBase, result: Result) -> RuleSet | NumericRuleSet:
    assert isinstance(result, SupportsDiff | SupportsNumericRules)  # the workbench refuses any other model type
    rules = result.to_rule_set() if isinstance(result, SupportsDiff) else result.to_numeric_rules()
    return kb.attach_dependencies(replace(rules, name=result.name, provenance=result.provenance))


def _check_class(rules: RuleSet | NumericRuleSet, label: str) -> None:
    if isinstance(rules, SupportsNumericRules):
        raise NotApplicable(
            f"{format_parameter('as_class')} needs a model of classes, and {rules.name} predicts a number"
        )
    classes = [*rules.target.values, *rules.target.groups]
    if rules.target.values and label not in classes:
        raise make_unknown_name_error("class", label, classes)


def _iter_batches(
    kb: KnowledgeBase,
    rules: RuleSet | NumericRuleSet,
    raw_tables: Iterable[RawTable],
    parameter: str,
    quiet_names: Collection[str],
) -> Iterator[tuple[RawTable, KnowledgeBase, Batch]]:
    """Yield each non-empty one of `raw_tables`, which `parameter` gave, with its typed rows and their outcomes.

    The reader does not warn of unseen values in `quiet_names`, since the validation lists them.
    """
    weights_column = get_weights_column(kb, rules)
    kb = replace(kb, roles=replace(kb.roles, weights=weights_column))
    row_count, has_weight = 0, False
    for raw_table in raw_tables:
        report_progress(f"validating from row {row_count + 1:,}")
        cases = read_cases(kb, raw_table, [rules], quiet_names)
        if not len(raw_table):
            continue
        weights = cases.table.weights
        if weights_column and weights is None and not row_count:
            message = f"the examples were weighted by {weights_column!r}, and this table has no such column"
            warn(Problem(message, raw_table.position, "each of its rows has weight 1", "warning"))
        row_count += len(raw_table)
        has_weight |= weights is None or bool(weights.any())
        yield raw_table, cases, make_batch(cases, rules)
    if not has_weight:
        raise KblError(f"{format_parameter(parameter)} has no rows{' of positive weight' if row_count else ''}")


def _measure_drift(
    kb: KnowledgeBase, rules: RuleSet | NumericRuleSet, summary: TableSummary, baseline: DriftBaseline
) -> dict[str, Any]:
    """Return the fields of a validation that do not depend on the labels."""
    weight_per_example = summary.totals.weight_per_example
    read_names = {attribute.name for attribute in rules.input_attributes}
    # Clauses may read a column that is left out of learning, such as a join key, whose drift means nothing.
    skipped_names = {*kb.roles.ignored, *kb.excluded_columns} - {
        item.name for item in include_operands(rules.tested_attributes)
    }
    drifts = (
        measure_drift(baseline.columns[name], column, weight_per_example, name in read_names)
        for name, column in summary.columns.items()
        if name not in skipped_names
    )
    labels = [
        *(f"rule {number}" for number in range(1, len(rules.rules) + 1)),
        "else" if rules.default is not None else NO_ANSWER,
    ]
    sizes = [sum_totals(classes.values()).weight / weight_per_example for classes in summary.get_outcome_classes()]
    return {
        "result": rules,
        "row_count": summary.totals.row_count,
        "is_weighted": summary.is_weighted,
        "attributes": tuple(sorted(filter(None, drifts), key=lambda drift: -drift.psi)),
        "rule_drift": make_drift("deciding rule", list(map(DriftBin, labels, baseline.outcome_sizes, sizes))),
        "baseline_description": baseline.description,
    }


def _compare_errors(
    rules: NumericRuleSet,
    summary: TableSummary,
    examples: TableSummary | None,
    reference: TableSummary | None,
    groups: GroupSummary | None,
    shared_fields: dict[str, Any],
) -> NumericValidation:
    for rule in rules.rules_with_default:
        check_rmse_range(rule.rmse or 0)
    training = list_training_errors(rules, examples)
    baselines = merge_reference_errors(training, reference)
    rule_errors = summary.errors.list_sums()
    errors = add_error_sums(rule_errors)
    if errors.weight and not any(baselines):
        _warn_of_baseline(f"no rule is tested: {rules.name} has no errors to compare with")
    return NumericValidation(
        **shared_fields,
        labelled_count=summary.values.labelled_count,
        unanswered_count=summary.values.unanswered_count,
        errors=errors,
        r2=summary.values.compute_r2(errors),
        train_rmse=compute_pooled_rmse(training),
        rules=check_errors(rules, rule_errors, training, baselines) if errors.weight else (),
        residuals=summary.values.residuals,
        grouping=groups.summarize_errors() if groups else None,
    )


def _compare_classes(
    rules: RuleSet,
    summary: TableSummary,
    baseline: Baseline,
    positive_class: str | None,
    groups: GroupSummary | None,
    shared_fields: dict[str, Any],
) -> Validation:
    outcome_classes = summary.get_outcome_classes()
    counts = [{label: totals for label, totals in classes.items() if label is not None} for classes in outcome_classes]
    correct_classes = [*(rule.classes for rule in rules.rules_with_default), ()]  # no answer is never correct
    accuracy = compute_proportion(
        (label in classes, totals) for classes, row in zip(correct_classes, counts) for label, totals in row.items()
    )
    checks = check_rules(rules, counts, baseline) if accuracy else ()
    if checks and not any(outcome.weight for outcome in baseline.outcomes):
        _warn_of_baseline(f"no rule is tested: {rules.name} has no counts to compare with")
    positive_class = positive_class or _choose_positive_class(rules, baseline, counts)
    return Validation(
        **shared_fields,
        labelled_count=sum_totals(totals for row in counts for totals in row.values()).row_count,
        unanswered_count=0 if rules.is_total else sum_totals(outcome_classes[-1].values()).row_count,
        accuracy=accuracy,
        train_accuracy=_compute_train_accuracy(rules, baseline),
        rules=checks,
        outcome_counts=tuple(counts),
        class_drift=_measure_class_drift(baseline, counts, summary.totals.weight_per_example),
        positive_class=positive_class,
        grouping=groups.summarize_classes(positive_class) if groups else None,
    )


def _compute_train_accuracy(rules: RuleSet, baseline: Baseline) -> float | None:
    total_weight = baseline.training_weight
    pairs = zip(rules.rules_with_default, baseline.training)
    correct_weight = sum(outcome.counts.get(label, 0) for rule, outcome in pairs for label in rule.classes)
    return correct_weight / total_weight if total_weight else None


def _measure_class_drift(baseline: Baseline, counts: OutcomeCounts, weight_per_example: float) -> Drift | None:
    old, new = baseline.class_sizes, _sum_class_weights(counts)
    bins = [
        DriftBin(label, old.get(label, 0), new[label] / weight_per_example, is_value=True) for label in {**old, **new}
    ]
    return make_drift("true class", bins)


def _sum_class_weights(counts: OutcomeCounts) -> Counter[str]:
    return sum((Counter({label: totals.weight for label, totals in row.items()}) for row in counts), Counter[str]())


def _choose_positive_class(rules: RuleSet, baseline: Baseline, counts: OutcomeCounts) -> str:
    """Return the rarer of two classes, or else the rarest that a rule concludes. The first rule's wins a tie."""
    class_sizes = baseline.class_sizes or _sum_class_weights(counts)
    candidates = [rule.label for rule in rules.rules_with_default]
    if len(rules.target.values) == 2 or not candidates:
        candidates += rules.target.values or [NO_ANSWER]
    return min(candidates, key=lambda label: sum(class_sizes.get(leaf, 0) for leaf in rules.target.get_leaves(label)))


def _warn_of_baseline(message: str) -> None:
    hint = f"give the training table as a source too, or earlier rows in {format_parameter('reference')}"
    warn(Problem(message, hint=hint, severity="warning"))
