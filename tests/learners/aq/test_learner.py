"""The options that both modes of AQ share."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from learners.covering.helpers import draw_consistent_table, load_table

import kbl
from kbl.support.errors import KblError


@given(
    draw_consistent_table(),
    st.booleans(),
    st.integers(0, 3),
    st.integers(1, 2),
    st.sampled_from(["", "discretise=width"]),
)
def test_limits_on_rules_and_selectors_hold(table, exact, max_rules, max_selectors, extra_option):
    spec = f"aq:{extra_option},trim=specific" if exact else f"aq:{extra_option}"
    rules = load_table(*table).learn(spec, max_rules=max_rules, max_selectors=max_selectors).rules
    assert len(rules) <= max_rules and all(len(rule.selectors) <= max_selectors for rule in rules)


@given(draw_consistent_table())
def test_the_default_mode_reports_exact_only_without_errors(table):
    workbench = load_table(*table)
    rules = workbench.learn("aq")
    is_exact = rules.predict(workbench.knowledge.table).classes.tolist() == [row[-1] for row in table[1]]
    assert is_exact == any(note.startswith("exact") for note in rules.notes)
    assert is_exact or len(table[1]) > 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("only=hrad", "did you mean 'hard'"),
        ("first=e99", "unknown example"),
        ("first=e1,only=hard", "not of class hard"),
        ("lef=newest", "unknown criterion"),
        ("lef=new:2", "from 0 to 1"),
        ("costs=tear:2", "did you mean 'tears'"),
        ("costs=tears", "cannot parse"),
    ],
)
def test_invalid_options_are_rejected(options, message):
    with pytest.raises(KblError, match=message):
        kbl.load("lenses").learn(f"aq:{options}")
