"""Finding and counting the cases of a box that lie outside a set of *excluded* boxes.

This is the Davis-Putnam-Logemann-Loveland search, with one clause for each excluded box: a case must leave that box on
at least one axis. Unit propagation narrows the box, and otherwise it is split on one axis. Recurring subproblems are
solved once. The problem is NP-complete, so work is limited by a budget in machine-independent steps.
"""

import math
from collections.abc import Iterable, Sequence

from kbl.analysis.cases.space import Axis, AxisSet, Box, Space
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError

# An excluded box that overlaps the current box, after its *escape axes*: those on which the current box exceeds it.
type OpenClause = tuple[AxisSet, Box]
type _SubproblemKey = tuple[Box, ...]

_STEPS_PER_BUDGET_UNIT = 1e6
_RESERVE_DIVISOR = 100  # the budget counts as exhausted once less than a hundredth remains
_DEFAULT_BUDGET_FRACTION = 0.5  # of the remaining steps, for one query
_PROPAGATION_STEPS = 25  # the fixed cost of one round of unit propagation
_VOLUME_STEPS_PER_AXIS = 3
_GREEDY_CLAUSE_THRESHOLD = 32  # with fewer open clauses, splitting is fast enough
_BITS_PER_EXTRA_STEP = 2000  # operations on wide boxes take longer


class BudgetExhausted(Exception):
    """A query has used its fraction of the budget, so its result is undecided."""


class BoxSearch:
    """Queries in one space with a shared `budget`, in millions of steps.

    Each query may use a fraction of the remaining steps, so that a hard one does not starve the others.
    """

    def __init__(self, space: Space, budget: float) -> None:
        if not 0 < budget < math.inf:
            hint = f"set {format_parameter('budget')} to a number of millions of steps"
            raise KblError(f"budget must be positive and finite, got {budget}", hint=hint)
        self.space = space
        self._remaining_steps = budget * _STEPS_PER_BUDGET_UNIT
        self._reserved_steps = self._remaining_steps / _RESERVE_DIVISOR
        self._abort_threshold = 0.0  # the current query is aborted when fewer steps remain
        self._cost_factor = 1 + space.bit_count / _BITS_PER_EXTRA_STEP
        self._count_cache: dict[_SubproblemKey, int] = {}

    @property
    def is_exhausted(self) -> bool:
        return self._remaining_steps < self._reserved_steps

    def charge_steps(self, step_count: float) -> None:
        self._remaining_steps -= step_count * self._cost_factor

    def propagate_units(self, box: Box, excluded: Iterable[Box]) -> tuple[Box, list[OpenClause]]:
        """Subtract the excluded boxes that have one escape axis, until a fixed point.

        Return the narrowed box, which is 0 if it is empty, and the clauses that remain open.
        """
        space = self.space
        if not space.is_nonempty(box):
            return 0, []
        full_box, all_axes = space.full_box, space.all_axes  # the inner loop inlines `Space.get_nonempty_axes`
        excluded = list(excluded)
        while True:
            self.charge_steps(len(excluded) + _PROPAGATION_STEPS)
            previous_box = box
            clauses = []
            for excluded_box in excluded:
                overlap = box & excluded_box
                if (overlap + full_box) & all_axes == all_axes:
                    escape_axes = ((box ^ overlap) + full_box) & all_axes
                    if escape_axes & (escape_axes - 1):  # two or more
                        clauses.append((escape_axes, excluded_box))
                    elif escape_axes:
                        box ^= overlap & space.get_highest_axis(escape_axes).field
                    else:
                        return 0, []
            if box == previous_box or not clauses:
                return box, clauses
            excluded = [excluded_box for _, excluded_box in clauses]

    def find_subbox(
        self,
        box: Box,
        excluded: Sequence[Box],
        *,
        origin: Box | None = None,
        max_changes: int = 0,
        budget_fraction: float = _DEFAULT_BUDGET_FRACTION,
    ) -> Box:
        """Return a sub-box of `box` that overlaps no excluded box, or 0 if there is none.

        If `origin` is given, the result is disjoint from it on at most `max_changes` axes. Raises `BudgetExhausted`.
        """
        space = self.space
        if not excluded and origin is None:
            return box if space.is_nonempty(box) else 0

        stack = [(box, excluded)]
        visited = set()
        has_backtracked = False
        large_node_count = 0
        self._start_query(budget_fraction)
        while stack:
            self._check_budget()
            box, clauses = self.propagate_units(*stack.pop())
            changed_axes = 0 if origin is None else space.get_disjoint_axes(box, origin)
            change_count = changed_axes.bit_count()
            if not box or change_count > max_changes:
                has_backtracked = True
                continue
            if not clauses:
                return box
            excluded = [excluded_box for _, excluded_box in clauses]
            if origin is None and len(clauses) > _GREEDY_CLAUSE_THRESHOLD:
                large_node_count += 1
                # Doubling the interval between attempts bounds the cost of those that fail.
                if large_node_count.bit_count() == 1 and (subbox := self._subtract_greedily(box, excluded)):
                    return subbox
            if origin is not None and change_count == max_changes:  # every other axis must agree with `origin`
                restricted_box = box & (origin | space.get_field_bits(changed_axes))
                if restricted_box != box:
                    stack.append((restricted_box, excluded))
                    continue
            if has_backtracked:  # no subproblem can recur before that
                state = change_count, self._make_subproblem_key(box, clauses)
                if state in visited:
                    continue
                visited.add(state)
            stack.extend((half, excluded) for half in self.split_box(box, *self._choose_clause(clauses)))
        return 0

    def _subtract_greedily(self, box: Box, excluded: Sequence[Box]) -> Box:
        """Narrow `box` on one escape axis of each excluded box in turn. Return 0 if one of them has none left.

        This takes one pass, where splitting takes a pass for each level.
        """
        space = self.space
        self.charge_steps(len(excluded))
        for excluded_box in excluded:
            if space.is_nonempty(overlap := box & excluded_box):
                if not (escape_axes := space.get_nonempty_axes(box ^ overlap)):
                    return 0
                box ^= overlap & space.get_highest_axis(escape_axes).field
        return box

    def count_cases(self, box: Box, excluded: Sequence[Box], free_axes: AxisSet) -> int:
        """Return the number of cases of a finite `box` outside all excluded boxes. Raises `BudgetExhausted`.

        The values on `free_axes` must determine those on the other axes.
        """

        def count_axis_values(box: Box, axis: Axis) -> int:
            mask = axis.get_mask(box)
            return axis.dimension.count_values(mask) if axis.flag & free_axes else mask.bit_count()

        def compute_volume(box: Box, axes: AxisSet) -> int:
            self.charge_steps(_VOLUME_STEPS_PER_AXIS * axes.bit_count())
            return math.prod(count_axis_values(box, axis) for axis in self.space.iter_axes(axes))

        def count_outside(box: Box, excluded: Sequence[Box], axes: AxisSet) -> int:
            self._check_budget()
            box, clauses = self.propagate_units(box, excluded)
            if not box:
                return 0
            total = 1
            for component_axes, component in _find_components(clauses):
                axes ^= component_axes
                key = self._make_subproblem_key(box, component)
                if len(component) == 1:
                    [(_, excluded_box)] = component
                    volume = compute_volume(box, component_axes)
                    self._count_cache[key] = volume - compute_volume(box & excluded_box, component_axes)
                elif key not in self._count_cache:
                    inside, outside = self.split_box(box, *max(component))  # a fixed order makes subproblems recur
                    boxes = [excluded_box for _, excluded_box in component]
                    inside_count = count_outside(inside, boxes, component_axes)
                    self._count_cache[key] = inside_count + count_outside(outside, boxes, component_axes)
                total *= self._count_cache[key]
            return total * compute_volume(box, axes) if total else 0

        self._start_query(_DEFAULT_BUDGET_FRACTION)
        try:
            return count_outside(box, excluded, self.space.all_axes)
        except RecursionError:
            raise BudgetExhausted from None

    def split_box(self, box: Box, axes: AxisSet, excluded_box: Box) -> tuple[Box, Box]:
        """Split `box` on the highest of `axes`. Return the parts inside and outside `excluded_box` on that axis."""
        field = self.space.get_highest_axis(axes).field
        return box ^ (box & field & ~excluded_box), box ^ (box & field & excluded_box)

    def _choose_clause(self, clauses: list[OpenClause]) -> OpenClause:
        """Return the excluded box to split on, after the candidate axes for the split."""
        auxiliary_axes = self.space.auxiliary_axes
        if not auxiliary_axes:
            return _choose_shortest_clause(clauses)
        direct_clauses = [(axes, box) for axes, box in clauses if not axes & auxiliary_axes]
        if direct_clauses:
            return _choose_shortest_clause(direct_clauses)
        return max(clauses)  # the highest axis first, which evaluates a sum term by term

    def _make_subproblem_key(self, box: Box, clauses: list[OpenClause]) -> _SubproblemKey:
        """Return the state that determines the rest of a query."""
        self.charge_steps(len(clauses))
        relevant_axes = 0
        for escape_axes, _ in clauses:
            relevant_axes |= escape_axes
        return box & self.space.get_field_bits(relevant_axes), *(excluded_box for _, excluded_box in clauses)

    def _start_query(self, budget_fraction: float) -> None:
        self._abort_threshold = max(self._remaining_steps * (1 - budget_fraction), self._reserved_steps)

    def _check_budget(self) -> None:
        if self._remaining_steps < self._abort_threshold:
            raise BudgetExhausted


def _choose_shortest_clause(clauses: list[OpenClause]) -> OpenClause:
    """Return the clause with the fewest escape axes, reduced to axes that others share, such as a tree's root test."""
    lengths = [escape_axes.bit_count() for escape_axes, _ in clauses]
    shared_axes, excluded_box = clauses[lengths.index(min(lengths))]
    for escape_axes, _ in clauses:
        shared_axes = (shared_axes & escape_axes) or shared_axes
    return shared_axes, excluded_box


def _find_components(clauses: list[OpenClause]) -> list[tuple[AxisSet, list[OpenClause]]]:
    """Return the axes and clauses of each connected component. Components share no axis, so their counts multiply."""
    components: list[AxisSet] = []
    for escape_axes, _ in clauses:
        if not components or escape_axes & ~components[-1]:
            merged_axes = escape_axes | sum(axes for axes in components if axes & escape_axes)
            components = [*(axes for axes in components if not axes & escape_axes), merged_axes]
    return [(axes, [clause for clause in clauses if clause[0] & axes]) for axes in components]
