"""The aggregates of `aggregate_all`, as functions from the solutions of a goal to one term."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from kbl.logic.arithmetic import QUOTED_TERM_WIDTH, apply_operator
from kbl.logic.temporal import parse_temporal_atom
from kbl.logic.term_order import make_sort_key
from kbl.model.attributes import Kind
from kbl.model.terms import Struct, Term, as_goal, format_term_truncated, make_list
from kbl.support.errors import KblError

type Reducer = Callable[[Sequence[Any]], Term | None]  # None if the aggregate is undefined, so that its goal fails

_EMPTY_DURATION = "0s"


@dataclass(frozen=True)
class Aggregate:
    """A function of the values that `template` takes in the solutions of a goal."""

    name: str
    template: Term
    reduce: Reducer
    is_arithmetic: bool = False  # `template` is evaluated, and a solution in which it is undefined is left out

    @property
    def is_list(self) -> bool:
        return self.name in ("bag", "set")


def parse_aggregate(goal: Struct) -> Aggregate:
    """Return the aggregate of a `findall` or `aggregate_all` goal. Raise KblError if there is no such aggregate."""
    specification = as_goal(goal.args[0])
    match goal.name, specification:
        case "findall", _:
            return Aggregate("bag", goal.args[0], make_list)
        case _, Struct("count", ()):
            return Aggregate("count", "count", len)
        case _, Struct("bag", (template,)):
            return Aggregate("bag", template, make_list)
        case _, Struct("set", (template,)):
            return Aggregate("set", template, make_sorted_set)
        case _, Struct(name, (expression,)) if name in NUMERIC_REDUCERS:
            return Aggregate(name, expression, NUMERIC_REDUCERS[name], is_arithmetic=True)
    text = format_term_truncated(goal.args[0], QUOTED_TERM_WIDTH)
    hint = "use count, sum(X), max(X), min(X), mean(X), bag(X) or set(X)"
    raise KblError(f"{text} is not an aggregate", goal.position, hint)


def make_sorted_set(items: Sequence[Term]) -> Term:
    """Return the list of the distinct items in the standard order."""
    return make_list(sorted(set(items), key=make_sort_key))


def compute_sum(items: Sequence[Any]) -> Term | None:
    """Return the sum of numbers or of durations, from left to right. It is 0 if there are none."""
    return _fold_items("+", _EMPTY_DURATION if items and _is_duration(items[0]) else 0, items)


def compute_extremum(symbol: str, items: Sequence[Term]) -> Term | None:
    """Return the `min` or `max` of the items, or None if there are none."""
    return _fold_items(symbol, items[0], items) if items else None


def _compute_exact_sum(values: Sequence[Any]) -> Term | None:
    """Return the correctly rounded sum, which does not depend on the order of the solutions."""
    value_types = set(map(type, values))
    if value_types <= {int}:
        return compute_sum([sum(values)])
    if value_types <= {int, float}:
        try:
            return compute_sum([math.fsum(values)])
        except OverflowError:
            pass  # the fold reports the limit
    return compute_sum(values)


def _compute_mean(values: Sequence[Term]) -> Term | None:
    total = _compute_exact_sum(values)
    return None if total is None else apply_operator(Struct("/", (0, 0)), total, len(values))


def _fold_items(symbol: str, initial: Any, items: Sequence[Term]) -> Term | None:
    operation = Struct(symbol, (0, 0))  # only the symbol and the arity are read
    result = initial
    for item in items:
        result = apply_operator(operation, result, item)
        if result is None:
            return None
    return result


def _is_duration(term: Term) -> bool:
    quantity = parse_temporal_atom(term) if isinstance(term, str) else None
    return quantity is not None and quantity.kind is Kind.DURATION


NUMERIC_REDUCERS: frozendict[str, Reducer] = frozendict(
    sum=_compute_exact_sum,
    max=partial(compute_extremum, "max"),
    min=partial(compute_extremum, "min"),
    mean=_compute_mean,
)
