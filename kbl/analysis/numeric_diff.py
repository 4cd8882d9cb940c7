"""The comparison of two numeric rule sets: the regions in which their formulas differ, and by how much.

The conditions are compared exactly, as those of any decision list. Two formulas agree on the cases in which their
normal forms are equal. They differ once a case is found that gets two values, and are otherwise undecided.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

import numpy as np

from kbl.analysis.cases.constraints import find_refuted_constraints, remove_constraints
from kbl.analysis.cases.normal_forms import find_deciding_tests, format_normal_form, normalize_formula, subtract_forms
from kbl.analysis.cases.numeric_universe import (
    NumericUniverse,
    get_difference_mask,
    list_formula_tests,
    predict_example_values,
    require_numeric_rules,
)
from kbl.analysis.cases.observed_cases import get_true_labels
from kbl.analysis.cases.search import BoxSearch
from kbl.analysis.cases.space import Box
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.diff_result import Region
from kbl.analysis.empirical_diff import PairExamples, RulePair, group_rows_by_pair
from kbl.analysis.numeric_diff_result import NumericDiff, NumericRegion, ValueGap
from kbl.analysis.region_search import RegionSearch, check_same_target
from kbl.knowledge.base import KnowledgeBase
from kbl.model.clamps import split_clamp
from kbl.model.columns import Array, Mask
from kbl.model.formulas import Formula, list_required_operands
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.results import Result
from kbl.model.rounded_numbers import to_optional
from kbl.model.rules import round_count
from kbl.support.dataclass_fields import extend_instance

_NORMALIZATION_STEPS = 500  # the cost of comparing two formulas under some assumptions, in search steps


def diff_numeric_rules(kb: KnowledgeBase, left: Result, right: Result, obeys: bool, budget: float) -> NumericDiff:
    """As `diff`, for two models of a numeric target."""
    rule_sets = require_numeric_rules(left, "diff"), require_numeric_rules(right, "diff")
    check_same_target(*rule_sets)
    refuted_constraints = find_refuted_constraints(kb)
    universe = NumericUniverse(remove_constraints(kb, refuted_constraints), rule_sets)
    search = _NumericRegionSearch(universe, rule_sets, obeys, budget)
    difference = search.compute_diff(refuted_constraints)
    gap = search.measure_gap(np.arange(len(kb.table)))
    return extend_instance(difference, NumericDiff, rule_sets=rule_sets, gap=gap)


class _NumericRegionSearch(RegionSearch):
    def __init__(
        self,
        universe: NumericUniverse,
        rule_sets: tuple[NumericRuleSet, NumericRuleSet],
        is_policy: bool,
        budget: float,
    ) -> None:
        left, right = rule_sets
        self._numeric_universe = universe
        self._numeric_rule_sets = rule_sets
        self._predictions = [predict_example_values(universe.kb, rules) for rules in rule_sets]
        self._normalize = cache(normalize_formula)
        super().__init__(universe, left.to_decision_list(), right.to_decision_list(), is_policy, budget)

    def _get_formulas(self, pair: RulePair) -> list[Formula | None]:
        """Return the formula of each side, which is None where a partial rule set has no rule."""
        rule_lists = (rules.rules_with_default for rules in self._numeric_rule_sets)
        return [rules[index].formula if index < len(rules) else None for rules, index in zip(rule_lists, pair)]

    def _get_disagreement_mask(self, left: NumericPredictions, right: NumericPredictions) -> Mask:
        differs = get_difference_mask(left.values, right.values)
        return differs & right.answered if self.is_policy else differs

    def _group_examples(self) -> dict[RulePair, PairExamples]:
        left, right = self._predictions
        weights = self.universe.kb.table.weights
        rows = np.flatnonzero(self._get_disagreement_mask(left, right))
        samples = {}
        for pair, pair_rows in group_rows_by_pair(rows, left.rule_indices, right.rule_indices).items():
            left_form, right_form = map(self._normalize, self._get_formulas(pair))
            if left_form != right_form:  # otherwise a cancellation has magnified a rounding error
                weight = len(pair_rows) if weights is None else round_count(weights[pair_rows].sum())
                samples[pair] = PairExamples(pair_rows, weight)
        return dict(sorted(samples.items(), key=lambda entry: -entry[1].weight))

    def _find_feasible_subbox(
        self, pair: RulePair, box: Box, search: BoxSearch, agreeing_boxes: Sequence[Box] = ()
    ) -> Box:
        """Return feasible cases of `box` that `pair` decides, and in which its normal forms differ, or 0."""
        left_formula, right_formula = formulas = self._get_formulas(pair)
        left_form, right_form = map(self._normalize, formulas)
        if left_form == right_form:
            return 0
        test_boxes = {test: self.space.make_box((test,)) for test in find_deciding_tests(left_form, right_form)}
        agreeing_boxes = [*agreeing_boxes, *self._list_unanswered_boxes(left_formula, right_formula)]
        while subbox := super()._find_feasible_subbox(pair, box, search, agreeing_boxes):
            search.charge_steps(_NORMALIZATION_STEPS)
            corner = self.space.get_lowest_corner(subbox)
            assumptions = {test: self.space.is_nonempty(corner & test_box) for test, test_box in test_boxes.items()}
            satisfied = tuple(test for test, holds in assumptions.items() if holds)
            assumed_box = self.space.make_box(satisfied, tuple(assumptions.keys() - satisfied))
            left_form, right_form = map(partial(normalize_formula, assumptions=assumptions), formulas)
            if left_form != right_form and not (self.is_policy and right_form is None):
                return subbox & assumed_box
            agreeing_boxes.append(assumed_box)
        return 0

    def _list_unanswered_boxes(self, left: Formula | None, right: Formula | None) -> list[Box]:
        """Return boxes of the cases in which an unknown value leaves both sides, or the policy, without an answer."""
        if left is None or right is None:
            return []
        left_names = {attribute.name for attribute in list_required_operands(left)}
        attributes = (item for item in list_required_operands(right) if self.is_policy or item.name in left_names)
        return list(map(self._numeric_universe.make_unknown_box, attributes))

    def _simplify_evidence(self, pair: RulePair, box: Box, subbox: Box, search: BoxSearch) -> Box:
        """Return `subbox`, since the formulas may agree in the rest of the region."""
        return subbox

    def _verify_disagreements(self, cases: KnowledgeBase, expected_pairs: Array) -> Mask:
        differs = self._get_disagreement_mask(*map(cases.predict_values, self._numeric_rule_sets))
        return differs & super()._verify_disagreements(cases, expected_pairs)

    def _make_region(self, pair: RulePair, witness: Witness, context: Box, counting_search: BoxSearch | None) -> Region:
        region = super()._make_region(pair, witness, context, counting_search)
        formulas = self._get_formulas(pair)
        formula_tests = tuple(*list_formula_tests(formula) for formula in formulas if formula)
        witness = replace(region.witness, relevant_complexes=(*region.witness.relevant_complexes, formula_tests))
        clamps = [split_clamp(formula) for formula in formulas if formula]
        left_value, right_value = (_evaluate_witness(formula, witness) for formula in formulas)
        return extend_instance(
            region,
            NumericRegion,
            witness=witness,
            difference=self._format_difference([clamp.inner for clamp in clamps]),
            is_clamped=any(clamp.limits for clamp in clamps),
            witness_values=(left_value, right_value),
            gap=self.measure_gap(self.examples_by_pair.get(pair, PairExamples()).rows),
        )

    def _format_difference(self, formulas: list[Formula]) -> str | None:
        """Return the second of `formulas` less the first, or None unless two of them are defined.

        It is also None if one reads a date or time, which a normal form would show as a count from the epoch.
        """
        if any(attribute.temporal for formula in formulas for attribute in formula.iter_attributes()):
            return None
        forms = [form for form in map(self._normalize, formulas) if form is not None]
        return format_normal_form(subtract_forms(forms[1], forms[0])) if len(forms) == 2 else None

    def measure_gap(self, rows: Array) -> ValueGap | None:
        """Return the differences of the values on the examples `rows`."""
        kb = self.universe.kb
        left, right = (predictions.values[rows] for predictions in self._predictions)
        actual = get_true_labels(kb, self._numeric_rule_sets[0].target).data[rows]
        return ValueGap.from_values(left, right, actual, None if kb.table.weights is None else kb.table.weights[rows])


def _evaluate_witness(formula: Formula | None, witness: Witness) -> float | None:
    if formula is None or not witness.is_real:
        return None
    rows = np.array([witness.row])
    return to_optional(formula.evaluate(lambda attribute: witness.columns[attribute.name].take(rows)).item())
