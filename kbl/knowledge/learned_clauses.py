"""Learned clauses as theory: a result defines a predicate for which the theory has no rule."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from kbl.knowledge.predicates import get_provided_signatures
from kbl.knowledge.view import KnowledgeView
from kbl.model.protocols import SupportsProve
from kbl.model.terms import Signature, Struct, format_signature, iter_called_goals
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError


def is_defined_by_rules(kb: KnowledgeView, signature: Signature) -> bool:
    """Return whether the theory has a clause for `signature` that is not a ground fact."""
    return signature in kb.engine.program.rules


def find_defining_results(kb: KnowledgeView, signature: Signature) -> list[SupportsProve]:
    """Return the results that have clauses for `signature`, unless rules of the theory or a column define it."""
    results = [
        result
        for result in kb.results.values()
        if isinstance(result, SupportsProve) and signature in result.defined_predicates
    ]
    if not results or is_defined_by_rules(kb, signature) or signature in get_provided_signatures(kb):
        return []
    return list(results)


def _format_query_selection(name: str) -> str:
    return format_parameter("results", name)


def add_learned_clauses[K: KnowledgeView](
    kb: K,
    goals: Iterable[Struct],
    selected_names: Collection[str] = (),
    format_selection: Callable[[str], str] = _format_query_selection,
) -> K:
    """Return `kb` with the learned clauses that `goals` need, directly or through other clauses, in its theory.

    Raise `KblError` if several results define a predicate, unless `selected_names` names exactly one of them.
    `format_selection` tells, for the error's hint, how a user selects the result with a given name.
    """
    if not any(isinstance(result, SupportsProve) for result in kb.results.values()):
        return kb
    learned_clauses = []
    visited = set()
    pending_goals = list(goals)
    while pending_goals:
        for goal, _ in iter_called_goals(pending_goals.pop()):
            if goal.signature in visited:
                continue
            visited.add(goal.signature)
            pending_goals += kb.engine.program.get_body_goals(goal.signature)
            if results := find_defining_results(kb, goal.signature):
                result = _select_result(results, selected_names, goal, format_selection)
                clauses = [clause for clause in result.clauses if clause.head.signature == goal.signature]
                learned_clauses += clauses
                pending_goals += (*clause.body for clause in clauses)
    return replace(kb, theory=(*kb.theory, *learned_clauses)) if learned_clauses else kb


def _select_result(
    results: list[SupportsProve], selected_names: Collection[str], goal: Struct, format_selection: Callable[[str], str]
) -> SupportsProve:
    results = [result for result in results if result.name in selected_names] or results
    if len(results) > 1:
        names = " and ".join(result.name for result in results)
        hint = f"select one with {format_selection(results[0].name)}"
        raise KblError(f"{names} each define {format_signature(goal.signature)}", goal.position, hint)
    return results[0]
