"""A falling rule list (Wang and Rudin, 2015) during the search: each rule is a tier of lower risk than the last."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from kbl.learners.decisions.tier_scoring import TierScorer
from kbl.learners.rule_list.ordered_rules import OrderedRules
from kbl.model.columns import Array


@dataclass(frozen=True, eq=False)
class RiskList(OrderedRules):
    scorer: TierScorer

    @cached_property
    def counts(self) -> Array:
        """The counts of the examples that each position decides."""
        return self.scorer.count_examples(self.decided_sets)

    @cached_property
    def score(self) -> float:
        return self.scorer.score_list(self.counts, self.description_length)

    def with_matrix(self, condition_matrix: Array) -> RiskList:
        return RiskList(self.conditions, condition_matrix, self.scorer)

    def remove_rule(self, position: int) -> RiskList:
        matrix = self.condition_matrix
        return self.with_matrix(np.concatenate([matrix[:position], matrix[position + 1 :]]))

    def insert_best_rule(self, candidates: Array) -> Insertion:
        """Return the best list that has one more rule, from the rows of `candidates`."""
        scores = self.score_insertions(candidates)
        index, position = divmod(int(scores.argmax()), scores.shape[1])
        rows = [self.condition_matrix[:position], candidates[index : index + 1], self.condition_matrix[position:]]
        return Insertion(self.with_matrix(np.concatenate(rows)), position, scores.item(index, position))

    def score_insertions(self, candidates: Array) -> Array:
        """Return the score of this list with each of `candidates` inserted at each position."""
        lengths = self.description_length + self.conditions.compute_rule_lengths(candidates)
        covered_sets = self.conditions.find_covered(candidates)
        return self.scorer.score_insertions(self.counts, self.decided_sets, covered_sets, lengths)


class Insertion(NamedTuple):
    risk_list: RiskList
    position: int  # of the new rule
    score: float  # of `risk_list`, which need not count its examples for it
