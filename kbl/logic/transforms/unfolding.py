"""Unfolding: replacing a goal by the bodies of the clauses that define it."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from kbl.logic.builtins import EQUAL, OR
from kbl.logic.unification import Bindings, rename_apart, resolve, unify
from kbl.model.terms import Clause, Signature, Struct, split_disjunction, to_goals
from kbl.support.errors import LimitError

MAX_UNFOLDING_STEPS = 100_000  # per call of `unfold`

type _Expansion = tuple[Bindings, tuple[Struct, ...]]  # a unifier, and the goals that replace the unfolded one


class _PendingGoal(NamedTuple):
    goal: Struct
    ancestors: tuple[Signature, ...]  # the predicates that were unfolded to reach it


class _PartialClause(NamedTuple):
    head: Struct
    body: tuple[Struct, ...]  # the goals that are final
    pending: tuple[_PendingGoal, ...]

    def apply_unifier(self, unifier: Bindings) -> _PartialClause:
        return _PartialClause(
            resolve(self.head, unifier),
            tuple(resolve(goal, unifier) for goal in self.body),
            tuple(_PendingGoal(resolve(goal, unifier), ancestors) for goal, ancestors in self.pending),
        )


def unfold(
    goal: Struct,
    definitions: Mapping[Signature, Sequence[Clause]],
    is_operational: Callable[[Signature], bool],
    depth: int = 0,
) -> Iterator[Clause]:
    """Yield clauses for the goal that are together equivalent to its definition, in the theory's order.

    Disjunctions are split and equations are solved. Operational and built-in goals are kept, and so is a
    recursive call that has been unrolled `depth` times.
    """

    def expand_goal(subgoal: Struct, ancestors: tuple[Signature, ...], suffix: int) -> list[_Expansion] | None:
        """Return the goal's expansions, or None if it is kept."""
        signature = subgoal.signature
        if signature == OR:
            return [({}, to_goals(branch)) for branch in split_disjunction(subgoal)]
        if signature == EQUAL:
            unifier = unify(subgoal.args[0], subgoal.args[1])
            return [] if unifier is None else [(unifier, ())]
        if signature not in definitions or ancestors.count(signature) > depth:
            return None
        if ancestors and is_operational(signature):  # the root goal is always unfolded
            return None
        variants = (rename_apart(clause, suffix) for clause in definitions[signature] if not clause.is_declaration)
        return [(unifier, clause.body) for clause in variants if (unifier := unify(clause.head, subgoal)) is not None]

    stack = [_PartialClause(goal, body=(), pending=(_PendingGoal(goal, ancestors=()),))]
    step_count = 0
    while stack:
        if step_count > MAX_UNFOLDING_STEPS:
            message = f"unfolding {goal} takes more than {MAX_UNFOLDING_STEPS:,} steps"
            raise LimitError(message, hint="declare more predicates operational")
        head, body, pending = stack.pop()
        if not pending:
            yield Clause(head, body)
        else:
            subgoal, ancestors = pending[0]
            expansions = expand_goal(subgoal, ancestors, suffix=step_count)
            if expansions is None:
                stack.append(_PartialClause(head, (*body, subgoal), pending[1:]))
            else:
                if subgoal.signature != OR:
                    ancestors = (*ancestors, subgoal.signature)
                for unifier, new_goals in reversed(expansions):
                    new_pending = tuple(_PendingGoal(new_goal, ancestors) for new_goal in new_goals)
                    stack.append(_PartialClause(head, body, new_pending + pending[1:]).apply_unifier(unifier))
        step_count += 1
