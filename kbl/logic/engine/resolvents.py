"""The planner's data: call patterns, resolvents, and the traces from which proofs are reconstructed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from kbl.logic.engine.shapes import TermShape
from kbl.logic.engine.tabling import SubgoalTable
from kbl.logic.relations import Projection, Relation, Row
from kbl.logic.unification import Bindings, resolve
from kbl.model.terms import Clause, Struct, Term, Var, iter_variables

FACT_LOOKUP_INDEX = -1  # the `alternative_index` of a lookup in a stored relation, which precedes every rule
NO_GOAL_INDEX = -1  # the `goal_index` of a step whose answer is no premise of a proof

type AnswerSource = Relation | tuple[SubgoalTable, TermShape]
type SourcedAnswer = tuple[AnswerSource, Row]  # a stored fact, or an answer in a table


class PremiseLocation(NamedTuple):
    """Where the answer to one body goal came from, and which columns of a row hold it."""

    goal_index: int
    source: AnswerSource
    columns: slice


@dataclass(frozen=True)
class ClauseTrace:
    """The record of one clause application that proof reconstruction needs."""

    clause: Clause | None
    alternative_index: int  # among the rules of its predicate, or the branches of its disjunction
    instance: Struct  # its arguments are the head, then the body goals
    premises: tuple[PremiseLocation, ...] = ()
    solution_indices: tuple[tuple[int, Var], ...] = ()  # for each built-in goal's index, which solution was taken

    @property
    def head(self) -> Struct:
        return cast(Struct, self.instance.args[0])

    @property
    def body(self) -> tuple[Struct, ...]:
        return cast(tuple[Struct, ...], self.instance.args[1:])


@dataclass(frozen=True)
class Resolvent:
    """The unsolved goals of a clause. Its rows start with the key of the call that it answers."""

    table: SubgoalTable
    outputs: tuple[Term, ...]
    goals: Mapping[int, Struct]  # by index in the clause's body
    trace: ClauseTrace | None = None
    relation: Relation | None = None  # if set, the only goal is looked up in this relation
    allows_tail_call: bool = False  # its last goal may add answers directly to `table`
    starts_with_condition: bool = False  # its first goal decides an if-then-else, so it waits for no variable
    had_partial_term: bool = False  # before its last step
    allows_backtracking: bool = True

    def apply_unifier(self, unifier: Bindings) -> Resolvent:
        def resolve_if_affected(term: Struct) -> Struct:
            return resolve(term, unifier) if any(variable in unifier for variable in iter_variables(term)) else term

        return replace(
            self,
            outputs=tuple(resolve(term, unifier) for term in self.outputs),
            goals={index: resolve_if_affected(goal) for index, goal in self.goals.items()},
            trace=self.trace and replace(self.trace, instance=resolve_if_affected(self.trace.instance)),
        )

    def remove_goal(self, goal_index: int) -> Resolvent:
        remaining_goals = {index: goal for index, goal in self.goals.items() if index != goal_index}
        return replace(self, goals=remaining_goals, relation=None, starts_with_condition=False)

    def add_solution_index(self, goal_index: int, variable: Var) -> Resolvent:
        assert self.trace is not None
        solution_indices = (*self.trace.solution_indices, (goal_index, variable))
        return replace(self, trace=replace(self.trace, solution_indices=solution_indices))

    def add_premise(self, premise: PremiseLocation) -> Resolvent:
        assert self.trace is not None
        return replace(self, trace=replace(self.trace, premises=(*self.trace.premises, premise)))


@dataclass(frozen=True)
class CallPattern:
    """A goal, with the variables that its callers bind and the terms that they receive. Each has one table."""

    goal: Struct
    inputs: tuple[Var, ...]
    outputs: tuple[Term, ...]
    is_inline: bool = False  # the goal is solved as a clause body, not resolved against clause heads
    only_clause: Clause | None = None  # if set, it replaces the predicate's definition
    allows_tail_call: bool = False
    keeps_duplicates: bool = False  # an answer is repeated for each of its derivations, so that they can be counted
    answer_table: SubgoalTable | None = None  # for a tail call, the table that gets the answers; its key comes first


@dataclass(frozen=True, eq=False)
class DerivationSchema:
    """How to read a derivation from a row that has completed a traced clause."""

    source: AnswerSource
    project_answer: Projection
    trace: ClauseTrace
    columns: Mapping[Var, int]

    def get_premises(self, row: Row) -> dict[int, SourcedAnswer]:
        """Return the answer that each goal used, by ascending goal index."""
        return {index: (source, row[columns]) for index, source, columns in sorted(self.trace.premises)}
