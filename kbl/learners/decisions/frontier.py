"""The operating points that a list of tiers offers: a prefix of the list, and then a variant of its next rule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kbl.learners.decisions.tier_fitting import PAYOFF_BITS, FittedTiers
from kbl.learners.decisions.tier_scoring import FIELD_COUNT, NEGATIVES, POSITIVES, SMOOTHED_POSITIVES
from kbl.learners.rule_list.conditions import TRUE_CONDITION, sort_conditions
from kbl.learners.rule_list.ordered_rules import clear_each_condition
from kbl.model.columns import Array
from kbl.model.selectors import Complex

_EPSILON = 1e-9


@dataclass(frozen=True, eq=False)
class Frontier:
    """Points in order of the weight that they flag. The first flags no example, and the last flags all."""

    tiers: FittedTiers
    prefix_lengths: Array  # of the points between those two
    last_rules: Array  # likewise
    counts: Array  # of the flagged training examples, by point

    @classmethod
    def from_tiers(cls, tiers: FittedTiers) -> Frontier:
        """Keep each variant that covers more smoothed positives, net of its size, than all that flag less."""
        risk_list = tiers.risk_list
        max_rules = tiers.search.max_rules
        position_count = len(risk_list) + 1 if max_rules is None else min(len(risk_list) + 1, max_rules)
        no_variants = (np.zeros(0, int), risk_list.condition_matrix[:0], np.zeros((0, FIELD_COUNT)), np.zeros(0))
        variants = [no_variants, *(_list_variants(tiers, position) for position in range(position_count))]
        prefix_lengths, last_rules, counts, lengths = (np.concatenate(arrays) for arrays in zip(*variants))

        scores = counts[:, SMOOTHED_POSITIVES] - lengths * risk_list.scorer.penalty / PAYOFF_BITS
        order = np.lexsort((-scores, counts[:, NEGATIVES] + counts[:, POSITIVES]))
        best_earlier_scores = np.maximum.accumulate(np.append(-np.inf, scores[order]))[:-1]
        points = order[scores[order] > best_earlier_scores + _EPSILON]
        total_counts = risk_list.counts.sum(axis=0)
        point_counts = np.vstack([np.zeros_like(total_counts), counts[points], total_counts])
        return cls(tiers, prefix_lengths[points], last_rules[points], point_counts)

    @property
    def last_point(self) -> int:
        return len(self.counts) - 1

    @cached_property
    def _flagged_weights(self) -> Array:
        weights: Array = self.counts[:, NEGATIVES] + self.counts[:, POSITIVES]
        return weights

    @cached_property
    def recalls(self) -> Array:
        recalls: Array = self.counts[:, POSITIVES] / self.counts[-1, POSITIVES]
        return recalls

    @cached_property
    def precisions(self) -> Array:
        precisions: Array = self.counts[:, POSITIVES] / self._flagged_weights.clip(min=_EPSILON)
        return precisions

    def find_by_recall(self, level: float) -> int:
        """Return the first point whose recall reaches `level`, or a later one that adds no false alarm."""
        first_point = (self.recalls >= level - _EPSILON).argmax()
        adds_no_negatives = self.counts[:, NEGATIVES] <= self.counts[first_point, NEGATIVES] + _EPSILON
        return int(np.where(adds_no_negatives, self.recalls, -1).argmax())

    def find_by_precision(self, level: float) -> int:
        """Return the last point whose precision reaches `level`, or else the last of the most precise."""
        return int(np.flatnonzero(self.precisions >= min(level, self.precisions.max()) - _EPSILON)[-1])

    def find_by_positive_rate(self, level: float) -> int:
        """Return the last point that flags at most the fraction `level`."""
        return int(np.flatnonzero(self._flagged_weights <= max(0, level) * self._flagged_weights[-1] + _EPSILON)[-1])

    def find_by_payoff(self, min_risk: float) -> int:
        """Return the point at which the tiers whose risk exceeds `min_risk` end."""
        tier_counts = self.tiers.risk_list.counts
        totals = tier_counts[:, NEGATIVES] + tier_counts[:, POSITIVES]
        return self.find_by_positive_rate(totals[tier_counts[:, POSITIVES] > min_risk * totals].sum() / totals.sum())

    def decode_point(self, point: int) -> list[Complex]:
        """Return the rules of `point`. Those of the last point end with one that has no selector."""
        condition_matrix = self.tiers.risk_list.condition_matrix
        if point == 0:
            return []
        if point == self.last_point:
            return [*self.tiers.decode_rules(condition_matrix), ()]
        prefix = condition_matrix[: self.prefix_lengths[point - 1]]
        return self.tiers.decode_rules(np.vstack([prefix, self.last_rules[point - 1]]))


def _list_variants(tiers: FittedTiers, position: int) -> tuple[Array, Array, Array, Array]:
    """Return the lists that end at `position`, with a neighbour of the rule there or a rule of one condition.

    For each they give the prefix length, the last rule, the flagged counts and the description length.
    """
    risk_list = tiers.risk_list
    scorer = risk_list.scorer
    conditions = risk_list.conditions
    empty_rule = np.full((1, risk_list.condition_matrix.shape[1]), TRUE_CONDITION)
    rules = np.vstack([risk_list.condition_matrix[position : position + 1], empty_rule])
    partial_rules, _, cleared_columns = clear_each_condition(rules)
    covered_sets = conditions.find_covered(partial_rules, within=risk_list.reaching_sets[position])
    passing_counts = [scorer.count_passing(covered_sets, field) for field in range(FIELD_COUNT)]
    counts = np.stack(list(map(_expand_to_conditions, passing_counts)), axis=-1)

    # The previous tier, the variant and the new default must be in order of falling risk.
    default_counts = risk_list.counts[position:].sum(axis=0) - counts
    previous_counts = np.broadcast_to(risk_list.counts[position - 1], counts.shape) if position else counts
    has_violation = scorer.find_violations(np.stack([previous_counts, counts, default_counts], axis=-2)).any(axis=-1)
    rule_indices, added_conditions = np.nonzero(~has_violation & tiers.search.find_addable_conditions(partial_rules))

    last_rules = partial_rules[rule_indices]
    last_rules[np.arange(len(last_rules)), cleared_columns[rule_indices]] = added_conditions
    prefix_length = conditions.compute_rule_lengths(risk_list.condition_matrix[:position]).sum()
    return (
        np.full(len(last_rules), position),
        sort_conditions(last_rules),
        risk_list.counts[:position].sum(axis=0) + counts[rule_indices, added_conditions],
        prefix_length + conditions.compute_rule_lengths(last_rules),
    )


def _expand_to_conditions(passing: Array) -> Array:
    """Return sums by condition, from sums over the examples that pass each test. Tests are the last axis."""
    sums = np.empty((*passing.shape[:-1], 2 * passing.shape[-1]))
    sums[..., 0::2] = passing
    np.subtract(passing[..., :1], passing, out=sums[..., 1::2])
    return sums
