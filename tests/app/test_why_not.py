"""`why not` in the REPL."""

import pytest

THEORY = "age(ann, 70). age(bob, 45). nothing(a).\nold(P) :- age(P, A), A > 65.\n"


@pytest.mark.parametrize(
    ("entry", "expected_start", "expected_line"),
    [
        ("why not old(bob).", "no\nold(bob)", "45 > 65  <- fails"),
        ("why not(old(bob)).", "no\nold(bob)", "45 > 65  <- fails"),
        ("why not old(ann).", "yes\nold(ann)", "70 > 65"),
        ("why \\+ old(bob).", "yes\n", "not old(bob)"),
        ("why nothing(a).", "yes\n", "nothing(a)"),
        ("?- not old(bob).", "yes\n", "yes"),
    ],
)
def test_why_not_explains_the_goal(cli, entry, expected_start, expected_line):
    output = cli("repl", input=f"{THEORY}{entry}\n").stdout
    assert output.startswith(expected_start) and expected_line in output
