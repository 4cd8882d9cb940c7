"""Proofs that the value of a numeric rule set is monotone in an attribute, or independent of it.

Two cases that differ only in that attribute get either the same formula, whose trend must then agree with the claim,
or different ones, whose bounds must then be in order. Where that does not prove the claim, sampled cases may refute it.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.decision_list import DecisionList, find_uncovered_subbox
from kbl.analysis.cases.formula_bounds import FormulaBounds
from kbl.analysis.cases.formula_trends import TrendAnalysis
from kbl.analysis.cases.numeric_universe import get_difference_mask
from kbl.analysis.cases.pair_search import PairRegion, PairSearch
from kbl.analysis.cases.pair_space import PairSpace, Side
from kbl.analysis.cases.pair_witnesses import PairGenerator
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Box
from kbl.analysis.cases.universe import Universe
from kbl.analysis.properties import Property, PropertyCheck
from kbl.analysis.property_audit import MAX_SAMPLED_REGIONS, list_shown_names, validate_property
from kbl.knowledge.base import KnowledgeBase
from kbl.learners.covering.bitsets import convert_mask_to_bitset
from kbl.model.columns import Array, Mask
from kbl.model.numeric_rules import NumericRuleSet
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError


def check_numeric_properties(
    universe: Universe, rules: NumericRuleSet, properties: Sequence[Property], budget: float
) -> tuple[PropertyCheck, ...]:
    """Prove or refute each of `properties`. Monotonicity compares only cases that both get a value."""
    for claim in properties:
        if claim.label is not None:
            message = f"{format_parameter('as_class')} needs a model of classes, and {rules.name} predicts a number"
            raise KblError(message, hint="without it, the value itself must be monotone")
        validate_property(universe, rules, rules.to_decision_list(), claim)
    return tuple(_check_property(universe, rules, claim, budget) for claim in properties)


def _check_property(universe: Universe, rules: NumericRuleSet, claim: Property, budget: float) -> PropertyCheck:
    search = _ViolationSearch(universe, rules, claim, budget)
    if next(search.iter_unproved_regions(universe.space.full_box), None) is None and search.is_complete:
        return PropertyCheck(claim)

    def predict_answers(cases: KnowledgeBase) -> tuple[Array, Array]:
        predictions = cases.predict_values(rules)
        return predictions.values, predictions.rules

    def get_violation_mask(first: Array, second: Array) -> Mask:
        differs = get_difference_mask(first, second)
        return differs & (np.sign(first - second) == claim.direction) if claim.direction else differs

    generator = PairGenerator(universe, claim.attribute, bool(claim.direction), predict_answers, get_violation_mask)
    for domain in (universe.ordinary_box, universe.space.full_box):  # ordinary cases are the more convincing
        for region in islice(search.iter_unproved_regions(domain), MAX_SAMPLED_REGIONS):
            if pair := generator.find_pair(region):
                return PropertyCheck(claim, pair, list_shown_names(universe, rules.tested_attributes))
    if not search.is_complete:
        return PropertyCheck(claim, undecided_reason=f"the budget ran out; {format_parameter('budget')} raises it")
    undecided_reason = (
        "the trends and bounds of the formulas do not prove it, and no counterexample was found among sampled cases"
    )
    return PropertyCheck(claim, undecided_reason=undecided_reason)


class _ViolationSearch:
    """Finds the regions of pairs of cases for which the structure of the formulas does not prove `claim`."""

    def __init__(self, universe: Universe, rules: NumericRuleSet, claim: Property, budget: float) -> None:
        self.is_complete = True
        self._universe = universe
        self._claim = claim
        self._budget = budget
        self._formulas = [rule.formula for rule in rules.rules_with_default]
        self._rule_list = DecisionList(universe.space, rules.to_decision_list())
        self._pair_space = PairSpace(universe, claim.attribute, is_ordered=bool(claim.direction))

    def iter_unproved_regions(self, domain: Box) -> Iterator[PairRegion]:
        yield from self._iter_regions_within_rules(domain)
        yield from self._iter_regions_across_rules(domain)

    def _iter_regions_within_rules(self, domain: Box) -> Iterator[PairRegion]:
        """Yield cases of each reachable rule whose formula may go against the claim."""
        search = BoxSearch(self._universe.space, self._budget)
        rule_list = self._rule_list
        for index in filter(self._may_violate_claim, range(len(self._formulas))):
            earlier_rules = {rule_list: rule_list.get_rules_before(index)}
            try:
                box = find_uncovered_subbox(
                    rule_list.boxes[index] & domain, earlier_rules, self._universe.infeasible_boxes, search
                )
            except BudgetExhausted:
                self.is_complete = False
                continue
            if box:
                yield PairRegion((box, box), (index, index))

    def _may_violate_claim(self, index: int) -> bool:
        formula, name = self._formulas[index], self._claim.attribute
        if not self._claim.direction:
            return any(name in self._universe.find_inputs(attribute) for attribute in formula.iter_attributes())
        return TrendAnalysis(self._universe.kb, name).compute_trend(formula).direction not in (0, self._claim.direction)

    def _iter_regions_across_rules(self, domain: Box) -> Iterator[PairRegion]:
        """Yield the regions of two different formulas whose bounds do not rule out a violation."""
        select_counterparts = self._select_unordered_formulas if self._claim.direction else None
        search = PairSearch(self._pair_space, self._rule_list, self._budget, select_counterparts)
        yield from search.iter_regions(domain)
        self.is_complete &= search.is_complete

    def _select_unordered_formulas(self, index: int, side: Side) -> RuleMask:
        """Return the rules of other formulas whose bounds allow a violation, if the rule at `index` decides `side`."""
        if index == len(self._formulas):  # no answer
            return 0
        lows, highs = self._formula_bounds
        must_be_lower = (side == 0) == (self._claim.direction > 0)
        may_violate = lows < highs[index] if must_be_lower else highs > lows[index]
        return convert_mask_to_bitset(may_violate) & self._rule_list.get_rules_with_other_label(
            self._rule_list.labels[index]
        )

    @cached_property
    def _formula_bounds(self) -> Array:
        """A row with the lower bound of each formula, and a row with the upper bound."""
        return np.array(list(map(FormulaBounds().compute_interval, self._formulas)), float).T
