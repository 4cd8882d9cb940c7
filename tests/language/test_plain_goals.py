"""A plain goal is read without the grammar, and must mean the same."""

import pytest

from kbl.language import parser
from kbl.model.terms import iter_subterms


@pytest.mark.parametrize(
    "text", ["p(X)", "aggregate_all(count, kin(X,Y), N)", "p(a, 10, f(g(0))), q(_, _), r", "findall(X, r, L)"]
)
def test_a_plain_goal_is_parsed_as_the_grammar_parses_it(text):
    assert parser._is_plain_goal(text)
    actual, expected = (
        [(type(term), str(term), getattr(term, "position", None)) for term in iter_subterms(*goals)]
        for goals in (parser.parse_goal(text), parser._parse_one(text, "query", "goal"))
    )
    assert actual == expected
