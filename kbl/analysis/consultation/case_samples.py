"""A sample of likely cases, by which questions are ranked."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from kbl.analysis.cases.dimensions import Dimension, NumericDimension
from kbl.analysis.cases.observed_cases import get_column_or_unknown
from kbl.analysis.cases.space import Axis, get_attribute_key
from kbl.analysis.consultation.remaining_cases import RuleSpace
from kbl.learners.covering.bitsets import convert_bitset_to_mask
from kbl.model.columns import Array, Mask
from kbl.model.histograms import Histogram, IntervalBins, ValueBins

_SAMPLE_SIZE = 2_000
_MIN_WEIGHT = 1e-9  # of a case or a segment, so that no total is 0


@dataclass(frozen=True)
class CaseSample:
    segments: dict[Axis, Array]  # of each case, on each axis that the rules test
    weights: Array


def draw_sample(rule_space: RuleSpace) -> CaseSample:
    """Return some of the examples or, without any, cases that follow the counts and histograms of the rule set."""
    space = rule_space.universe.space
    axes = [space.axes[get_attribute_key(attribute)] for attribute in rule_space.rules.tested_attributes]
    rng = np.random.default_rng(0)
    kb = rule_space.universe.kb
    if not len(kb.table):
        return _draw_from_rules(rule_space, axes, rng)
    rows = rng.permutation(len(kb.table))[:_SAMPLE_SIZE]
    segments = {
        axis: axis.dimension.find_segments(get_column_or_unknown(kb, axis.dimension.attribute).take(rows))
        for axis in axes
    }
    weights = np.ones(len(rows)) if kb.table.weights is None else kb.table.weights[rows].clip(_MIN_WEIGHT)
    return CaseSample(segments, weights)


def to_flags(dimension: Dimension, mask: int) -> Mask:
    """Return `mask` as an array with an element for each segment of `dimension`."""
    return convert_bitset_to_mask(mask, dimension.full_mask.bit_length())


def _draw_from_rules(rule_space: RuleSpace, axes: list[Axis], rng: np.random.Generator) -> CaseSample:
    """Return cases in which each rule weighs as its training examples plus one, and attributes are independent."""
    rules = rule_space.rules
    outcome_counts = [*(rule.counts for rule in rules.rules), rules.default_counts]
    rule_weights = np.array([sum(counts.values()) + 1 for counts in outcome_counts])
    drawn_rules = rng.choice(len(rule_weights), _SAMPLE_SIZE, p=rule_weights / rule_weights.sum())
    histograms = dict(rules.provenance.histograms) if rules.provenance else {}
    segments = {}
    for axis in axes:
        segment_weights = _estimate_segment_weights(axis.dimension, histograms.get(axis.dimension.attribute.name))
        masks = np.array([axis.get_mask(box) for box in rule_space.rule_list.boxes], object)[drawn_rules]
        segments[axis] = np.zeros(_SAMPLE_SIZE, int)
        for mask in dict.fromkeys(masks):
            rows = np.flatnonzero(masks == mask)
            weights = segment_weights * to_flags(axis.dimension, mask or axis.dimension.full_mask)
            segments[axis][rows] = rng.choice(len(weights), len(rows), p=weights / weights.sum())
    deciding_rules = _find_deciding_rules(rule_space, segments)  # an earlier rule may take a case from its own
    return CaseSample(segments, rule_weights[deciding_rules] / np.bincount(deciding_rules)[deciding_rules])


def _estimate_segment_weights(dimension: Dimension, histogram_text: str | None) -> Array:
    """Return the training weight of each segment plus one for each ordinary segment."""
    weights = to_flags(dimension, dimension.ordinary_mask) + _MIN_WEIGHT
    if histogram_text is None:
        return weights
    histogram = Histogram.parse(histogram_text)
    *known_counts, unknown_count = histogram.counts
    weights[-1] += unknown_count
    match histogram.bins, dimension:
        case IntervalBins(cuts), NumericDimension() if cuts:
            cumulative_counts = np.interp(dimension.starts[1:-1], cuts, np.cumsum(known_counts[:-1]))
            weights[:-1] += np.diff([0, *cumulative_counts, sum(known_counts)]).clip(0)
        case ValueBins() as bins, _ if not dimension.attribute.numeric:
            bin_counts = [*known_counts[:-1], 0]  # the last bin has all the rare values
            value_counts = [bin_counts[bins.find_bin(value)] for value in dimension.attribute.values]
            weights[: len(value_counts)] += value_counts
            weights[len(value_counts) : -1] += max(0, sum(known_counts) - sum(value_counts))  # the unlisted values
    return weights


def _find_deciding_rules(rule_space: RuleSpace, segments: dict[Axis, Array]) -> Array:
    """Return the index of the first rule that covers each case."""
    space = rule_space.universe.space
    deciding_rules = np.zeros(_SAMPLE_SIZE, int)
    evaluate_test = cache(lambda axis, mask: to_flags(axis.dimension, mask)[segments[axis]])
    for index, box in reversed(list(enumerate(rule_space.rule_list.boxes))):
        is_covered = np.ones(_SAMPLE_SIZE, bool)
        for axis in space.iter_axes(space.get_nonempty_axes(space.full_box ^ box)):
            is_covered &= evaluate_test(axis, axis.get_mask(box))
        deciding_rules[is_covered] = index
    return deciding_rules
