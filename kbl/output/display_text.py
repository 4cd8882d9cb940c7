"""Formatting of names, conditions and counts for pictures and pages, without the language's escape sequences."""

import re
from collections.abc import Iterable

from kbl.model.literals import format_word, quote, unquote
from kbl.model.numeric_rules import NumericRule
from kbl.model.predictions import Counts
from kbl.model.rounded_numbers import format_rounded
from kbl.model.selectors import Selector

_QUOTED_STRING = r'"(?:\\.|[^"\\])*"'
_CONTROL_CHARACTERS = "[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
_MATH_SYMBOLS = {" <= ": " ≤ ", " >= ": " ≥ ", " != ": " ≠ "}
_MAX_LISTED_CLASSES = 4
_COUNT_DECIMALS = 2  # an unweighted total is whole to this precision, although unknown values split examples
_MIN_ROUNDED_AMOUNT = 1000  # from here on, three significant digits would need an exponent


def escape_control_characters(text: str) -> str:
    """Return `text` with escape sequences for its control characters, which XML cannot represent."""
    return re.sub(_CONTROL_CHARACTERS, lambda match: quote(match[0])[1:-1], text)


def unescape_names(source_text: object) -> str:
    r"""Return `source_text` with the escape sequences in its quoted names decoded.

    >>> print(unescape_names(r'p("a\\N")'))
    p("a\N")
    """
    return re.sub(_QUOTED_STRING, lambda match: f'"{escape_control_characters(unquote(match[0]))}"', str(source_text))


def _format_condition(selector: Selector) -> str:
    """Return `selector` without its brackets: `18 < age ≤ 65`."""
    return _prettify(str(selector)[1:-1])


def format_branch_label(selector: Selector) -> str:
    """Return `selector` without its attribute name: `sunny`, `≤ 65`."""
    return _prettify(str(selector)[1:-1].removeprefix(format_word(selector.attribute.name))).removeprefix(" =").lstrip()


def format_conditions(selectors: Iterable[Selector]) -> list[str]:
    return [_format_condition(selector) for selector in selectors] or ["always"]


def format_formula(formula: object) -> str:
    """Return a formula, or a part of its text, with a sign for multiplication: `9.5 - 0.5 × weight`."""
    return unescape_names(re.sub(rf"({_QUOTED_STRING})| \* ", lambda match: match[1] or " × ", str(formula)))


def format_rule_statistics(rule: NumericRule) -> str:
    """Return `examples: 120, RMSE: 2.5`, as far as `rule` records them."""
    parts = [] if rule.example_count is None else [f"examples: {format_amount(rule.example_count)}"]
    return ", ".join(parts if rule.rmse is None else [*parts, f"RMSE: {format_rounded(rule.rmse)}"])


def is_weight(total: float) -> bool:
    """Return whether the `total` of a model's counts is fractional, and so cannot be a number of examples."""
    return round(total, _COUNT_DECIMALS) != round(total)


def format_amount(count: float) -> str:
    return f"{count:,.0f}" if count == int(count) or count >= _MIN_ROUNDED_AMOUNT else f"{count:.3g}"


def format_class_counts(counts: Counts) -> str:
    """Return the counts of the most frequent classes, in the order of `counts`: `yes: 9, no: 2`."""
    labels = [label for label, count in counts.items() if count]
    frequent_labels = sorted(labels, key=lambda label: -counts[label])[:_MAX_LISTED_CLASSES]
    parts = [f"{label}: {format_amount(counts[label])}" for label in labels if label in frequent_labels]
    if other_count := sum(counts[label] for label in labels if label not in frequent_labels):
        parts.append(f"others: {format_amount(other_count)}")
    return ", ".join(parts)


def format_example_total(counts: Counts, is_weighted: bool) -> str:
    """Return the total of `counts`: `9 examples` or `weight 4.5`."""
    total = sum(counts.values())
    if is_weighted:
        return f"weight {format_amount(total)}"
    return f"{format_amount(total)} {'example' if total == 1 else 'examples'}"


def format_leaf_examples(label: str, counts: Counts, is_weighted: bool) -> str:
    """Return the total of `counts` if all have the class `label`, and otherwise the counts by class."""
    is_pure = counts.get(label, 0) == sum(counts.values())
    return format_example_total(counts, is_weighted) if is_pure else format_class_counts(counts)


def _prettify(source_text: str) -> str:
    """Return `source_text` with mathematical symbols, and quotes only where a comma or whitespace needs them."""

    def replace_token(match: re.Match[str]) -> str:
        if match[0] in _MATH_SYMBOLS:
            return _MATH_SYMBOLS[match[0]]
        text = escape_control_characters(unquote(match[0]))
        return text if text and text == text.strip() and "," not in text else f'"{text}"'

    return re.sub("|".join([_QUOTED_STRING, *_MATH_SYMBOLS]), replace_token, source_text)
