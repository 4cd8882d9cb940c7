"""Groundness analysis: the variables that are bound in every solution of a goal."""

from collections.abc import Sequence
from itertools import combinations

from kbl.logic.builtins import BUILTIN_MODES, EQUAL, NOT, TERM_TESTS
from kbl.logic.library.modes import BuiltinMode, Instantiation
from kbl.logic.program import LogicProgram, get_connective_bodies, is_bound_term
from kbl.model.terms import CONNECTIVES, Clause, Signature, Struct, Var, get_variables, to_goals

_LENGTH = ("length", 2)
_MAX_OPTIONAL_INPUTS = 10  # each subset of them is tested, so a goal with more waits for all


class BindingAnalysis:
    def __init__(self, program: LogicProgram) -> None:
        self.program = program
        self._nonground_predicates: set[Signature] = set()  # those that may leave a variable in an answer
        while additions := self._find_nonground_predicates():
            self._nonground_predicates |= additions

    def _find_nonground_predicates(self) -> set[Signature]:
        return {
            signature
            for signature, rules in self.program.rules.items()
            if signature not in self._nonground_predicates and not all(map(self._binds_head, rules))
        }

    def _binds_head(self, rule: Clause) -> bool:
        return is_bound_term(rule.head, self.find_bound_after(rule.body, set()))

    def find_bound_after(self, goals: Sequence[Struct], initially_bound: set[Var]) -> set[Var]:
        """Return the variables that are certainly ground once all of `goals` have succeeded, in any order."""
        bound = set(initially_bound)
        while True:
            bound_count = len(bound)
            for goal in goals:
                bound |= self._find_bound_by(goal, bound)
            if len(bound) == bound_count:
                return bound

    def _find_bound_by(self, goal: Struct, bound: set[Var]) -> set[Var]:
        goal = self.program.expand_goal(goal)
        signature = goal.signature
        if self.program.is_defined(signature):
            return set() if signature in self._nonground_predicates else set(get_variables(goal))
        if signature == NOT or signature in TERM_TESTS:
            return set()
        if signature in CONNECTIVES:
            branches = [self.find_bound_after(to_goals(body), bound) for body in get_connective_bodies(goal)]
            return set.intersection(*branches) & self.program.get_bindable_variables(goal)
        if signature == EQUAL and not any(is_bound_term(side, bound) for side in goal.args):
            return set()
        if self.program.is_aggregation(goal):
            template, body, items = goal.args
            has_ground_items = is_bound_term(template, self.find_bound_after(to_goals(body), bound))
            return set(get_variables(items)) if has_ground_items else set()
        if signature == _LENGTH:
            return set(get_variables(goal.args[1]))
        if signature in BUILTIN_MODES and not any(
            _has_ground_solutions(goal, mode, bound) for mode in BUILTIN_MODES[signature]
        ):
            return set()
        return set(get_variables(goal))

    def find_input_sets(self, goal: Struct, bound: set[Var], shared: set[Var]) -> list[list[Var]]:
        """Return each minimal set of variables that lets `goal` run, once they are bound in addition to `bound`."""
        unbound = [variable for variable in get_variables(goal) if variable not in bound]

        def can_run(inputs: Sequence[Var]) -> bool:
            return not self.program.find_missing_variables(goal, {*bound, *inputs}, shared)

        required = [variable for variable in unbound if not can_run([other for other in unbound if other != variable])]
        if can_run(required):
            return [required]
        optional = [variable for variable in unbound if variable not in required]
        if len(optional) > _MAX_OPTIONAL_INPUTS:
            return [unbound]
        input_sets: list[list[Var]] = []
        for size in range(1, len(optional) + 1):
            for subset in combinations(optional, size):
                inputs = [*required, *subset]
                if not any(set(inputs).issuperset(smaller) for smaller in input_sets) and can_run(inputs):
                    input_sets.append(inputs)
        return input_sets

    def get_list_inputs(self, goal: Struct) -> list[int]:
        """Return the indices of the arguments that let the built-in `goal` run if they are lists of any items."""
        if self.program.is_defined(goal.signature):
            return []
        modes = (mode for mode in BUILTIN_MODES.get(goal.signature, ()) if mode.instantiation is Instantiation.SPINE)
        return [mode.input_indices[0] for mode in modes if len(mode.input_indices) == 1]


def _has_ground_solutions(goal: Struct, mode: BuiltinMode, bound: set[Var]) -> bool:
    """Return whether the built-in `goal` is ground after it has run in `mode`."""
    has_ground_inputs = all(is_bound_term(goal.args[index], bound) for index in mode.input_indices)
    return not mode.creates_variables and has_ground_inputs
