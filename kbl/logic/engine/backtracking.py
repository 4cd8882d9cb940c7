"""Depth-first search with a trail, as Prolog does it.

It is not complete, so it is abandoned wherever it cannot be sure of the answers that tabling would give.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from kbl.logic.arithmetic import evaluate_comparison, evaluate_expression
from kbl.logic.builtins import (
    AND,
    ARITHMETIC_SIGNATURES,
    BUILTIN_MODES,
    EQUAL,
    IS,
    NOT,
    OR,
    UNEQUAL,
    get_evaluated_args,
)
from kbl.logic.engine.shapes import pack_terms
from kbl.logic.limits import RESOLUTION_COST, StepCounter, check_term_limits
from kbl.logic.program import LogicProgram
from kbl.logic.relations import Row
from kbl.model.terms import Signature, Struct, Term, Var, get_variables, is_ground, split_disjunction, to_goals

type _Frame = dict[str, Any]  # the value of each variable of one clause application, by name

_MAX_DEPTH = 100  # of nested calls; a deeper recursion may be endless without tabling
_MAX_COST_SHARE = 0.5  # of the step limit; the rest is left for tabling, which may need far fewer steps
_TEST_SIGNATURES = ARITHMETIC_SIGNATURES | {UNEQUAL}
_SUPPORTED_BUILTINS = frozenset({EQUAL, *_TEST_SIGNATURES, *BUILTIN_MODES})


class SearchAbandoned(Exception):
    """Backtracking cannot give the answers of the goals."""


class _Cell:
    """A variable that is bound by assignment."""

    __slots__ = ("value",)

    def __init__(self) -> None:
        self.value: Any = None


class _OpenTerm(NamedTuple):
    """A compound term that may contain cells. A ground one stays a `Struct`."""

    name: str
    args: list[Any]


def is_searchable(program: LogicProgram, goal: Struct) -> bool:
    """Return whether `goal` can bind variables and reaches only the predicates that the search implements."""
    if not program.get_bindable_variables(goal) or program.is_order_sensitive(goal, ()):
        return False
    signatures = program.find_reachable_predicates(goal)
    return all(program.is_defined(signature) or signature in _SUPPORTED_BUILTINS for signature in signatures)


@dataclass
class BacktrackingSearch:
    program: LogicProgram
    counter: StepCounter
    counts_solutions: bool  # so a predicate with distinct solutions must not repeat one
    _trail: list[_Cell] = field(default_factory=list)

    def iter_solutions(
        self, goals: Sequence[Struct], inputs: dict[Var, Term], outputs: Sequence[Var]
    ) -> Iterator[Struct]:
        """Yield the packed values of `outputs` in each solution, in Prolog's order. May raise SearchAbandoned."""
        frame: _Frame = {variable.name: value for variable, value in inputs.items()}
        try:
            _build_term(pack_terms(goals), frame)  # adds a cell for each shared variable
            template = _build_term(pack_terms(outputs), frame)
            for _ in self._solve_goals(goals, frame, depth=0):
                yield check_term_limits(_read_term(template, {}))
        except RecursionError:  # a long list
            raise SearchAbandoned from None

    def _count_step(self) -> None:
        self.counter.add_steps(1, overhead=RESOLUTION_COST)
        if self.counter.total_cost > _MAX_COST_SHARE * self.counter.limit:
            raise SearchAbandoned

    def _solve_goals(self, goals: Sequence[Struct], frame: _Frame, depth: int) -> Iterator[None]:
        """Yield once for each solution, with its bindings in the cells. They are undone at the end."""
        if not goals:
            yield
            return
        for _ in self._solve_goal(goals[0], frame, depth):
            yield from self._solve_goals(goals[1:], frame, depth)

    def _solve_goal(self, goal: Struct, frame: _Frame, depth: int) -> Iterator[None]:
        self._count_step()
        if depth > _MAX_DEPTH:
            raise SearchAbandoned
        if goal.signature in (AND, OR):
            for branch in split_disjunction(goal):
                yield from self._solve_goals(to_goals(branch), frame, depth)
            return
        arguments = [_build_term(argument, frame) for argument in goal.args]
        if goal.signature == EQUAL:
            yield from self._try_unification(arguments[:1], arguments[1:], {})
        elif goal.signature == NOT:
            yield from self._solve_negation(goal, frame, depth)
        elif not self.program.is_defined(goal.signature):
            yield from self._solve_builtin(goal.name, arguments)
        elif self.counts_solutions and self.program.has_distinct_solutions(goal.signature):
            instances = set()
            for _ in self._solve_call(goal.name, arguments, depth):
                instance = _read_term(_OpenTerm("", arguments), {})
                if instance not in instances:
                    instances.add(instance)
                    yield
        else:
            yield from self._solve_call(goal.name, arguments, depth)

    def _solve_call(self, name: str, arguments: list[Any], depth: int) -> Iterator[None]:
        signature = name, len(arguments)
        rules = self.program.rules.get(signature, ())
        facts_by_rule_count: dict[int, list[Row]] = {}  # by the number of rules that are written before them
        for fact in self._find_facts(signature, arguments):
            facts_by_rule_count.setdefault(self.program.count_preceding_rules(signature, fact), []).append(fact)
        for index in range(len(rules) + 1):
            for fact in facts_by_rule_count.get(index, ()):
                self._count_step()
                yield from self._try_unification(fact, arguments, {})
            if index < len(rules):
                frame: _Frame = {}
                for _ in self._try_unification(rules[index].head.args, arguments, frame):
                    yield from self._solve_goals(rules[index].body, frame, depth + 1)

    def _find_facts(self, signature: Signature, arguments: list[Any]) -> Iterator[Row]:
        """Yield the stored rows that agree with the ground arguments."""
        for relation in self.program.stored_relations.get(signature, ()):
            terms = _read_term(_OpenTerm("", arguments), {}).args
            key = {index: term for index, term in enumerate(terms) if is_ground(term)}
            facts = list(relation.make_lookup(tuple(key))(tuple(key.values())) or ())
            self.counter.add_overhead(len(facts))
            yield from facts

    def _solve_negation(self, goal: Struct, frame: _Frame, depth: int) -> Iterator[None]:
        inputs = [variable for variable in get_variables(goal) if variable.name in frame or not variable.is_anonymous]
        if not _read_term(_build_term(pack_terms(inputs), frame), {}).ground:
            raise SearchAbandoned  # the goal may have to wait
        if not list(self._solve_goals(to_goals(goal.args[0]), frame.copy(), depth + 1)):
            yield

    def _solve_builtin(self, name: str, arguments: list[Any]) -> Iterator[None]:
        variables: dict[_Cell, Var] = {}
        goal = _read_term(_OpenTerm(name, arguments), variables)
        self.counter.add_overhead(goal.size)
        if goal.signature in BUILTIN_MODES and (mode := self.program.find_builtin_mode(goal, ())):
            outputs = [argument for index, argument in enumerate(arguments) if index not in mode.input_indices]
            cells = {variable.name: cell for cell, variable in variables.items()}
            for solution in mode.solve(*(goal.args[index] for index in mode.input_indices)):
                self._count_step()
                yield from self._try_unification(solution, outputs, cells.copy())
        elif goal.signature not in _TEST_SIGNATURES or get_variables(*get_evaluated_args(goal)):
            raise SearchAbandoned  # the goal may have to wait
        elif goal.signature == IS:
            if (value := evaluate_expression(goal.args[1])) is not None:
                yield from self._try_unification([value], arguments[:1], {})
        elif goal.args[0] != goal.args[1] if goal.signature == UNEQUAL else evaluate_comparison(name, *goal.args):
            yield

    def _try_unification(self, patterns: Sequence[Any], terms: Sequence[Any], frame: _Frame) -> Iterator[None]:
        """Yield once if the patterns unify with the terms, and then undo the bindings."""
        trail = self._trail
        trail_length = len(trail)
        if all(self._unify(pattern, term, frame) for pattern, term in zip(patterns, terms)):
            yield
        while len(trail) > trail_length:
            trail.pop().value = None

    def _unify(self, pattern: Any, term: Any, frame: _Frame) -> bool:
        """Unify with the occurs check. Only `pattern` may have variables of `frame`, which are built on demand."""
        if type(pattern) is Var:
            if pattern.name not in frame:
                frame[pattern.name] = term
                return True
            pattern = frame[pattern.name]
        pattern, term = _dereference(pattern), _dereference(term)
        if pattern is term:
            return True
        if type(term) is _Cell:
            return self._bind(term, _dereference(_build_term(pattern, frame)))
        if type(pattern) is _Cell:
            return self._bind(pattern, term)
        if not (isinstance(pattern, (Struct, _OpenTerm)) and isinstance(term, (Struct, _OpenTerm))):
            return pattern == term
        if pattern.name != term.name or len(pattern.args) != len(term.args):
            return False
        for pattern_argument, argument in zip(pattern.args, term.args):
            if not self._unify(pattern_argument, argument, frame):
                return False
        return True

    def _bind(self, cell: _Cell, term: Any) -> bool:
        if type(term) is _OpenTerm and _occurs_in(cell, term):
            return False
        cell.value = term
        self._trail.append(cell)
        return True


def _dereference(term: Any) -> Any:
    while type(term) is _Cell and term.value is not None:
        term = term.value
    return term


def _occurs_in(cell: _Cell, term: _OpenTerm) -> bool:
    arguments = map(_dereference, term.args)
    return any(
        argument is cell or (type(argument) is _OpenTerm and _occurs_in(cell, argument)) for argument in arguments
    )


def _build_term(pattern: Any, frame: _Frame) -> Any:
    """Return `pattern` with the values of `frame`, to which a cell is added for each new variable."""
    if type(pattern) is Var:
        if pattern.name not in frame:
            frame[pattern.name] = _Cell()
        return frame[pattern.name]
    if type(pattern) is Struct and not pattern.ground:
        return _OpenTerm(pattern.name, [_build_term(argument, frame) for argument in pattern.args])
    return pattern


def _read_term(term: Any, variables: dict[_Cell, Var]) -> Any:
    """Return the current value of `term`. Its unbound cells become `variables`, numbered in order of occurrence."""
    term = _dereference(term)
    if type(term) is _Cell:
        if term not in variables:
            variables[term] = Var(f"_{len(variables) + 1}")
        return variables[term]
    if type(term) is _OpenTerm:
        return Struct(term.name, tuple([_read_term(argument, variables) for argument in term.args]))
    return term
