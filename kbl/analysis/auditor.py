"""The searches of an audit: for rules and selectors without effect, for conflicts and for gaps."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate
from operator import and_
from typing import NamedTuple

from kbl.analysis.audit_result import Finding
from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.decision_list import DecisionList, find_uncovered_subbox
from kbl.analysis.cases.formula_analysis import make_unknown_test
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Box
from kbl.analysis.cases.universe import Universe
from kbl.analysis.count_usage import depends_on_counts
from kbl.model.formulas import Formula, list_required_operands
from kbl.model.literals import format_word
from kbl.model.numeric_rules import NumericRule
from kbl.model.rules import Rule, RuleSet
from kbl.model.text_format import format_case_count, format_rule_numbers
from kbl.support.diagnostics import report_progress

_MAX_LISTED_GAPS = 100
_STEPS_PER_SELECTOR = 15  # the cost of building its boxes, in search steps


class Detection(NamedTuple):
    finding: Finding
    witness_box: Box = 0  # the cases that demonstrate a gap or a conflict


class Auditor:
    """The queries of one audit. `remove_redundancy` updates `kept_rules` and `selectors`.

    `minimal_rules` are those that are proved to need all their selectors. The proof of a selector is a case that no
    earlier rule covers, so it holds until an earlier rule is generalised.
    """

    def __init__(self, universe: Universe, rules: RuleSet, budget: float, minimal_rules: RuleMask = 0) -> None:
        self.minimal_rules = minimal_rules
        self.universe = universe
        self.space = universe.space
        self.rule_list = DecisionList(self.space, rules)
        self.search = BoxSearch(self.space, budget)
        self.selectors = [rule.selectors for rule in rules.rules]
        self.kept_rules = self.rule_list.all_rules
        # If true, two rules of one class are different answers, since their counts give an action or a rank.
        self.depends_on_counts = depends_on_counts(rules, universe.kb.payoffs)
        self.is_complete = True
        self.notes: list[str] = []
        self._explicit_rules = self.rule_list.get_rules_before(self.rule_list.default_index)  # all but the default

    def get_kept_indices(self) -> list[int]:
        """Return the indices of the rules that have not been removed, without the default."""
        return list(iter_set_bits(self.kept_rules & self._explicit_rules))

    def select_kept_rules[R: (Rule, NumericRule)](self, rules: Sequence[R]) -> tuple[R, ...]:
        """Return those of `rules` that have not been removed, with their remaining selectors."""
        return tuple(replace(rules[index], selectors=self.selectors[index]) for index in self.get_kept_indices())

    def find_rule_defects(self) -> Iterator[Detection]:
        """Yield the findings of each rule, in rule order."""
        exceptional_numbers = []
        tier_numbers = []
        for index in self._iter_within_budget(range(self.rule_list.default_index)):
            number = index + 1
            box = self.rule_list.boxes[index]
            earlier_rules = self.rule_list.get_rules_before(index)
            with self._record_exhaustion():
                if not self._find_feasible_subbox(box):
                    yield Detection(Finding("dead", number))
                    continue
                ordinary_subbox = self._find_feasible_subbox(box & self.universe.ordinary_box, earlier_rules)
                if not (ordinary_subbox or self._find_feasible_subbox(box, earlier_rules)):
                    yield Detection(Finding("shadowed", number, self._find_shadowing_rules(box, earlier_rules)))
                elif not self._affects_predictions(index, box):
                    yield Detection(Finding("redundant", number))
                else:
                    if not ordinary_subbox:
                        exceptional_numbers.append(number)
                    if self.depends_on_counts and not self._affects_labels(index, box):
                        tier_numbers.append(number)
                    positions = sorted(self._iter_redundant_selectors(index))
                    if self.is_complete and not positions:
                        self.minimal_rules |= 1 << index
                    for position in positions:
                        yield Detection(Finding("needless", number, selectors=(self.selectors[index][position],)))
            with self._record_exhaustion():
                if conflict := self._find_conflict(index):
                    yield conflict
        if exceptional_numbers:
            rule_numbers = format_rule_numbers(tuple(exceptional_numbers))
            self.notes.append(f"Only cases with an unknown or unseen value reach {rule_numbers}.")
        if tier_numbers:
            rule_numbers = format_rule_numbers(tuple(tier_numbers))
            self.notes.append(f"No class depends on {rule_numbers}, but a risk or a payoff action does.")

    def find_gaps(self) -> Iterator[Detection]:
        """Yield maximal boxes of ordinary cases that get no answer."""
        if self.rule_list.labels[-1] is not None:
            return
        infeasible_boxes = self.universe.infeasible_boxes
        domain, _ = self.search.propagate_units(self.universe.ordinary_box, infeasible_boxes)
        explicit_rules = {self.rule_list: self._explicit_rules}
        gaps: list[Box] = []
        with self._record_exhaustion():
            while seed := find_uncovered_subbox(domain, explicit_rules, [*gaps, *infeasible_boxes], self.search):
                if len(gaps) == _MAX_LISTED_GAPS:
                    self.notes.append(f"There are more gaps than the {_MAX_LISTED_GAPS} that are listed.")
                    break
                gap = self._expand_gap(seed, domain)
                gaps.append(gap)
                yield Detection(Finding("gap", None, selectors=self.space.to_selectors(gap, domain)), seed & gap)
            if gaps:
                if case_count := self.universe.count_cases(domain, self.rule_list.boxes[:-1], self.search):
                    self.notes.append(f"In all, there is no answer for {format_case_count(case_count)}.")
            elif self._find_feasible_subbox(self.space.full_box, self._explicit_rules):
                self.notes.append("Only cases with an unknown or unseen value go without an answer.")

    def note_required_inputs(self, formulas: Sequence[Formula]) -> None:
        """Note the attributes whose unknown value leaves a case of some rule without an answer from its formula."""
        names = []
        for index in self._iter_within_budget(range(len(formulas))):
            for attribute in list_required_operands(formulas[index]):
                box = self.rule_list.boxes[index] & self.space.make_box((make_unknown_test(attribute),))
                with self._record_exhaustion():
                    if attribute.name not in names and self._find_feasible_subbox(
                        box, self.rule_list.get_rules_before(index)
                    ):
                        names.append(attribute.name)
        if names:
            listed_names = ", ".join(map(format_word, names))
            self.notes.append(f"A formula gives no answer where one of these is unknown: {listed_names}.")

    def remove_redundancy(self) -> None:
        """Remove rules and selectors without effect until a fixed point. Rules take precedence."""
        while self._remove_redundant_rules() or self._remove_redundant_selectors():
            pass

    def _remove_redundant_rules(self) -> bool:
        """Remove rules without effect one at a time, the last first. Return whether any was removed."""
        previous_rules = self.kept_rules
        for index in self._iter_within_budget(self.get_kept_indices()[::-1]):
            with self._record_exhaustion():
                if not self._affects_predictions(index, self.rule_list.boxes[index]):
                    self.kept_rules ^= 1 << index
        return self.kept_rules != previous_rules

    def _remove_redundant_selectors(self) -> bool:
        """Remove selectors without effect one at a time, each rule's last first. Return whether any was removed."""
        previous_selectors = list(self.selectors)
        for index in self._iter_within_budget(self.get_kept_indices()):
            if self.minimal_rules >> index & 1:
                continue
            position = None
            while (position := next(self._iter_redundant_selectors(index, stop=position), None)) is not None:
                selectors = self.selectors[index]
                self.selectors[index] = selectors[:position] + selectors[position + 1 :]
                self.rule_list.generalise_rule(index, self.space.make_box(self.selectors[index]))
                self.minimal_rules &= self.rule_list.get_rules_before(index)
            if self.is_complete:
                self.minimal_rules |= 1 << index
        return self.selectors != previous_selectors

    def _find_conflict(self, index: int) -> Detection | None:
        """Return the finding for the earlier rules of another class that overlap the rule at `index`, if any."""
        rule_list = self.rule_list
        box = rule_list.boxes[index]
        candidates = rule_list.get_rules_before(index) & rule_list.get_incompatible_rules(rule_list.labels[index])
        conflicting_rules = rule_list.find_overlapping_rules(box, candidates, self.search)
        if self.universe.infeasible_boxes:
            conflicting_rules = sum(
                1 << other_index
                for other_index in iter_set_bits(conflicting_rules)
                if self._find_feasible_subbox(box & rule_list.boxes[other_index])
            )
        if not conflicting_rules:
            return None
        first_index = next(iter_set_bits(conflicting_rules))
        witness_box = self._find_feasible_subbox(box & rule_list.boxes[first_index])
        return Detection(Finding("conflict", index + 1, conflicting_rules), witness_box)

    def _affects_predictions(self, index: int, box: Box) -> bool:
        """Return whether a case of `box` reaches the rule at `index`, and would get another answer without it."""
        if self.depends_on_counts:
            return bool(self._find_feasible_subbox(box, self.rule_list.get_rules_before(index)))
        return self._affects_labels(index, box)

    def _affects_labels(self, index: int, box: Box) -> bool:
        """Return whether a case of `box` reaches the rule at `index`, and would get another label without that rule."""
        rule_list = self.rule_list
        overlapping_rules = rule_list.find_overlapping_rules(box, self.kept_rules ^ (1 << index), self.search)
        later_rules = overlapping_rules >> index << index
        opposing_rules = later_rules & rule_list.get_rules_with_other_label(rule_list.labels[index])
        other_rules = overlapping_rules ^ opposing_rules
        for attempt, later_index in enumerate(iter_set_bits(opposing_rules), 1):
            excluded_rules = other_rules & rule_list.get_rules_before(later_index)
            if self._find_feasible_subbox(box & rule_list.boxes[later_index], excluded_rules):
                return True
            # If no case gets this far, the remaining rules need no query. Doubling the interval bounds the overhead.
            if attempt.bit_count() == 1 and not self._find_feasible_subbox(box, excluded_rules):
                break
        return False

    def _iter_redundant_selectors(self, index: int, stop: int | None = None) -> Iterator[int]:
        """Yield the index of each selector before `stop` that the rule at `index` does not need, the last first."""
        space = self.space
        selectors = self.selectors[index]
        self.search.charge_steps(_STEPS_PER_SELECTOR * len(selectors))
        boxes = [space.make_box((selector,)) for selector in selectors]
        prefix_boxes = [*accumulate(boxes, and_, initial=space.full_box)]
        suffix_boxes = [*accumulate(reversed(boxes), and_, initial=space.full_box)][::-1]
        for position in reversed(range(len(selectors))[:stop]):
            failing_cases = space.make_box((), violated=(selectors[position],))
            added_cases = prefix_boxes[position] & failing_cases & suffix_boxes[position + 1]
            with self._record_exhaustion():
                if not self._affects_predictions(index, added_cases):
                    yield position

    def _find_feasible_subbox(self, box: Box, excluded_rules: RuleMask = 0) -> Box:
        """Return a feasible sub-box of `box` that no kept rule of `excluded_rules` overlaps, or 0."""
        infeasible_boxes = self.universe.infeasible_boxes
        if not excluded_rules:
            return self.search.find_subbox(box, infeasible_boxes)
        rules = {self.rule_list: excluded_rules & self.kept_rules}
        return find_uncovered_subbox(box, rules, infeasible_boxes, self.search, needs_witness=False)

    def _find_shadowing_rules(self, box: Box, candidates: RuleMask) -> RuleMask:
        """Return the first candidate that contains `box` or, if there is none, all that decide some of its cases."""
        rule_list = self.rule_list
        corner = self.space.get_lowest_corner(box)
        for index in iter_set_bits(rule_list.find_overlapping_rules(corner, candidates, self.search)):
            if box & rule_list.boxes[index] == box:
                return 1 << index
        return sum(
            1 << index
            for index in iter_set_bits(rule_list.find_overlapping_rules(box, candidates, self.search))
            if self._find_feasible_subbox(box & rule_list.boxes[index], rule_list.get_rules_before(index))
        )

    def _expand_gap(self, gap: Box, domain: Box) -> Box:
        """Expand `gap` within `domain`, one axis at a time, as far as it overlaps no rule."""
        for axis in self.space.iter_axes(self.space.get_nonempty_axes(domain & ~gap)):
            extended_gap = gap | (domain & axis.field)
            covered_mask = 0
            for rule_box in self.rule_list.find_overlapping_boxes(extended_gap, self._explicit_rules, self.search):
                covered_mask |= axis.get_mask(rule_box & domain)
            mask = axis.dimension.find_expressible_subset(axis.dimension.full_mask ^ covered_mask, axis.get_mask(gap))
            gap = (gap & ~axis.field) | ((mask << axis.shift) & domain)
        return gap

    def _iter_within_budget(self, indices: Sequence[int]) -> Iterator[int]:
        """Yield rule indices and report progress, until the budget is exhausted."""
        for completed, index in enumerate(indices):
            if self.search.is_exhausted:
                self.is_complete = False
                return
            report_progress("auditing rules", completed, len(indices))
            yield index

    @contextmanager
    def _record_exhaustion(self) -> Iterator[None]:
        """Suppress `BudgetExhausted`, and mark the audit as incomplete if it is raised."""
        try:
            yield
        except BudgetExhausted:
            self.is_complete = False
