"""Failure analysis: the partial proof of a goal that comes closest to holding, with the conditions that fail."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from kbl.logic.builtins import AND, CONDITIONALS, DISTINCT_SOLUTIONS, FIRST_SOLUTION, NOT, OR
from kbl.logic.engine.solver import Engine, Query
from kbl.logic.proofs.aggregated_facts import add_aggregated_facts
from kbl.logic.unification import (
    Bindings,
    canonicalize_variables,
    get_source_name,
    rename_apart,
    resolve,
    substitute,
    unify,
)
from kbl.model.proofs import Proof
from kbl.model.terms import (
    ANONYMOUS_PREFIX,
    Clause,
    Struct,
    Var,
    get_variables,
    is_ground,
    make_conjunction,
    split_conditional,
    split_disjunction,
    to_goals,
)
from kbl.support.errors import KblError

# The analysis stops expanding failed goals at either limit.
_MAX_EXPANDED_GOALS = 40
_MAX_ANALYSIS_STEPS = 1_000_000

_MAX_UNGUARDED_STEPS = 500_000  # for a condition after a failed one, which may have been its termination guard


def find_closest_proof(engine: Engine, query: Query) -> Proof:
    """Return the query's proof if it holds, and otherwise the partial proof with the fewest failed conditions.

    Ties go to the attempt with more conditions that hold, then to the earlier clause. An aggregate among the
    conditions lists some of its facts.
    """
    goal = query if isinstance(query, Struct) else make_conjunction(query)
    return add_aggregated_facts(engine, engine.prove(goal) or explain_failure(engine, goal))


def explain_failure(engine: Engine, goal: Struct) -> Proof:
    """Return the closest partial proof of a `goal` that is known to fail."""
    return _FailureAnalyzer(engine, step_deadline=engine.step_count + _MAX_ANALYSIS_STEPS).explain_failure(goal)


@dataclass(frozen=True)
class _ClauseAttempt:
    """The outcome of testing the conditions of one clause, or of one branch of a disjunction."""

    clause: Clause | None
    outcomes: list[tuple[Struct, bool]]  # each condition that could be tested, with whether it holds
    body_length: int

    @property
    def failed_conditions(self) -> list[Struct]:
        return [condition for condition, holds in self.outcomes if not holds]

    @property
    def distance(self) -> tuple[int, int]:
        """A sort key: the fewest unproved conditions first, then the most proved ones."""
        proved_count = len(self.outcomes) - len(self.failed_conditions)
        return self.body_length - proved_count, -proved_count


@dataclass
class _FailureAnalyzer:
    engine: Engine
    step_deadline: int  # the engine's step count past which no goal is expanded
    expanded_goals: set[Struct] = field(default_factory=set)  # in canonical form

    def explain_failure(self, goal: Struct) -> Proof:
        """Return the closest partial proof of a goal that fails."""
        display_goal = _restore_source_names(goal)
        is_over_budget = len(self.expanded_goals) >= _MAX_EXPANDED_GOALS or self.engine.step_count > self.step_deadline
        if is_over_budget or canonicalize_variables(goal) in self.expanded_goals:
            return Proof(display_goal, holds=False)
        self.expanded_goals.add(canonicalize_variables(goal))

        attempts = [self._attempt_body(clause, body) for clause, body in self._find_matching_bodies(goal)]
        failed_attempts = [attempt for attempt in attempts if attempt.failed_conditions]
        if not failed_attempts:
            return Proof(display_goal, children=self._prove_counterexample(goal), holds=False)
        closest = min(failed_attempts, key=lambda attempt: (self._is_circular(attempt), attempt.distance))
        children = tuple(self._explain_condition(condition, holds) for condition, holds in closest.outcomes)
        return Proof(display_goal, closest.clause, children, holds=False)

    def _explain_condition(self, condition: Struct, holds: bool) -> Proof:
        max_steps = _MAX_ANALYSIS_STEPS if self.engine.step_count > self.step_deadline else None
        try:
            proof = self.engine.prove(_restore_source_names(condition), max_steps) if holds else None
            return proof or self.explain_failure(condition)
        except KblError:
            return Proof(_restore_source_names(condition), holds=holds)

    def _is_circular(self, attempt: _ClauseAttempt) -> bool:
        return any(canonicalize_variables(condition) in self.expanded_goals for condition in attempt.failed_conditions)

    def _find_matching_bodies(self, goal: Struct) -> list[tuple[Clause | None, Sequence[Struct]]]:
        """Return each rule whose head unifies with the goal, with its instantiated body; or the goal's branches."""
        expansion = self.engine.program.expand_goal(goal)
        if expansion.signature in (FIRST_SOLUTION, DISTINCT_SOLUTIONS):
            return [(None, to_goals(expansion.args[-1]))]
        if expansion.signature == AND and expansion is not goal:  # aggregate, bagof or setof
            return [(None, to_goals(goal.args[1]))]
        if goal.signature in CONDITIONALS:
            return [(None, self._select_branch(goal))]
        if goal.signature in (OR, AND):
            return [(None, to_goals(branch)) for branch in split_disjunction(goal)]
        bodies: list[tuple[Clause | None, Sequence[Struct]]] = []
        for rule in self.engine.program.rules.get(goal.signature, ()):
            variant = rename_apart(rule, len(self.expanded_goals))
            if (unifier := unify(variant.head, goal)) is not None:
                bodies.append((rule, [resolve(condition, unifier) for condition in variant.body]))
        return bodies

    def _select_branch(self, conditional: Struct) -> Sequence[Struct]:
        """Return the goals of the branch that an if-then-else takes, after its condition or the negation of that."""
        condition, then, otherwise = split_conditional(conditional)
        first_solution = Struct(FIRST_SOLUTION[0], (condition,))
        if (answer := next(self.engine.iter_answers(first_solution), None)) is not None:
            return [substitute(goal, answer) for goal in to_goals(condition, then)]
        if len(conditional.args) == 2:
            return to_goals(condition)
        local_variables = {variable: Var(f"{ANONYMOUS_PREFIX}{variable.name}") for variable in get_variables(condition)}
        return to_goals(Struct("not", (substitute(condition, local_variables),)), otherwise)

    def _attempt_body(self, clause: Clause | None, body: Sequence[Struct]) -> _ClauseAttempt:
        """Test the conditions greedily, keeping each one that is satisfiable together with those already kept."""
        program = self.engine.program
        pending = dict(enumerate(body))
        satisfied: list[Struct] = []
        holds_by_index: dict[int, bool] = {}
        answer: Bindings = {}
        unavailable: set[Var] = set()  # the variables that failed or skipped conditions would have bound
        while True:
            bound = program.get_bindable_variables(*satisfied)
            offset = program.select_next_goal(list(pending.values()), bound, unavailable)
            if offset is None:
                break
            index = list(pending)[offset]
            condition = pending.pop(index)
            if not unavailable.isdisjoint(get_variables(condition)):
                unavailable |= program.get_bindable_variables(condition) - bound
                continue
            max_steps = None if all(holds_by_index.values()) else _MAX_UNGUARDED_STEPS
            try:
                batch = next(self.engine.iter_answer_batches([*satisfied, condition], max_steps=max_steps), None)
            except KblError:
                continue
            holds_by_index[index] = bool(batch)
            if batch:
                satisfied.append(condition)
                answer = dict(zip(self.engine.get_answer_variables(satisfied), batch[0]))
            else:
                unavailable |= program.get_bindable_variables(condition) - bound
        outcomes = [(substitute(body[index], answer), holds) for index, holds in sorted(holds_by_index.items())]
        return _ClauseAttempt(clause, outcomes, len(body))

    def _prove_counterexample(self, goal: Struct) -> tuple[Proof, ...]:
        """Return a proof, if any, of what holds instead: the goal under `not`, or another last argument."""
        program = self.engine.program
        expansion = program.expand_goal(goal)
        is_lookup = goal.signature in program.stored_relations and len(goal.args) > 1 and is_ground(goal.args[0])
        if expansion.signature == NOT:
            counterexample = make_conjunction(to_goals(expansion.args[0]))
        elif is_lookup or program.is_aggregation(goal):
            counterexample = Struct(goal.name, (*goal.args[:-1], Var(f"{ANONYMOUS_PREFIX}instead")))
        else:
            return ()
        proof = self.engine.prove(_restore_source_names(counterexample))
        return (proof,) if proof else ()


def _restore_source_names(goal: Struct) -> Struct:
    named_variables = (variable for variable in get_variables(goal) if not variable.is_anonymous)
    return substitute(goal, {variable: Var(get_source_name(variable)) for variable in named_variables})
