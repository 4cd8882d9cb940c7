"""Lazy compilation of clauses into plan steps.

A goal is planned when the first row reaches it. The bound variables are then known exactly, so the goals can be
put in an order that runs.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import count

from kbl.logic.engine import plan_steps
from kbl.logic.engine.alternatives import list_alternatives
from kbl.logic.engine.resolvents import CallPattern, ClauseTrace, Resolvent
from kbl.logic.engine.row_layout import RowLayout
from kbl.logic.engine.row_stages import Stage
from kbl.logic.engine.shapes import TermShape, get_nonground_subterms, pack_terms
from kbl.logic.engine.step_compiler import StepCompiler
from kbl.logic.engine.tabling import Agenda, BatchTask, SubgoalTable
from kbl.logic.limits import PLANNING_COST, StepCounter
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Row
from kbl.logic.unification import unify
from kbl.model.terms import ANONYMOUS_PREFIX, Signature, Term, Var, is_ground

_BASE_PLANNING_COST = 2 * PLANNING_COST  # per resolvent, besides the cost of its subterms


@dataclass(eq=False)
class Planner:
    """The plans for one program, cached across queries.

    The first argument of the `example_predicates` is an example. A planner that has an `untraced_planner` records
    derivations, and delegates the goals under `not` and `findall`, which need no proof, to that one.
    """

    program: LogicProgram
    example_predicates: Collection[Signature]
    untraced_planner: Planner | None = None
    tables: dict[CallPattern, SubgoalTable] = field(default_factory=dict)
    _interned_shapes: dict[tuple[Term, ...], TermShape] = field(default_factory=dict)
    _variable_numbers: Iterator[int] = field(default_factory=count)

    def make_fresh_variable(self) -> Var:
        return Var(f"{ANONYMOUS_PREFIX}${next(self._variable_numbers)}")

    def intern_shape(self, shape: TermShape) -> TermShape:
        """Return the one object for all shapes with these terms. Shapes are compared by identity."""
        return self._interned_shapes.setdefault(shape.terms, shape)

    @cached_property
    def tracing_planner(self) -> Planner:
        """The planner of the same program that records derivations. Terms pass between the two."""
        if self.untraced_planner:
            return self
        return replace(self, untraced_planner=self, tables={})

    def get_table(self, call: CallPattern, is_traced: bool | None = None) -> SubgoalTable:
        """Return the table of a call. By default it records derivations if this planner does."""
        if is_traced is not None:
            return (self.tracing_planner if is_traced else self.untraced_planner or self).get_table(call)
        if call not in self.tables:
            self.tables[call] = SubgoalTable(len(call.inputs), ClauseDispatcher(self, call), call.keeps_duplicates)
        return self.tables[call]

    def count_tables(self) -> int:
        return len((self.untraced_planner or self).tables) + len(self.tracing_planner.tables)

    def make_task(self, resolvent: Resolvent, layout: RowLayout) -> BatchTask:
        return ResolventTask(self, resolvent, layout)


class ClauseDispatcher:
    """Distributes a call's keys among its alternatives, with first-argument indexing if that argument is bound."""

    def __init__(self, planner: Planner, call: CallPattern) -> None:
        self._planner = planner
        self.call = call
        self._first_input_column = call.answer_table.key_width if call.answer_table else 0
        self._alternatives = list_alternatives(planner.program, call)
        self._get_task = cache(self._make_task)

        # Both hold offsets into `_alternatives`.
        self._offsets_by_first_arg: dict[Term, list[int]] = {}
        self._unindexed_offsets: list[int] = []
        is_first_arg_bound = bool(call.inputs) and call.goal.args[:1] == call.inputs[:1]
        for offset, alternative in enumerate(self._alternatives):
            clause = alternative.clause
            if is_first_arg_bound and clause and is_ground(clause.head.args[0]):
                self._offsets_by_first_arg.setdefault(clause.head.args[0], []).append(offset)
            else:
                self._unindexed_offsets.append(offset)

    def __call__(self, keys: list[Row]) -> list[tuple[BatchTask, list[Row]]]:
        keys_by_offset = dict.fromkeys(self._unindexed_offsets, keys)
        if self._offsets_by_first_arg:
            for key in keys:
                for offset in self._offsets_by_first_arg.get(key[self._first_input_column], ()):
                    keys_by_offset.setdefault(offset, []).append(key)
        return [(self._get_task(offset), keys_by_offset[offset]) for offset in sorted(keys_by_offset)]

    def list_tasks(self) -> list[BatchTask]:
        """Return the task of every alternative."""
        return list(map(self._get_task, range(len(self._alternatives))))

    def _make_task(self, offset: int) -> BatchTask:
        """Return the task that unifies the call with an alternative's head and solves its body."""
        call = self.call
        alternative = self._alternatives[offset]
        head = alternative.clause.head if alternative.clause else call.goal
        unifier = unify(call.goal, head)
        if unifier is None:
            return plan_steps.discard_rows

        trace = None
        if self._planner.untraced_planner:
            trace = ClauseTrace(alternative.clause, alternative.index, pack_terms([head, *alternative.body]))
        resolvent = Resolvent(
            table=call.answer_table or self._planner.tables[call],
            outputs=call.outputs,
            goals=dict(enumerate(alternative.body)),
            trace=trace,
            relation=alternative.relation,
            allows_tail_call=call.allows_tail_call,
            starts_with_condition=alternative.starts_with_condition,
        )
        columns = {variable: column for column, variable in enumerate(call.inputs, self._first_input_column)}
        layout = RowLayout(columns, width=self._first_input_column + len(call.inputs))
        layout.add_step_counting(head.position)
        layout.apply_unifier(unifier)
        return ResolventTask(self._planner, resolvent.apply_unifier(unifier), layout)


class ResolventTask:
    """Passes a resolvent's rows through the stages for equations and arithmetic, then through one plan step."""

    def __init__(self, planner: Planner, resolvent: Resolvent, layout: RowLayout) -> None:
        self._planner = planner
        self._resolvent = resolvent
        self._layout = layout
        self._step: BatchTask | None = None  # compiled when the first batch arrives

    def compile(self, counter: StepCounter) -> tuple[Sequence[Stage], BatchTask]:
        """Return the stages and the step. The first call plans them."""
        if self._step is None:
            subterms = get_nonground_subterms(*self._resolvent.outputs, *self._resolvent.goals.values())
            counter.add_overhead(_BASE_PLANNING_COST + PLANNING_COST * len(subterms))
            # The compiler works on a copy, so that an interrupt leaves this task unchanged.
            compiler = StepCompiler(self._planner, self._resolvent, self._layout.copy())
            self._step, self._layout = compiler.compile_step(), compiler.layout
        return self._layout.stages, self._step

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        stages, step = self.compile(agenda.counter)
        for stage in stages:
            rows = stage(rows, agenda.counter)
            if not rows:
                return
        step(agenda, rows)
