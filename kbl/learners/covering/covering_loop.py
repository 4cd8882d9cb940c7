"""The sequential covering loop that AQ, AE, HCV and GS share (Michalski, 1969)."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from kbl.learners.covering.bitsets import Bitset, convert_mask_to_bitset, find_lowest_bit
from kbl.learners.covering.example_space import EncodedComplex, ExampleSpace
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress

type ComplexFinder = Callable[[int, Bitset], EncodedComplex | None]


class Coverage(NamedTuple):
    """AQ15's weights of a complex within a cover."""

    total: float  # t: the weight of the positives that it covers
    unique: float  # u: the weight of the positives that no other complex covers


def build_cover(
    space: ExampleSpace, positives: Bitset, find_complex: ComplexFinder, first_seed: int | None = None
) -> list[EncodedComplex]:
    """Return a cover: complexes whose disjunction includes `positives`.

    `find_complex(seed, uncovered)` returns a complex that covers at least one uncovered example. If it returns None,
    the seed stays outside the cover.
    """
    cover = []
    uncovered = positives
    space.budget.start_class(positives.bit_count())
    while uncovered:
        seed = _select_seed(uncovered, first_seed)
        _report_status(space, seed)
        best_complex = find_complex(seed, uncovered)
        if best_complex is None:
            processed = 1 << seed
        else:
            cover.append(best_complex)
            processed = uncovered & best_complex.covered
        uncovered ^= processed
        space.budget.add_covered(processed.bit_count())
    return remove_redundant_complexes(space, cover, positives)


def remove_redundant_complexes(
    space: ExampleSpace, cover: Sequence[EncodedComplex], positives: Bitset
) -> list[EncodedComplex]:
    """Return `cover` without the complexes whose positives the others cover. The smallest are removed first."""
    cover_counts = _count_covering_complexes(space, cover)
    retained = dict(enumerate(cover))
    for index in sorted(retained, key=lambda index: space.sum_weights(cover[index].covered & positives)):
        is_covered = space.make_row_mask(cover[index].covered & positives)
        if (cover_counts[is_covered] > 1).all():
            cover_counts -= is_covered
            del retained[index]
    return list(retained.values())


def measure_coverage(space: ExampleSpace, cover: Sequence[EncodedComplex], positives: Bitset) -> list[Coverage]:
    """Return the total and unique coverage of each complex in `cover`."""
    covered_once = positives & convert_mask_to_bitset(_count_covering_complexes(space, cover) == 1)
    return [
        Coverage(space.sum_weights(complex_.covered & positives), space.sum_weights(complex_.covered & covered_once))
        for complex_ in cover
    ]


def _select_seed(uncovered: Bitset, first_seed: int | None) -> int:
    """Return `first_seed` while it is uncovered, and otherwise the first uncovered example."""
    if first_seed is not None and (uncovered >> first_seed) & 1:
        return first_seed
    return find_lowest_bit(uncovered)


def _report_status(space: ExampleSpace, seed: int) -> None:
    class_name = space.class_names[space.labels[seed]]
    report_progress(f"covering class {class_name}", space.budget.covered_count, space.budget.positive_count or None)


def _count_covering_complexes(space: ExampleSpace, cover: Iterable[EncodedComplex]) -> Array:
    """Return, for each example, the number of complexes that cover it."""
    counts = np.zeros(len(space.examples), np.int32)
    for complex_ in cover:
        counts += space.make_row_mask(complex_.covered)
    return counts
