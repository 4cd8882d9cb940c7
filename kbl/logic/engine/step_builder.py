"""The state of compiling one resolvent, and the parts that all its plan steps are made of."""

from collections.abc import Collection, Sequence
from functools import cache
from typing import Protocol

from kbl.logic.engine import plan_steps
from kbl.logic.engine.resolvents import NO_GOAL_INDEX, CallPattern, DerivationSchema, PremiseLocation, Resolvent
from kbl.logic.engine.row_layout import RowLayout
from kbl.logic.engine.shapes import GROUND_PLACEHOLDER, TermShape, abstract_terms, make_ground_shape
from kbl.logic.engine.tabling import BatchTask, SubgoalTable
from kbl.logic.program import LogicProgram, is_bound_term
from kbl.logic.relations import Relation
from kbl.logic.unification import Bindings, rewrite_term, substitute, unify_in_place
from kbl.model.terms import Signature, Struct, Term, Var, get_variables, make_conjunction, split_list, to_goals

_MIN_STORED_LIST_LENGTH = 4  # a shorter list costs less to rebuild than to hash as part of a key

type _Target = Term | None  # what a term of an answer is unified with; None if it is known to match


class PlanContext(Protocol):
    """What compiling a step needs of the planner."""

    program: LogicProgram
    example_predicates: Collection[Signature]

    def make_fresh_variable(self) -> Var: ...

    def intern_shape(self, shape: TermShape) -> TermShape: ...

    def get_table(self, call: CallPattern, is_traced: bool | None = None) -> SubgoalTable: ...

    def count_tables(self) -> int: ...

    def make_task(self, resolvent: Resolvent, layout: RowLayout) -> BatchTask: ...


class StepBuilder:
    """A resolvent and the layout of its rows, which change as its goals are compiled."""

    def __init__(self, planner: PlanContext, resolvent: Resolvent, layout: RowLayout) -> None:
        self.planner = planner
        self.program = planner.program
        self.resolvent = resolvent
        self.layout = layout

    def get_shared_variables(self) -> set[Var]:
        """Return the variables that are in the outputs or that a remaining goal may bind."""
        return {
            *get_variables(*self.resolvent.outputs),
            *self.program.get_bindable_variables(*self.resolvent.goals.values()),
        }

    def make_call_step(
        self, goal_index: int, call: CallPattern, key_terms: Sequence[Term], output_targets: Sequence[Term]
    ) -> BatchTask:
        table = self.planner.get_table(call)
        project_key = self.layout.project_terms(key_terms)
        targets = [*(None for _ in key_terms), *output_targets]
        return plan_steps.TabledCall(project_key, table, self.make_continuation_factory(targets, goal_index, table))

    def make_inline_call(self, goal: Term, outputs: Sequence[Term]) -> CallPattern:
        goal = rewrite_term(goal, self._store_long_list)
        inputs = tuple(variable for variable in get_variables(goal, *outputs) if variable in self.layout.columns)
        body = make_conjunction(to_goals(goal))
        return CallPattern(body, inputs, tuple(outputs), is_inline=True)

    def _store_long_list(self, term: Term) -> Var | None:
        """Give a long list of bound variables a column, so that it is built once and not in each goal of a call."""
        is_long_list = (
            isinstance(term, Struct) and not term.ground and len(split_list(term)[0]) >= _MIN_STORED_LIST_LENGTH
        )
        if not (is_long_list and is_bound_term(term, self.layout.columns)):
            return None
        variable = self.planner.make_fresh_variable()
        self.layout.bind_term(variable, term)
        return variable

    def make_answer_step(self) -> BatchTask:
        """Return the step for a resolvent with no goals, which adds its rows to the table as answers."""
        table = self.resolvent.table
        self.layout.add_step_counting()
        answer_terms = [GROUND_PLACEHOLDER] * table.key_width + list(self.resolvent.outputs)
        shape, slot_terms, _ = abstract_terms(answer_terms, self.layout.columns)
        shape = self.planner.intern_shape(shape)
        project_answer = self.layout.project_terms(slot_terms[table.key_width :], key_width=table.key_width)
        if self.resolvent.trace is None:
            return plan_steps.AnswerInsertion(project_answer, table, shape)
        schema = DerivationSchema((table, shape), project_answer, self.resolvent.trace, self.layout.columns)
        return plan_steps.TracedAnswerInsertion(project_answer, table, shape, schema)

    def make_continuation_factory(
        self, targets: Sequence[_Target], goal_index: int = NO_GOAL_INDEX, source: Relation | SubgoalTable | None = None
    ) -> plan_steps.ContinuationFactory:
        """Return a function from an answer's shape to the task that unifies it with `targets` and continues.

        If `source` answers a goal of the clause's body (`goal_index >= 0`), a trace records it as a premise.
        """

        @cache
        def make_task(shape: TermShape) -> BatchTask:
            renaming = {variable: self.planner.make_fresh_variable() for variable in get_variables(*shape.terms)}
            unifier: Bindings = {}
            for term, target in zip(shape.terms, targets):
                if target is not None and not unify_in_place(substitute(term, renaming), target, unifier):
                    return plan_steps.discard_rows

            answer_columns = slice(self.layout.width, self.layout.width + len(shape.slots))
            slot_columns = {renaming[slot]: column for column, slot in enumerate(shape.slots, answer_columns.start)}
            layout = RowLayout(self.layout.columns | slot_columns, width=answer_columns.stop)
            layout.apply_unifier(unifier)
            resolvent = self.resolvent
            if resolvent.trace and source and goal_index >= 0:
                answer_source = source if isinstance(source, Relation) else (source, shape)
                resolvent = resolvent.add_premise(PremiseLocation(goal_index, answer_source, answer_columns))
            return self.planner.make_task(resolvent.apply_unifier(unifier), layout)

        return lambda shape: make_task(self.planner.intern_shape(shape))

    def make_ground_continuation(
        self, targets: Sequence[_Target], goal_index: int = NO_GOAL_INDEX, source: Relation | None = None
    ) -> BatchTask:
        """Return the task that unifies a ground answer with `targets` and continues."""
        get_continuation = self.make_continuation_factory(targets, goal_index, source)
        return get_continuation(make_ground_shape(len(targets)))
