"""Queries on the knowledge base: validation, answers and proofs."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.named_columns import resolve_goals
from kbl.knowledge.predicates import RESULT_PREDICATES, get_provided_signatures
from kbl.knowledge.value_checks import check_values
from kbl.logic.checks import check_goals
from kbl.logic.relations import Row
from kbl.model.proofs import Proof
from kbl.model.terms import NIL, Clause, Struct, Term, Var, format_term, iter_called_goals, make_conjunction, split_list
from kbl.support.diagnostics import format_parameter, warn
from kbl.support.errors import KblError, LimitError, suggest_name
from kbl.support.text_layout import format_count
lazy from kbl.knowledge.entailment import is_entailed
lazy from kbl.knowledge.prediction_proofs import expand_predictions
lazy from kbl.logic.proofs.failure_analysis import explain_failure

_MAX_LIST_DEPTH = 100  # a list nested deeper is given as text


def iter_answers(
    kb: KnowledgeBase, goals: Sequence[Struct], macros: Sequence[str] = (), max_steps: int | None = None
) -> Iterator[dict[str, Any]]:
    """Return a lazy iterator of answers. A value is a number, text or a list; any other term becomes its text."""
    names = [variable.name for variable in kb.engine.get_answer_variables(goals)]
    return (answer for rows in iter_answer_batches(kb, goals, macros, max_steps) for answer in to_answers(names, rows))


def iter_answer_batches(
    kb: KnowledgeBase, goals: Sequence[Struct], macros: Sequence[str] = (), max_steps: int | None = None
) -> Iterator[Sequence[Row]]:
    """Return the answers as batches of rows of terms. `macros` names the results whose clauses are tried first."""
    check_query(kb, goals)
    names = [macros] if isinstance(macros, str) else macros
    return kb.engine.iter_answer_batches(
        goals, [clause for name in names for clause in _get_sound_macros(kb, name)], max_steps
    )


def find_proofs(kb: KnowledgeBase, goals: Sequence[Struct]) -> list[Proof]:
    """Return a proof for each answer or, if there is none, the nearest failed proof."""
    return solve_with_proofs(kb, resolve_goals(goals, kb.fact_files))[1]


def solve_with_proofs(
    kb: KnowledgeBase, goals: Sequence[Struct], limit: int | None = None, max_steps: int | None = None
) -> tuple[list[Row], list[Proof]]:
    """Return the first `limit` answers, and their proofs as in `find_proofs`."""
    check_query(kb, goals)
    try:
        proved_rows = kb.engine.find_proofs(goals, limit, max_steps)
    except LimitError:
        # Proofs are searched for on rows. Columns go further, and may show that there is no answer.
        if any(kb.engine.iter_answer_batches(goals, max_steps=max_steps)):
            raise
        proved_rows = []
    proofs = [proof for _, proof in proved_rows] or [explain_failure(kb.engine, make_conjunction(goals))]
    return [row for row, _ in proved_rows], expand_predictions(kb, proofs) if kb.results else proofs


def check_query(kb: KnowledgeBase, goals: Sequence[Struct]) -> None:
    """Raise `KblError` if `goals` name an undefined predicate, result or value, where the answer "no" would mislead."""
    if problems := check_goals(goals, {*get_provided_signatures(kb), *kb.definitions}):
        raise KblError.from_problems(problems)
    for goal in (goal for part in goals for goal, _ in iter_called_goals(part)):
        if goal.signature in RESULT_PREDICATES and goal.signature not in kb.definitions:
            name = goal.args[0]
            if isinstance(name, str) and name not in kb.results:
                hint = suggest_name(name, kb.results) or f"learn it first, or give {format_parameter('results', name)}"
                raise KblError(f"unknown result {name!r}", goal.position, hint)
    if problems := check_values(kb, [Clause(Struct("query"), tuple(goals))]):
        raise KblError.from_problems(problems)


def _get_sound_macros(kb: KnowledgeBase, name: str) -> list[Clause]:
    """Return the clauses of the result `name` that the theory entails. Any other could change an answer."""

    result = kb.get_result(name.removeprefix("@"))
    clauses: Sequence[Clause] = result.clauses
    sound_clauses = [clause for clause in clauses if is_entailed(kb, clause)]
    if not clauses:
        warn(f"{result.name} has no clauses to use as macros")
    elif len(sound_clauses) < len(clauses):
        unsound_count = format_count(len(clauses) - len(sound_clauses), "clause")
        warn(f"left out {unsound_count} of {result.name} that the theory does not entail")
    return sound_clauses


def to_answers(names: Sequence[str], rows: Sequence[Row]) -> list[dict[str, Any]]:
    rows = list(rows)  # which decodes them once
    if not {Struct, Var}.isdisjoint(map(type, chain.from_iterable(rows))):
        rows = [tuple(map(_to_python_value, row)) for row in rows]
    return [dict(zip(names, row)) for row in rows]


def _to_python_value(term: Term) -> Any:
    if not isinstance(term, Struct | Var):
        return term
    items, tail = split_list(term)
    is_list = isinstance(term, Struct) and tail == NIL and term.depth <= _MAX_LIST_DEPTH
    return [_to_python_value(item) for item in items] if is_list else format_term(term)
