"""Guards that keep an unknown in a fact from joining with another unknown, or from differing from a value."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from kbl.logic.builtins import BRANCHING_SIGNATURES, EQUAL, UNEQUAL
from kbl.logic.fact_relations import FactRelation
from kbl.model.terms import (
    CONTROL_CONSTRUCTS,
    UNKNOWN_ATOM,
    Clause,
    Signature,
    Struct,
    Term,
    Var,
    iter_called_goals,
    make_conjunction,
    to_goals,
)


class UnknownGuards:
    """Adds the goal `V \\= "?"` where a variable that may be unknown is joined, or tested with `=` or `\\=`."""

    def __init__(self, facts: Mapping[Signature, FactRelation], rules: Sequence[Clause]) -> None:
        self._defined_signatures = {*facts, *(rule.head.signature for rule in rules)}
        self._nullable_arguments = {
            (signature, index) for signature, relation in facts.items() for index in relation.find_nullable_columns()
        }
        previous_count = 0
        while len(self._nullable_arguments) > previous_count:
            previous_count = len(self._nullable_arguments)
            for rule in rules:
                variables = set(self._iter_nullable_variables(rule.body))
                indices = (index for index, argument in enumerate(rule.head.args) if argument in variables)
                self._nullable_arguments.update((rule.head.signature, index) for index in indices)

    def __bool__(self) -> bool:
        return bool(self._nullable_arguments)

    def guard_clause(self, clause: Clause) -> Clause:
        return replace(clause, body=self.guard_goals(clause.body)) if self and clause.body else clause

    def guard_goals(self, goals: Sequence[Struct]) -> tuple[Struct, ...]:
        return self._guard_conjunction(goals, Counter()) if self else tuple(goals)

    def _iter_nullable_variables(self, goals: Iterable[Struct]) -> Iterator[Term]:
        """Yield each occurrence of a variable that `goals` may bind to an unknown."""
        for goal, is_enclosed in (*iter_called_goals(part) for part in goals):
            for index, argument in enumerate(goal.args):
                if (
                    isinstance(argument, Var)
                    and (goal.signature, index) in self._nullable_arguments
                    and not is_enclosed
                ):
                    yield argument

    def _guard_conjunction(self, goals: Sequence[Struct], outer_counts: Counter[Term]) -> tuple[Struct, ...]:
        """`outer_counts` has the number of goals around the conjunction that may bind each variable to an unknown."""
        counts_by_goal = [self._count_bindings(goal) for goal in goals]
        counts = sum(counts_by_goal, outer_counts)
        guarded_goals: list[Struct] = []
        for goal, own_counts in zip(goals, counts_by_goal):
            if goal.signature in CONTROL_CONSTRUCTS and goal.signature not in self._defined_signatures:
                guarded_goals.append(self._guard_construct(goal, counts - own_counts))
                continue
            guarded_goals.append(goal)
            for variable in _find_compared_variables(goal, own_counts, counts):
                guard = Struct("\\=", (variable, UNKNOWN_ATOM), goal.position)
                if guard not in goals and guard not in guarded_goals:
                    guarded_goals.append(guard)
        return tuple(guarded_goals)

    def _count_bindings(self, goal: Struct) -> Counter[Term]:
        variables = self._iter_nullable_variables([goal])
        return Counter(set(variables) if goal.signature in BRANCHING_SIGNATURES else variables)

    def _guard_construct(self, goal: Struct, outer_counts: Counter[Term]) -> Struct:
        arguments = list(goal.args)
        for index in CONTROL_CONSTRUCTS[goal.signature].goal_indices:
            if isinstance(arguments[index], Struct):
                arguments[index] = make_conjunction(self._guard_conjunction(to_goals(arguments[index]), outer_counts))
        return replace(goal, args=tuple(arguments))


def _find_compared_variables(goal: Struct, own_counts: Counter[Term], counts: Counter[Term]) -> list[Term]:
    """Return the variables of `goal` that must be known for it to hold."""
    if goal.signature == UNEQUAL:
        return [] if UNKNOWN_ATOM in goal.args else [argument for argument in goal.args if counts[argument]]
    if goal.signature == EQUAL:
        return [goal.args[0]] if all(counts[argument] for argument in goal.args) else []
    return [variable for variable in own_counts if counts[variable] > 1]
