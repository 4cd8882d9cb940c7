"""Text formatting that the comparisons share."""

from collections.abc import Iterable, Sequence
from decimal import Decimal
from fractions import Fraction

from kbl.model.literals import format_word

NO_ANSWER = "no answer"
DEFAULT_ITEM_LIMIT = 10  # items of one kind that are printed by default
_MIN_APPROXIMATED_COUNT = 10**12


def format_percent(fraction: float | Fraction | None) -> str:
    """Return `fraction` as a percentage with one decimal, never rounded to 0% or 100%."""
    if fraction is None:
        return "-"
    return f"{float(min(max(fraction, 0.001), 0.999) if 0 < fraction < 1 else fraction):.1%}"


def format_rule_numbers(numbers: tuple[int, ...], limit: int = 8) -> str:
    """Return `rule 2` or `rules 2 and 5`. Any numbers after the first `limit` are only counted."""
    items = [str(number) for number in numbers[:limit]]
    if len(numbers) > limit:
        items.append(f"{len(numbers) - limit:,} more")
    *leading, last = items
    return f"rules {', '.join(leading)} and {last}" if leading else f"rule {last}"


def format_outcome(label: str | None, rule: int | None) -> str:
    """Return `free, by rule 2`, `free, by else` or `no answer`."""
    return NO_ANSWER if label is None else f"{format_word(label)}, by {f'rule {rule}' if rule else 'else'}"


def format_large_count(count: int) -> str:
    """Return `count` with separators, or in scientific notation if it is very large."""
    return f"{count:,}" if count < _MIN_APPROXIMATED_COUNT else f"about {Decimal(count):.1e}".replace("e+", "e")


def format_case_count(count: int) -> str:
    return f"{format_large_count(count)} {'case' if count == 1 else 'cases'}"


def join_paragraphs(paragraphs: Iterable[Sequence[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines)
