"""How much the models of the folds differ: in their answers, and in their conditions."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median_low
from typing import Any

import numpy as np

from kbl.model.columns import Array
from kbl.model.protocols import SupportsSelectors
from kbl.model.results import Result
from kbl.model.selectors import Among, Between, Selector

_MAX_MODEL_SIZE = 2_000  # a larger model tests nearly everything, and nobody reads its conditions
_MAX_RECURRING_CONDITIONS = 20


@dataclass(frozen=True)
class RecurringCondition:
    """A condition that the models of several folds have. Bounds on one side of a number count as one condition."""

    selector: Selector  # with the median bound
    fold_count: int
    bound_range: tuple[float, float] | None = None  # the least and the greatest bound, if they differ

    def __str__(self) -> str:
        if self.bound_range is None:
            return str(self.selector)
        low, high = map(self.selector.attribute.format_value, self.bound_range)
        return f"{self.selector} (bound from {low} to {high})"

    def to_dict(self) -> dict[str, Any]:
        bounds = self.bound_range and list(map(self.selector.attribute.to_json_value, self.bound_range))
        return {"condition": str(self.selector), "folds": self.fold_count, "bound_range": bounds}


def compute_stability(answers: Array, fold_indices: Array, weights: Array, is_time_split: bool) -> float:
    """Return how often another fold's model agrees with the model that was tested on an example.

    `answers` has a row for each fold's model and a column for each example, which is in the fold of `fold_indices`.
    Two models that both learned from an example are never paired, since memorising it would make them agree.
    If `is_time_split`, only the models of earlier folds count, since they have not seen the example either.
    """
    held_out_answers = answers[fold_indices, np.arange(len(fold_indices))]
    model_indices = np.arange(len(answers))[:, None]
    is_paired = model_indices < fold_indices if is_time_split else model_indices != fold_indices
    return float(np.average(answers == held_out_answers, weights=is_paired * weights))


def list_conditions(result: Result) -> tuple[Selector, ...]:
    """Return the distinct conditions of `result`. An interval gives one for each bound."""
    if not isinstance(result, SupportsSelectors) or result.size > _MAX_MODEL_SIZE:
        return ()
    return tuple(dict.fromkeys([*_split_bounds(selector) for selector in result.iter_selectors()]))


def find_recurring_conditions(conditions_by_fold: Sequence[Sequence[Selector]]) -> tuple[RecurringCondition, ...]:
    """Return the conditions that occur in at least two folds, the most frequent first."""
    occurrences: defaultdict[Hashable, list[tuple[int, Selector]]] = defaultdict(list)
    for fold_index, conditions in enumerate(conditions_by_fold):
        for selector in conditions:
            occurrences[_get_condition_key(selector)].append((fold_index, selector))
    summaries = sorted(map(_summarize_occurrences, occurrences.values()), key=lambda summary: -summary.fold_count)
    return tuple(summary for summary in summaries[:_MAX_RECURRING_CONDITIONS] if summary.fold_count > 1)


def _split_bounds(selector: Selector) -> Iterator[Selector]:
    if isinstance(selector, Between) and selector.size == 2 and selector.low < selector.high:
        yield Between(selector.attribute, low=selector.low, low_closed=selector.low_closed)
        yield Between(selector.attribute, high=selector.high, high_closed=selector.high_closed)
    else:
        yield selector


def _get_bound(selector: Selector) -> float | None:
    """Return the bound of a selector that has exactly one."""
    if isinstance(selector, Between) and selector.size == 1:
        return next(iter(selector.get_bounds().values()))
    return None


def _get_condition_key(selector: Selector) -> Hashable:
    # Learners name the attributes that they invent, so in two folds one name may have two formulas.
    formula = str(selector.attribute.formula)
    if isinstance(selector, Between) and (bound := _get_bound(selector)) is not None:
        return selector.attribute.name, formula, bound == selector.low
    if isinstance(selector, Among):  # formatting its values would cost more than the rest of a fold's scoring
        return selector.attribute.name, formula, selector.values, selector.negated, selector.unknown
    return str(selector), formula


def _summarize_occurrences(occurrences: Sequence[tuple[int, Selector]]) -> RecurringCondition:
    fold_count = len({fold_index for fold_index, _ in occurrences})
    bounds = [bound for _, selector in occurrences if (bound := _get_bound(selector)) is not None]
    if len(set(bounds)) < 2:
        return RecurringCondition(occurrences[0][1], fold_count)
    _, median_selector = occurrences[bounds.index(median_low(bounds))]
    return RecurringCondition(median_selector, fold_count, (min(bounds), max(bounds)))
