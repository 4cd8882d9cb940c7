"""A bound query of a non-linear recursion: Andersen's points-to analysis."""

import random

import kbl

VARIABLE_COUNT = 500
MAX_STEPS = 1_000_000
RULES = """
points_to(X, Y) :- address(X, Y).
points_to(X, Y) :- copy(X, Z), points_to(Z, Y).
points_to(X, W) :- load(X, Y), points_to(Y, Z), points_to(Z, W).
points_to(Z, W) :- store(X, Y), points_to(X, Z), points_to(Y, W).
"""


def test_bound_query_ends_within_the_steps_of_the_free_query():
    rng = random.Random(0)
    facts = "".join(
        f"{name}({rng.randrange(VARIABLE_COUNT)}, {rng.randrange(VARIABLE_COUNT)}).\n"
        for name, count in [("address", 170), ("copy", 430), ("load", 100), ("store", 100)]
        for _ in range(count)
    )
    workbench = kbl.loads(facts + RULES)
    rows = workbench.solve("points_to(X, Y)", max_steps=MAX_STEPS).rows
    source = rows[-1][0]
    actual = workbench.solve(f"points_to({source}, Y)", max_steps=MAX_STEPS).rows
    assert sorted(actual) == sorted((target,) for variable, target in rows if variable == source)
