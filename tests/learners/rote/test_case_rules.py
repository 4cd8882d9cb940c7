"""Rote's rules as columns, checked against the same rules as a tuple."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.model.rules import RuleSet

DECLARATIONS = "attribute day: date\nattribute level: {low < mid < high}\nattribute label: {p, q}\ntarget label\n"


def generate_frame(row_count, colours, seed):
    random = np.random.default_rng(seed)
    choices = {
        "colour": [*colours, None],
        "net weight": [-0.0, 0.1, 2, 1e20, np.nan],
        "day": ["2020-01-31", "2021-02-01"],
        "level": ["low", "high"],
        "label": ["p", "q"],
    }
    return pd.DataFrame({name: random.choice(np.array(values, object), row_count) for name, values in choices.items()})


@pytest.fixture
def learned(monkeypatch):
    """A workbench whose result `rote` is columnar, and the same rules as a plain rule set."""
    workbench = kbl.loads(DECLARATIONS)
    workbench.load(generate_frame(60, ["red", "sky blue"], seed=0))
    plain = workbench.learn("rote")
    monkeypatch.setattr("kbl.learners.rote.learner._MIN_COLUMNAR_CELLS", 0)
    columnar = workbench.learn("rote")
    assert type(plain) is RuleSet and type(columnar) is not RuleSet
    return workbench, plain, columnar


def test_printing_and_predicting_agree_and_build_no_rule(learned):
    workbench, plain, columnar = learned
    cases = generate_frame(300, ["green", "sky blue", "red"], seed=1).drop(columns="label")
    cases.loc[:9, "net weight"] = 1
    text, size, actual = workbench.text([columnar]), columnar.size, workbench.predict(columnar, on=cases)
    assert "_rules" not in vars(columnar.rules)
    assert (text, size) == (workbench.text([plain]), plain.size)
    expected = workbench.predict(plain, on=cases)
    assert list(actual.rules) == list(expected.rules)
    assert list(actual.confidence) == list(expected.confidence)
    assert 0 < np.count_nonzero(expected.answered) < len(cases)


def test_it_is_a_value_like_the_plain_rule_set(learned):
    _, plain, columnar = learned
    assert plain == columnar == pickle.loads(pickle.dumps(columnar))
    assert hash(plain) == hash(columnar)
    assert set(columnar.iter_selectors()) == set(plain.iter_selectors())
    assert columnar.get_outcome_counts() == plain.get_outcome_counts()
    assert columnar.to_dict() == plain.to_dict()
    for changes in ({"rules": columnar.rules[:2]}, {"default": "p"}):
        assert str(replace(columnar, **changes)) == str(replace(plain, **changes))


def test_the_other_verbs_read_its_rules(learned):
    workbench, plain, columnar = learned
    assert workbench.export("sql", columnar) == workbench.export("sql", plain)
    assert str(workbench.explain(columnar, example="e3")) == str(workbench.explain(plain, example="e3"))
    assert workbench.learn("aq:keep=rote").rules == plain.rules
