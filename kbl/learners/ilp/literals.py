"""The clauses of the search, and their conversion to the clauses that are printed.

During the search a clause is only a body, under a head of distinct variables. Its literals are in an order in which
they can run. A shared value or a constant is an equation, so that it can be added and dropped like any other literal.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from string import ascii_uppercase

import numpy as np

from kbl.logic.builtins import EQUAL, NOT, UNEQUAL
from kbl.logic.unification import resolve, rewrite_term, unify
from kbl.model.terms import ANONYMOUS_PREFIX, Clause, Struct, Term, Var, iter_variables

type Body = tuple[Struct, ...]

WILDCARD = Var(ANONYMOUS_PREFIX)  # each occurrence is a different variable
ORDER_TESTS = frozendict({"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal})


def negate(literal: Struct) -> Struct:
    return Struct("not", (literal,))


def get_atom(literal: Struct) -> Struct:
    """Return the literal without its negation."""
    atom = literal.args[0] if literal.signature == NOT else literal
    assert isinstance(atom, Struct)
    return atom


def is_order_test(literal: Struct) -> bool:
    return literal.name in ORDER_TESTS and len(literal.args) == 2


def is_comparison(literal: Struct) -> bool:
    return literal.signature in (EQUAL, UNEQUAL) or is_order_test(literal)


def is_call(literal: Struct) -> bool:
    """Return whether the literal is a call that is not negated, and can therefore bind variables."""
    return literal.signature != NOT and not is_comparison(literal)


def list_variables(literal: Struct) -> list[Var]:
    return [term for term in get_atom(literal).args if isinstance(term, Var) and term != WILDCARD]


def count_literals(literals: Iterable[Struct]) -> int:
    """Return the number of `literals` that are printed."""
    return sum(literal.signature != EQUAL for literal in literals)


def find_unbound_variables(head: Struct, body: Body) -> list[Var]:
    """Return the variables of `head` for which `body` produces no values, so that a query must supply them."""
    bound = {*list_variables(literal) for literal in body if is_call(literal)}
    for literal in body:
        if literal.signature == EQUAL and any(term in bound or not isinstance(term, Var) for term in literal.args):
            bound.update(list_variables(literal))
    return [variable for variable in list_variables(head) if variable not in bound]


def build_clause(head: Struct, body: Body) -> Clause:
    """Return the clause as it is printed: equations are substituted, and variables are `A`, `B`, ... or `_`."""
    bindings: dict[Var, Term] = {}
    for equation in (literal for literal in body if literal.signature == EQUAL):
        bindings = dict(unify(equation.args[0], equation.args[1], bindings) or bindings)
    goals = [resolve(goal, bindings) for goal in (head, *body) if goal.signature != EQUAL]
    head, *goals = _rename_variables(list(dict.fromkeys(goals)))
    return Clause(head, tuple(goals))


def _rename_variables(goals: Sequence[Struct]) -> list[Struct]:
    occurrence_counts = Counter(iter_variables(*goals))
    shared = [variable for variable, total in occurrence_counts.items() if total > 1 and variable != WILDCARD]
    renaming = dict(zip(shared, _iter_named_variables()))
    anonymous = (Var(f"{ANONYMOUS_PREFIX}{number}") for number in count())

    def rename(term: Term) -> Term | None:
        return (renaming.get(term) or next(anonymous)) if isinstance(term, Var) else None

    return [rewrite_term(goal, rename) for goal in goals]


def _iter_named_variables() -> Iterator[Var]:
    return (Var(f"{letter}{number or ''}") for number in count() for letter in ascii_uppercase)
