"""Translation of a query's closures, such as `maplist(double, Xs, Ys)`, against a knowledge base."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import get_provided_signatures
from kbl.language.prolog.clauses import ClauseBuilder, WrittenClause
from kbl.model.terms import ANONYMOUS_PREFIX, Struct, make_conjunction

_VARIABLE_PREFIX = f"{ANONYMOUS_PREFIX}expansion"  # an answer does not show these variables


def expand_query(kb: KnowledgeBase, goals: Sequence[Struct]) -> tuple[KnowledgeBase, tuple[Struct, ...]]:
    """Return `kb` with the clauses that the closures in `goals` need, and `goals` as a `.pl` clause would have them."""
    learned = (clause.head.signature for result in kb.results.values() for clause in result.clauses)
    builder = ClauseBuilder({*kb.definitions, *get_provided_signatures(kb), *learned})
    head = Struct("query", (), goals[0].position)
    query = builder.build_clause(WrittenClause(head, make_conjunction(goals), {}, _VARIABLE_PREFIX))
    new_clauses = [
        clause
        for clauses in builder.specialisations.values()
        for clause in clauses
        if clause not in kb.definitions.get(clause.head.signature, ())
    ]
    return replace(kb, theory=(*kb.theory, *new_clauses)) if new_clauses else kb, query.body
