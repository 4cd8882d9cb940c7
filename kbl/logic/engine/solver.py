"""The engine that answers queries, derives attributes and proves EBG's examples.

It is set-at-a-time tabled resolution (Tamaki and Sato, 1986): all calls of one shape share a table, as in magic
sets, and only new answers are joined, as in semi-naive evaluation. Negation is stratified.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

from kbl.logic.builtins import BRANCHING_SIGNATURES
from kbl.logic.engine.planner import Planner
from kbl.logic.engine.resolvents import CallPattern
from kbl.logic.engine.shapes import TermShape, abstract_terms
from kbl.logic.engine.tabling import Agenda, AnswerMatches
from kbl.logic.limits import MAX_STEPS, PLANNING_COST, StepCounter
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Relation, Row
from kbl.model.fact_tables import FactColumn
from kbl.model.proofs import Proof
from kbl.model.terms import Clause, Signature, Struct, Term, Var, get_variables, is_ground, make_conjunction, to_goals
from kbl.support.errors import KblError
lazy from kbl.logic.columnar.batches import UnsupportedPlan
lazy from kbl.logic.columnar.search import ColumnSearch, ColumnSolutions, ColumnStratumSolver, solve_for_column
lazy from kbl.logic.proofs.reconstruction import ProofBuilder

type Query = Struct | Sequence[Struct]  # a conjunction, as one term or as its goals

# The step limit grows with the program, because a query may have to read every fact and plan every rule.
_STEPS_PER_FACT = 50
_STEPS_PER_RULE = 100 * PLANNING_COST

# A search moves to columns after some 20 ms on rows, which is what importing and starting that evaluator costs.
MIN_COLUMNAR_STEPS = 20_000
_MIN_COLUMNAR_STEPS_PER_BATCH = 64

# After the requested answers are found, the search for proofs of lower height may be infinite.
# Its budget is this multiple of the cost so far, plus a constant.
_PROOF_SEARCH_COST_FACTOR = 10
_PROOF_SEARCH_BASE_COST = 2_000_000


class Engine:
    """Answers goals from clauses and stored relations.

    Plans and indexes are cached, but no answer outlives a call, so a goal always takes the same number of steps.
    The first argument of the `example_predicates` is an example, so a negation may enumerate it.
    `external_fact_count` is the size of `relations`, which raises the step limit.

    >>> x = Var("X")
    >>> engine = Engine([Clause(Struct("man", ("socrates",))), Clause(Struct("mortal", (x,)), (Struct("man", (x,)),))])
    >>> print(engine.prove(Struct("mortal", (x,))))
    mortal(socrates)
      man(socrates)
    """

    def __init__(
        self,
        clauses: Iterable[Clause],
        relations: Mapping[Signature, Relation] | None = None,
        example_predicates: Collection[Signature] = (),
        external_fact_count: int = 0,
    ) -> None:
        self.program = LogicProgram(clauses, relations or {})
        self.definitions: Mapping[Signature, Sequence[Clause]] = self.program.definitions
        self.step_count = 0  # the total over all calls
        fact_count = sum(facts.row_count for facts in self.program.facts.values()) + external_fact_count
        rule_count = sum(map(len, self.program.rules.values()))
        self.max_steps = MAX_STEPS + _STEPS_PER_FACT * fact_count + _STEPS_PER_RULE * rule_count
        self._planner = Planner(self.program, example_predicates)
        self._tracing_planner = self._planner.tracing_planner

    def has_rules(self, signature: Signature) -> bool:
        """Return whether the predicate has a clause with a body."""
        return any(clause.body for clause in self.program.rules.get(signature, ()))

    def get_answer_variables(self, query: Query) -> list[Var]:
        """Return the variables that an answer binds: not `_`, nor those that are local to `not` or `findall`."""
        goals = _get_goals(query)
        bindable = self.program.get_bindable_variables(*goals)
        return [variable for variable in get_variables(*goals) if variable in bindable and not variable.is_anonymous]

    def iter_answers(self, query: Query, macros: Sequence[Clause] = ()) -> Iterator[dict[Var, Term]]:
        """Yield each distinct answer as soon as it is found. `macros` are tried first on ground goals."""
        variables = self.get_answer_variables(query)
        return (dict(zip(variables, row)) for batch in self.iter_answer_batches(query, macros) for row in batch)

    def iter_answer_batches(
        self, query: Query, macros: Sequence[Clause] = (), max_steps: int | None = None
    ) -> Iterator[Sequence[Row]]:
        """Yield the answers in batches, as rows of values. `max_steps` overrides the engine's step limit."""
        goals: Sequence[Struct] = self.program.unknown_guards.guard_goals(_get_goals(query))
        if macros and all(goal.ground for goal in goals):
            goals = [goal for goal in goals if not any(self.is_proved_by_clause(goal, macro) for macro in macros)]
            if not goals:
                yield [()]
                return
        search = self._start_search(self._planner, goals, max_steps)
        batches = self._iter_batches_on_rows_or_columns(search)
        yield from batches if search.has_outputs else islice(batches, 1)

    def _iter_batches_on_rows_or_columns(self, search: _Search) -> Iterator[Sequence[Row]]:
        """Start on rows. If the search proves large, run its plan on columns, and resume on rows if that fails."""
        early_answers: list[Row] = []
        for batch in search.iter_batches(should_pause=search.is_large):
            early_answers += batch
            yield batch
        if not search.is_large():
            return
        counter = StepCounter(search.agenda.counter.limit)
        column_batches = []
        with suppress(UnsupportedPlan):
            column_search = ColumnSearch(self._planner, search.table, search.key, early_answers, counter)
            while True:
                with self.track_steps(counter):
                    column_batches.append(column_search.find_more_answers())
                if not column_batches[-1]:
                    return
                yield column_batches[-1]
        known_answers = {*batch for batch in column_batches}
        for batch in search.iter_batches():
            if new_answers := [answer for answer in batch if answer not in known_answers]:
                yield new_answers

    def is_provable(self, query: Query, macros: Sequence[Clause] = ()) -> bool:
        """Return whether the query has an answer."""
        return any(self.iter_answer_batches(query, macros))

    def is_proved_by_clause(self, goal: Struct, clause: Clause) -> bool:
        """Return whether `clause` proves a ground goal, with its body solved by the program."""
        if clause.head.signature != goal.signature:
            return False
        shape, key_terms, _ = abstract_terms(goal.args)
        call = CallPattern(
            Struct(goal.name, shape.terms),
            inputs=shape.slots,
            outputs=(),
            only_clause=self.program.unknown_guards.guard_clause(clause),
        )
        return bool(
            _Search(self, self._planner, call, key=tuple(key_terms), max_steps=self.max_steps).find_more_answers()
        )

    def solve_for_each(self, query: Query, variable: Var, values: Sequence[Term], template: Term) -> list[list[Term]]:
        """Return, for each of the `values` of `variable`, the instances of `template` that satisfy the query.

        All values are solved in a single search.
        """
        goals = self.program.unknown_guards.guard_goals(_get_goals(query))
        call = CallPattern(make_conjunction(goals), inputs=(variable,), outputs=(template,), is_inline=True)
        table = self._planner.get_table(call)
        agenda = Agenda(StepCounter(self.max_steps))
        with self.track_steps(agenda.counter):
            agenda.call_table(table, zip(values))
            while agenda.advance():
                pass
        state = agenda.get_table_state(table)
        return [[output for (output,) in state.iter_outputs((value,))] for value in values]

    def solve_for_column(
        self, query: Query, variable: Var, values: FactColumn, template: Term
    ) -> ColumnSolutions | None:
        """Do what `solve_for_each` does, on columns. Return None if only that can solve the query."""
        goals = self.program.unknown_guards.guard_goals(_get_goals(query))
        # Tail calls need fewer tables, but the values would not share the work of a recursion.
        has_recursion = any(map(self.program.is_recursive, self.program.find_reachable_predicates(*goals)))
        call = CallPattern(
            make_conjunction(goals), (variable,), (template,), is_inline=True, allows_tail_call=not has_recursion
        )
        counter = StepCounter(self.max_steps)
        with suppress(UnsupportedPlan), self.track_steps(counter):
            return solve_for_column(self._planner, self._planner.get_table(call), values, counter)
        return None

    def prove(self, query: Query, max_steps: int | None = None) -> Proof | None:
        """Return a minimum-height proof of the first answer, or None if there is no answer."""
        return next((proof for _, proof in self.find_proofs(query, 1, max_steps)), None)

    def find_proofs(
        self, query: Query, max_answers: int | None = None, max_steps: int | None = None
    ) -> list[tuple[Row, Proof]]:
        """Return the first `max_answers` answers, each with a minimum-height proof."""
        goals = self.program.unknown_guards.guard_goals(_get_goals(query))
        search = self._start_search(self._tracing_planner, goals, max_steps)
        answer_count = max_answers if search.has_outputs else 1
        answers = list(islice(search.iter_answers(should_pause=search.is_in_large_stratum), answer_count))
        if search.is_in_large_stratum() and len(answers) != answer_count:
            search = self._start_search(self._tracing_planner, goals, max_steps)
            search.agenda.delegate = ColumnStratumSolver(self._planner, search.agenda.counter)
            answers = list(islice(search.iter_answers(), answer_count))
        search.find_remaining_derivations()

        table_answers = [((search.table, shape), row) for shape, row in answers]
        builder = ProofBuilder(search.agenda.derivations, table_answers)
        is_single_goal = len(goals) == 1 and goals[0].signature not in BRANCHING_SIGNATURES
        results = []
        for (shape, row), table_answer in zip(answers, table_answers):
            query_proof = builder.build_proof(table_answer)
            values = shape.instantiate(row)[len(search.key) :]
            results.append((values, query_proof.children[0] if is_single_goal else query_proof))
        return results

    def _start_search(self, planner: Planner, goals: Sequence[Struct], max_steps: int | None) -> _Search:
        """Start a search whose key is the goals' ground arguments, so that queries that differ in them share a plan."""
        parameters: dict[Var, Term] = {}

        def parameterize_argument(term: Term) -> Term:
            if not is_ground(term):
                return term
            parameter = Var(f"$$ {len(parameters)}")
            parameters[parameter] = term
            return parameter

        def parameterize_goal(goal: Struct) -> Struct:
            if not self.program.is_defined(goal.signature):
                return goal  # the error messages of a built-in quote it as written
            return Struct(goal.name, tuple(map(parameterize_argument, goal.args)), goal.position)

        body = make_conjunction([parameterize_goal(goal) for goal in goals])
        call = CallPattern(
            body,
            inputs=tuple(parameters),
            outputs=tuple(self.get_answer_variables(goals)),
            is_inline=True,
            allows_tail_call=True,
        )
        return _Search(self, planner, call, key=tuple(parameters.values()), max_steps=max_steps or self.max_steps)

    @contextmanager
    def track_steps(self, counter: StepCounter) -> Iterator[None]:
        """Add the block's steps to the engine's total, and give its errors the position of the running goal."""
        initial_step_count = counter.step_count
        try:
            yield
        except KblError as error:
            error.problems = tuple(
                replace(problem, position=problem.position or counter.position) for problem in error.problems
            )
            raise
        finally:
            self.step_count += counter.step_count - initial_step_count


class _Search:
    """One call of a table, evaluated on demand: its agenda runs only until there are new answers."""

    def __init__(self, engine: Engine, planner: Planner, call: CallPattern, *, key: Row, max_steps: int) -> None:
        self.key = key
        self.has_outputs = bool(call.outputs)
        self.table = planner.get_table(call)
        self.agenda = Agenda(StepCounter(max_steps))
        self._engine = engine
        self._batch_count = 0
        self._new_answers: list[tuple[TermShape, list[Row]]] = []
        self.agenda.get_table_state(self.table).suspended_rows[self] = {key: []}
        self.agenda.call_table(self.table, [key])

    def consume_answers(self, agenda: Agenda, shape: TermShape, matches: AnswerMatches) -> None:
        self._new_answers += [(shape, answers) for _, answers in matches]

    def is_large(self) -> bool:
        """Whether it has work left, and has done so much, in batches so large, that columns would be faster."""
        min_steps = max(MIN_COLUMNAR_STEPS, _MIN_COLUMNAR_STEPS_PER_BATCH * self._batch_count)
        return self.agenda.counter.step_count >= min_steps and self.agenda.has_tasks

    def is_in_large_stratum(self) -> bool:
        return self.agenda.is_waiting and self.is_large()

    def find_more_answers(self, should_pause: Callable[[], bool] | None = None) -> list[tuple[TermShape, list[Row]]]:
        """Return the next answers, grouped by shape. There are none at the end of the search, or at a pause."""
        self._new_answers = []
        with self._engine.track_steps(self.agenda.counter):
            while not self._new_answers and not (should_pause and should_pause()) and self.agenda.advance():
                self._batch_count += 1
        return self._new_answers

    def iter_batches(self, should_pause: Callable[[], bool] | None = None) -> Iterator[list[Row]]:
        """Yield the answers without the key."""
        while answer_groups := self.find_more_answers(should_pause):
            for shape, rows in answer_groups:
                answers = rows if shape.is_ground else list(map(shape.instantiate, rows))
                yield [answer[len(self.key) :] for answer in answers] if self.key else answers

    def iter_answers(self, should_pause: Callable[[], bool] | None = None) -> Iterator[tuple[TermShape, Row]]:
        while answer_groups := self.find_more_answers(should_pause):
            for shape, rows in answer_groups:
                for row in rows:
                    yield shape, row

    def find_remaining_derivations(self) -> None:
        """Continue within a budget, to record derivations that may be shorter. An error only ends the search."""
        counter = self.agenda.counter
        budget = _PROOF_SEARCH_COST_FACTOR * counter.total_cost + _PROOF_SEARCH_BASE_COST
        counter.limit = min(counter.limit, counter.total_cost + budget)
        with suppress(KblError):
            while self.find_more_answers():
                pass


def _get_goals(query: Query) -> Sequence[Struct]:
    return to_goals(query) if isinstance(query, Struct) else query
