"""Translation of clauses to Prolog. kbl delays a goal until its inputs are bound, so goals are reordered here."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import find_example_predicates, get_signatures
from kbl.logic.aggregates import parse_aggregate
from kbl.logic.builtins import (
    AND,
    ARITHMETIC_SIGNATURES,
    BUILTIN_MODES,
    CONDITIONALS,
    DISTINCT_SOLUTIONS,
    EXAMPLE_SIGNATURE,
    FIRST_MATCH,
    FIRST_SOLUTION,
    INDEXED_NAMES,
    NOT,
    OR,
    UNEQUAL,
)
from kbl.logic.program import LogicProgram
from kbl.model.terms import (
    Signature,
    Struct,
    Term,
    Var,
    get_variables,
    iter_called_goals,
    make_list,
    split_conditional,
    split_disjunction,
    to_goals,
)
from kbl.output.exports._prolog import syntax
from kbl.output.exports._prolog.bindings import BindingAnalysis

_RUNTIME_PREDICATES = {
    EXAMPLE_SIGNATURE: "kbl_example",
    ("between", 3): "kbl_between",
    ("sumlist", 2): "kbl_sum_list",
    ("atom_concat", 3): "kbl_atom_concat",
    ("sub_atom", 5): "kbl_sub_atom",
    ("atom_number", 2): "kbl_atom_number",
    **{("atomic_list_concat", arity): "kbl_atomic_list_concat" for arity in (2, 3)},
    **{(name, 2): f"kbl_{name}" for name in ("length", "sum_list", "min_list", "max_list", "atom_chars", "atom_codes")},
}
# Functors of the control constructs in an ordered body. The leading space sets them apart from predicate names.
_CONJUNCTION = " all"
_DISJUNCTION = " any"
_NEGATION = " none"
_CONDITIONAL = " if"
_SCHEDULE = " schedule"
_GOAL_STEP = " goal"
_AGGREGATION = " kbl_aggregate"
_BUILTIN_STEP = " builtin"
_ONCE = " once"
_DISTINCT = " kbl_distinct"
_DEPTH_FIRST = " kbl_depth_first"
_CONTROL_FUNCTORS = frozenset(
    {_CONJUNCTION, _DISJUNCTION, _NEGATION, _CONDITIONAL, _SCHEDULE, _GOAL_STEP, _BUILTIN_STEP}
) | {_AGGREGATION, _ONCE, _DISTINCT, _DEPTH_FIRST}
_GUARD_SIGNATURES = ARITHMETIC_SIGNATURES | {UNEQUAL}
_MAX_LINE_LENGTH = 100


@dataclass(frozen=True)
class _Scope:
    """What is known about the variables at one point of a clause."""

    bound: set[Var]  # ground in every call
    possibly_bound: set[Var]  # ground in some call; a superset of `bound`
    outputs: Sequence[Var]  # used outside the goals that are being ordered

    def restrict_outputs(self, goal: Struct, shared: Collection[Var]) -> _Scope:
        """Return the scope inside `goal`, whose outputs are the variables that it shares with its clause."""
        return replace(self, outputs=[variable for variable in get_variables(goal) if variable in shared])


@dataclass
class ClauseTranslator:
    program: LogicProgram
    bindings: BindingAnalysis
    example_predicates: Collection[Signature]
    user_predicates: Collection[Signature]  # of the theory and the attributes; they shadow built-in predicates
    renamed_predicates: Mapping[Signature, str]
    _variable_numbers: Iterator[int] = field(default_factory=count)

    @classmethod
    def from_knowledge(cls, kb: KnowledgeBase) -> ClauseTranslator:
        """Return a translator that appends underscores to the predicate names that Prolog reserves."""
        attribute_predicates = [*get_signatures(attribute) for attribute in kb.attributes.values()]
        user_predicates = dict.fromkeys([*kb.definitions, *attribute_predicates])
        renamed: dict[Signature, str] = {}
        for name, arity in filter(syntax.is_reserved, user_predicates):
            new_name = name + "_"
            while (new_name, arity) in user_predicates or new_name in renamed.values():
                new_name += "_"
            renamed[name, arity] = new_name
        program = kb.engine.program
        return cls(program, BindingAnalysis(program), find_example_predicates(kb), user_predicates, renamed)

    def get_prolog_name(self, signature: Signature) -> str:
        if signature in self.user_predicates:
            return self.renamed_predicates.get(signature, signature[0])
        return _RUNTIME_PREDICATES.get(signature, signature[0])

    def rename_goal(self, goal: Struct) -> Struct:
        return Struct(self.get_prolog_name(goal.signature), goal.args)

    def translate_clause(self, head: Struct, body: Sequence[Struct]) -> str:
        """Return the text of a clause. `head` must already have its Prolog name."""
        head_variables = get_variables(head)
        goals = self._order_goals(body, _Scope(set(), set(head_variables), head_variables))
        names = syntax.assign_variable_names(head, *goals)
        parts = [_format_goal(goal, names) for goal in goals]
        return format_clause(syntax.format_term(head, names), parts)

    def _order_goals(self, goals: Sequence[Struct], scope: _Scope) -> list[Struct]:
        """Return `goals` translated, in an order that runs under every binding that `scope` allows."""
        ordered_goals: list[Struct] = []
        pending = list(goals)
        while pending:
            index = self._select_goal(pending, scope)
            if index is not None:
                shared = self.program.find_shared_variables(pending, scope.outputs)[index]
                goal = pending.pop(index)
                ordered_goals.append(self._translate_goal(goal, scope.restrict_outputs(goal, shared)))
                scope = self._get_scope_after(goal, scope)
            elif (example := self._find_blocking_example(pending, scope)) is not None:
                ordered_goals.append(Struct("kbl_case", (example,)))
                scope = _Scope(scope.bound | {example}, scope.possibly_bound | {example}, scope.outputs)
            else:
                return [*ordered_goals, self._schedule_at_run_time(pending, scope)]
        return ordered_goals

    def _get_scope_after(self, goal: Struct, scope: _Scope) -> _Scope:
        """Return the scope after `goal`. A variable that it may leave unbound is not local to a later test."""
        bound = self.bindings.find_bound_after([goal], scope.bound)
        bindable = self.program.get_bindable_variables(goal)
        aliased = (variable for variable in get_variables(goal) if variable in bindable and variable not in bound)
        return _Scope(bound, scope.possibly_bound | bindable, list(dict.fromkeys([*scope.outputs, *aliased])))

    def _select_goal(self, goals: Sequence[Struct], scope: _Scope) -> int | None:
        """Return the index of the goal to run next, or None if that depends on the bindings at run time."""
        if len(goals) == 1 and not self._find_unbound_examples(goals, scope):
            return 0
        if self.program.is_order_sensitive(goals[0], scope.bound):
            return 0
        index_if_unbound = self.program.select_next_goal(goals, scope.bound, scope.outputs)
        if index_if_unbound is not None and self._is_lookup(goals[index_if_unbound]):
            return index_if_unbound
        index_if_bound = self.program.select_next_goal(goals, scope.possibly_bound, scope.outputs)
        if index_if_bound is not None and self._is_lookup(goals[index_if_bound]):
            return index_if_bound
        return index_if_bound if index_if_bound == index_if_unbound else None

    def _is_lookup(self, goal: Struct) -> bool:
        """Return whether `goal` reads only facts, so that it runs and terminates under any bindings."""
        return goal.signature in self.program.stored_relations and goal.signature not in self.program.rules

    def _find_unbound_examples(self, goals: Sequence[Struct], scope: _Scope) -> list[Var]:
        """Return the variables that stand for examples in `goals`, may be unbound, and are not local to a test."""
        candidates = {*scope.outputs, *self.program.get_bindable_variables(*goals)} - scope.bound
        examples = (
            part.args[0]
            for goal in goals
            for part, _ in iter_called_goals(goal)
            if part.signature in self.example_predicates
        )
        return list(dict.fromkeys(term for term in examples if isinstance(term, Var) and term in candidates))

    def _find_blocking_example(self, goals: Sequence[Struct], scope: _Scope) -> Var | None:
        """Return an example variable without whose value none of `goals` can run."""
        for example in self._find_unbound_examples(goals, scope):
            if self.program.select_next_goal(goals, scope.possibly_bound - {example}, scope.outputs) is None:
                return example
        return None

    def _schedule_at_run_time(self, goals: Sequence[Struct], scope: _Scope) -> Struct:
        """Return a call of `kbl_schedule`, which runs each of `goals` as soon as its inputs are bound."""
        if any(self.program.is_recursive(goal.signature) for goal in goals):  # a test may terminate the recursion
            goals = sorted(goals, key=lambda goal: goal.signature not in _GUARD_SIGNATURES)
        possibly_bound = scope.possibly_bound | self.program.get_bindable_variables(*goals)
        steps = []
        for goal, shared in zip(goals, self.program.find_shared_variables(goals, scope.outputs)):
            input_sets = self.bindings.find_input_sets(goal, scope.bound, shared)
            conditions = [Struct("ground", (make_list(inputs),)) for inputs in input_sets]
            conditions += [Struct("is_list", (goal.args[index],)) for index in self.bindings.get_list_inputs(goal)]
            goal_scope = _Scope(scope.bound, possibly_bound, scope.outputs).restrict_outputs(goal, shared)
            functor = _BUILTIN_STEP if self._needs_inputs(goal) else _GOAL_STEP
            steps.append(Struct(functor, (make_list(conditions), self._translate_goal(goal, goal_scope))))
        return Struct(_SCHEDULE, (make_list(self._find_unbound_examples(goals, scope)), *steps))

    def _needs_inputs(self, goal: Struct) -> bool:
        """Return whether `goal` is a built-in that cannot succeed until it is ready."""
        is_builtin = goal.signature in BUILTIN_MODES and not self.program.is_defined(goal.signature)
        return is_builtin or goal.signature in ARITHMETIC_SIGNATURES

    def _translate_goal(self, goal: Struct, scope: _Scope) -> Struct:
        goal = self.program.expand_goal(goal)
        if goal.signature in CONDITIONALS:
            return self._translate_conditional(goal, scope)
        if goal.signature == FIRST_SOLUTION:
            return Struct(_ONCE, (self._translate_condition(goal.args[0], scope),))
        if goal.signature == DISTINCT_SOLUTIONS:
            witness, body = goal.args
            return Struct(
                _DISTINCT, (witness, self._translate_conjunction(body, replace(scope, outputs=get_variables(witness))))
            )
        if goal.signature == FIRST_MATCH:
            return Struct("memberchk", goal.args[:2])
        if goal.signature == AND:
            return self._translate_conjunction(goal, scope)
        if goal.signature in ARITHMETIC_SIGNATURES:
            return Struct("kbl_holds", (goal,))
        if goal.signature == NOT:
            return Struct(_NEGATION, (self._translate_conjunction(goal.args[0], replace(scope, outputs=[])),))
        if goal.signature == OR:
            branches = (self._translate_conjunction(branch, scope) for branch in split_disjunction(goal))
            return Struct(_DISJUNCTION, tuple(branches))
        if self.program.is_aggregation(goal):
            return self._translate_aggregation(goal, scope)
        return self.rename_goal(goal)

    def _translate_conjunction(self, term: Term, scope: _Scope) -> Struct:
        return Struct(_CONJUNCTION, tuple(self._order_goals(to_goals(term), scope)))

    def _translate_conditional(self, goal: Struct, scope: _Scope) -> Struct:
        condition, then, otherwise = split_conditional(goal)
        condition_goals = to_goals(condition)
        examples = [
            example for example in self._find_unbound_examples(condition_goals, scope) if example in scope.outputs
        ]
        scope = _Scope(scope.bound | {*examples}, scope.possibly_bound | {*examples}, scope.outputs)
        then_scope = _Scope(
            self.bindings.find_bound_after(condition_goals, scope.bound),
            scope.possibly_bound | self.program.get_bindable_variables(condition),
            scope.outputs,
        )
        parts = (
            self._translate_condition(condition, replace(scope, outputs=[*scope.outputs, *get_variables(then)])),
            self._translate_conjunction(then, then_scope),
            self._translate_conjunction(otherwise, scope),
        )
        return Struct(
            _CONJUNCTION, (*(Struct("kbl_case", (example,)) for example in examples), Struct(_CONDITIONAL, parts))
        )

    def _translate_condition(self, condition: Term, scope: _Scope) -> Struct:
        """Return a goal whose first solution is kbl's. A table would return its answers in another order."""
        goal = self._translate_conjunction(condition, scope)
        has_outputs = not self.program.get_bindable_variables(condition).intersection(scope.outputs) <= scope.bound
        calls_rules = any(part.signature in self.program.rules for part, _ in iter_called_goals(condition))
        return Struct(_DEPTH_FIRST, (goal,)) if has_outputs and calls_rules else goal

    def _translate_aggregation(self, goal: Struct, scope: _Scope) -> Struct:
        """Return a call of `kbl_aggregate`, which sorts the solutions by their indices in enumerated lists."""
        _, inner_goal, result = goal.args
        aggregate = parse_aggregate(goal)
        template = aggregate.template
        inner_goals = to_goals(inner_goal)
        newly_bound = self.program.get_bindable_variables(*inner_goals) - scope.bound
        local_variables = [variable for variable in get_variables(inner_goal) if variable in newly_bound]
        body = self._order_goals(inner_goals, replace(scope, outputs=[*get_variables(template), *local_variables]))
        index_by_goal: dict[Struct, Var] = {}
        for subgoal in inner_goals:
            if (
                aggregate.is_list
                and subgoal.signature in INDEXED_NAMES
                and subgoal.signature not in self.user_predicates
            ):
                index_by_goal[subgoal] = Var(f"#{next(self._variable_numbers)}")
        conjunction = Struct(_CONJUNCTION, tuple(_add_solution_indices(subgoal, index_by_goal) for subgoal in body))
        indices = make_list(index_by_goal.values())
        return Struct(_AGGREGATION, (aggregate.name, indices, template, conjunction, result))


def _add_solution_indices(goal: Struct, index_by_goal: Mapping[Struct, Var]) -> Struct:
    """Return the translated `goal`, with each goal of `index_by_goal` also binding the index of its solution."""
    if goal in index_by_goal:
        input_sets = (make_list(index + 1 for index in mode.input_indices) for mode in BUILTIN_MODES[goal.signature])
        return Struct("kbl_indexed", (goal, make_list(input_sets), index_by_goal[goal]))
    if goal.name not in (_SCHEDULE, _GOAL_STEP, _BUILTIN_STEP):
        return goal
    parts = (_add_solution_indices(part, index_by_goal) if isinstance(part, Struct) else part for part in goal.args)
    return Struct(goal.name, tuple(parts))


def format_clause(head: str, goals: Sequence[str]) -> str:
    """Return a clause on one line if it fits, and otherwise with one goal per line."""
    line = f"{head} :- {', '.join(goals)}." if goals else f"{head}."
    return line if len(line) <= _MAX_LINE_LENGTH or not goals else f"{head} :-\n    " + ",\n    ".join(goals) + "."


def _format_goal(goal: Term, names: Mapping[Var, str]) -> str:
    if not isinstance(goal, Struct) or goal.name not in _CONTROL_FUNCTORS:
        return syntax.format_term(goal, names)
    parts = [_format_goal(part, names) for part in goal.args]
    if goal.name == _NEGATION:
        return f"\\+ {parts[0]}"
    if goal.name == _CONDITIONAL:
        return "( {} -> {} ; {} )".format(*parts)
    if goal.name == _SCHEDULE:
        examples, *steps = parts
        return f"kbl_schedule({examples}, [\n        " + ",\n        ".join(steps) + "])"
    if goal.name in (_CONJUNCTION, _DISJUNCTION):
        separator = ", " if goal.name == _CONJUNCTION else " ; "
        return f"({separator.join(parts)})" if parts[1:] else parts[0]
    return f"{goal.name.strip()}({', '.join(parts)})"
