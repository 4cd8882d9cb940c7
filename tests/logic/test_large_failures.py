"""`why` on a query that only columns can finish."""

import pytest

import kbl

NODE_COUNT = 300
MAX_STEPS = 200_000  # enough on columns, and too few on rows
PROGRAM = "".join(
    f"edge({node}, {(node * factor + 1) % NODE_COUNT}).\n" for node in range(NODE_COUNT) for factor in (1, 7)
)
PROGRAM += "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).\n"
PROGRAM += "far(Limit) :- path(X, Y), X + Y > Limit.\n"


def test_failure_on_columns_is_explained():
    result = kbl.loads(PROGRAM).solve("far(1000)", why=True, max_steps=MAX_STEPS)
    assert not result.answers and "> 1000  <- fails" in str(result.proofs[0])


def test_proof_may_rest_on_an_aggregate_and_a_negation_that_only_columns_finish():
    workbench = kbl.loads(f"{PROGRAM}summary(N) :- aggregate_all(count, path(_, _), N), not far(1000).")
    (proof,) = workbench.solve("summary(N)", why=True, max_steps=MAX_STEPS).proofs
    assert str(proof).splitlines()[0] == f"summary({NODE_COUNT**2})"  # the edges include a cycle through every node
    assert len(proof.children) == 2


def test_proofs_past_the_limit_are_an_error():
    with pytest.raises(kbl.KblError, match="limit"):
        kbl.loads(PROGRAM).solve("path(X, Y)", why=True, max_steps=MAX_STEPS)
