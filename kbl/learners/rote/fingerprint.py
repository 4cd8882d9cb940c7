"""The dependencies of a computed answer, and a hash that changes when any of them does."""

import hashlib
from collections.abc import Iterable

from kbl.knowledge import graphs
from kbl.knowledge.base import KnowledgeBase
from kbl.knowledge.predicates import EXAMPLE_PREDICATES
from kbl.knowledge.view import Node
from kbl.model.fact_files import iter_clauses
from kbl.model.terms import Clause, Signature, iter_called_goals, parse_constant

_FINGERPRINT_LENGTH = 32  # hexadecimal digits
_EXAMPLES_VERSION = "examples 2"  # invalidates answers of format 1, which counted the case among the examples


def compute_fingerprint(kb: KnowledgeBase, predicates: Iterable[Signature], include_examples: bool = True) -> str:
    """Return a hash of everything that `predicates` depend on. Memory files store it, so its input text is fixed.

    It covers whole predicates, not only the clauses of one proof: a new clause can falsify a `not` or add an answer.
    `include_examples=False` omits the table, for a caller that knows that none of its rows is read.
    """
    dependencies = _find_dependencies(kb, predicates)
    parts = sorted(map(str, _get_clauses(kb, dependencies)))
    attributes = [attribute for name, attribute in kb.attributes.items() if ("attribute", name) in dependencies]
    parts += [str(attribute) for attribute in attributes if attribute.formula or attribute.nodes]
    reads_labels = _reads_labels(kb, dependencies)
    if reads_labels:
        parts += [result.format_block() for result in kb.results.values()]
    if reads_labels or (include_examples and graphs.EXAMPLES in dependencies):
        parts += [_EXAMPLES_VERSION, repr(kb.table.row_names)]
        parts += [repr(column.format_cells().tolist()) for column in kb.table.columns.values()]
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:_FINGERPRINT_LENGTH]


def reads_other_rows(kb: KnowledgeBase, predicate: Signature) -> bool:
    """Return whether proving `predicate` for one example may read another example.

    It cannot if every clause passes its head's first argument to each goal that depends on the table.
    """
    dependencies = _find_dependencies(kb, [predicate])
    if _reads_labels(kb, dependencies):
        return True
    table_dependents = graphs.find_reachable(kb.dependencies.reverse(copy=False), [graphs.EXAMPLES])
    table_predicate_names = {node[1] for node in table_dependents if node != graphs.EXAMPLES}
    table_predicate_names |= {name for name, _ in EXAMPLE_PREDICATES}
    for clause in _get_clauses(kb, dependencies):
        for goal, _ in (*iter_called_goals(body_goal) for body_goal in clause.body):
            passes_example = goal.args and goal.args[:1] == clause.head.args[:1]
            if goal.name in table_predicate_names and not passes_example:
                return True
    return False


def depends_on_example_names(kb: KnowledgeBase, predicate: Signature) -> bool:
    """Return whether `predicate` depends on facts that name examples, so that a row's cells do not determine it."""
    example_names = set(map(parse_constant, kb.table.row_names))
    clauses = _get_clauses(kb, _find_dependencies(kb, [predicate]))
    return any(not example_names.isdisjoint(clause.head.args) for clause in clauses)


def find_read_attributes(kb: KnowledgeBase, predicate: Signature) -> set[str]:
    """Return the names of the attributes that proving `predicate` may read."""
    return {node[1] for node in _find_dependencies(kb, [predicate]) if node[0] == "attribute"}


def _reads_labels(kb: KnowledgeBase, dependencies: set[Node]) -> bool:
    """Return whether `dependencies` has a built-in on labels or results: the graph's only clauseless predicates."""
    return any(node[0] == "predicate" and node[1:] not in kb.definitions for node in dependencies)


def _find_dependencies(kb: KnowledgeBase, predicates: Iterable[Signature]) -> set[Node]:
    return graphs.find_reachable(kb.dependencies, [("predicate", *signature) for signature in predicates])


def _get_clauses(kb: KnowledgeBase, dependencies: set[Node]) -> list[Clause]:
    return list(iter_clauses(entry for entry in kb.theory if ("predicate", *entry.head.signature) in dependencies))
