"""EBG on a theory with an if-then-else."""

import pytest

import kbl


@pytest.mark.parametrize("example", ["a", "b"])  # one for each branch
def test_if_then_else_is_kept_whole(example):
    workbench = kbl.loads(
        "size(a, 9). size(b, 1). light(b). fits(X) :- light(X).\n"
        f"good(X) :- size(X, S), (S > 5 -> true ; fits(X)).\npositive good({example})."
    )
    result = workbench.learn("ebg")
    assert list(map(str, result.clauses)) == ["good(X) :- size(X, S), (S > 5 -> true ; fits(X))."]
    assert "inside a control construct" in str(result)
