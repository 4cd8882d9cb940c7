"""The facts and answers of a knowledge base's predicates as columns, for learners that join them."""

from kbl.knowledge.view import KnowledgeView
from kbl.model.fact_tables import FactTable
from kbl.model.terms import Signature, Struct, Var, is_ground
from kbl.support.errors import KblError


def get_fact_tables(kb: KnowledgeView) -> dict[Signature, FactTable]:
    """Return the table of each predicate that only facts define, whether they are written or read from files."""
    program = kb.engine.program
    return {signature: facts.table for signature, facts in program.facts.items() if signature not in program.rules}


def compute_answer_table(kb: KnowledgeView, signature: Signature) -> FactTable:
    """Return the distinct answers of any predicate, called with no argument bound.

    Raise `KblError` if it needs a bound argument or has an answer with a variable, and `LimitError` past the limit.
    """
    name, arity = signature
    goal = Struct(name, tuple(Var(f"X{number}") for number in range(1, arity + 1)))
    rows = [*batch for batch in kb.engine.iter_answer_batches(goal)]
    if not all(is_ground(term) for row in rows for term in row):
        raise KblError(f"{goal} has an answer that leaves a variable unbound")
    return FactTable.from_rows(rows, arity)
