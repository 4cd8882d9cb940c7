"""An index of the rules that accept each segment of one axis."""

from collections.abc import Mapping
from itertools import accumulate, batched
from operator import xor

from kbl.analysis.cases.bitmasks import iter_bit_runs, iter_set_bits
from kbl.analysis.cases.space import Axis

type RuleMask = int  # a set of rules, with one bit for each rule index


class AxisIndex:
    """A segment tree: level 0 has the rules that accept each segment, and a higher node is the union of two below it.

    `rules_by_mask` has the rules that test `axis`, by the mask that they accept. The rest of `all_rules` accept all.
    """

    def __init__(self, axis: Axis, rules_by_mask: Mapping[int, RuleMask], all_rules: RuleMask) -> None:
        self._full_mask = axis.dimension.full_mask
        self._unrestricted_rules = all_rules ^ sum(rules_by_mask.values())

        # Each element has the rules that accept exactly one of a segment and its predecessor.
        transitions = [0] * (self._full_mask.bit_length() + 1)
        for mask, rules in rules_by_mask.items():
            for segment in iter_set_bits(mask ^ (mask << 1)):
                transitions[segment] |= rules
        self._levels = [list(accumulate(transitions, xor))]
        while len(nodes := self._levels[-1]) > 1:
            self._levels.append([pair[0] | pair[-1] for pair in batched(nodes, 2, strict=False)])

    def find_rules(self, mask: int) -> RuleMask:
        """Return the rules that accept some segment of the non-empty `mask`."""
        rules = self._unrestricted_rules
        for start, stop in iter_bit_runs(mask):
            for nodes in self._levels:
                if start >= stop:
                    break
                rules |= nodes[start] if start % 2 else 0
                rules |= nodes[stop - 1] if stop % 2 else 0
                start, stop = (start + 1) // 2, stop // 2
        return rules

    def add_rules(self, rules: RuleMask, mask: int) -> None:
        """Make `rules` accept the segments of `mask` too."""
        if mask == self._full_mask:
            self._unrestricted_rules |= rules
            return
        for start, stop in iter_bit_runs(mask):
            for level, nodes in enumerate(self._levels):
                for index in range(start >> level, ((stop - 1) >> level) + 1):
                    nodes[index] |= rules
