"""The constant limits around a formula, as in `min(max(2 * x + 1, 0), 10)`."""

from typing import NamedTuple

from kbl.model.formulas import Formula

_PHRASE_BY_OPERATOR = frozendict(max="at least", min="at most")


class Clamp(NamedTuple):
    inner: Formula
    limits: tuple[str, ...]  # in the order in which they apply, such as "at least 0"


def split_clamp(formula: Formula) -> Clamp:
    """Return the formula inside any outer `min` and `max` with a constant, and those limits."""
    if formula.operator in _PHRASE_BY_OPERATOR and len(formula.operands) == 2:
        parts = [part if isinstance(part, Formula) else Formula("", (part,)) for part in formula.operands]
        for variable, limit in (parts, parts[::-1]):
            if any(variable.iter_attributes()) and not any(limit.iter_attributes()):
                inner, limits = split_clamp(variable)
                return Clamp(inner, (*limits, f"{_PHRASE_BY_OPERATOR[formula.operator]} {limit}"))
    return Clamp(formula, ())
