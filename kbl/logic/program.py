"""A logic program, with the mode analysis that orders a clause's goals."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from enum import Enum, auto
from functools import cached_property

from kbl.logic.builtins import (
    AGGREGATIONS,
    ARITHMETIC_SIGNATURES,
    BUILTIN_MODES,
    CONDITIONALS,
    DISTINCT_SOLUTIONS,
    EQUAL,
    FIRST_SOLUTION,
    NOT,
    ORDER_SENSITIVE_SIGNATURES,
    TERM_TESTS,
    UNEQUAL,
    get_evaluated_args,
)
from kbl.logic.library.modes import BuiltinMode, Instantiation
from kbl.logic.predicate_index import PredicateIndex
from kbl.logic.relations import Relation
from kbl.logic.unification import instantiate_clause, unify
from kbl.model.terms import (
    CONNECTIVES,
    Clause,
    Signature,
    Struct,
    Term,
    Var,
    get_variables,
    iter_goal_tree,
    iter_variables,
    make_list,
    split_conditional,
    split_disjunction,
    split_list,
    to_goals,
)

_GUARD_SIGNATURES = ARITHMETIC_SIGNATURES | {UNEQUAL}  # tests that may terminate a recursion
_MAX_ANALYSIS_DEPTH = 30  # a call nested deeper than this is assumed to be runnable
_HEAD_INDEX = -1  # stands for the head among the indices of a clause's goals


def is_bound_term(term: Term, bound: Container[Var]) -> bool:
    """Return whether every variable of `term` is in `bound`."""
    return all(variable in bound for variable in iter_variables(term))


def _split_equation(goal: Struct) -> list[Struct]:
    """Return an equation as one equation per variable, since each may be bound separately; any other goal as it is."""
    unifier = unify(goal.args[0], goal.args[1]) if goal.signature == EQUAL else None
    if unifier is None:
        return [goal]
    return [Struct("=", binding, goal.position) for binding in unifier.items()]


def get_connective_bodies(connective: Struct) -> Sequence[Term]:
    """Return the conjunctions that a connective may run."""
    if connective.signature in CONDITIONALS:
        condition, then, otherwise = split_conditional(connective)
        return [Struct(",", (condition, then)), otherwise]
    if connective.signature in (FIRST_SOLUTION, DISTINCT_SOLUTIONS):
        return connective.args[-1:]
    return split_disjunction(connective)


class _Binding(Enum):
    """What a call supplies for one argument."""

    GROUND = auto()
    LIST = auto()  # a list of known length, with unbound items
    UNBOUND = auto()


def _get_binding(argument: Term, bound: Container[Var]) -> _Binding:
    if is_bound_term(argument, bound):
        return _Binding.GROUND
    return _Binding.LIST if _is_instantiated(argument, Instantiation.SPINE, bound) else _Binding.UNBOUND


def _is_instantiated(term: Term, instantiation: Instantiation, bound: Container[Var]) -> bool:
    match instantiation:
        case Instantiation.GROUND:
            return is_bound_term(term, bound)
        case Instantiation.SPINE:
            return is_bound_term(split_list(term)[1], bound)
        case Instantiation.NONVAR:
            return not isinstance(term, Var) or term in bound
    return True


class LogicProgram(PredicateIndex):
    """A program whose goals can be put in an order that runs."""

    def __init__(self, clauses: Iterable[Clause], relations: Mapping[Signature, Relation]) -> None:
        super().__init__(clauses, relations)
        self._runnable_cache: dict[tuple[Signature, tuple[_Binding, ...]], bool] = {}

    def get_bindable_variables(self, *goals: Term) -> set[Var]:
        """Return the variables that the goals may bind: not those of a test, nor those local to a construct."""
        output_terms: list[Term] = []
        stack = list(goals)
        while stack:
            if not isinstance(goal := stack.pop(), Struct) or goal.ground:
                continue
            goal = self.expand_goal(goal)
            signature = goal.signature
            if self.is_defined(signature):
                output_terms.append(goal)
            elif signature in AGGREGATIONS:
                output_terms.append(goal.args[2])
            elif signature == DISTINCT_SOLUTIONS:
                output_terms.append(goal.args[0])
            elif signature != NOT and signature not in TERM_TESTS:
                (stack if signature in CONNECTIVES else output_terms).extend(goal.args)
        return set(iter_variables(*output_terms))

    def find_builtin_mode(self, goal: Struct, bound: Container[Var]) -> BuiltinMode | None:
        """Return the first mode of a built-in goal whose inputs are ready, or None."""
        for mode in BUILTIN_MODES[goal.signature]:
            if all(_is_instantiated(goal.args[index], mode.instantiation, bound) for index in mode.input_indices):
                return mode
        return None

    def find_missing_variables(
        self, goal: Struct, bound: Container[Var], shared: Container[Var], depth: int = 0
    ) -> list[Var]:
        """Return the variables that must be bound before the goal can run.

        `shared` are the variables that the rest of its clause may bind; `depth` counts the calls analysed so far.
        """
        goal = self.expand_goal(goal)
        signature = goal.signature
        unbound = [variable for variable in get_variables(goal) if variable not in bound]
        if not unbound:
            return []
        unbound_shared = [variable for variable in unbound if variable in shared]
        if self.is_defined(signature):
            bindings = tuple(_get_binding(argument, bound) for argument in goal.args)
            return [] if self._is_runnable(signature, bindings, depth) else unbound
        if signature in ARITHMETIC_SIGNATURES:
            return [variable for variable in get_variables(*get_evaluated_args(goal)) if variable not in bound]
        if signature == UNEQUAL:
            return unbound_shared
        if signature == NOT:
            return unbound_shared or self._find_missing_in_body(goal.args[0], bound, (), depth)
        if signature in AGGREGATIONS:
            template, body, _ = goal.args
            input_variables = set(get_variables(body)).difference(get_variables(template))
            unbound_inputs = [variable for variable in unbound_shared if variable in input_variables]
            return unbound_inputs or self._find_missing_in_body(body, bound, (), depth)
        if signature in CONNECTIVES:
            return [
                *self._find_missing_in_body(body, bound, unbound_shared, depth) for body in get_connective_bodies(goal)
            ]
        if signature in BUILTIN_MODES and not self.find_builtin_mode(goal, bound):
            last_mode = BUILTIN_MODES[signature][-1]
            inputs = (goal.args[index] for index in last_mode.input_indices)
            return [variable for variable in get_variables(*inputs) if variable not in bound]
        return []

    def _find_missing_in_body(
        self, body: Term, bound: Container[Var], outer_variables: Collection[Var], depth: int
    ) -> list[Var]:
        """Return the variables that block a conjunction nested in a control construct."""
        bound_in_body = [variable for variable in get_variables(body) if variable in bound]
        blocked_goals = self.find_blocked_goals(to_goals(body), bound_in_body, outer_variables, depth)
        return [*variables for _, variables in blocked_goals]

    def _is_runnable(self, signature: Signature, bindings: tuple[_Binding, ...], depth: int) -> bool:
        """Return whether every rule of the predicate has a goal order that runs under `bindings`."""
        input_columns = (*relation.input_columns for relation in self.stored_relations.get(signature, ()))
        if any(bindings[column] is not _Binding.GROUND for column in input_columns):
            return False
        if signature not in self.rules or depth > _MAX_ANALYSIS_DEPTH:
            return True
        key = (signature, bindings)
        if key not in self._runnable_cache:
            self._runnable_cache[key] = True  # the assumption for recursive calls
            rules = self.rules[signature]
            self._runnable_cache[key] = all(self._is_rule_runnable(rule, bindings, depth) for rule in rules)
        return self._runnable_cache[key]

    def _is_rule_runnable(self, rule: Clause, bindings: tuple[_Binding, ...], depth: int) -> bool:
        arguments = list(zip(rule.head.args, bindings))
        bound = get_variables(*(argument for argument, binding in arguments if binding is _Binding.GROUND))
        tails = (split_list(argument)[1] for argument, binding in arguments if binding is _Binding.LIST)
        # A list of one unbound item stands for a list of any known length.
        if lists := {tail: make_list([tail]) for tail in tails if isinstance(tail, Var)}:
            rule = instantiate_clause(rule, lists)
        return not self.find_blocked_goals(rule.body, bound, get_variables(rule.head), depth + 1)

    def find_blocked_goals(
        self, goals: Sequence[Struct], initially_bound: Iterable[Var], outer_variables: Collection[Var], depth: int = 0
    ) -> list[tuple[Struct, list[Var]]]:
        """Return the goals that cannot run in any order, each with the unbound variables that block it."""
        goals = [*_split_equation(goal) for goal in goals]
        bound = set(initially_bound)
        pending_goals = dict(enumerate(goals))
        shared_variables = self.find_shared_variables(goals, outer_variables)
        while True:
            blocked_goals = []
            pending_count = len(pending_goals)
            for index, goal in list(pending_goals.items()):
                if missing_variables := self.find_missing_variables(goal, bound, shared_variables[index], depth):
                    blocked_goals.append((goal, missing_variables))
                elif goal.signature != EQUAL or any(is_bound_term(side, bound) for side in goal.args):
                    bound |= self.get_bindable_variables(goal)
                    del pending_goals[index]
            if len(pending_goals) == pending_count:
                return blocked_goals

    def find_shared_variables(self, goals: Sequence[Struct], outer_variables: Iterable[Var]) -> list[set[Var]]:
        """Return, for each goal, its variables that are in `outer_variables` or that another goal may bind."""
        binder_indices = {variable: {_HEAD_INDEX} for variable in outer_variables}
        for index, goal in enumerate(goals):
            for variable in self.get_bindable_variables(goal):
                binder_indices.setdefault(variable, set()).add(index)
        return [
            {
                variable
                for variable in iter_variables(goal)
                if any(binder_index != index for binder_index in binder_indices.get(variable, ()))
            }
            for index, goal in enumerate(goals)
        ]

    def select_next_goal(
        self, goals: Sequence[Struct], bound: Container[Var], outer_variables: Iterable[Var]
    ) -> int | None:
        """Return the index of the goal to run next, or None if all are blocked.

        An order-sensitive goal runs where it is written: no later goal runs before it, and it waits for none.
        """
        barrier = next((index for index, goal in enumerate(goals) if self.is_order_sensitive(goal, bound)), None)
        if barrier is None:
            return self._select_unblocked_goal(goals, bound, outer_variables)
        if barrier == 0:
            return 0
        later_variables = [*outer_variables, *self.get_bindable_variables(*goals[barrier:])]
        index = self._select_unblocked_goal(goals[:barrier], bound, later_variables)
        if index is None:  # a call may succeed although the analysis finds it blocked
            return next((index for index, goal in enumerate(goals[:barrier]) if self.may_run_blocked(goal)), barrier)
        return index

    def may_run_blocked(self, goal: Struct) -> bool:
        """Return whether a goal whose inputs nothing can bind may succeed all the same."""
        signature = self.expand_goal(goal).signature
        is_construct = signature in CONNECTIVES and signature != NOT
        return is_construct or self.is_aggregation(goal) or self.is_tabled(signature)

    def is_order_sensitive(self, goal: Struct, bound: Container[Var]) -> bool:
        """Return whether the goal may test or commit on a variable that is not yet bound, as `var` and `->` do."""
        signatures = (part.signature for part, _ in iter_goal_tree(goal, self._defined_signatures))
        return not self._order_sensitive_predicates.isdisjoint(signatures) and not is_bound_term(goal, bound)

    @cached_property
    def _order_sensitive_predicates(self) -> set[Signature]:
        return self.find_callers(ORDER_SENSITIVE_SIGNATURES - self._defined_signatures)

    def _select_unblocked_goal(
        self, goals: Sequence[Struct], bound: Container[Var], outer_variables: Iterable[Var]
    ) -> int | None:
        """Return the index of the goal to run next among goals that may run in any order.

        Equations run first. Then the first unblocked goal runs, with two exceptions: a recursive call is preceded
        by the guards that may terminate it, and a call with no bound argument by a stored relation that has one.
        """
        signatures = [goal.signature for goal in goals]
        if EQUAL in signatures:
            return signatures.index(EQUAL)

        shared_variables = self.find_shared_variables(goals, outer_variables)
        unblocked = (
            index
            for index, goal in enumerate(goals)
            if not self.find_missing_variables(goal, bound, shared_variables[index])
        )
        first_index = next(unblocked, None)
        if first_index is None or not self.is_defined(signatures[first_index]) or not goals[first_index].args:
            return first_index

        guard_indices = [
            index
            for index, goal in enumerate(goals)
            if goal.signature in _GUARD_SIGNATURES and is_bound_term(goal, bound)
        ]
        if guard_indices and self.is_recursive(signatures[first_index]):
            return guard_indices[0]

        stored_indices = (
            index
            for index, signature in enumerate(signatures)
            if signature in self.stored_relations
            and signature not in self.rules
            and not self.stored_relations[signature][0].input_columns
        )
        for index in (first_index, *stored_indices):
            if any(is_bound_term(arg, bound) for arg in goals[index].args):
                return index
        return first_index
