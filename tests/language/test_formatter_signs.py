"""Formatting does not change what a minus sign applies to."""

import pytest

from kbl.language.formatter import format_source


@pytest.mark.parametrize(
    "text", ["p(X) :- X is - 2 ** 2.\n", "p(X) :- X is -2 ** 2.\n", "attribute left = 40d - wait\n"]
)
def test_space_after_a_minus_sign_is_kept_where_it_matters(text):
    assert format_source(text, "a.kbl") == text
