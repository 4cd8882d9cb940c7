"""The paragraphs of a validation as text."""

from collections.abc import Sequence
from typing import Any

from kbl.evaluation.validation.drift import Drift
from kbl.evaluation.validation.error_checks import ErrorCheck
from kbl.evaluation.validation.error_sums import ErrorSums
from kbl.evaluation.validation.groups import GroupErrors, Grouping, GroupRates
from kbl.evaluation.validation.rule_checks import RuleCheck
from kbl.evaluation.validation.totals import Proportion
from kbl.model.literals import format_word
from kbl.model.rounded_numbers import format_rounded
from kbl.model.text_format import format_percent
from kbl.support.diagnostics import format_parameter
from kbl.support.text_layout import align_columns, format_count, truncate_text
from kbl.tasks.significance import format_p_value

DEFAULT_ROW_LIMIT = 25

_MAX_PRINTED_VALUES = 5
_MAX_LABEL_WIDTH = 40
_HEADER_ROW_COUNT = 2


def format_rate(proportion: Proportion | None) -> str:
    return format_percent(proportion.rate if proportion else None)


def format_interval(proportion: Proportion | None) -> str:
    return " to ".join(map(format_percent, proportion.interval)) if proportion else "-"


def format_rmse_interval(errors: ErrorSums) -> str:
    return " to ".join(map(format_rounded, errors.rmse_interval)) if errors.rmse_interval else "-"


def select_checks[Check: RuleCheck | ErrorCheck](checks: Sequence[Check], limit: int | None) -> list[Check]:
    """Return `limit` of `checks` in their order: the rules that have got worse, then those with most examples."""
    ranked_indices = sorted(
        range(len(checks)), key=lambda index: (not checks[index].is_worse, -checks[index].example_count)
    )
    return [checks[index] for index in sorted(ranked_indices[:limit])]


def format_rule_table(checks: Sequence[RuleCheck], limit: int | None) -> list[str]:
    shown = select_checks(checks, limit)
    columns = [
        ["", "precision", *(format_rate(check.precision) for check in shown)],
        ["", "95% interval", *(format_interval(check.precision) for check in shown)],
        ["train", "precision", *(format_percent(check.train_precision) for check in shown)],
        ["reference", "precision", *(format_percent(check.reference_precision) for check in shown)],
        ["tested", "against", *(format_percent(check.expected_precision) for check in shown)],
    ]
    class_column = ["", "class", *(format_word(check.rule.label) for check in shown)]
    return _format_check_table(shown, len(checks), [class_column], columns)


def format_error_table(checks: Sequence[ErrorCheck], limit: int | None) -> list[str]:
    shown = select_checks(checks, limit)
    columns = [
        ["", "bias", *(format_rounded(check.errors.bias) for check in shown)],
        ["", "RMSE", *(format_rounded(check.errors.rmse) for check in shown)],
        ["", "95% interval", *(format_rmse_interval(check.errors) for check in shown)],
        ["train", "RMSE", *(format_rounded(check.train_rmse) for check in shown)],
        ["reference", "RMSE", *(format_rounded(check.reference_rmse) for check in shown)],
        ["tested", "against", *(format_rounded(check.expected_rmse) for check in shown)],
    ]
    return _format_check_table(shown, len(checks), [], columns)


def _format_check_table(
    shown: Sequence[RuleCheck | ErrorCheck],
    check_count: int,
    text_columns: list[list[str]],
    score_columns: list[list[str]],
) -> list[str]:
    columns = [
        ["", "rule", *(_format_rule_name(check) for check in shown)],
        *text_columns,
        ["", "examples", *(f"{check.example_count:,}" for check in shown)],
        ["", "coverage", *(format_percent(check.coverage) for check in shown)],
        ["train", "coverage", *(format_percent(check.train_coverage) for check in shown)],
        *score_columns,
        ["", "p", *(format_p_value(check.p_value) for check in shown)],
        ["", "", *("worse" if check.is_worse else "" for check in shown)],
    ]
    align = "<" * (1 + len(text_columns)) + ">"
    return [*_align_table(columns, align), *_format_omission(check_count - len(shown), "rule")] if shown else []


def format_drift_table(
    attributes: Sequence[Drift], outcomes: Sequence[Drift | None], baseline_description: str, limit: int | None
) -> list[str]:
    """`outcomes` are the drifts that are not those of an attribute."""
    shown = attributes[:limit]
    rows = [_format_drift_row(format_word(drift.name) + ("" if drift.is_read else "*"), drift) for drift in shown]
    rows += [_format_drift_row(f"({drift.name})", drift) for drift in outcomes if drift]
    if not rows:
        return []
    lines = align_columns([[f"Drift from {baseline_description}", "PSI", "", "largest change"], *rows], "<><")
    if not all(drift.is_read for drift in shown):
        lines.append("* not read by the rules")
    return [*lines, *_format_omission(len(attributes) - len(shown), "attribute")]


def _format_drift_row(name: str, drift: Drift) -> list[str]:
    if drift.level == "small":
        return [f"  {name}", f"{drift.psi:.3f}"]
    changed_bin, old, new = drift.largest_change
    label = format_word(changed_bin.label) if changed_bin.is_value else changed_bin.label
    change = f"{truncate_text(label, _MAX_LABEL_WIDTH)}: from {format_percent(old)} to {format_percent(new)}"
    return [f"  {name}", f"{drift.psi:.3f}", drift.level, change]


def format_unseen_values(attributes: Sequence[Drift]) -> list[str]:
    lines = []
    for drift in attributes:
        if not drift.unseen_values:
            continue
        values = [
            f"{truncate_text(format_word(value), _MAX_LABEL_WIDTH)} ({format_count(row_count, 'row')})"
            for value, row_count in list(drift.unseen_values.items())[:_MAX_PRINTED_VALUES]
        ]
        if drift.unseen_value_count > len(values):
            values.append(f"and {drift.unseen_value_count - len(values):,} more")
        qualifier = " (unseen or rare)" if drift.may_be_rare else ""
        lines.append(f"  {format_word(drift.name)}{qualifier}: {', '.join(values)}")
    return ["Unseen values", *lines] if lines else []


def format_group_table(grouping: Grouping[GroupRates], positive_class: str, limit: int | None) -> list[str]:
    shown = _select_groups(grouping.groups, limit)
    label = format_word(positive_class)
    columns = [
        ["says", label, *(format_rate(group.positive_rate) for group in shown)],
        ["", "95% interval", *(format_interval(group.positive_rate) for group in shown)],
        ["truly", label, *(format_rate(group.base_rate) for group in shown)],
        ["", "errors", *(format_rate(group.error_rate) for group in shown)],
        ["", "95% interval", *(format_interval(group.error_rate) for group in shown)],
        ["false", "positives", *(format_rate(group.false_positive_rate) for group in shown)],
        ["false", "negatives", *(format_rate(group.false_negative_rate) for group in shown)],
    ]
    return _format_groups(grouping, shown, columns)


def format_group_errors(grouping: Grouping[GroupErrors], limit: int | None) -> list[str]:
    shown = _select_groups(grouping.groups, limit)
    columns = [
        ["mean", "prediction", *(format_rounded(group.mean_prediction) for group in shown)],
        ["mean", "actual", *(format_rounded(group.errors.mean_actual) for group in shown)],
        ["", "bias", *(format_rounded(group.errors.bias) for group in shown)],
        ["", "RMSE", *(format_rounded(group.errors.rmse) for group in shown)],
        ["", "95% interval", *(format_rmse_interval(group.errors) for group in shown)],
    ]
    return _format_groups(grouping, shown, columns)


def _select_groups[Group: GroupRates | GroupErrors](groups: Sequence[Group], limit: int | None) -> list[Group]:
    largest = sorted(groups, key=lambda group: -group.row_count)[:limit]
    return [group for group in groups if group in largest]


def _format_groups[Group: GroupRates | GroupErrors](
    grouping: Grouping[Group], shown: list[Group], score_columns: list[list[str]]
) -> list[str]:
    columns = [
        ["", format_word(grouping.column), *(f"  {_format_label(group.label)}" for group in shown)],
        ["", "rows", *(f"{group.row_count:,}" for group in shown)],
        *score_columns,
    ]
    return [*_align_table(columns, "<>"), *_format_omission(len(grouping.groups) - len(shown), "group")]


def format_proxies(grouping: Grouping[Any]) -> list[str]:
    name = format_word(grouping.column)
    lines = [f"The rules read {name} itself."] if grouping.is_read else []
    if not grouping.proxies:
        return [
            *lines,
            f"No {'other ' if grouping.is_read else ''}attribute that the rules read is a proxy for {name}.",
        ]
    rows = [
        [
            f"  {format_word(proxy.attribute)}",
            f"{proxy.strength:.2f}",
            f"in {proxy.readers}" if proxy.readers else "through clauses",
        ]
        for proxy in grouping.proxies
    ]
    return [*lines, f"Proxies for {name} (Cramér's V, from 0 to 1)", *align_columns(rows)]


def _format_rule_name(check: RuleCheck | ErrorCheck) -> str:
    number = "else" if check.number is None else str(check.number)
    return f"{number} {format_word(check.rule.name)}" if check.rule.name else number


def _format_label(label: str) -> str:
    return truncate_text(label if label.isprintable() else format_word(label), _MAX_LABEL_WIDTH)


def _align_table(columns: Sequence[Sequence[str]], align: str) -> list[str]:
    """Return the lines of `columns`, without those after the first two that have no figure."""
    kept = [*columns[:2], *(column for column in columns[2:] if set(column[_HEADER_ROW_COUNT:]) != {"-"})]
    return [line for line in align_columns(zip(*kept), align) if line]


def _format_omission(count: int, noun: str) -> list[str]:
    if not count:
        return []
    return [f"... and {format_count(count, f'more {noun}')}; {format_parameter('item_limit')} shows all"]
