"""The search for the regions in which two decision lists disagree."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.constraints import ConstraintUse
from kbl.analysis.cases.decision_list import DecisionList, find_uncovered_subbox
from kbl.analysis.cases.observed_cases import get_true_labels, predict_examples
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Box
from kbl.analysis.cases.universe import Universe
from kbl.analysis.cases.witness_generation import generate_witnesses
from kbl.analysis.cases.witnesses import Witness
from kbl.analysis.diff_result import Diff, Region
from kbl.analysis.empirical_diff import (
    PairExamples,
    RulePair,
    get_total_weight,
    group_disagreements,
    sum_weights,
)
from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array, Mask
from kbl.model.numeric_rules import NumericRuleSet
from kbl.model.rules import RuleSet
from kbl.model.selectors import Complex
from kbl.support.diagnostics import format_parameter, report_progress
from kbl.support.errors import KblError

# The cost of describing a region, in search steps. It is charged when the region is found.
_REGION_STEPS = 400
_REGION_STEPS_PER_EXCLUSION = 3

# Narrowing the box of a single rule only prunes pairs, so its cost is limited.
_MAX_OVERLAPS_TO_NARROW = 1000  # a pair of rules overlaps far fewer earlier rules than one rule does
_NARROWING_BUDGET_FRACTION = 0.05


def check_same_target(left: RuleSet | NumericRuleSet, right: RuleSet | NumericRuleSet) -> None:
    if left.target.name != right.target.name:
        raise KblError(f"{left.name} predicts {left.target.name}, but {right.name} predicts {right.target.name}")


@dataclass
class _Disagreements:
    """The pairs of rules that decide some case differently, each with a box of such cases or an example."""

    evidence: dict[RulePair, Box | Witness] = field(default_factory=dict)
    is_complete: bool = True


class RegionSearch:
    """Finds regions. A region is the intersection of one rule of each side, minus the earlier rules of both sides."""

    def __init__(self, universe: Universe, left: RuleSet, right: RuleSet, is_policy: bool, budget: float) -> None:
        kb = universe.kb
        self.universe = universe
        self.space = universe.space
        self.is_policy = is_policy
        self.budget = budget
        self.rule_sets = left, right
        self.target = kb.attributes.get(right.target.name, right.target)  # its domain may be newer than the rules
        self.left = DecisionList(self.space, left)
        self.right = DecisionList(self.space, right)
        self.examples_by_pair = self._group_examples()
        self._all_rows = np.ones(len(kb.table), bool)
        self._assumed_constraints: dict[Complex, Box] = {}  # those that have ruled out a disagreement
        self._overlap_cache: dict[tuple[DecisionList, int], RuleMask] = {}
        self._description_search = BoxSearch(self.space, budget)  # for the work that `_REGION_STEPS` accounts for

    def _group_examples(self) -> dict[RulePair, PairExamples]:
        """Return the examples on which each pair disagrees, in order of decreasing weight."""
        kb = self.universe.kb
        left, right = (predict_examples(kb, rules) for rules in self.rule_sets)
        return group_disagreements(kb.table, get_true_labels(kb, self.rule_sets[0].target), left, right, self.is_policy)

    def compute_diff(self, refuted_constraints: tuple[Complex, ...]) -> Diff:
        universe = self.universe
        ordinary = self._find_disagreements(universe.ordinary_box, universe.ordinary_rows, {})
        exceptional = _Disagreements(is_complete=False)
        if ordinary.is_complete:  # otherwise a new pair might not need an unknown or unseen value
            exceptional = self._find_disagreements(self.space.full_box, self._all_rows, ordinary.evidence)

        counting_search = BoxSearch(self.space, self.budget)
        case_count = universe.count_all_cases(counting_search)
        ordinary_regions = self._make_regions(ordinary, universe.example_domain_box, counting_search)
        exceptional_regions = self._make_regions(exceptional, self.space.full_box, counting_search=None)
        all_regions = ordinary_regions + exceptional_regions
        region_sizes = [region.cases for region in ordinary_regions if region.cases is not None]
        is_counted = case_count is not None and ordinary.is_complete and len(region_sizes) == len(ordinary_regions)

        assumed_constraints = tuple(key for key in universe.constraint_boxes if key in self._assumed_constraints)
        identical = False if self.examples_by_pair else decide_equivalence(all_regions, exceptional.is_complete)
        return Diff(
            left=self.rule_sets[0].name,
            right=self.rule_sets[1].name,
            equivalent=identical if self.is_policy else decide_equivalence(ordinary_regions, ordinary.is_complete),
            regions=_sort_regions(all_regions if self.is_policy else ordinary_regions),
            apart=() if self.is_policy else _sort_regions(exceptional_regions),
            identical=identical,
            cases=case_count,
            disagree=sum(region_sizes) if is_counted else None,
            complete=exceptional.is_complete,
            policy=self.is_policy,
            examples=len(universe.kb.table),
            examples_disagree=sum(len(sample.rows) for sample in self.examples_by_pair.values()),
            weighted=universe.kb.table.weights is not None,
            weight=get_total_weight(universe.kb.table),
            weight_disagree=sum_weights(self.examples_by_pair.values()),
            constraint_use=ConstraintUse(assumed_constraints, refuted_constraints),
            independent=tuple(attribute.name for attribute in universe.independent_attributes),
            notes=(*universe.notes, *self._make_budget_notes(ordinary, exceptional, is_counted)),
        )

    def _make_budget_notes(self, ordinary: _Disagreements, exceptional: _Disagreements, is_counted: bool) -> list[str]:
        hint = f"{format_parameter('budget')} raises it"
        if not exceptional.is_complete:
            scope = " with unknown or unseen values" if ordinary.is_complete else ""
            return [f"The budget ran out, so there may be more regions{scope}; {hint}."]
        if self.universe.is_countable and not is_counted:
            return [f"The budget ran out before the cases were counted; {hint}."]
        return []

    def _find_disagreements(
        self, domain: Box, usable_rows: Mask, known_pairs: dict[RulePair, Box | Witness]
    ) -> _Disagreements:
        """Return the pairs outside `known_pairs` that decide a case of `domain`, those with a usable example first."""
        search = BoxSearch(self.space, self.budget)
        result = _Disagreements()
        for pair in self.examples_by_pair:
            if pair in known_pairs or search.is_exhausted:
                continue
            if (example := self._find_example(pair, usable_rows)) is not None:
                result.evidence[pair] = example
                excluded = self._find_excluded_boxes(pair, self._intersect_rules(pair), search)
                search.charge_steps(_REGION_STEPS + _REGION_STEPS_PER_EXCLUSION * len(excluded))
        for pair, box in self._iter_candidate_pairs(domain, search):
            if not box or pair in known_pairs or pair in result.evidence:
                continue
            try:
                if subbox := self._find_feasible_subbox(pair, box, search):
                    result.evidence[pair] = subbox  # kept if the budget is exhausted while simplifying it
                    search.charge_steps(_REGION_STEPS)
                    result.evidence[pair] = self._simplify_evidence(pair, box, subbox, search)
            except BudgetExhausted:
                result.is_complete = False
        if search.is_exhausted:
            result.is_complete = False
        return result

    def _find_feasible_subbox(
        self, pair: RulePair, box: Box, search: BoxSearch, agreeing_boxes: Sequence[Box] = ()
    ) -> Box:
        """Return feasible cases of `box` outside `agreeing_boxes` that `pair` decides, or 0.

        Record the constraints that are needed to show 0.
        """
        earlier_rules = self._get_earlier_rules(pair, search)
        constraints = dict(self._assumed_constraints)
        while True:
            excluded = [*constraints.values(), *self.universe.definition_boxes, *agreeing_boxes]
            if not (subbox := find_uncovered_subbox(box, earlier_rules, excluded, search)):
                self._assumed_constraints = constraints
                return 0
            overlapping = {
                selectors: constraint_box
                for selectors, constraint_box in self.universe.constraint_boxes.items()
                if self.space.is_nonempty(subbox & constraint_box)
            }
            if not overlapping:
                return subbox
            if feasible_subbox := search.find_subbox(subbox, list(overlapping.values())):
                return feasible_subbox
            constraints |= self._minimize_cover(subbox, overlapping, search)

    def _minimize_cover(self, box: Box, cover: dict[Complex, Box], search: BoxSearch) -> dict[Complex, Box]:
        """Return a part of `cover` that still covers `box`, and from which no constraint can be removed."""
        for selectors in list(cover):
            others = {key: other_box for key, other_box in cover.items() if key != selectors}
            if not search.find_subbox(box, list(others.values())):
                cover = others
        return cover

    def _simplify_evidence(self, pair: RulePair, box: Box, subbox: Box, search: BoxSearch) -> Box:
        """Return a part of the region with at most one unknown or unseen value if there is one, else `subbox`."""
        ordinary_box = self.universe.ordinary_box
        if self.space.get_disjoint_axes(subbox, ordinary_box).bit_count() <= 1:
            return subbox
        excluded = [*self._find_excluded_boxes(pair, box, search), *self.universe.infeasible_boxes]
        return search.find_subbox(box, excluded, origin=ordinary_box, max_changes=1) or subbox

    def _find_example(self, pair: RulePair, usable_rows: Mask) -> Witness | None:
        """Return the first usable example that `pair` decides, or None."""
        rows = self.examples_by_pair.get(pair, PairExamples()).rows
        rows = rows[usable_rows[rows]]
        return self.universe.make_example_witness(int(rows[0])) if len(rows) else None

    def _iter_candidate_pairs(self, domain: Box, search: BoxSearch) -> Iterator[tuple[RulePair, Box]]:
        """Yield the pairs with different labels that may decide a case, each with a bounding box of those cases."""
        left, right = self.left, self.right
        first_right_index = {box: index for index, box in reversed(list(enumerate(right.boxes)))}
        active_rules = sum(1 << index for index in first_right_index.values())  # a repeated box decides no case
        if self.is_policy:
            active_rules &= right.get_rules_with_other_label(None)

        @cache
        def find_bounding_box(rule_list: DecisionList, index: int) -> Box:
            return self._find_bounding_box(rule_list, index, domain, search)

        for left_index, (box, label) in enumerate(zip(left.boxes, left.labels)):
            report_progress("comparing rules", left_index, len(left.boxes))
            if search.is_exhausted:
                return
            # If the right side has the same box, its later rules decide none of these cases.
            equal_index = first_right_index.get(box, right.default_index)
            candidates = active_rules & self._get_disagreeing_rules(label) & right.get_rules_before(equal_index + 1)
            for right_index in iter_set_bits(right.find_overlapping_rules(box & domain, candidates, search)):
                if not search.is_exhausted and (left_box := find_bounding_box(left, left_index)):
                    yield (left_index, right_index), left_box & find_bounding_box(right, right_index)
            if box in first_right_index:  # likewise, that rule shares no case with a later rule of the left side
                active_rules &= ~(1 << equal_index)

    def _get_disagreeing_rules(self, left_label: str | None) -> RuleMask:
        """Return the right side's rules with another label. A class obeys a policy that concludes a group above it."""
        rules = self.right.get_rules_with_other_label(left_label)
        if self.is_policy:
            target = self.target
            for group in target.groups:
                if target.is_within(left_label, group):
                    rules &= self.right.get_rules_with_other_label(group)
        return rules

    def _find_bounding_box(self, rule_list: DecisionList, index: int, domain: Box, search: BoxSearch) -> Box:
        """Return a box around the cases of `domain` that a rule decides, or 0 if it is proved to decide none."""
        box = rule_list.boxes[index] & domain
        earlier_rules = self._find_earlier_overlaps(rule_list, index, search)
        if earlier_rules.bit_count() > _MAX_OVERLAPS_TO_NARROW:
            return box
        excluded = rule_list.get_boxes(earlier_rules)
        box, _ = search.propagate_units(box, excluded)
        try:
            return box if search.find_subbox(box, excluded, budget_fraction=_NARROWING_BUDGET_FRACTION) else 0
        except BudgetExhausted:
            return box

    def _intersect_rules(self, pair: RulePair) -> Box:
        left_index, right_index = pair
        return self.left.boxes[left_index] & self.right.boxes[right_index]

    def _find_earlier_overlaps(self, rule_list: DecisionList, index: int, search: BoxSearch) -> RuleMask:
        """Return the earlier rules that overlap the rule at `index`."""
        key = rule_list, index
        if key not in self._overlap_cache:
            candidates = rule_list.get_rules_before(index)
            self._overlap_cache[key] = rule_list.find_overlapping_rules(rule_list.boxes[index], candidates, search)
        return self._overlap_cache[key]

    def _get_earlier_rules(self, pair: RulePair, search: BoxSearch) -> dict[DecisionList, RuleMask]:
        """Return, for each side, the earlier rules that overlap its rule of `pair`."""
        return {
            rule_list: self._find_earlier_overlaps(rule_list, index, search)
            for rule_list, index in zip((self.left, self.right), pair)
        }

    def _find_excluded_boxes(self, pair: RulePair, box: Box, search: BoxSearch) -> list[Box]:
        """Return the boxes of the rules before those of `pair` that overlap `box`."""
        earlier_rules = self._get_earlier_rules(pair, search)
        return [*rule_list.find_overlapping_boxes(box, rules, search) for rule_list, rules in earlier_rules.items()]

    def _make_regions(
        self, disagreements: _Disagreements, context: Box, counting_search: BoxSearch | None
    ) -> list[Region]:
        """Return a region for each pair, described relative to `context`. Cases are counted by `counting_search`."""
        # This omits `or unknown` where an unknown value is infeasible.
        context, _ = self._description_search.propagate_units(context, self.universe.infeasible_boxes)
        evidence = disagreements.evidence
        examples = {pair: item for pair, item in evidence.items() if isinstance(item, Witness)}
        boxes = {pair: item for pair, item in evidence.items() if not isinstance(item, Witness)}
        expected_pairs = np.array(list(boxes))

        def verify_claims(cases: KnowledgeBase, claim_indices: Array) -> Mask:
            return self._verify_disagreements(cases, expected_pairs[claim_indices])

        witnesses = examples | dict(zip(boxes, generate_witnesses(self.universe, list(boxes.values()), verify_claims)))
        return [self._make_region(pair, witnesses[pair], context, counting_search) for pair in sorted(witnesses)]

    def _verify_disagreements(self, cases: KnowledgeBase, expected_pairs: Array) -> Mask:
        """Return whether each of `cases` shows the disagreement of its row of `expected_pairs`."""
        actual_pairs = np.column_stack([cases.predict(rules).rule_indices for rules in self.rule_sets])
        return np.all(actual_pairs == expected_pairs, axis=1)

    def _make_region(self, pair: RulePair, witness: Witness, context: Box, counting_search: BoxSearch | None) -> Region:
        left_index, right_index = pair
        search = self._description_search
        if self.is_policy and not witness.is_real:
            example = self._find_example(pair, self._all_rows)
            if example is not None:
                witness = example  # it has an unknown value, but a policy applies to those too
        box = self._intersect_rules(pair) & context
        excluded = self._find_excluded_boxes(pair, box, search)
        selectors = self._describe_box(box, excluded, context)
        described_box = self.space.make_box(selectors) & context
        left_exceptions, right_exceptions = (
            list(iter_set_bits(rule_list.find_overlapping_rules(described_box, rules, search)))
            for rule_list, rules in self._get_earlier_rules(pair, search).items()
        )
        left_rules, right_rules = self.rule_sets
        relevant_complexes = (
            selectors,
            *(left_rules.rules[index].selectors for index in left_exceptions),
            *(right_rules.rules[index].selectors for index in right_exceptions),
        )
        sample = self.examples_by_pair.get(pair, PairExamples())
        return Region(
            left_rule=self.left.get_rule_number(left_index),
            right_rule=self.right.get_rule_number(right_index),
            left=self.left.labels[left_index],
            right=self.right.labels[right_index],
            selectors=selectors,
            witness=replace(witness, relevant_complexes=relevant_complexes),
            left_unless=tuple(index + 1 for index in left_exceptions),
            right_unless=tuple(index + 1 for index in right_exceptions),
            cases=self.universe.count_cases(box, excluded, counting_search) if counting_search else None,
            examples=len(sample.rows),
            weight=sample.weight,
            counts=sample.counts,
            target=self.target,
        )

    def _describe_box(self, box: Box, excluded: list[Box], context: Box) -> Complex:
        """Return selectors that cover the cases of `box` outside `excluded`.

        Where two sides define a name differently, the selectors also give the recorded values that tell them apart.
        """
        narrowed_box, _ = self._description_search.propagate_units(box, excluded)
        selectors = self.space.to_selectors(narrowed_box, context)
        if all(selector.attribute.name not in self.universe.kb.withheld_names for selector in selectors):
            return selectors
        implied_box, _ = self._description_search.propagate_units(box, [*excluded, *self.universe.definition_boxes])
        if not implied_box:
            return selectors
        tested_names = {selector.attribute.name for selector in selectors}
        observed_names = self.universe.observed_dimensions.keys() - tested_names
        implied_selectors = self.space.to_selectors(implied_box, context)
        return (*(selector for selector in implied_selectors if selector.attribute.name in observed_names), *selectors)


def _sort_regions(regions: list[Region]) -> tuple[Region, ...]:
    """Sort by descending example weight, then real witnesses first, then by descending case count."""
    return tuple(sorted(regions, key=lambda region: (-region.weight, not region.witness.is_real, -(region.cases or 0))))


def decide_equivalence(regions: list[Region], is_complete: bool) -> bool | None:
    """Return False if a region has a real witness, True if a complete search found no region, and otherwise None."""
    if any(region.witness.is_real for region in regions):
        return False
    return True if is_complete and not regions else None
