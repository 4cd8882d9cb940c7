"""`cart` and `rote` on a continuous target."""

import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils.estimator_checks import check_estimator

import kbl
from kbl.estimators import CARTRegressor


def make_examples(row_count=80):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(row_count, 3)).round(3), columns=list("abc"))
    return features, 4 * (features.a > 0) + features.b + rng.normal(0, 0.3, row_count)


@pytest.mark.parametrize(("max_depth", "alpha"), [(1, 0), (3, 0), (None, 0.004), (None, 0.05)])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_tree_equals_that_of_scikit_learn(max_depth, alpha, is_weighted):
    features, target = make_examples()
    weights = np.arange(80) % 3 + 1 if is_weighted else None
    variance = np.cov(target, aweights=weights, bias=True)
    expected = DecisionTreeRegressor(max_depth=max_depth, ccp_alpha=alpha * variance).fit(features, target, weights)
    actual = CARTRegressor(max_depth=max_depth, alpha=alpha).fit(features, target, weights)
    assert len(actual.rules_.rules) == expected.get_n_leaves()
    assert actual.predict(features) == pytest.approx(expected.predict(features), abs=0.03)


def test_cross_validation_keeps_the_step_and_prunes_the_noise():
    features, _ = make_examples()
    target = 4 * (features.a > 0) + np.random.default_rng(1).normal(0, 0.3, 80)
    rules = CARTRegressor().fit(features, target).rules_
    assert [rule.example_count for rule in rules.rules] == [(features.a <= 0).sum(), (features.a > 0).sum()]


def test_subsets_and_unknowns_get_exact_means():
    frame = pd.DataFrame({"soil": ["clay", "sand", "loam", "peat", None] * 6, "y": [0.1, 7.25, 0.1, 7.25, 3.5] * 6})
    workbench = kbl.load(frame)
    rules = workbench.learn("cart")
    assert len(rules.rules) == 3
    assert workbench.predict(rules, frame).values.tolist() == frame.y.tolist()


def test_attribute_with_many_values_is_tested():
    rng = np.random.default_rng(0)
    regions = rng.integers(40, size=400)
    features = pd.DataFrame({"x": rng.normal(size=400), "region": [f"r{region}" for region in regions]})
    target = 2 * (regions % 2) + features.x / 2 + rng.normal(size=400)
    rules = CARTRegressor(max_depth=1, prune="none").fit(features, target).rules_
    assert [attribute.name for attribute in rules.tested_attributes] == ["region"]


@pytest.mark.parametrize("y", [[2.5], [2.5] * 4])
def test_constant_target_gives_only_else(y):
    rules = kbl.load(pd.DataFrame({"x": range(len(y)), "y": y})).learn("cart")
    assert (rules.rules, str(rules.default.formula)) == ((), "2.5")


def test_few_integers_are_still_classes():
    frame = pd.DataFrame({"x": [0.5, 1.5] * 20, "y": [1, 3] * 20})
    assert [rule.label for rule in kbl.load(frame).learn("cart").rules] == ["1", "3"]


@pytest.mark.parametrize("setting", ["balanced=true", "prune=pessimistic", "simplify=true"])
def test_option_for_classes_is_refused_by_name(setting):
    with pytest.raises(kbl.NotApplicable, match=f"{setting} needs classes"):
        kbl.load("deliveries").learn(f"cart:{setting}")


def test_trace_gives_the_reduction_of_variance():
    workbench = kbl.load("deliveries")
    rules = workbench.learn("cart:max_depth=1", trace=True)
    reductions = dict(row.cells for row in rules.trace.steps[0].table.rows)
    remaining_variance = sum(rule.example_count * rule.rmse**2 for rule in rules.rules) / 80
    assert reductions["km"] == pytest.approx(workbench.knowledge.labels.data.var() - remaining_variance, rel=0.01)
    assert str(rules.tree) in str(rules.trace)


@pytest.mark.filterwarnings("ignore")
def test_estimator_follows_the_conventions():
    check_estimator(CARTRegressor(max_depth=4, alpha=0.01))


def test_rote_is_scored_as_a_regressor():
    frame = pd.DataFrame({"part": ["door", "bonnet", "bumper"] * 10, "cost": [410.5, 560.0, 380.25] * 10})
    score = kbl.load(frame).compare("rote", folds=5)["rote"]
    assert score.r2 == 1
