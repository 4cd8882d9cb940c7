"""Derived attributes: the values that clauses give the examples, as a column or as complexes."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache

import numpy as np

from kbl.knowledge.case_groups import group_cases
from kbl.knowledge.case_scope import select_cases
from kbl.knowledge.conditions import Inexpressible, make_evaluator, to_complexes
from kbl.knowledge.predicates import get_example_term, has_cells
from kbl.knowledge.solutions import (
    Solution,
    build_column,
    encode_numeric,
    have_comparable_kinds,
    is_unknown_value,
    to_domain_value,
)
from kbl.knowledge.translation import translate_to_conditions
from kbl.knowledge.view import KnowledgeView
from kbl.logic.builtins import EXAMPLE_SIGNATURE
from kbl.logic.engine.solver import Engine
from kbl.model.attributes import Attribute
from kbl.model.columns import Column, Mask
from kbl.model.fact_tables import FactColumn
from kbl.model.formulas import compute_column
from kbl.model.selectors import Complex
from kbl.model.terms import Clause, Struct, Term, Var, is_ground
from kbl.support.diagnostics import report_progress
from kbl.support.errors import KblError
from kbl.support.text_layout import format_count
lazy from kbl.knowledge.encoded_solutions import decode_solutions

EXAMPLE_VARIABLE = Var("$E")
VALUE_VARIABLE = Var("$V")

# The number of examples in one call to the engine. It doubles after a batch that used a small part of the step
# limit, or that cost clearly less than twice the previous batch.
_INITIAL_BATCH_SIZE = 64
_MAX_BATCH_SIZE = 32_768
_STEP_LIMIT_DIVISOR = 100
_MAX_STEP_GROWTH = 1.5
# The columnar evaluator takes over from this many examples, or from this many facts that their clauses may read.
MIN_COLUMNAR_ROWS = 1000
_MIN_COLUMNAR_FACTS = 10_000
_active_derivations: ContextVar[tuple[str, ...]] = ContextVar("active_derivations", default=())


def derive_column(kb: KnowledgeView, attribute: Attribute) -> Column:
    """Return the column that the theory defines for `attribute`, which may be the target."""
    goal = make_attribute_goal(kb, attribute, EXAMPLE_VARIABLE, VALUE_VARIABLE)
    with detect_cycle(f"the attribute {attribute.name}"):
        if len(goal.args) == 1:
            return Column(attribute, find_proved_rows(kb, [goal], EXAMPLE_VARIABLE).astype(np.int8))
        return build_column(kb.table, attribute, solve_for_examples(kb, [goal], EXAMPLE_VARIABLE, VALUE_VARIABLE))


def make_explanation_goal(kb: KnowledgeView, attribute: Attribute, row: int) -> Struct:
    """Return the goal whose proof, or failure, explains the value of the derived `attribute` at `row`."""
    goal = make_attribute_goal(kb, attribute, get_example_term(kb, row), value := Var("Value"))
    head_values = {clause.head.args[-1] for clause in kb.definitions.get(goal.signature, ())}
    head_value = head_values.pop() if len(head_values) == 1 else value
    return make_attribute_goal(kb, attribute, goal.args[0], head_value if is_ground(head_value) else value)


def make_attribute_goal(kb: KnowledgeView, attribute: Attribute, example: Term, value: Term) -> Struct:
    _, arity = kb.find_defining_predicate(attribute) or (attribute.name, 2)
    return Struct(attribute.name, (example, value)[:arity], attribute.position)


def find_proved_rows(kb: KnowledgeView, goals: Sequence[Struct], example: Var) -> Mask:
    """Return the mask of the examples for which `goals` hold."""
    proved = np.zeros(len(kb.table), bool)
    for rows, _ in solve_for_examples(kb, goals, example, "true"):
        proved[rows] = True
    return proved


def solve_for_examples(kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term) -> list[Solution]:
    """Return the instances of `value` that `goals` give the examples: vectorised if possible, else by the engine."""
    solutions = solve_on_columns(kb, goals, example, value)
    return solve_by_engine(kb, goals, example, value) if solutions is None else solutions


def solve_on_columns(kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term) -> list[Solution] | None:
    """Solve `goals` by operations on whole columns. Return None if they cannot be translated to conditions."""
    if (cases := translate_to_conditions(kb, goals, example, value)) is None:
        return None

    @cache
    def get_column(attribute: Attribute) -> Column:
        if attribute.name not in kb.attributes:
            return compute_column(attribute, get_column, len(kb.table))
        return kb.get_column(attribute) if has_cells(kb, attribute) else Column.make_unknown(attribute, len(kb.table))

    evaluate_condition = make_evaluator(get_column, len(kb.table))
    solutions = ((np.flatnonzero(evaluate_condition(condition)), term) for condition, term in cases)
    return [(rows, get_column(term) if isinstance(term, Attribute) else term) for rows, term in solutions if len(rows)]


def solve_by_engine(kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term) -> list[Solution]:
    """Solve `goals` by the engine for each row. A new case sees the examples, and no other case."""
    groups = [range(len(kb.table))] if kb.own_examples is None else group_cases(kb, goals, example)
    solutions: list[Solution] = []
    remaining_groups = []
    for group in groups:
        group_solutions = _solve_group_on_codes(kb, goals, example, value, group)
        if group_solutions is None:
            remaining_groups.append(group)
        else:
            solutions += group_solutions
    return solutions + _solve_groups_on_rows(kb, goals, example, value, remaining_groups)


def _solve_group_on_codes(
    kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term, rows: Sequence[int]
) -> list[Solution] | None:
    """Solve `goals` for `rows` by the columnar evaluator. Return None if the work is small, or if it cannot."""
    program = kb.engine.program
    if len(rows) < MIN_COLUMNAR_ROWS:
        signatures = program.find_reachable_predicates(*goals) & program.facts.keys()
        if len(rows) <= 1 or sum(program.facts[signature].row_count for signature in signatures) < _MIN_COLUMNAR_FACTS:
            return None
    report_progress(f"proving {goals[0].name if goals else 'facts'} for {format_count(len(rows), 'example')}")
    if kb.own_examples is None:
        examples = program.stored_relations[EXAMPLE_SIGNATURE][0].select_table(None)
        assert examples is not None
        solved = kb.engine.solve_for_column(goals, example, examples.columns[0], value)
        return None if solved is None else decode_solutions(solved, len(kb.table))
    with select_cases(kb.table, rows) as names:
        solved = kb.engine.solve_for_column(goals, example, FactColumn(np.arange(len(names)), names), value)
    return (
        None if solved is None else decode_solutions(solved._replace(rows=np.array(rows)[solved.rows]), len(kb.table))
    )


def _solve_groups_on_rows(
    kb: KnowledgeView, goals: Sequence[Struct], example: Var, value: Term, groups: Sequence[Sequence[int]]
) -> list[Solution]:
    rows_by_value: dict[Term, list[int]] = {}
    solved_count = 0
    for rows in (*_iter_batches(kb.engine, group) for group in groups):
        subject = goals[0].name if goals else "facts"
        report_progress(f"proving {subject}: example {solved_count + 1:,} of {len(kb.table):,}")
        with _select_rows(kb, rows) as names:
            answers_by_row = kb.engine.solve_for_each(goals, example, names, value)
        for row, answers in zip(rows, answers_by_row, strict=True):
            for answer in answers:
                rows_by_value.setdefault(answer, []).append(row)
        solved_count += len(rows)
    return [(np.array(rows), answer) for answer, rows in rows_by_value.items()]


def _select_rows(kb: KnowledgeView, rows: Sequence[int]) -> AbstractContextManager[list[Term]]:
    """Return a context that gives the names of `rows`, and in which the engine sees no other new case."""
    if kb.own_examples is None:
        return nullcontext([get_example_term(kb, row) for row in rows])
    return select_cases(kb.table, rows)


def _iter_batches(engine: Engine, rows: Sequence[int]) -> Iterator[Sequence[int]]:
    """Yield `rows` in batches, which grow while `engine` solves each well within its step limit."""
    start = 0
    batch_size = _INITIAL_BATCH_SIZE
    previous_steps = 0
    while start < len(rows):
        steps_before = engine.step_count
        yield rows[start : start + batch_size]
        start += batch_size
        batch_steps = engine.step_count - steps_before
        if batch_steps < max(engine.max_steps // _STEP_LIMIT_DIVISOR, _MAX_STEP_GROWTH * previous_steps):
            batch_size = min(2 * batch_size, _MAX_BATCH_SIZE)
        previous_steps = batch_steps


@contextmanager
def detect_cycle(description: str) -> Iterator[None]:
    """Raise `KblError` if this context is entered recursively with the same `description`."""
    if description in _active_derivations.get():
        raise KblError(
            f"{description} depends on itself", hint="its clauses must not read a formula or prediction that needs it"
        )
    with _active_derivations.set((*_active_derivations.get(), description)):
        yield


def unfold_goals(kb: KnowledgeView, goals: Sequence[Struct], value: Term) -> list[tuple[Complex, Term]] | None:
    """Return `goals` as complexes, each with the constant that it gives `value`, or None if that is impossible."""
    return _require_constants(_unfold_to_cases(kb, goals, value))


def _require_constants[T](cases: list[tuple[Complex, T | Attribute]] | None) -> list[tuple[Complex, T]] | None:
    """Return `cases` if every value is a constant, and otherwise None."""
    if cases is None:
        return None
    constants = [(selectors, value) for selectors, value in cases if not isinstance(value, Attribute)]
    return constants if len(constants) == len(cases) else None


def _unfold_to_cases(
    kb: KnowledgeView, goals: Sequence[Struct], value: Term
) -> list[tuple[Complex, Term | Attribute]] | None:
    cases = translate_to_conditions(kb, goals, EXAMPLE_VARIABLE, value)
    if cases is None:
        return None
    try:
        return [(selectors, term) for condition, term in cases for selectors in to_complexes(condition)]
    except Inexpressible:
        return None


def unfold_attribute(kb: KnowledgeView, attribute: Attribute) -> list[tuple[Complex, str | float]] | None:
    """Return the cases of `unfold_attribute_cases` if every value is a constant, and otherwise None."""
    return _require_constants(unfold_attribute_cases(kb, attribute))


def unfold_attribute_cases(
    kb: KnowledgeView, attribute: Attribute
) -> list[tuple[Complex, str | float | Attribute]] | None:
    """Return a derived `attribute` as complexes, each with its value, or None if its clauses do not unfold.

    A value is a constant, or a numeric attribute that holds it, which may be an undeclared one with a formula.
    Where no complex holds the value is false for `a(E)`, and unknown for `a(E, V)`.
    """
    goal = make_attribute_goal(kb, attribute, EXAMPLE_VARIABLE, VALUE_VARIABLE)
    cases = _unfold_to_cases(kb, [goal], VALUE_VARIABLE if len(goal.args) == 2 else "true")
    if cases is None:
        return None
    try:
        return [
            (selectors, _to_case_value(attribute, term))
            for selectors, term in cases
            if not is_unknown_value(attribute, term)
        ]
    except Inexpressible:
        return None


def _to_case_value(attribute: Attribute, term: Term | Attribute) -> str | float | Attribute:
    """Return `term` as a value of `attribute`. Raise `Inexpressible` if it is of another kind or out of range."""
    if isinstance(term, Attribute):
        if not (attribute.numeric and have_comparable_kinds(attribute, term)):
            raise Inexpressible
        return term
    if not attribute.numeric:
        return to_domain_value(attribute, term)
    cells, in_domain = encode_numeric(attribute, np.zeros(1), term)
    if not in_domain.all():
        raise Inexpressible
    return float(cells.item())


def bind_example(clause: Clause) -> tuple[list[Struct], Term]:
    """Return the body of `clause` with its example bound to `EXAMPLE_VARIABLE`, and the value in its head."""
    example, *value = clause.head.args
    return [Struct("=", (example, EXAMPLE_VARIABLE)), *clause.body], value[0] if value else "true"


def unfold_clause(kb: KnowledgeView, clause: Clause) -> list[Complex] | None:
    """Return the body of `clause` as a disjunction of complexes, or None unless it tests only attributes."""
    complexes = unfold_goals(kb, bind_example(clause)[0], "true")
    return None if complexes is None else [selectors for selectors, _ in complexes]
