"""d-separation: which observations can affect a question, whatever the numbers in the tables."""

from collections import defaultdict
from collections.abc import Sequence

from kbl.probability.tables import ConditionalTable, find_ancestors


def find_requisite_observations(
    tables: Sequence[ConditionalTable], queries: frozenset[int], observed: frozenset[int]
) -> frozenset[int]:
    """Return the part of `observed` given which `queries` are independent of the rest (Lauritzen and others, 1990).

    It is what a search from `queries` reaches in the moral graph of the ancestors, if it stops at each observation.
    """
    neighbours: defaultdict[int, set[int]] = defaultdict(set)
    for variable in find_ancestors(tables, queries | observed):
        family = {variable, *tables[variable].parents}
        for member in family:
            neighbours[member] |= family
    reached, pending = set(queries), list(queries - observed)
    while pending:
        new_variables = neighbours[pending.pop()] - reached
        reached |= new_variables
        pending += new_variables - observed
    return observed & reached
