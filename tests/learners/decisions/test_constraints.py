"""Operating points, monotone policies and the least support of a rule."""

import re

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl import KblError
from kbl.estimators import AQClassifier, C45Classifier, CARTClassifier
from kbl.learners.preprocessing.sample_weights import split_weights


@pytest.fixture
def measure_on_new_rows(make_applicants):
    def measure(model, row_count):
        train, test = make_applicants(row_count, seed=0), make_applicants(300_000, seed=1)
        is_flagged = model.fit(train.iloc[:, :-1], train.outcome).predict(test.iloc[:, :-1]) == "bad"
        is_bad = (test.outcome == "bad").to_numpy()
        return {"recall": is_flagged[is_bad].mean(), "precision": is_bad[is_flagged].mean(), "rate": is_flagged.mean()}

    return measure


@pytest.mark.parametrize("estimator", [AQClassifier, C45Classifier])
def test_min_recall_holds_on_new_rows_and_is_not_overshot(estimator, measure_on_new_rows):
    assert 0.67 <= measure_on_new_rows(estimator(only="bad", min_recall=0.7), 20_000)["recall"] <= 0.78


def test_min_precision_holds_on_new_rows(measure_on_new_rows):
    assert 0.27 <= measure_on_new_rows(AQClassifier(only="bad", min_precision=0.3), 6000)["precision"] <= 0.38


def test_max_positive_rate_holds_on_new_rows(measure_on_new_rows):
    assert 0.085 <= measure_on_new_rows(CARTClassifier(only="bad", max_positive_rate=0.1), 6000)["rate"] <= 0.107


@pytest.mark.parametrize("options", ["min_precision=0.97", "max_positive_rate=0.05,min_recall=0.95"])
def test_an_unreachable_target_names_a_value_that_is_reachable(options, make_applicants):
    workbench = kbl.load(make_applicants(1500, seed=0))
    with pytest.raises(KblError, match="cannot be reached on new cases") as raised:
        workbench.learn(f"aq:{options}")
    best_value = re.search(r"is (0\.\d+)", str(raised.value))[1]
    assert workbench.learn(f"aq:{options.rpartition('=')[0]}={best_value}").rules


def test_an_operating_point_reads_a_frequency_table_as_its_copies():
    frame = pd.DataFrame({"signal": list("aabbcc"), "count": [60, 40, 30, 270, 10, 990], "state": ["fraud", "ok"] * 3})
    workbench = kbl.load(frame, weights="count")
    flagged = workbench.predict(workbench.learn("aq", min_recall=0.8)).classes == "fraud"
    assert list(flagged) == [True, True, True, True, False, False]


def test_payoffs_choose_among_the_points_that_meet_the_target():
    workbench = kbl.load("claims")
    unconstrained, loose, tight = (
        sum(sum(rule.counts.values()) for rule in workbench.learn("aq", max_positive_rate=rate).rules) / 1200
        for rate in (None, 0.6, 0.05)
    )
    assert tight <= 0.05
    assert loose == pytest.approx(unconstrained, abs=0.05)


@pytest.mark.parametrize(
    ("source", "spec", "message"),
    [
        ("lenses", "aq:min_recall=0.5", "applies to one class, and there are 3"),
        ("tennis", "aq:min_recall=0.5", "needs 8 examples on each side"),
        ("loans", "aq:keep=expert,min_recall=0.5", "cannot be combined with keep"),
        ("loans", "aq:exact=true,monotonic_increasing=debt", "cannot be combined with an exact cover"),
        ("loans", "c45:monotonic_increasing=purpose", "without an order"),
        ("loans", "c45:monotonic_increasing=burden", "derived attribute"),
        ("loans", "cart:monotonic_increasing=dept", "did you mean 'debt'"),
        ("loans", "aq:monotonic_increasing=debt,monotonic_decreasing=age+debt", "is in both"),
        ("loans", "aq:keep=expert,min_rule_examples=100", "rule 1 of expert decides fewer examples"),
    ],
)
def test_an_impossible_request_is_refused_with_its_cause(source, spec, message):
    with pytest.raises(KblError, match=message):
        kbl.load(source).learn(spec)


@pytest.mark.parametrize(
    "learner",
    ["aq", "c45", "cart", "aq:balanced=true,construct=true", "aq:min_recall=0.6", "aq:discretise=frequency,bins=6"],
)
def test_a_monotone_policy_holds_where_the_examples_contradict_it(learner):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(0, 12, 1500) for name in ("debt", "income", "age")})
    is_risky = frame.debt.between(6, 9) & (frame.income < 8) | frame.income.between(2, 3) & (frame.age > 5)
    frame["outcome"] = np.where(random.random(1500) < np.where(is_risky, 0.85, 0.05), "bad", "good")
    workbench = kbl.load(frame)
    workbench.tell("attribute distance = (debt - 7.5) * (debt - 7.5)")
    grid = pd.MultiIndex.from_product([range(12)] * 3, names=["debt", "income", "age"]).to_frame(index=False)

    def is_monotone(rules):
        is_bad = (workbench.predict(rules, on=grid).classes == "bad").astype(int).reshape(12, 12, 12)
        assert is_bad.any()
        return (np.diff(is_bad, axis=0) >= 0).all() and (np.diff(is_bad, axis=1) <= 0).all()

    assert not is_monotone(workbench.learn(learner))
    assert is_monotone(workbench.learn(learner, only="bad", monotonic_increasing="debt", monotonic_decreasing="income"))


def test_a_monotone_policy_on_ordered_and_boolean_attributes_passes_the_audit():
    workbench = kbl.load("loans")
    names = ["history", "homeowner", "income"]
    rules = workbench.learn("aq", only="refuse", monotonic_decreasing="+".join(names))
    audit = workbench.audit(rules, monotonic_decreasing=names, as_class="refuse")
    assert "homeowner" in rules.format_block()
    assert [check.verdict for check in audit.properties] == ["proved"] * 3


@pytest.mark.parametrize(
    "learner",
    [
        "aq:simplicity=0.1",
        "aq:exact=true",
        "aq:balanced=true,simplicity=0.2",
        "aq:repair=id3",
        "aq:construct=true,simplicity=0.1",
        "c45:min_leaf=1,prune=none",
        "c45:simplify=false,prune=none",
        "cart:alpha=0",
        "cart:alpha=0,balanced=true",
    ],
)
def test_every_rule_decides_min_rule_examples(learner):
    workbench = kbl.load("loans")
    smallest_counts = [
        min(sum(rule.counts.values()) for rule in workbench.learn(learner, min_rule_examples=limit).rules)
        for limit in (None, 12)
    ]
    assert smallest_counts[0] < 12 <= smallest_counts[1]


def test_fractionally_weighted_example_is_never_both_kept_and_held_out():
    weights = np.random.default_rng(0).uniform(0.2, 1.8, 100)
    kept, held_out = split_weights(weights, np.arange(100), 0.2, offset=0)
    assert not (kept * held_out).any() and np.count_nonzero(held_out) == 20
