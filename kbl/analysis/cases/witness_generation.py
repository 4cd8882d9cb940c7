"""Generation of synthetic cases in boxes, and their verification by computing the derived attributes."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, partial

import numpy as np

from kbl.analysis.cases.dimensions import Dimension
from kbl.analysis.cases.observed_cases import get_column_or_unknown, get_feasible_mask
from kbl.analysis.cases.space import Box, get_attribute_key
from kbl.analysis.cases.universe import Universe
from kbl.analysis.cases.witnesses import Witness
from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Kind
from kbl.model.columns import Array, Column, Mask
from kbl.model.tables import Table
from kbl.support.errors import KblError

type CaseColumns = Mapping[str, Array]  # synthetic cases, as the column data of each observed attribute
type ClaimVerifier = Callable[[KnowledgeBase, Array], Mask]  # whether case `i` demonstrates claim `claim_indices[i]`

_MAX_SAMPLES_PER_WITNESS = 4_000
_MAX_SAMPLED_CELLS = 2_000_000  # for all witnesses together
_MAX_SAMPLED_CELLS_WITH_CLAUSES = 20_000  # proving clauses is much slower than evaluating formulas
_MAX_CANDIDATE_VALUES = 200  # from the segments, and again from the examples

# Round candidate values have two significant digits, and a magnitude near that of the other candidates.
_MANTISSAS = range(10, 100)
_EXPONENT_MARGIN = 2
_MIN_MAGNITUDE = 1e-9
_MAX_MAGNITUDE = 1e15
_NEGATIVE_STRIDE = 10  # every tenth round value is also tried with a minus sign
# The magnitudes of the round offsets from a date, in days, and from a timestamp, in seconds.
_OFFSET_MAGNITUDES = frozendict({Kind.DATE: [10.0], Kind.TIMESTAMP: [100.0, 1e5]})


def generate_witnesses(universe: Universe, boxes: Sequence[Box], verify_claims: ClaimVerifier) -> list[Witness]:
    """Return a witness for each box. It is `real` if it passes `verify_claims` with its derived values computed."""
    if not boxes:
        return []
    typical_cases = choose_typical_cases(universe, boxes)
    verified = _find_verified_witnesses(universe, typical_cases, np.arange(len(boxes)), verify_claims)
    unverified = [index for index in range(len(boxes)) if index not in verified]
    if unverified and universe.independent_inputs:
        sample_count = get_sample_count(universe, len(unverified))
        claim_indices = np.repeat(unverified, sample_count)
        sampled_cases = {name: values[claim_indices] for name, values in typical_cases.items()}
        for name, is_varied in _iter_variation_masks(universe, sample_count):
            values = sample_values(universe, name, [boxes[index] for index in unverified], sample_count)
            sampled_cases[name] = np.where(np.tile(is_varied, len(unverified)), values, sampled_cases[name])
        verified |= _find_verified_witnesses(universe, sampled_cases, claim_indices, verify_claims)
    assumed_columns = _make_assumed_columns(universe, typical_cases, boxes)
    return [
        verified[index] if index in verified else Witness(assumed_columns, index, is_real=False)
        for index in range(len(boxes))
    ]


def _iter_variation_masks(universe: Universe, sample_count: int) -> Iterator[tuple[str, Mask]]:
    """Yield each input with the samples that vary it. The first samples vary one input each, to stay near typical."""
    indices = np.arange(sample_count)
    varies_all = indices >= sample_count * universe.single_variation_fraction
    for position, name in enumerate(universe.independent_inputs):
        yield name, varies_all | (indices % len(universe.independent_inputs) == position)


def choose_typical_cases(universe: Universe, boxes: Sequence[Box]) -> CaseColumns:
    """Return a case for each box, with the values that are nearest to the medians of the examples."""
    return {
        name: _choose_typical_values(universe, dimension, boxes)
        for name, dimension in universe.observed_dimensions.items()
    }


def get_sample_count(universe: Universe, witness_count: int) -> int:
    """Return the number of random cases to try for each of `witness_count` witnesses."""
    has_only_formulas = all(attribute.formula for attribute in universe.derived_attributes)
    cell_limit = _MAX_SAMPLED_CELLS if has_only_formulas else _MAX_SAMPLED_CELLS_WITH_CLAUSES
    return min(_MAX_SAMPLES_PER_WITNESS, cell_limit // (witness_count * len(universe.observed_dimensions)) + 1)


def get_witness_columns(universe: Universe, cases: KnowledgeBase) -> dict[str, Column]:
    """Return the observed columns of synthetic `cases`, and their computed derived columns."""
    columns = {name: cases.table[name] for name in universe.observed_dimensions}
    return columns | {attribute.name: cases.get_column(attribute) for attribute in universe.derived_attributes}


def make_synthetic_knowledge(universe: Universe, cases: CaseColumns, rows: Array) -> KnowledgeBase:
    """Return the knowledge base with `rows` of `cases` as its examples. Their keys occur in no fact."""
    kb = universe.kb
    columns = {
        name: dimension.make_column(cases[name][rows]) for name, dimension in universe.observed_dimensions.items()
    }
    if kb.target is not None:
        columns[kb.target.name] = Column.make_unknown(kb.target, len(rows))
    return kb.with_cases(Table(columns, len(rows), np.array([f"made-up case {row}" for row in rows], object)))


def get_passing_mask(cases: KnowledgeBase, predicate: Callable[[KnowledgeBase], Mask]) -> Mask:
    """Return the feasible cases that satisfy `predicate`. None does if the theory derives an invalid value."""
    try:
        return get_feasible_mask(cases) & predicate(cases)
    except KblError:
        return np.zeros(len(cases.table), bool)


def get_example_values(universe: Universe, dimension: Dimension) -> Array:
    """Return the known values of the examples in `dimension`, sorted."""
    column = get_column_or_unknown(universe.kb, dimension.attribute)
    return np.sort(column.data[column.known])


def generate_candidate_values(universe: Universe, dimension: Dimension, origin: float) -> Array:
    """Return ordinary values to try: the nearest to `origin` in each segment, example values, and round numbers."""
    segment_count = min(dimension.ordinary_mask.bit_length(), _MAX_CANDIDATE_VALUES)
    values = [dimension.find_nearest_value(1 << segment, origin) for segment in range(segment_count)]
    if dimension.attribute.numeric:
        example_values = get_example_values(universe, dimension)
        values += example_values[:: len(example_values) // _MAX_CANDIDATE_VALUES + 1].tolist()
        values += _generate_round_numbers(values)
        if (magnitudes := _OFFSET_MAGNITUDES.get(dimension.attribute.kind)) and len(example_values):
            # Round numbers are years apart near the present, so no difference of two of them is small.
            offsets = _generate_round_numbers(magnitudes)
            for anchor in example_values[[0, len(example_values) // 2]].tolist():  # the earliest and the median
                values += [*(anchor - offset, anchor + offset) for offset in offsets]
    values = [value for value in values if dimension.ordinary_mask >> dimension.find_segment(value) & 1]
    if dimension.attribute.kind is not Kind.NUMBER:
        values = [value for value in values if not value % 1]
    return np.unique(values)


def _generate_round_numbers(values: list[float]) -> list[float]:
    """Return 0 and numbers with two significant digits that span the magnitudes of `values`."""
    magnitudes = [abs(value) for value in values if _MIN_MAGNITUDE < abs(value) < _MAX_MAGNITUDE]
    exponents = [math.floor(math.log10(magnitude)) for magnitude in magnitudes] or [0]
    positives = [
        float(f"{mantissa}e{exponent}")
        for exponent in range(min(exponents) - _EXPONENT_MARGIN, max(exponents) + _EXPONENT_MARGIN)
        for mantissa in _MANTISSAS
    ]
    return [0, *positives, *(-number for number in positives[::_NEGATIVE_STRIDE])]


def _find_verified_witnesses(
    universe: Universe, cases: CaseColumns, claim_indices: Array, verify_claims: ClaimVerifier
) -> dict[int, Witness]:
    """Return, by claim index, the first of `cases` that demonstrates each claim."""

    def filter_verified(rows: Array) -> Array:
        kb = make_synthetic_knowledge(universe, cases, rows)
        return rows[get_passing_mask(kb, lambda synthetic_kb: verify_claims(synthetic_kb, claim_indices[rows]))]

    verified_rows = filter_verified(np.arange(len(claim_indices)))
    first_rows = verified_rows[np.unique(claim_indices[verified_rows], return_index=True)[1]]
    # A relational clause could read the other synthetic cases, so each case is verified again in isolation.
    batches = map(filter_verified, first_rows[:, None]) if universe.is_relational else [first_rows]
    witnesses: dict[int, Witness] = {}
    for batch in batches:
        columns = get_witness_columns(universe, make_synthetic_knowledge(universe, cases, batch))
        witnesses |= {int(claim_indices[row]): Witness(columns, index) for index, row in enumerate(batch)}
    return witnesses


def _make_assumed_columns(universe: Universe, cases: CaseColumns, boxes: Sequence[Box]) -> dict[str, Column]:
    """Return the columns of `cases`, with derived values that are taken from `boxes` instead of computed."""
    columns = {name: dimension.make_column(cases[name]) for name, dimension in universe.observed_dimensions.items()}
    for attribute in universe.derived_attributes:
        dimension = universe.space.axes[get_attribute_key(attribute)].dimension
        columns[attribute.name] = dimension.make_column(_choose_typical_values(universe, dimension, boxes))
    return columns


def get_masks(universe: Universe, dimension: Dimension, boxes: Sequence[Box]) -> list[int]:
    """Return the mask of each box in `dimension`, or the ordinary values if the dimension has no axis."""
    axis = universe.space.axes.get(get_attribute_key(dimension.attribute))
    return [axis.get_mask(box) if axis else dimension.ordinary_mask for box in boxes]


def _choose_typical_values(universe: Universe, dimension: Dimension, boxes: Sequence[Box]) -> Array:
    """Return the value of each box that is nearest to the median of the examples."""
    example_values = get_example_values(universe, dimension) if dimension.attribute.numeric else np.zeros(0)
    median = float(example_values[len(example_values) // 2]) if len(example_values) else 0
    typical_value = dimension.find_nearest_value(dimension.ordinary_mask, median)
    find_nearest = cache(partial(dimension.find_nearest_value, value=typical_value))
    return np.array([find_nearest(mask) for mask in get_masks(universe, dimension, boxes)])


def sample_values(universe: Universe, name: str, boxes: Sequence[Box], sample_count: int) -> Array:
    """Return `sample_count` values of attribute `name` for each box; the first half prefers the examples' range."""
    dimension = universe.observed_dimensions[name]
    rng = np.random.default_rng(universe.independent_inputs.index(name))
    candidates = generate_candidate_values(universe, dimension, origin=1)
    segments = [dimension.find_segment(value) for value in candidates.tolist()]
    example_values = get_example_values(universe, dimension)
    if len(example_values):
        is_typical = (candidates >= example_values[0]) & (candidates <= example_values[-1])
    else:
        is_typical = candidates > 0
    typical_count = sample_count // 2

    @cache
    def sample_mask(mask: int) -> Array:
        is_allowed = np.array([mask >> segment & 1 for segment in segments], bool)
        allowed = candidates[is_allowed] if is_allowed.any() else [dimension.find_nearest_value(mask, 0)]
        typical = candidates[is_allowed & is_typical] if (is_allowed & is_typical).any() else allowed
        return np.concatenate([rng.choice(typical, typical_count), rng.choice(allowed, sample_count - typical_count)])

    return np.concatenate([sample_mask(mask) for mask in get_masks(universe, dimension, boxes)])
