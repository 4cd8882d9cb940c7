"""The completions of a partly given case, and what a rule set concludes for them.

An attribute that is not given ranges over every answer: each value, an unseen one in an open domain, and unknown. Where
the search cannot decide, a class stays a candidate and an attribute stays relevant, so no conclusion is premature.
"""

from copy import copy
from functools import cached_property
from itertools import islice

from kbl.analysis.cases.constraints import (
    ConstraintUse,
    find_refuted_constraints,
    find_related_constraints,
    remove_constraints,
)
from kbl.analysis.cases.decision_list import BoxList, DecisionList, find_uncovered_subbox
from kbl.analysis.cases.dimensions import NumericDimension
from kbl.analysis.cases.formula_bounds import FormulaBounds
from kbl.analysis.cases.observed_cases import get_coverage_mask
from kbl.analysis.cases.pair_search import PairSearch
from kbl.analysis.cases.pair_space import PairSpace
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Axis, Box, get_attribute_key
from kbl.analysis.cases.universe import Universe
from kbl.analysis.consultation.case_reader import Case, CaseReader
from kbl.analysis.count_usage import list_actions
from kbl.knowledge.base import KnowledgeBase
from kbl.model.predictions import NearMiss, Uncertainty
from kbl.model.rules import RuleSet
from kbl.model.selectors import Complex
from kbl.support.errors import KblError

_MAX_NEAR_MISSES = 5


class RuleSpace:
    """A rule set in the space of all cases. Of the `never` constraints, it omits `refuted_constraints`."""

    def __init__(self, kb: KnowledgeBase, rules: RuleSet, budget: float) -> None:
        self.refuted_constraints = find_refuted_constraints(kb)
        self.rules = rules
        self.budget = budget  # for each search
        self.universe = Universe(remove_constraints(kb, self.refuted_constraints), [rules])
        self.rule_list = DecisionList(self.universe.space, rules)

    @cached_property
    def actions(self) -> list[str | None]:
        """The payoff action of each rule and of the default, or None where there is none."""
        return list_actions(self.rules, self.universe.kb.payoffs)

    @property
    def constraint_use(self) -> ConstraintUse:
        assumed_constraints = find_related_constraints(self.universe.kb, self.rules.iter_selectors())
        return ConstraintUse(assumed_constraints, self.refuted_constraints)

    def make_search(self) -> BoxSearch:
        return BoxSearch(self.universe.space, self.budget)

    def is_feasible(self, box: Box, excluded: list[Box]) -> bool:
        """Return False if `box` is proved to have no case outside `excluded`."""
        search = self.make_search()
        try:
            return bool(search.find_subbox(box, excluded))
        except BudgetExhausted:
            return bool(search.propagate_units(box, excluded)[0])

    def drop_refuted_constraints(self, box: Box) -> RuleSpace:
        """Return the same rules without those `never` constraints that leave `box` no case."""
        excluded = list(self.universe.definition_boxes)
        if not self.is_feasible(box, excluded):
            raise KblError("the theory gives a derived attribute of this case several values", hint="run check")
        refuted_constraints = []
        for selectors, constraint_box in self.universe.constraint_boxes.items():
            if self.is_feasible(box, [*excluded, constraint_box]):
                excluded.append(constraint_box)
            else:
                refuted_constraints.append(selectors)
        relaxed = copy(self)
        relaxed.universe = self.universe.without_constraints(refuted_constraints)
        relaxed.refuted_constraints = (*self.refuted_constraints, *refuted_constraints)
        return relaxed


class RemainingCases:
    """The cases that agree with `case`. A rule is *live* if its box overlaps them and no earlier box contains them."""

    def __init__(self, rule_space: RuleSpace, reader: CaseReader, case: Case) -> None:
        self.case = case
        self.knowledge = reader.to_knowledge(case)
        self.is_complete = True  # false once a search has exhausted its budget
        box = self._make_box(rule_space.universe)
        if not rule_space.is_feasible(box, rule_space.universe.infeasible_boxes):
            rule_space = rule_space.drop_refuted_constraints(box)
        self.box, _ = rule_space.make_search().propagate_units(box, rule_space.universe.infeasible_boxes)
        self.rule_space = rule_space
        self.universe = rule_space.universe
        self._rule_list = rule_space.rule_list
        self._dependences: dict[str, tuple[int, ...] | None] = {}

    def get_missing_inputs(self, axis: Axis) -> list[str]:
        """Return the attributes that `axis` depends on and that are not given."""
        return [name for name in self.universe.inputs_by_axis[axis] if name not in self.case.columns]

    @cached_property
    def live_indices(self) -> list[int]:
        """The indices of the live rules. The last covers every remaining case, and may be the default."""
        indices = []
        for index, rule_box in enumerate(self._rule_list.boxes):
            overlap = rule_box & self.box
            if self.universe.space.is_nonempty(overlap):
                indices.append(index)
                if overlap == self.box:
                    break
        return indices

    @cached_property
    def labels(self) -> list[str | None]:
        """The labels of the remaining cases in the order of the target's domain, with None last for no answer."""
        search = self.rule_space.make_search()
        labels: dict[str | None, None] = {}
        for index in self.live_indices:
            label = self._rule_list.labels[index]
            if label not in labels and self._may_decide(index, search):
                labels[label] = None
        target = self.rule_space.rules.target
        ranks = {label: rank for rank, label in enumerate([node for node, _ in target.nodes] or target.values)}
        return sorted(labels, key=lambda label: (label is None, ranks.get(label or "", len(ranks))))

    @property
    def is_decided(self) -> bool:
        return len(self.labels) == 1

    @property
    def allows_unknown(self) -> bool:
        """Whether the case in `knowledge`, where each attribute that is not given is unknown, is one of them."""
        return not any(get_coverage_mask(self.knowledge, selectors)[0] for selectors in self.universe.constraint_boxes)

    @cached_property
    def deciding_indices(self) -> list[int]:
        """The indices of the rules that decide some remaining case."""
        search = self.rule_space.make_search()
        labels = self._rule_list.labels
        return [
            index for index in self.live_indices if labels[index] in self.labels and self._may_decide(index, search)
        ]

    @cached_property
    def open_names(self) -> list[str]:
        """The attributes that are not given and that an undecided selector of a live rule depends on."""
        space = self.universe.space
        open_axes = 0
        for index in self.live_indices:
            open_axes |= space.get_nonempty_axes(self.box & ~self._rule_list.boxes[index])
        names = {*self.get_missing_inputs(axis) for axis in space.iter_axes(open_axes)}
        return [name for name in self.universe.observed_dimensions if name in names]

    def find_dependence(self, name: str) -> tuple[int, ...] | None:
        """Return the indices of two rules that label differently two remaining cases that differ only in `name`.

        Return None if there are no such cases, and an empty tuple if that is undecided.
        """
        if name not in self._dependences:
            pair_space = PairSpace(self.universe, name, is_ordered=False)
            search = PairSearch(pair_space, self._live_rules, self.rule_space.budget)
            if region := next(search.iter_regions(self.box), None):
                self._dependences[name] = tuple(self.live_indices[index] for index in region.rule_indices)
            else:
                self._dependences[name] = None if search.is_complete else ()
                self.is_complete &= search.is_complete
        return self._dependences[name]

    def filter_relevant(self, names: list[str], limit: int | None = None) -> list[str]:
        """Return the first `limit` of `names` that can change the label.

        If constraints tie the attributes so that none changes it alone, each of `names` counts.
        """
        relevant_names = (name for name in names if self.find_dependence(name) is not None)
        return list(islice(relevant_names, limit)) or names[:limit]

    def find_uncertainty(self) -> Uncertainty | None:
        """Return the possible labels and the attributes that choose between them, or None if there is one label."""
        if self.is_decided:
            return None
        return Uncertainty(tuple(self.labels), tuple(self.filter_relevant(self.open_names)))

    def find_near_misses(self) -> list[NearMiss]:
        """Return the earlier rules of other labels that the given values exclude by the fewest selectors."""
        space = self.universe.space
        near_misses = []
        for number, rule in enumerate(self.rule_space.rules.rules[: self.deciding_indices[-1]], 1):
            if rule.label not in self.labels:
                failed = (test for test in rule.selectors if not space.is_nonempty(self.box & space.make_box((test,))))
                near_misses.append(NearMiss(number, rule.label, tuple(failed)))
        excluded_rules = (miss for miss in near_misses if miss.failed)
        return sorted(excluded_rules, key=lambda miss: len(miss.failed))[:_MAX_NEAR_MISSES]

    def get_selectors(self, index: int) -> Complex:
        """Return the selectors of the rule at `index`. The default has none."""
        rules = self.rule_space.rules.rules
        return rules[index].selectors if index < len(rules) else ()

    def get_notes(self) -> list[str]:
        """Return the assumptions on which `labels` rests."""
        notes = self.rule_space.constraint_use.format_notes()
        if not self.is_decided and not self.is_complete:
            notes.append("A search ran out of budget, so some of the candidates may be impossible.")
        return notes

    @cached_property
    def _live_rules(self) -> BoxList:
        """The live rules, without the selectors that every remaining case satisfies."""
        space = self.universe.space
        boxes = []
        for index in self.live_indices:
            box = self._rule_list.boxes[index]
            open_bits = space.get_field_bits(space.get_nonempty_axes(self.box & ~box))
            boxes.append(box | (space.full_box ^ open_bits))
        return BoxList(space, boxes, [self._rule_list.labels[index] for index in self.live_indices])

    def _may_decide(self, index: int, search: BoxSearch) -> bool:
        """Return False if the rule at `index` is proved to decide no remaining case."""
        rule_list = self._rule_list
        earlier_rules = {rule_list: rule_list.get_rules_before(index)}
        try:
            if search.is_exhausted:
                raise BudgetExhausted
            box = self.box & rule_list.boxes[index]
            return bool(
                find_uncovered_subbox(box, earlier_rules, self.universe.infeasible_boxes, search, needs_witness=False)
            )
        except BudgetExhausted:
            self.is_complete = False
            return True

    def _make_box(self, universe: Universe) -> Box:
        """Return the box of the given values, and of what they imply for the independent attributes."""
        space = universe.space
        columns = {name: column for name, column in self.case.columns.items() if name in space.axes}
        open_attributes = []
        for attribute in universe.independent_attributes:
            key = get_attribute_key(attribute)
            if self.case.columns.keys() >= set(universe.inputs_by_axis[space.axes[key]]):
                columns[key] = self.knowledge.get_column(attribute)
            elif attribute.formula:
                open_attributes.append(attribute)
        masks = [
            (space.axes[key], 1 << int(space.axes[key].dimension.find_segments(column)[0]))
            for key, column in columns.items()
        ]
        bounds = FormulaBounds(columns)
        for attribute in open_attributes:
            axis = space.axes[get_attribute_key(attribute)]
            assert isinstance(axis.dimension, NumericDimension)
            known_mask = axis.dimension.find_overlapping_segments(*bounds.compute_interval(attribute))
            masks.append((axis, known_mask | axis.dimension.unknown_mask))
        return space.make_box_from_masks(masks)
