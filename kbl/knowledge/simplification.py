"""Simplification of a learned clause that preserves its coverage exactly."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from kbl.knowledge.view import KnowledgeView
from kbl.logic.arithmetic import COMPARISON_FUNCTIONS, evaluate_expression
from kbl.logic.transforms.bounds import NumericBound
from kbl.logic.transforms.integer_algebra import (
    collect_like_terms,
    count_symbols,
    is_integer_polynomial,
    simplify_comparison,
)
from kbl.logic.unification import instantiate_clause, substitute
from kbl.model.attributes import Kind
from kbl.model.terms import Clause, Signature, Struct, Term, Var, get_variables, iter_variables

_MAX_INLINED_DEPTH = 40  # of an expression that is inlined
_MAX_DUPLICATED_LENGTH = 7  # symbols in an expression that is inlined at several uses


@dataclass
class ClauseSimplifier:
    """Simplifies clauses, using which goals of `kb` are single-valued and which give integers."""

    kb: KnowledgeView
    _integer_indices_cache: dict[Signature, list[int]] = field(default_factory=dict)

    def __call__(self, clause: Clause) -> Clause | None:
        """Return `clause` in its shortest form, or None if its arithmetic is unsatisfiable."""
        clause = self._merge_cell_reads(clause)
        integer_variables = self._find_integer_variables(clause)
        clause = _inline_assignments(clause, integer_variables)
        body = _remove_redundant_goals([_simplify_goal(goal, integer_variables) for goal in clause.body])
        return None if body is None else Clause(clause.head, tuple(body))

    def _merge_cell_reads(self, clause: Clause) -> Clause:
        """Unify repeated reads of a cell, which has one value: `age(E, A), age(E, B)` needs only A."""
        value_by_cell: dict[tuple[str, Term], Term] = {}
        for index in range(len(clause.body)):
            goal = clause.body[index]
            if self._get_cell_kind(goal) not in (None, Kind.HIERARCHY) and isinstance(value := goal.args[1], Var):
                first_value = value_by_cell.setdefault((goal.name, goal.args[0]), value)
                if first_value != value and value not in get_variables(clause.head, *clause.body[:index]):
                    clause = instantiate_clause(clause, {value: first_value})
        return clause

    def _get_cell_kind(self, goal: Struct) -> Kind | None:
        attribute = self.kb.attributes.get(goal.name)
        return (
            attribute.kind if attribute and len(goal.args) == 2 and goal.signature not in self.kb.definitions else None
        )

    def _find_integer_variables(self, clause: Clause) -> set[Var]:
        integer_variables: set[Var] = set()
        for goal in clause.body:
            is_integer_assignment = goal.signature == ("is", 2) and is_integer_polynomial(
                goal.args[1], integer_variables
            )
            indices = [0] if is_integer_assignment else self._get_integer_indices(goal)
            integer_variables.update(argument for index in indices if isinstance(argument := goal.args[index], Var))
        return integer_variables

    def _get_integer_indices(self, goal: Struct) -> list[int]:
        """Return the indices of the arguments that are integers whenever `goal` holds."""
        if goal.signature not in self._integer_indices_cache:
            if facts := self.kb.definitions.get(goal.signature):
                is_fact_table = goal.name not in self.kb.source and not any(fact.body for fact in facts)
                columns = enumerate(zip(*(fact.head.args for fact in facts)))
                indices = [
                    index for index, cells in columns if is_fact_table and all(isinstance(cell, int) for cell in cells)
                ]
            elif self._get_cell_kind(goal) is Kind.INTEGER or goal.signature == ("length", 2):
                indices = [1]
            else:
                indices = [2] if goal.signature == ("between", 3) else []
            self._integer_indices_cache[goal.signature] = indices
        return self._integer_indices_cache[goal.signature]


def _inline_assignments(clause: Clause, integer_variables: set[Var]) -> Clause:
    """Inline each `is` whose result is used only in arithmetic: `W is V * D, W < 5` becomes `V * D < 5`."""
    kept_goals: list[Struct] = []
    bound_variables = set(get_variables(clause.head))
    remaining = list(clause.body)
    while remaining:
        goal = remaining.pop(0)
        if goal.signature == ("is", 2) and isinstance(result := goal.args[0], Var) and result not in bound_variables:
            value = collect_like_terms(_fold_constants(goal.args[1]), integer_variables)
            if _can_inline(result, value, remaining, integer_variables):
                remaining = [substitute(later, {result: value}) for later in remaining]
                continue
        kept_goals.append(goal)
        bound_variables.update(get_variables(goal))
    return Clause(clause.head, tuple(kept_goals))


def _can_inline(result: Var, value: Term, later_goals: list[Struct], integer_variables: set[Var]) -> bool:
    """Return whether `value` may replace `result`. If `is` would fail, as on division by zero, a later goal must."""
    if isinstance(value, int | float) or value in integer_variables:
        return True
    use_count = list(iter_variables(*later_goals)).count(result)
    evaluated_count = list(iter_variables(*(part for goal in later_goals for part in _iter_expressions(goal)))).count(
        result
    )
    if use_count != evaluated_count or (isinstance(value, Struct) and value.depth > _MAX_INLINED_DEPTH):
        return False
    return use_count == 1 or (
        is_integer_polynomial(value, integer_variables) and count_symbols(value) <= _MAX_DUPLICATED_LENGTH
    )


def _iter_expressions(goal: Struct) -> Iterator[Term]:
    """Yield the arguments that `goal` evaluates arithmetically."""
    if len(goal.args) != 2:
        return
    if goal.name in COMPARISON_FUNCTIONS:
        yield from goal.args
    elif goal.name == "is":
        yield goal.args[1]


def _fold_constants(term: Term) -> Term:
    """Return `term` with its ground subexpressions evaluated."""
    if not isinstance(term, Struct):
        return term
    value = evaluate_expression(term) if term.ground else None
    return value if isinstance(value, int | float) else Struct(term.name, tuple(map(_fold_constants, term.args)))


def _simplify_goal(goal: Struct, integer_variables: set[Var]) -> Struct:
    match [_fold_constants(expression) for expression in _iter_expressions(goal)]:
        case [value]:
            return Struct(goal.name, (goal.args[0], collect_like_terms(value, integer_variables)))
        case [left, right]:
            return simplify_comparison(Struct(goal.name, (left, right)), integer_variables)
    return goal


def _remove_redundant_goals(body: list[Struct]) -> list[Struct] | None:
    """Return `body` without duplicates, ground comparisons and implied bounds, or None if it is unsatisfiable."""
    truth_values = {goal: truth for goal in body if (truth := _evaluate_comparison(goal)) is not None}
    bounds = {goal: bound for goal in body if (bound := NumericBound.from_goal(goal)) and goal not in truth_values}
    tightest: dict[tuple[Term, bool], Struct] = {}
    for goal, bound in bounds.items():
        if not bounds[tightest.setdefault((bound.expression, bound.is_upper), goal)].implies(bound):
            tightest[bound.expression, bound.is_upper] = goal
    opposite_goals = ((goal, tightest.get((expression, not upper))) for (expression, upper), goal in tightest.items())
    if not all(truth_values.values()) or any(
        other and bounds[goal].contradicts(bounds[other]) for goal, other in opposite_goals
    ):
        return None
    dropped = truth_values.keys() | (bounds.keys() - tightest.values())
    return [goal for goal in dict.fromkeys(body) if goal not in dropped]


def _evaluate_comparison(goal: Struct) -> bool | None:
    """Return whether a comparison of two numbers holds, or None for any other goal."""
    if len(goal.args) != 2 or not all(isinstance(argument, int | float) for argument in goal.args):
        return None
    test = COMPARISON_FUNCTIONS.get("=:=" if goal.name == "is" else goal.name)
    return None if test is None else bool(test(*goal.args))
