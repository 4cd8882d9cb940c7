"""Translation of clauses that test only one example's attributes into conditions.

This is partial evaluation. The example and its cells are symbolic variables. A goal that tests one of them leaves a
selector as its residue, and every other goal is solved at translation time.
"""

from collections.abc import Iterator, Sequence
from datetime import timedelta
from itertools import count, islice

from kbl.knowledge.conditions import (
    ALWAYS,
    NEVER,
    Condition,
    Inexpressible,
    make_and,
    make_not,
    make_or,
)
from kbl.knowledge.predicates import get_example_predicate, get_provided_signatures, get_signatures
from kbl.knowledge.solutions import have_comparable_kinds, is_numeric_constant
from kbl.knowledge.view import KnowledgeView
from kbl.logic.arithmetic import evaluate_expression, to_quantity
from kbl.logic.builtins import (
    ARITHMETIC_SIGNATURES,
    BRANCHING_SIGNATURES,
    EQUAL,
    IDENTICAL,
    IS,
    NOT,
    NOT_IDENTICAL,
    OR,
    UNEQUAL,
)
from kbl.logic.temporal import Quantity
from kbl.logic.transforms.bounds import CONVERSE_COMPARISONS
from kbl.logic.unification import Bindings, rename_apart, resolve, substitute, unify
from kbl.model import literals
from kbl.model.attributes import Attribute, Kind
from kbl.model.formulas import (
    BINARY_FUNCTIONS,
    COALESCE,
    UNARY_FUNCTIONS,
    Formula,
    Operand,
    TemporalConstant,
    get_formula,
    make_derived_attribute,
)
from kbl.model.selector_algebra import make_known_selector
from kbl.model.selectors import Among, Between
from kbl.model.terms import (
    CONTROL_CONSTRUCTS,
    UNKNOWN_ATOM,
    Signature,
    Struct,
    Term,
    Var,
    format_term,
    get_variables,
    is_ground,
    iter_subterms,
    parse_constant,
    split_conditional,
    split_disjunction,
    to_goals,
)
from kbl.support.digests import compute_digest
from kbl.support.errors import KblError

type Solutions = list[tuple[Condition, Bindings]]

_MAX_STEPS = 20_000  # solutions tried in one translation
_MAX_ENUMERATED_VALUES = _MAX_STEPS // 4  # answers to one goal, or values of one domain
_MAX_DEPTH = 40  # of nested calls, and of an expression
_MAX_FORMULA_NAME_LENGTH = 200  # a longer formula is referred to and not inlined, or a chain of `is` would double
_EXAMPLE = Var("$example")


def translate_to_conditions(
    kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term
) -> list[tuple[Condition, Term | Attribute]] | None:
    """Return each instance of `value` (a constant or a numeric attribute) with the condition for `goals` to give it.

    Return None if `goals` cannot be translated.
    """
    translator = _Translator(kb)
    query = substitute(Struct("", (value, *kb.engine.program.unknown_guards.guard_goals(goals))), {example: _EXAMPLE})
    try:
        conditions = translator.solve_conjunction(to_goals(*query.args[1:]), query.args[0])
        return [case for term, condition in conditions.items() for case in translator.expand_cases(condition, term)]
    except Inexpressible, KblError:  # the engine will report an error, if an example reaches it
        return None


class _Translator:
    def __init__(self, kb: KnowledgeView) -> None:
        self.kb = kb
        self.program = kb.engine.program
        self.cells: dict[Var, Attribute] = {}  # the attribute that each symbolic cell variable stands for
        self._intermediate_names: set[str] = set()  # of the formulas that are too long to inline
        self._call_stack: list[Signature] = []
        self._step_counter = count()

    def expand_cases(self, condition: Condition, term: Term) -> list[tuple[Condition, Term | Attribute]]:
        """Return the values of `term` with their conditions. A non-numeric cell gives one for each domain value."""
        if is_ground(term):
            return [(condition, term)]
        if not isinstance(term, Var) or term not in self.cells:
            raise Inexpressible
        if self.cells[term].numeric:
            return [(condition, self.cells[term])]
        return [(make_and([condition, self._make_equality(term, value)]), value) for value in self._iter_domain(term)]

    def solve_conjunction(self, goals: Sequence[Struct], template: Term) -> dict[Term, Condition]:
        """Return each instance of `template` that `goals` give, with its condition. Equal states are merged."""
        states: dict[Struct, list[Condition]] = {Struct("", (template, *goals)): [ALWAYS]}
        for _ in goals:
            previous_states = states
            states = {}
            for state, conditions in previous_states.items():
                path_condition = make_or(conditions)
                pending = list(to_goals(*state.args[1:]))
                goal_index = self.program.select_next_goal(
                    pending, {_EXAMPLE, *self.cells}, get_variables(state.args[0])
                )
                if goal_index is None:
                    raise Inexpressible
                goal = pending.pop(goal_index)
                continuation = Struct("", (state.args[0], *pending))
                if goal.signature in BRANCHING_SIGNATURES:
                    solutions = self._solve_branches(goal, continuation)
                else:
                    solutions = self._solve_goal(self.program.expand_goal(goal))
                for condition, bindings in solutions:
                    if next(self._step_counter) > _MAX_STEPS:
                        raise Inexpressible
                    if (combined := make_and([path_condition, condition])) is not NEVER:
                        states.setdefault(resolve(continuation, bindings), []).append(combined)
        return {state.args[0]: make_or(conditions) for state, conditions in states.items()}

    def _solve_goal(self, goal: Struct) -> Solutions:
        signature, args = goal.signature, goal.args
        symbolic_variables = [
            variable for variable in get_variables(goal) if variable in self.cells or variable == _EXAMPLE
        ]
        if signature == EQUAL:
            return self._unify(*args)
        if not symbolic_variables:
            return self._solve_by_engine(goal)
        if signature in (NOT, UNEQUAL):
            inner = to_goals(args[0]) if signature == NOT else [Struct("=", args)]
            return [(make_not(make_or(self.solve_conjunction(inner, 0).values())), {})]
        if signature in ARITHMETIC_SIGNATURES:
            return self._solve_arithmetic(goal)
        if signature in (IDENTICAL, NOT_IDENTICAL) and symbolic_variables == get_variables(goal):
            return self._solve_goal(Struct("=" if signature == IDENTICAL else "\\=", args))
        is_integer = symbolic_variables[0] in self.cells and self.cells[symbolic_variables[0]].kind is Kind.INTEGER
        if (
            signature == ("between", 3)
            and is_integer
            and symbolic_variables == [args[2]]
            and not self.program.is_defined(signature)
        ):
            return self._solve_via_body([Struct(">=", (args[2], args[0])), Struct("<=", (args[2], args[1]))], goal)
        if signature in self.program.rules:
            return [*self._solve_by_lookup(goal, symbolic_variables), *self._solve_by_rules(goal)]
        return self._solve_by_lookup(goal, symbolic_variables)

    def _solve_branches(self, goal: Struct, continuation: Struct) -> Solutions:
        bound_variables = self.program.get_bindable_variables(goal)
        template = Struct(
            "", tuple(variable for variable in get_variables(continuation) if variable in bound_variables)
        )
        if goal.signature == OR:
            return [*self._solve_via_body(to_goals(branch), template) for branch in split_disjunction(goal)]
        test, then, otherwise = split_conditional(goal)
        used_variables = get_variables(template, then)
        test_outputs = Struct("", tuple(variable for variable in get_variables(test) if variable in used_variables))
        test_conditions = self.solve_conjunction(to_goals(test), test_outputs)
        if len(test_conditions) > 1:  # only the engine knows which solution is the first
            raise Inexpressible
        failure = make_not(make_or(test_conditions.values()))
        else_solutions = self._solve_via_body(to_goals(otherwise), template)
        return [
            *self._solve_via_body(to_goals(test, then), template),
            *((make_and([failure, condition]), bindings) for condition, bindings in else_solutions),
        ]

    def _solve_via_body(self, body: Sequence[Struct], goal: Struct) -> Solutions:
        """Return the solutions of `goal`, whose variables `body` binds."""
        instances = self.solve_conjunction(body, goal).items()
        return [
            (make_and([condition, residue]), bindings)
            for term, condition in instances
            for residue, bindings in self._unify(term, goal)
        ]

    def _solve_by_rules(self, goal: Struct) -> Solutions:
        if goal.signature in self._call_stack or len(self._call_stack) > _MAX_DEPTH:
            raise Inexpressible
        self._call_stack.append(goal.signature)
        solutions = []
        for clause in self.program.rules[goal.signature]:
            clause = rename_apart(clause, next(self._step_counter))
            solutions += self._solve_via_body([Struct("=", (clause.head, goal)), *clause.body], goal)
        self._call_stack.pop()
        return solutions

    def _solve_by_lookup(self, goal: Struct, symbolic_variables: list[Var]) -> Solutions:
        """Solve a goal on facts, on a list, or on the example's cells."""
        kb, signature = self.kb, goal.signature
        if signature in self.program.rules and signature not in self.program.stored_relations:
            return []
        if _EXAMPLE not in symbolic_variables:
            needs_values = signature in CONTROL_CONSTRUCTS or self.program.is_order_sensitive(goal, bound=())
            if signature in self.program.rules or needs_values:
                raise Inexpressible
            return self._solve_by_engine(goal)
        if signature in self.program.facts or goal.args[0] != _EXAMPLE:
            raise Inexpressible
        if signature == (get_example_predicate(kb), 1):
            return [(ALWAYS, {})]
        if signature == ("cell", 3) and (name := str(goal.args[1])) in kb.attributes and name in kb.source:
            return self._match_cell(kb.table[name].attribute, goal.args[2], include_groups=False)
        attribute = kb.attributes.get(goal.name)
        if not (attribute and signature in get_signatures(attribute)):
            raise Inexpressible
        cell_attribute = (
            attribute if kb.is_derived(attribute) or goal.name not in kb.source else kb.table[goal.name].attribute
        )
        return self._match_cell(cell_attribute, goal.args[1] if len(goal.args) == 2 else "true", include_groups=True)

    def _match_cell(self, attribute: Attribute, value: Term, include_groups: bool) -> Solutions:
        alternatives: list[tuple[Condition, Term]] = [
            (make_known_selector(attribute), self._make_cell_variable(attribute))
        ]
        alternatives += [
            (Among(attribute, leaves), parse_constant(group))
            for group, leaves in attribute.groups.items()
            if include_groups
        ]
        return [
            (make_and([condition, residue]), bindings)
            for condition, term in alternatives
            for residue, bindings in self._unify(value, term)
        ]

    def _solve_by_engine(self, goal: Struct) -> Solutions:
        """Solve `goal` with fresh variables for its cells, then unify each answer with `goal`."""
        provided_calls = self.program.find_reachable_predicates(goal) & get_provided_signatures(self.kb)
        if any(signature not in self.kb.definitions or signature[0] in self.kb.source for signature in provided_calls):
            raise Inexpressible  # the answer depends on other examples
        fresh_goal = substitute(
            goal, {variable: Var(f"_{next(self._step_counter)}#") for variable in get_variables(goal)}
        )
        answers = list(islice(self.kb.engine.iter_answers([fresh_goal]), _MAX_ENUMERATED_VALUES))
        if len(answers) == _MAX_ENUMERATED_VALUES or not all(
            is_ground(term) for answer in answers for term in answer.values()
        ):
            raise Inexpressible
        return [solution for answer in answers for solution in self._unify(substitute(fresh_goal, answer), goal)]

    def _make_cell_variable(self, attribute: Attribute) -> Var:
        self.cells[variable := Var(f"${attribute}")] = attribute
        return variable

    def _unify(self, left: Term, right: Term) -> Solutions:
        """Unify `left` and `right`. A symbolic variable is never bound: the binding becomes a condition."""
        bindings: Bindings = {}
        conditions = []
        pairs = [(left, right)]
        while pairs:
            left, right = (resolve(term, bindings) for term in pairs.pop())
            if isinstance(left, Struct) and isinstance(right, Struct) and left.signature == right.signature:
                pairs += zip(left.args, right.args)
            elif left == right:
                continue
            elif self._is_free(left) or self._is_free(right):
                variable, term = (left, right) if self._is_free(left) else (right, left)
                if (extended := unify(variable, term, bindings)) is None:
                    return []
                bindings = extended
            else:
                conditions.append(self._make_equality(left, right))
        return [(condition, bindings)] if (condition := make_and(conditions)) is not NEVER else []

    def _is_free(self, term: Term) -> bool:
        return isinstance(term, Var) and term not in self.cells and term != _EXAMPLE

    def _iter_domain(self, cell: Var) -> Iterator[Term]:
        if len(values := self.cells[cell].values) > _MAX_ENUMERATED_VALUES:
            raise Inexpressible
        return iter(dict.fromkeys(map(parse_constant, values)))

    def _make_equality(self, left: Term, right: Term) -> Condition:
        if _EXAMPLE in (left, right):
            raise Inexpressible
        cells = sorted(
            (term for term in (left, right) if isinstance(term, Var)), key=lambda cell: self.cells[cell].numeric
        )
        if not cells or isinstance(left, Struct) or isinstance(right, Struct):
            return NEVER
        attribute = self.cells[cells[0]]
        other = right if cells[0] == left else left
        if not attribute.numeric and isinstance(other, Var):
            return make_or(
                make_and([self._make_equality(left, value), self._make_equality(right, value)])
                for value in self._iter_domain(cells[0])
            )
        if not attribute.numeric:
            return _make_value_selector(attribute, other)
        if isinstance(other, Var):
            may_match = have_comparable_kinds(attribute, self.cells[other])
        else:
            may_match = is_numeric_constant(attribute, other)
        return self._make_comparison("=:=", cells[0], other) if may_match else NEVER

    def _solve_arithmetic(self, goal: Struct) -> Solutions:
        expressions = goal.args[1:] if goal.signature == IS else goal.args
        inputs = get_variables(*expressions)
        if _EXAMPLE in inputs:
            raise Inexpressible
        if UNKNOWN_ATOM in iter_subterms(*expressions):
            return []
        if symbolic := next((variable for variable in inputs if not self.cells[variable].numeric), None):
            solutions_by_value = (
                (constant, self._solve_goal(substitute(goal, {symbolic: constant})))
                for constant in self._iter_domain(symbolic)
            )
            return [
                (make_and([self._make_equality(symbolic, constant), residue]), bindings)
                for constant, solutions in solutions_by_value
                for residue, bindings in solutions
            ]
        if goal.signature != IS:
            return [(self._make_comparison(goal.name, *goal.args), {})]
        if not inputs:
            return [] if (value := evaluate_expression(goal.args[1])) is None else self._unify(goal.args[0], value)
        attribute = self._to_attribute(goal.args[1])
        return [
            (make_and([make_known_selector(attribute), residue]), bindings)
            for residue, bindings in self._unify(goal.args[0], self._make_cell_variable(attribute))
        ]

    def _make_comparison(self, operator: str, left: Term, right: Term) -> Condition:
        if is_ground(left):
            operator, left, right = CONVERSE_COMPARISONS.get(operator, operator), right, left
        if is_difference := not is_ground(right):
            if len({self._to_attribute(side).temporal for side in (left, right)}) > 1:
                raise Inexpressible
            left = Struct("-", (left, right))
        attribute = self._to_attribute(left)
        threshold = 0.0 if is_difference else _to_threshold(attribute, right)
        if is_difference and attribute.temporal and attribute.kind is not Kind.DURATION:
            raise Inexpressible  # the two sides are of different kinds
        below = Between(attribute, high=threshold, high_closed=operator == "<=")
        above = Between(attribute, low=threshold, low_closed=operator == ">=")
        if operator == "=:=":
            return Between(attribute, threshold, threshold, low_closed=True, high_closed=True)
        if operator == "=\\=":
            return make_or([below, above])
        return below if operator in ("<", "<=") else above

    def _to_attribute(self, expression: Term) -> Attribute:
        """Return the attribute that `expression` reads, or a new one with `expression` as its formula and its name."""
        operand = self._to_operand(expression)
        assert isinstance(operand, Attribute | Formula)
        if isinstance(operand, Formula) and str(operand) in self.kb.attributes:
            operand = self.kb.attributes[name := str(operand)]
            if str(operand.formula) != name:
                raise Inexpressible
        if isinstance(operand, Attribute):
            return operand
        name = str(operand)
        if len(name) > _MAX_FORMULA_NAME_LENGTH:
            name = f"formula_{compute_digest([name])}"
            self._intermediate_names.add(name)
        return make_derived_attribute(name, operand)

    def _to_operand(self, term: Term) -> Operand:
        if isinstance(term, Var):
            attribute = self.cells[term]
            is_named = attribute.name in self.kb.attributes or attribute.name in self._intermediate_names
            return get_formula(attribute) if attribute.formula and not is_named else attribute
        if isinstance(term, Struct) and not term.ground:
            name = "negate" if term.signature == ("-", 1) else term.name
            functions = UNARY_FUNCTIONS if len(term.args) == 1 else BINARY_FUNCTIONS
            if name not in functions or name == COALESCE or term.depth > _MAX_DEPTH:
                raise Inexpressible
            return Formula(name, tuple(map(self._to_operand, term.args)))
        kind, magnitude = _evaluate_constant(term)
        if kind is Kind.NUMBER:
            return float(magnitude)
        if kind is Kind.DATE:
            return literals.EPOCH + timedelta(days=magnitude)
        return TemporalConstant(kind, magnitude)


def _evaluate_constant(expression: Term) -> Quantity:
    """Return the value of a ground `expression`. Raise `Inexpressible` unless a float holds it exactly."""
    value = evaluate_expression(expression)
    if value is None or (isinstance(value, int) and abs(value) > literals.MAX_EXACT_INTEGER):
        raise Inexpressible
    return to_quantity(value)


def _to_threshold(attribute: Attribute, expression: Term) -> float:
    """Return the value of a ground `expression` in the unit of the cells of `attribute`."""
    limit = _evaluate_constant(expression)
    if limit.kind is (attribute.kind if attribute.temporal else Kind.NUMBER):
        return float(limit.magnitude)
    if (attribute.kind, limit.kind) == (Kind.TIMESTAMP, Kind.DATE):
        return limit.to_seconds()
    raise Inexpressible


def _make_value_selector(attribute: Attribute, value: Term) -> Condition:
    """Return the selector for the cell whose constant is `value`."""
    text = value if isinstance(value, str) else format_term(value)
    if parse_constant(text) == value and (attribute.open or text in attribute.codes):
        return Among(attribute, frozenset([text]))
    return NEVER
