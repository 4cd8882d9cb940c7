"""The local search that improves a decision list: revise each rule, move its bounds, and insert new rules."""

from dataclasses import dataclass, field
from random import Random

from kbl.learners.rule_list.bound_refinement import refine_bounds
from kbl.learners.rule_list.candidate_tests import CandidateTests
from kbl.learners.rule_list.decision_list import DecisionList
from kbl.learners.rule_list.insertion import grow_corrections, insert_rules
from kbl.learners.rule_list.revision import revise_rules, truncate_rules
from kbl.learners.rule_list.sequential_covering import Cover, build_cover
from kbl.learners.rule_list.stars import StarSettings
from kbl.model.columns import Array
from kbl.support.diagnostics import report_progress

MIN_PENALTY = 1e-4  # per bit; so low that one error outweighs any rule

_MAX_ITERATIONS = 6
_FULL_ITERATIONS = (0, 2)  # these also run the costly moves: bound refinement, and insertion from the pool
_MAX_FINAL_REVISIONS = 3  # applied if the search has not converged


@dataclass(frozen=True, kw_only=True)
class LocalSearch:
    candidate_tests: CandidateTests
    star_settings: StarSettings
    simplicity: float  # the factor of the penalty
    max_rules: int | None
    pool: list[Array] = field(default_factory=list)  # the best candidates of every cover so far
    random: Random = field(default_factory=lambda: Random(0))

    def build_cover(self, prior_weight: float, skipped_class: int | None) -> Cover:
        """Return an initial list's rules, and add the candidates that it was chosen from to the pool."""
        conditions = self.candidate_tests.conditions
        cover = build_cover(conditions, self.star_settings, prior_weight, skipped_class, self.random)
        self.pool.extend(cover.candidates)
        return cover

    def estimate_penalty(self, decision_list: DecisionList) -> float:
        """Return the loss per bit. At the total weight no rule has a gain, and a higher value could overflow."""
        total_weight = self.candidate_tests.conditions.bitsets.total_weight
        return max(MIN_PENALTY, min(self.simplicity * decision_list.estimate_penalty(), total_weight))

    def improve_list(self, decision_list: DecisionList, fixed_penalty: float | None = None) -> DecisionList:
        """Without `fixed_penalty`, each iteration estimates the penalty from the list's errors."""
        decision_list = revise_rules(decision_list, fixed_penalty or self.estimate_penalty(decision_list))
        for iteration in range(_MAX_ITERATIONS):
            report_progress("improving the rules", iteration, _MAX_ITERATIONS)
            penalty = fixed_penalty or self.estimate_penalty(decision_list)
            previous_list = decision_list
            decision_list = self._apply_moves(decision_list, penalty, is_full=iteration in _FULL_ITERATIONS)
            if decision_list is previous_list and iteration >= _FULL_ITERATIONS[-1]:
                return decision_list
        for _ in range(_MAX_FINAL_REVISIONS):
            previous_list = decision_list
            decision_list = revise_rules(decision_list, fixed_penalty or self.estimate_penalty(decision_list))
            if decision_list is previous_list:
                break
        return decision_list

    def _apply_moves(self, decision_list: DecisionList, penalty: float, *, is_full: bool) -> DecisionList:
        decision_list = revise_rules(decision_list, penalty)
        if is_full:
            decision_list = refine_bounds(self.candidate_tests, decision_list, penalty)
        decision_list = truncate_rules(decision_list, penalty, self.max_rules)
        corrections = grow_corrections(decision_list, self.star_settings, penalty, self.random.random())
        candidates = [*self.pool, corrections] if is_full else [corrections]
        return insert_rules(decision_list, candidates, penalty, self.max_rules)
