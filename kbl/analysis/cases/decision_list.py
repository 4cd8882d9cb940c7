"""A rule set as a list of boxes, with an index that finds the rules that overlap a given box."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property

from kbl.analysis.cases.axis_index import AxisIndex, RuleMask
from kbl.analysis.cases.bitmasks import count_bit_runs, iter_set_bits
from kbl.analysis.cases.search import BoxSearch
from kbl.analysis.cases.space import Axis, Box, Space
from kbl.model.rules import RuleSet

_MAX_PROBES = 50
# With more overlapping rules than this, a search probes corners first. A corner has extreme values, and the larger box
# that the complete search finds has a more typical witness.
_PROBE_THRESHOLD = 8
_WITNESS_PROBE_THRESHOLD = 200

# The cost model, in search steps. An operation on a `RuleMask` takes longer as the number of rules grows.
_LOOKUP_SETUP_STEPS = 10
_SCAN_STEPS_PER_RULE = 2
_RULES_PER_EXTRA_STEP = 20_000
_OPERATIONS_PER_RUN = 10  # of an uncached lookup, for each run of segments


class BoxList:
    """Rules as `boxes` with `labels`, of which the first that has a case decides it."""

    def __init__(self, space: Space, boxes: list[Box], labels: list[str | None]) -> None:
        self.space = space
        self.default_index = len(boxes) - 1
        self.boxes = boxes
        self.labels = labels
        self.all_rules: RuleMask = (1 << len(self.boxes)) - 1
        self._rules_by_label: dict[str | None, RuleMask] = defaultdict(int)
        for index, label in enumerate(labels):
            self._rules_by_label[label] |= 1 << index
        self._operation_steps = 1 + len(boxes) / _RULES_PER_EXTRA_STEP
        # For each axis, the rules that overlap the bit field of a box that was queried.
        self._overlap_cache: dict[Axis, dict[Box, RuleMask]] = defaultdict(dict)

    @cached_property
    def _axis_indices(self) -> dict[Axis, AxisIndex]:
        """An index for each axis that some rule tests, the most tested first."""
        space = self.space
        rules_by_mask: dict[Axis, dict[int, RuleMask]] = defaultdict(lambda: defaultdict(int))
        for index, box in enumerate(self.boxes):
            rule_bit = 1 << index
            for axis in space.iter_axes(space.get_nonempty_axes(space.full_box ^ box)):
                rules_by_mask[axis][axis.get_mask(box)] |= rule_bit
        axes = sorted(rules_by_mask, key=lambda axis: -axis.shift)
        return {axis: AxisIndex(axis, rules_by_mask[axis], self.all_rules) for axis in axes}

    def get_rules_before(self, index: int) -> RuleMask:
        return (1 << index) - 1

    def get_rules_with_other_label(self, label: str | None) -> RuleMask:
        return self.all_rules ^ self._rules_by_label[label]

    def generalise_rule(self, index: int, box: Box) -> None:
        """Replace the box of the rule at `index` by its superset `box`, and update the index."""
        for axis in self.space.iter_axes(self.space.get_nonempty_axes(box ^ self.boxes[index])):
            self._axis_indices[axis].add_rules(1 << index, axis.get_mask(box))
            self._overlap_cache[axis].clear()
        self.boxes[index] = box

    def find_overlapping_rules(self, box: Box, candidates: RuleMask, search: BoxSearch) -> RuleMask:
        """Return the `candidates` whose boxes overlap `box`. The work is charged to `search`."""
        if not candidates or not self.space.is_nonempty(box):
            return 0
        axis_count = len(self._axis_indices)
        if candidates.bit_count() * _SCAN_STEPS_PER_RULE <= axis_count:
            return self._scan_rules(box, candidates, search)

        search.charge_steps(_LOOKUP_SETUP_STEPS + axis_count * self._operation_steps)
        for axis, axis_index in self._axis_indices.items():
            cache, field = self._overlap_cache[axis], box & axis.field
            if (rules := cache.get(field)) is None:
                mask = axis.get_mask(box)
                run_count = count_bit_runs(mask)
                if candidates.bit_count() < run_count:
                    return self._scan_rules(box, candidates, search)
                search.charge_steps(run_count * _OPERATIONS_PER_RUN * self._operation_steps)
                rules = cache[field] = axis_index.find_rules(mask)
            if not (candidates := candidates & rules):
                break
        return candidates

    def _scan_rules(self, box: Box, candidates: RuleMask, search: BoxSearch) -> RuleMask:
        """Return the `candidates` whose boxes overlap `box`, by testing each."""
        indices = list(iter_set_bits(candidates))
        search.charge_steps(_LOOKUP_SETUP_STEPS + _SCAN_STEPS_PER_RULE * len(indices))
        return sum(1 << index for index in indices if self.space.is_nonempty(box & self.boxes[index]))

    def find_overlapping_boxes(self, box: Box, candidates: RuleMask, search: BoxSearch) -> list[Box]:
        """Return the boxes of the `candidates` that overlap `box`."""
        return self.get_boxes(self.find_overlapping_rules(box, candidates, search))

    def get_boxes(self, rules: RuleMask) -> list[Box]:
        return [self.boxes[index] for index in iter_set_bits(rules)]


class DecisionList(BoxList):
    """The boxes and labels of a rule set. The last entry, at `default_index`, is `else` or no answer."""

    def __init__(self, space: Space, rules: RuleSet) -> None:
        boxes = [*(space.make_box(rule.selectors) for rule in rules.rules), space.full_box]
        super().__init__(space, boxes, [*(rule.label for rule in rules.rules), rules.default])
        self._target = rules.target

    def get_incompatible_rules(self, label: str | None) -> RuleMask:
        """Return the rules whose label is neither `label`, nor a group above it, nor a class or group below it."""
        return sum(
            rules for other, rules in self._rules_by_label.items() if not self._target.are_compatible(label, other)
        )

    def get_rule_number(self, index: int) -> int | None:
        """Return the 1-based number of the rule at `index`, or None for the default."""
        return None if index == self.default_index else index + 1


def find_uncovered_subbox[RuleList: BoxList](
    box: Box,
    rules: Mapping[RuleList, RuleMask],
    infeasible_boxes: Sequence[Box],
    search: BoxSearch,
    needs_witness: bool = True,
) -> Box:
    """Return a feasible sub-box of `box` that none of `rules` overlaps, or 0 if there is none."""
    probe_threshold = _WITNESS_PROBE_THRESHOLD if needs_witness else _PROBE_THRESHOLD
    overlapping = {rule_list: rule_list.find_overlapping_rules(box, mask, search) for rule_list, mask in rules.items()}
    if sum(mask.bit_count() for mask in overlapping.values()) > probe_threshold:
        corner = _probe_corners(box, overlapping, infeasible_boxes, search)
        if corner is not None:
            return corner

    rule_boxes = [*rule_list.get_boxes(mask) for rule_list, mask in overlapping.items()]
    return search.find_subbox(box, [*rule_boxes, *infeasible_boxes])


def _probe_corners[RuleList: BoxList](
    box: Box, rules: Mapping[RuleList, RuleMask], infeasible_boxes: Sequence[Box], search: BoxSearch
) -> Box | None:
    """As `find_uncovered_subbox`, but return a corner, or None if `_MAX_PROBES` corners do not decide.

    The complete search scans every rule at every level. This one excludes only the rules that cover a probed corner.
    """
    excluded = list(infeasible_boxes)
    subbox = search.find_subbox(box, excluded)
    for _ in range(_MAX_PROBES):
        if not subbox:
            return 0
        corner = search.space.get_lowest_corner(subbox)
        covering_boxes = [*rule_list.find_overlapping_boxes(corner, mask, search) for rule_list, mask in rules.items()]
        if not covering_boxes:
            return corner
        excluded += covering_boxes
        subbox = search.find_subbox(subbox, covering_boxes) or search.find_subbox(box, excluded)
    return None
