"""The lexicographic evaluation function (LEF), which ranks the complexes of a star."""

import math
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from kbl.learners.covering.bitsets import Bitset
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.support.errors import KblError, make_unknown_name_error

type ComplexRanker = Callable[[Sequence[EncodedComplex]], Iterator[EncodedComplex]]  # yields the best first

CRITERION_NAMES = ("new", "total", "selectors", "cost")

_DEFAULT_ATTRIBUTE_COST = 1.0
_ROUNDING_TOLERANCE = 1e-9
_ENTRY_SEPARATOR = re.compile(r"[+,;]")
_NAME_AND_NUMBER = re.compile(r"(.+?)\s*[:=]\s*(\d+\.?\d*|\.\d+)")


class Criterion(NamedTuple):
    name: str
    tolerance: float = 0.0  # the fraction of the range from best to worst within which scores tie


_DEFAULT_CRITERIA = (Criterion("new"), Criterion("selectors"))
_DEFAULT_CRITERIA_WITH_COSTS = (Criterion("new"), Criterion("cost"), Criterion("selectors"))


@dataclass(frozen=True)
class Lef:
    """An ordered list of criteria. Each passes the complexes that tie for best to the next."""

    criteria: tuple[Criterion, ...] = _DEFAULT_CRITERIA
    attribute_costs: Mapping[str, float] = frozendict()

    @classmethod
    def parse(cls, criteria_text: str, costs_text: str, attribute_names: Collection[str]) -> Lef:
        """Parse the options `lef`, such as `new:0.2+cost`, and `costs`, such as `xray:5+esr:2`."""
        criteria = tuple(Criterion(*entry) for entry in _parse_entries(criteria_text, "lef", default=0.0, maximum=1.0))
        attribute_costs = frozendict(_parse_entries(costs_text, "costs", default=None, maximum=math.inf))
        for criterion in criteria:
            if criterion.name not in CRITERION_NAMES:
                raise make_unknown_name_error("criterion", criterion.name, CRITERION_NAMES)
        for name in attribute_costs:
            if name not in attribute_names:
                raise make_unknown_name_error("attribute", name, attribute_names)
        if not criteria:
            criteria = _DEFAULT_CRITERIA_WITH_COSTS if costs_text else _DEFAULT_CRITERIA
        return cls(criteria, attribute_costs)

    def make_ranker(self, space: ExampleSpace, positives: Bitset, uncovered: Bitset) -> ComplexRanker:
        """Return the ranking for one step of the covering loop. Remaining ties go to the earlier complex."""
        costs = [self.attribute_costs.get(attribute.name, _DEFAULT_ATTRIBUTE_COST) for attribute in space.attributes]
        scorers: dict[str, Callable[[EncodedComplex], float]] = {  # a lower score is better
            "new": lambda complex_: -space.sum_weights(complex_.covered & uncovered),
            "total": lambda complex_: -space.sum_weights(complex_.covered & positives),
            "selectors": lambda complex_: len(space.list_tested_attributes(complex_)),
            "cost": lambda complex_: sum(costs[index] for index in space.list_tested_attributes(complex_)),
        }
        primary, *tie_breakers = self.criteria

        def rank_complexes(complexes: Sequence[EncodedComplex]) -> Iterator[EncodedComplex]:
            # With tolerances the LEF is a filter and not a sort key, so it is applied again for each rank.
            primary_scores = list(map(scorers[primary.name], complexes))
            get_score = cache(lambda name, index: scorers[name](complexes[index]))
            remaining = sorted(range(len(complexes)), key=primary_scores.__getitem__)
            while remaining:
                cutoff = _compute_cutoff(primary_scores[remaining[0]], primary_scores[remaining[-1]], primary.tolerance)
                tied = remaining[: bisect_right(remaining, cutoff, key=primary_scores.__getitem__)]
                for name, tolerance in tie_breakers:
                    if len(tied) == 1:
                        break
                    scores = [get_score(name, index) for index in tied]
                    cutoff = _compute_cutoff(min(scores), max(scores), tolerance)
                    tied = [index for index, score in zip(tied, scores) if score <= cutoff]
                best_index = min(tied)
                remaining.remove(best_index)
                yield complexes[best_index]

        return rank_complexes


def _compute_cutoff(best_score: float, worst_score: float, tolerance: float) -> float:
    """Return the highest score that ties with `best_score`."""
    return best_score + tolerance * (worst_score - best_score) + _ROUNDING_TOLERANCE


def _parse_entries(
    text: str, option_name: str, *, default: float | None, maximum: float
) -> Iterator[tuple[str, float]]:
    """Yield each `name:number` of `text`. The number may be omitted unless `default` is None."""
    for entry in map(str.strip, _ENTRY_SEPARATOR.split(text)):
        if not entry:
            continue
        if match := _NAME_AND_NUMBER.fullmatch(entry):
            name, number = match.groups()
            if float(number) > maximum:
                raise KblError(f"option {option_name} takes numbers from 0 to {maximum:g}, got {number}")
            yield name, float(number)
        elif default is not None:
            yield entry, default
        else:
            raise KblError(
                f"cannot parse {entry!r} in option {option_name}", hint="expected name:number, as in xray:5+esr:2"
            )
