"""The search for two cases that differ only in one attribute, and that get different answers."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from kbl.analysis.cases.axis_index import RuleMask
from kbl.analysis.cases.bitmasks import iter_set_bits
from kbl.analysis.cases.decision_list import BoxList, find_uncovered_subbox
from kbl.analysis.cases.pair_space import SIDES, PairSpace, Side
from kbl.analysis.cases.search import BoxSearch, BudgetExhausted
from kbl.analysis.cases.space import Box

# Given the index of a rule and the side that it decides, the rules to look for on the other side.
type CounterpartSelector = Callable[[int, Side], RuleMask]


class PairRegion(NamedTuple):
    """For each side, a box of the universe and the index of the rule that decides it."""

    boxes: tuple[Box, Box]
    rule_indices: tuple[int, int]


class PairSearch:
    """Finds, within `budget`, the pairs of `pair_space` whose deciding rules `select_counterparts` accepts.

    By default those are the rules with different labels, in one order only, which suffices for an unordered space.
    """

    def __init__(
        self,
        pair_space: PairSpace,
        rule_list: BoxList,
        budget: float,
        select_counterparts: CounterpartSelector | None = None,
    ) -> None:
        self.is_complete = True  # false once a query has exhausted its budget
        self._pair_space = pair_space
        self._search = BoxSearch(pair_space.space, budget)
        self._select_counterparts = select_counterparts or self._select_other_labels
        self._rule_lists = [
            BoxList(pair_space.space, [pair_space.embed_box(box, side) for box in rule_list.boxes], rule_list.labels)
            for side in SIDES
        ]

    def _select_other_labels(self, index: int, side: Side) -> RuleMask:
        rule_list = self._rule_lists[0]
        return rule_list.get_rules_with_other_label(rule_list.labels[index]) if side == 0 else 0

    def iter_regions(self, domain: Box) -> Iterator[PairRegion]:
        """Yield a region of `domain`, a box of the universe, for each pair of rules that decides such cases."""
        pair_domain = self._pair_space.embed_box(domain, 0) & self._pair_space.embed_box(domain, 1)
        first_boxes, second_boxes = (rule_list.boxes for rule_list in self._rule_lists)
        for index, (first_box, second_box) in enumerate(zip(first_boxes, second_boxes)):
            if self._search.is_exhausted:
                self.is_complete = False
                return
            if first_box != second_box:  # the earlier of the two rules covers only one case
                for side in SIDES:
                    yield from self._iter_regions_of_rule(pair_domain, index, side)

    def _iter_regions_of_rule(self, pair_domain: Box, index: int, side: Side) -> Iterator[PairRegion]:
        """Yield the regions that the rule at `index` decides on `side`, and a later rule on the other side."""
        candidates = self._select_counterparts(index, side) >> (index + 1) << (index + 1)
        if not candidates:
            return
        search = self._search
        side_list, other_list = self._rule_lists[side], self._rule_lists[1 - side]
        box, clauses = search.propagate_units(
            pair_domain & side_list.boxes[index], [other_list.boxes[index], *self._pair_space.infeasible_boxes]
        )
        if not box:
            return
        excluded_boxes = [excluded_box for _, excluded_box in clauses]
        for other_index in iter_set_bits(other_list.find_overlapping_rules(box, candidates, search)):
            earlier_rules = {
                side_list: side_list.get_rules_before(index),
                other_list: other_list.get_rules_before(other_index),
            }
            try:
                subbox = find_uncovered_subbox(
                    box & other_list.boxes[other_index], earlier_rules, excluded_boxes, search
                )
            except BudgetExhausted:
                self.is_complete = False
                if search.is_exhausted:
                    return
                continue
            if subbox:
                boxes = self._pair_space.project_box(subbox, 0), self._pair_space.project_box(subbox, 1)
                yield PairRegion(boxes, (other_index, index) if side else (index, other_index))
