"""The order of questions that keeps their expected cost low.

The optimal order is NP-hard to find (Hyafil and Rivest, 1976), so this is a heuristic. A *certificate* of a case is a
set of attributes that settles its label: those of its deciding rule, and one on which each earlier rule of another
label fails. A cheap certificate is found by greedy set cover for each of some sample cases that resemble the answers.
An attribute's score is the odds that a certificate needs it, divided by its cost. A cheaper certificate weighs more.
"""

from collections.abc import Mapping

import numpy as np

from kbl.analysis.cases.space import Axis
from kbl.analysis.consultation.case_samples import draw_sample, to_flags
from kbl.analysis.consultation.remaining_cases import RemainingCases, RuleSpace
from kbl.model.columns import Array, Mask

_DEFAULT_COST = 1.0
_MAX_SAMPLES = 200  # for one question
_MAX_RULES = 1_000  # the later live rules are ignored, which bounds the time
_MAX_CELLS = 2_000_000  # in the array of samples by axes by rules
_MISMATCH_WEIGHT = 0.05  # the factor for each answer that a sample contradicts
_MIN_UNNEEDED_FRACTION = 1e-3  # keeps the odds finite, so that the cheaper of two certain attributes comes first
_MIN_COST = 1e-9  # stands for a cost of 0 in a divisor


class QuestionRanker:
    """Ranks the attributes that the rules of `rule_space` need. `costs` are those of asking, by attribute name."""

    def __init__(self, rule_space: RuleSpace, costs: Mapping[str, float]) -> None:
        self.rule_space = rule_space
        self._costs = costs
        self._sample = draw_sample(rule_space)

    def rank_attributes(self, remaining: RemainingCases) -> list[str]:
        """Return `remaining.open_names`, the best question first. Ties keep the order of declaration."""
        names = remaining.open_names
        axes = [axis for axis in self._sample.segments if remaining.get_missing_inputs(axis)]
        is_input = np.array([[name in remaining.get_missing_inputs(axis) for name in names] for axis in axes])
        costs = np.array([max(self._costs.get(name, _DEFAULT_COST), _MIN_COST) for name in names])
        rule_indices = remaining.live_indices[:_MAX_RULES]
        sample_count = min(_MAX_SAMPLES, _MAX_CELLS // (len(axes) * len(rule_indices)) + 1)
        samples, weights = self._select_samples(remaining, sample_count)
        is_tested, failures = self._evaluate_rules(remaining, axes, rule_indices, samples)
        labels = [repr(self.rule_space.rule_list.labels[index]) for index in rule_indices]
        _, label_codes = np.unique(labels, return_inverse=True)
        axis_costs = np.maximum(is_input @ costs, _MIN_COST)
        is_needed = _find_certificates(is_tested, failures, label_codes, axis_costs) @ is_input
        weights = weights / np.maximum(is_needed @ costs, _MIN_COST)
        needed_weights = weights @ is_needed
        unneeded_weights = weights @ ~is_needed + _MIN_UNNEEDED_FRACTION * weights.sum()
        scores = needed_weights / (unneeded_weights * costs)
        return [names[index] for index in np.argsort(-scores, kind="stable")]

    def _select_samples(self, remaining: RemainingCases, sample_count: int) -> tuple[Array, Array]:
        """Return the indices and weights of the samples that contradict the fewest answers."""
        mismatch_counts = np.zeros(len(self._sample.weights))
        for axis, segments in self._sample.segments.items():
            mismatch_counts += ~to_flags(axis.dimension, axis.get_mask(remaining.box))[segments]
        samples = np.argsort(mismatch_counts, kind="stable")[:sample_count]
        return samples, self._sample.weights[samples] * _MISMATCH_WEIGHT ** (
            mismatch_counts[samples] - mismatch_counts.min()
        )

    def _evaluate_rules(
        self, remaining: RemainingCases, axes: list[Axis], rule_indices: list[int], samples: Array
    ) -> tuple[Mask, Mask]:
        """Return which axes each rule still tests, and by sample, axis and rule, whether that test fails."""
        space = remaining.universe.space
        axis_indices = {axis: index for index, axis in enumerate(axes)}
        is_tested = np.zeros((len(rule_indices), len(axes)), bool)
        failures = np.zeros((len(samples), len(axes), len(rule_indices)), bool)
        failures_by_test: dict[tuple[Axis, int], Mask] = {}
        for position, index in enumerate(rule_indices[:-1]):  # the last rule takes all other cases
            excluded_bits = remaining.box & ~self.rule_space.rule_list.boxes[index]
            for axis in space.iter_axes(space.get_nonempty_axes(excluded_bits)):
                if axis in axis_indices:
                    test = axis, axis.get_mask(excluded_bits)
                    if test not in failures_by_test:
                        failures_by_test[test] = to_flags(axis.dimension, test[1])[self._sample.segments[axis][samples]]
                    is_tested[position, axis_indices[axis]] = True
                    failures[:, axis_indices[axis], position] = failures_by_test[test]
        return is_tested, failures


def _find_certificates(is_tested: Mask, failures: Mask, label_codes: Array, axis_costs: Array) -> Mask:
    """Return, by sample and axis, whether the axis is in the sample's certificate."""
    samples = np.arange(len(failures))
    failure_counts = failures.sum(axis=1, dtype=np.float32)
    deciding_rules = (failure_counts == 0).argmax(axis=1)
    certificates = is_tested[deciding_rules]
    is_earlier = np.arange(len(label_codes)) < deciding_rules[:, None]
    is_unrefuted = is_earlier & (label_codes != label_codes[deciding_rules, None])
    is_unrefuted &= ~(failures & certificates[:, :, None]).any(axis=1)
    # A rule that fails on few axes weighs more, since it leaves less choice.
    refutation_weights = failures / np.maximum(failure_counts, 1)[:, None, :] ** 2
    while is_unrefuted.any():
        gains = np.einsum("sar,sr->sa", refutation_weights, is_unrefuted.astype(np.float32))
        best_axes = (gains / axis_costs).argmax(axis=1)
        certificates[samples, best_axes] |= is_unrefuted.any(axis=1)
        is_unrefuted &= ~failures[samples, best_axes]
    return certificates
