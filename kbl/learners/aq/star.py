"""The star of an example: the maximally general complexes that cover it and no negative example.

After R. S. Michalski, "On the quasi-minimal solution of the general covering problem" (1969).
"""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from kbl.learners.aq.extension_against import extend_against_complex, extend_against_example
from kbl.learners.aq.lef import ComplexRanker
from kbl.learners.covering.bitsets import Bitset, find_lowest_bit
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace, find_possibly_covered
from kbl.support.errors import LimitError

MAX_STAR_SIZE = 2000

# The work budget's charge for creating, ranking and comparing one complex.
_STEPS_PER_COMPLEX = 3_000
_STEPS_PER_COMPARISON = 50
_STEPS_PER_UNWEIGHTED_EXAMPLE = 0.2
_STEPS_PER_WEIGHTED_EXAMPLE = 1
_STEPS_PER_CODE = 0.25


@dataclass(frozen=True, kw_only=True)
class StarLimits:
    """The bounds on a star. None means unbounded."""

    maxstar: int | None = None  # the beam width
    max_selectors: int | None = None


@dataclass(frozen=True)
class Star:
    complexes: list[EncodedComplex]  # the best first; empty if all exceed `max_selectors`
    is_truncated: bool  # whether `maxstar` discarded a complex


class Specialisation(NamedTuple):
    """One step in the growth of a star."""

    excluded: int | EncodedComplex  # a negative example, or a complex of another class
    selectors: list[EncodedComplex]  # the extension of the seed against it
    candidates: list[EncodedComplex]  # the distinct products, and the complexes that already excluded it
    complexes: list[EncodedComplex]  # the candidates that stay in the star


type SpecialisationCallback = Callable[[Specialisation], None]


def generate_star(
    space: ExampleSpace,
    seed: int,
    negatives: Bitset,
    rank_complexes: ComplexRanker,
    limits: StarLimits,
    *,
    disjoint_from: Sequence[EncodedComplex] = (),
    on_specialise: SpecialisationCallback | None = None,
) -> Star:
    """Return the bounded star of `seed`. Its complexes cover no negative and intersect none of `disjoint_from`.

    A negative that no selector can separate from the seed is skipped.
    """
    star = _PartialStar(space, seed, rank_complexes, limits, on_specialise)
    for other in disjoint_from:
        star.specialise(other, star.mark_intersecting(other), extend_against_complex(space, seed, other))
    for negative in star.iter_covered(negatives):
        star.specialise(negative, star.mark_covering(negative), extend_against_example(space, seed, negative))
    return Star(list(rank_complexes(star.complexes)), star.is_truncated)


class _PartialStar:
    """The star of `seed` against the negatives processed so far. It starts as the complex that covers everything."""

    def __init__(
        self,
        space: ExampleSpace,
        seed: int,
        rank_complexes: ComplexRanker,
        limits: StarLimits,
        on_specialise: SpecialisationCallback | None,
    ) -> None:
        self.space = space
        self.seed = seed
        self.rank_complexes = rank_complexes
        self.limits = limits
        self.on_specialise = on_specialise
        self.complexes = [space.universal_complex]
        self.is_truncated = False

    def specialise(
        self, excluded: int | EncodedComplex, is_inconsistent: list[bool], selectors: list[EncodedComplex]
    ) -> None:
        """Replace each inconsistent complex by its conjunction with each of `selectors`, and prune the result."""
        if not selectors or not any(is_inconsistent):
            return
        candidates = _remove_duplicates(self._multiply(is_inconsistent, selectors))
        self.complexes = self._select_best_maximal(self._remove_too_long(candidates))
        if self.on_specialise:
            self.on_specialise(Specialisation(excluded, selectors, candidates, self.complexes))
        if len(self.complexes) > MAX_STAR_SIZE:
            raise LimitError(
                f"the star of {self.space.examples.get_row_name(self.seed)} has more than {MAX_STAR_SIZE:,} complexes",
                hint="set a lower maxstar, such as maxstar=10",
            )

    def iter_covered(self, negatives: Bitset) -> Iterator[int]:
        """Yield each of `negatives`, in row order, that the star still covers when the iteration reaches it."""
        remaining = negatives & find_possibly_covered(self.complexes)
        while remaining:
            negative = find_lowest_bit(remaining)
            yield negative
            remaining ^= 1 << negative
            remaining &= find_possibly_covered(self.complexes)

    def mark_covering(self, row: int) -> list[bool]:
        """Return whether each complex covers the example `row`."""
        row_bit = 1 << row
        return [bool(complex_.possibly_covered & row_bit) for complex_ in self.complexes]

    def mark_intersecting(self, other: EncodedComplex) -> list[bool]:
        """Return whether each complex shares a case, observed or not, with `other`."""
        tested_attributes = self.space.list_tested_attributes(other)
        conjunctions = (complex_ & other for complex_ in self.complexes)
        return [
            all(self.space.get_allowed_codes(conjunction, index) for index in tested_attributes)
            for conjunction in conjunctions
        ]

    def _multiply(self, is_inconsistent: list[bool], selectors: list[EncodedComplex]) -> list[EncodedComplex]:
        products = []
        for complex_, needs_selector in zip(self.complexes, is_inconsistent):
            if needs_selector:
                products += [complex_ & selector for selector in selectors]
            else:
                products.append(complex_)
        self.space.budget.add_steps(len(products) * _estimate_steps_per_complex(self.space, len(self.complexes)))
        return products

    def _remove_too_long(self, candidates: list[EncodedComplex]) -> list[EncodedComplex]:
        limit = self.limits.max_selectors
        if limit is None:
            return candidates
        return [complex_ for complex_ in candidates if len(self.space.list_tested_attributes(complex_)) <= limit]

    def _select_best_maximal(self, candidates: list[EncodedComplex]) -> list[EncodedComplex]:
        """Return the best `maxstar` of the maximally general `candidates`, in their original order."""
        maxstar = self.limits.maxstar
        if maxstar is None or len(candidates) <= maxstar:
            return list(islice(iter_maximal(candidates, candidates), MAX_STAR_SIZE + 1))
        best = list(islice(iter_maximal(self.rank_complexes(candidates), candidates), maxstar + 1))
        if len(best) > maxstar:
            self.is_truncated = True
        retained = {complex_.allowed_values for complex_ in best[:maxstar]}
        return [complex_ for complex_ in candidates if complex_.allowed_values in retained]


def _remove_duplicates(complexes: Iterable[EncodedComplex]) -> list[EncodedComplex]:
    return list({complex_.allowed_values: complex_ for complex_ in complexes}.values())


def iter_maximal(complexes: Iterable[EncodedComplex], others: list[EncodedComplex]) -> Iterator[EncodedComplex]:
    """Yield the `complexes` that none of `others` strictly subsumes.

    A subsuming complex covers at least as many examples, so only that prefix of the sorted `others` is compared.
    """
    by_coverage = sorted(((other.covered.bit_count(), other.allowed_values) for other in others), reverse=True)
    negated_counts = [-count for count, _ in by_coverage]
    for complex_ in complexes:
        values = complex_.allowed_values
        larger = by_coverage[: bisect_right(negated_counts, -complex_.covered.bit_count())]
        if not any(values & other_values == values and values != other_values for _, other_values in larger):
            yield complex_


def _estimate_steps_per_complex(space: ExampleSpace, star_size: int) -> float:
    is_weighted = space.examples.weights is not None
    steps_per_example = _STEPS_PER_WEIGHTED_EXAMPLE if is_weighted else _STEPS_PER_UNWEIGHTED_EXAMPLE
    return (
        _STEPS_PER_COMPLEX
        + _STEPS_PER_COMPARISON * star_size
        + steps_per_example * len(space.examples)
        + _STEPS_PER_CODE * space.universal_complex.allowed_values.bit_length()
    )
