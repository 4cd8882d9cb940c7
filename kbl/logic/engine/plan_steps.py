"""The steps of a plan. Each solves one goal for a batch of rows, and schedules the results for its continuation."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import islice

from kbl.logic.aggregates import Aggregate
from kbl.logic.engine.resolvents import DerivationSchema
from kbl.logic.engine.shapes import TermShape, abstract_terms, pack_terms
from kbl.logic.engine.tabling import Agenda, AnswerMatches, BatchTask, SubgoalTable, group_rows
from kbl.logic.library.modes import BuiltinMode
from kbl.logic.limits import TABLE_ENTRY_COST, TERM_CONSTRUCTION_COST, check_term_limits
from kbl.logic.predicate_index import PredicateIndex
from kbl.logic.relations import Lookup, Projection, Relation, Row
from kbl.logic.term_order import make_sort_key
from kbl.logic.unification import substitute
from kbl.model.terms import NIL, Struct, Term, Var, get_variables, is_ground
from kbl.support.errors import KblError
lazy from kbl.logic.engine.solution_order import SolutionOrder

type ContinuationFactory = Callable[[TermShape], BatchTask]  # the task for rows extended by an answer of this shape

_ATOMIC_INPUT_COST = 3  # per atom or number passed to a built-in; a compound term costs its size


def discard_rows(agenda: Agenda, rows: list[Row]) -> None:
    """Do nothing: the rows cannot lead to an answer."""


@dataclass(frozen=True, eq=False)
class AnswerInsertion:
    """Finish a clause: add its rows to the table as answers."""

    project_answer: Projection
    table: SubgoalTable
    shape: TermShape

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        agenda.add_answers(self.table, self.shape, map(self.project_answer, rows))


@dataclass(frozen=True, eq=False)
class TracedAnswerInsertion:
    """Finish a traced clause: record each row as a derivation, and add it to the table as an answer."""

    project_answer: Projection
    table: SubgoalTable
    shape: TermShape
    schema: DerivationSchema

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        agenda.counter.add_overhead(TABLE_ENTRY_COST * len(rows))
        agenda.derivations.add_rows(self.schema, rows)
        agenda.add_answers(self.table, self.shape, map(self.project_answer, rows))


@dataclass(frozen=True, eq=False)
class TailCall:
    """Call a table that adds its answers directly to the caller's."""

    project_key: Projection
    table: SubgoalTable

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        agenda.call_table(self.table, map(self.project_key, rows))


@dataclass(frozen=True, eq=False)
class RelationJoin:
    """Join the rows with a stored relation."""

    project_key: Projection
    relation: Relation
    key_columns: tuple[int, ...]  # of the relation
    arity: int
    continuation: BatchTask

    @cached_property
    def lookup(self) -> Lookup:
        return self.relation.make_lookup(self.key_columns)

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        matches = map(self.lookup, map(self.project_key, rows))
        joined_rows = (row + fact for row, facts in zip(rows, matches) if facts for fact in facts)
        agenda.schedule_rows(self.continuation, joined_rows)


@dataclass(frozen=True, eq=False)
class TabledCall:
    """Call a table, and continue with each of its current and future answers."""

    project_key: Projection
    table: SubgoalTable
    get_continuation: ContinuationFactory

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        state = agenda.get_table_state(self.table)
        keys = list(map(self.project_key, rows))
        group_rows(keys, rows, state.suspended_rows.setdefault(self, {}))
        agenda.counter.add_overhead(TABLE_ENTRY_COST * len(rows))
        for shape, answers_by_key in state.answers.items():
            if matches := [([row], answers_by_key[key]) for key, row in zip(keys, rows) if key in answers_by_key]:
                self.consume_answers(agenda, shape, matches)
        agenda.call_table(self.table, keys)

    def consume_answers(self, agenda: Agenda, shape: TermShape, matches: AnswerMatches) -> None:
        # Both lists may grow before the lazy join runs. Fixing their lengths gives each pair exactly once.
        prefixes = [(islice(rows, len(rows)), answers, len(answers)) for rows, answers in matches]
        joined_rows = (
            row + answer for rows, answers, length in prefixes for row in rows for answer in islice(answers, length)
        )
        agenda.schedule_rows(self.get_continuation(shape), joined_rows)


@dataclass(frozen=True, eq=False)
class StratifiedCall:
    """Complete a table in the child agenda, then pass the rows to `continuation`, which reads all its answers."""

    project_key: Projection
    table: SubgoalTable
    continuation: BatchTask
    get_max_depth: Callable[[], int]  # the deepest agenda that a stratified program can reach

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        if agenda.depth > self.get_max_depth():
            raise KblError("this goal depends on its own failure", hint="recursion through not is undefined")
        if agenda.delegate and agenda.delegate.finish_step(agenda, self.continuation, rows):
            return
        if agenda.child is None:
            agenda.child = Agenda(agenda.counter, parent=agenda)
        agenda.child.call_table(self.table, map(self.project_key, rows))
        agenda.schedule_rows(self.continuation, rows)


@dataclass(frozen=True, eq=False)
class NegationFilter:
    """Finish `not`: keep the rows whose call has no answer in the completed table."""

    project_key: Projection
    table: SubgoalTable
    continuation: BatchTask

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        assert agenda.child
        for answers_by_key in agenda.child.get_table_state(self.table).answers.values():
            rows = [row for row in rows if self.project_key(row) not in answers_by_key]
        agenda.schedule_rows(self.continuation, rows)


@dataclass(frozen=True, eq=False)
class FirstSolution:
    """Finish `once` or a condition: extend each row with the answer that Prolog would find first for its call."""

    project_key: Projection
    table: SubgoalTable
    program: PredicateIndex
    get_continuation: ContinuationFactory

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        assert agenda.child
        answers_by_shape = agenda.child.get_table_state(self.table).answers
        order = SolutionOrder(self.program, agenda.derivations)
        for key, key_rows in group_rows(map(self.project_key, rows), rows, {}).items():
            answers = [
                (shape, answer)
                for shape, answers_by_key in answers_by_shape.items()
                for answer in answers_by_key.get(key, ())
            ]
            if len(answers) > 1:
                agenda.counter.add_overhead(TABLE_ENTRY_COST * len(answers))
                answers.sort(key=lambda entry: order.get_rank(((self.table, entry[0]), entry[1])))
            for shape, answer in answers[:1]:
                agenda.schedule_rows(self.get_continuation(shape), [row + answer for row in key_rows])


@dataclass(frozen=True, eq=False)
class Aggregation:
    """Finish `findall` or `aggregate_all`: extend each row with the aggregate of its call's answers.

    An answer is the value of the aggregate's template, after any list indices, which are the primary sort key.
    An answer for `count` has no outputs.
    """

    project_key: Projection
    table: SubgoalTable
    aggregate: Aggregate
    get_continuation: ContinuationFactory

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        assert agenda.child
        state = agenda.child.get_table_state(self.table)
        for key, key_rows in group_rows(map(self.project_key, rows), rows, {}).items():
            solutions = list(state.iter_outputs(key))
            agenda.counter.add_steps(len(solutions), overhead=TERM_CONSTRUCTION_COST)
            if self.aggregate.is_list:
                agenda.counter.add_overhead(TERM_CONSTRUCTION_COST * len(solutions))
            if (result := self.reduce_solutions(solutions)) is not None:
                continue_with_answer(agenda, self.get_continuation, key_rows, [result])

    def reduce_solutions(self, solutions: list[Row]) -> Term | None:
        """Return the aggregate of the outputs of one call, or None if it is undefined."""
        if self.aggregate.is_list:
            solutions.sort(key=lambda solution: (solution[:-1], make_sort_key(solution[-1])))
            values = [_rename_variables(solution[-1], index) for index, solution in enumerate(solutions)]
        else:
            values = [solution[-1] if solution else NIL for solution in solutions]
        result = self.aggregate.reduce(values)
        return None if result is None else check_term_limits(pack_terms([result])).args[0]


@dataclass(frozen=True, eq=False)
class GroundBuiltinCall:
    """Run a built-in predicate whose inputs and outputs are ground."""

    project_inputs: Projection
    mode: BuiltinMode
    continuation: BatchTask

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        input_rows = list(map(self.project_inputs, rows))
        solved_rows = dict.fromkeys(input_rows) if self.mode.is_aggregate else input_rows
        agenda.counter.add_overhead(
            sum(term.size if isinstance(term, Struct) else _ATOMIC_INPUT_COST for row in solved_rows for term in row)
        )
        solve = cache(self.mode.solve) if self.mode.is_aggregate else self.mode.solve
        joined_rows = (row + outputs for row, inputs in zip(rows, input_rows) for outputs in solve(*inputs))
        agenda.schedule_rows(self.continuation, joined_rows)


@dataclass(frozen=True, eq=False)
class NongroundBuiltinCall:
    """Run a built-in predicate whose inputs or outputs contain variables. An answer is the inputs, then the outputs."""

    project_slots: Projection
    input_shape: TermShape
    mode: BuiltinMode
    get_continuation: ContinuationFactory

    def __call__(self, agenda: Agenda, rows: list[Row]) -> None:
        for row in rows:
            inputs = self.input_shape.instantiate(self.project_slots(row))
            for outputs in self.mode.solve(*inputs):
                answer = inputs + outputs
                agenda.counter.add_steps(1, overhead=TERM_CONSTRUCTION_COST * pack_terms(answer).size)
                continue_with_answer(agenda, self.get_continuation, [row], answer)


def _rename_variables(term: Term, suffix: int) -> Term:
    if is_ground(term):
        return term
    return substitute(term, {variable: Var(f"{variable.name}#{suffix}") for variable in get_variables(term)})


def continue_with_answer(
    agenda: Agenda, get_continuation: ContinuationFactory, rows: Iterable[Row], answer: Sequence[Term]
) -> None:
    """Extend the rows with an answer that may contain variables, and schedule them."""
    shape, slot_terms, _ = abstract_terms(answer)
    agenda.schedule_rows(get_continuation(shape), [(*row, *slot_terms) for row in rows])
