"""`m5` on tables whose rules are known."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import kbl
from kbl.estimators import M5Regressor


def make_features(row_count=120, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(-5, 5, (row_count, 3)).round(2), columns=list("abc"))
    return frame.assign(soil=rng.choice(["clay", "sand", "loam"], row_count))


def make_noise(row_count=120):
    return np.random.default_rng(1).normal(size=row_count)


def learn(frame, spec="m5", **settings):
    return kbl.load(frame, **settings).learn(spec)


def list_statements(rules):
    return [
        rule.format_statement(rule is rules.default).rsplit(" (examples", 1)[0] for rule in rules.rules_with_default
    ]


def predict_from_text(model, cases):
    """Return the predictions of the printed rules, after parsing them again."""
    return model.to_workbench().predict(model.rules_.name, cases).values


def test_exact_line_is_recovered_and_extrapolated():
    km = np.arange(1.0, 21)
    model = M5Regressor(coalesce=False).fit(pd.DataFrame({"km": km}), 3 + 2 * km)
    cases = pd.DataFrame({"km": [100]})
    assert list_statements(model.rules_) == ["else -> 3 + 2 * km"]
    assert model.predict(cases) == predict_from_text(model, cases) == [203]


@pytest.mark.parametrize("noise_scale", [0, 5])
def test_sql_export_agrees_far_outside_the_examples(noise_scale):
    km = np.arange(1.0, 21)
    model = M5Regressor().fit(pd.DataFrame({"km": km}), 3 + 2 * km + noise_scale * make_noise(20))
    cases = pd.DataFrame({"km": [100, None]})
    with closing(sqlite3.connect(":memory:")) as connection:
        cases.to_sql("examples", connection, index=False)
        exported = pd.read_sql(model.export("sql"), connection)
    assert exported["predicted"].tolist() == pytest.approx(model.predict(cases))


def test_clamp_of_a_noisy_fit_is_printed_and_adds_no_size():
    features = make_features()[["a"]]
    target = 2 * features.a + 2 * make_noise()
    clamped, free = (M5Regressor(clamp=clamp, hinges=False).fit(features, target) for clamp in (True, False))
    cases = pd.DataFrame({"a": [100]})
    assert clamped.predict(cases) == predict_from_text(clamped, cases)
    assert target.max() <= clamped.predict(cases)[0] <= target.max() + 1
    assert free.predict(cases)[0] == pytest.approx(100 * np.polyfit(features.a, target, 1)[0], rel=0.05)
    assert clamped.rules_.size == free.rules_.size


@pytest.mark.parametrize(
    ("x", "y", "expected"),
    [
        ([1, 2, 3, 4], [2.5, 4.5, 6.5, 8.5], "0.5 + 2 * x"),
        ([1, 2, 3, 4], [0.1234567] * 4, "0.1234567"),
        ([7, 7, 7, 7], [1.5, 1.5, 2.5, 2.5], "2"),
        ([1], [-2.5], "-2.5"),
    ],
)
def test_tiny_or_constant_table_gives_only_else(x, y, expected, tmp_path):
    workbench = kbl.load(pd.DataFrame({"x": x, "y": y}))
    rules = workbench.learn("m5")
    assert list_statements(rules) == [f"else -> {expected}"]
    assert rules.to_dict()["default"] == expected
    workbench.save(tmp_path / "model.kbl", "m5")
    assert kbl.load(tmp_path / "model.kbl").knowledge.results["m5"].default == rules.default


def test_unseen_value_fails_its_selector_and_is_reported():
    features = make_features().query("soil != 'loam'")
    model = M5Regressor(coalesce=False).fit(features, 10 + features.a + 4 * (features.soil == "clay"))
    cases = pd.DataFrame({"a": 1.0, "soil": ["clay", "peat", "sand"]})
    with pytest.warns(kbl.KblWarning, match="peat"):
        values = model.predict(cases)
    expected_by_formula = {"10 + a + 4 * [soil = clay]": [15, 11, 11], "14 + a - 4 * [soil = sand]": [15, 15, 11]}
    assert values.tolist() == expected_by_formula[str(model.rules_.default.formula)]


def test_coefficients_of_very_different_scales_are_recovered():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.normal(1, 0.001, 60), "b": rng.normal(1e8, 1e7, 60)})
    rules = learn(frame.assign(y=4 * frame.a + 2e-8 * frame.b))
    assert list_statements(rules) == ["else -> 4 * a + 2e-08 * b"]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_units_give_the_same_fit(scale):
    features = make_features()[["a", "b"]]
    target = 3 * features.a + make_noise()
    predictions = M5Regressor().fit(features * scale, target * scale).predict(features * scale) / scale
    assert predictions == pytest.approx(M5Regressor().fit(features, target).predict(features), abs=0.2)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (
            lambda t: np.where(t.soil == "clay", 3 * t.a, t.b - 2 * t.a),
            ["[soil = clay] -> 3 * a", "else -> -2 * a + b"],
        ),
        (lambda t: 1 + 2 * np.maximum(t.a, 0) + t.b, ["else -> 1 + 2 * max(a, 0) + b"]),
    ],
)
def test_planted_rules_are_recovered(function, expected):
    features = make_features()
    assert list_statements(learn(features.assign(y=function(features)))) == expected


def test_threshold_of_a_jump_is_exact_inside_a_bin():
    features = make_features()
    rules = learn(features.assign(y=np.where(features.a <= 1.37, 3 + 2 * features.a, 20 - features.a)))
    assert [(str(rule.formula), rule.example_count) for rule in rules.rules] == [("20 - a", (features.a > 1.37).sum())]
    assert str(rules.default.formula) == "3 + 2 * a"


def test_interaction_without_main_effects_is_found():
    features = make_features(200)
    target = 5.0 * ((features.a > 0) ^ (features.b > 0))
    assert M5Regressor().fit(features, target).score(features, target) == pytest.approx(1)


def test_noise_gives_no_rule():
    rules = learn(make_features().assign(y=make_noise()))
    assert not rules.rules
    assert rules.size <= 2


def test_unknowns_are_handled_in_the_text():
    features = make_features()
    target = 2 * features.a + features.b
    features.loc[::5, "a"], target[::5] = np.nan, 30 + features.b[::5]
    model = M5Regressor(coalesce=False).fit(features, target)
    assert "coalesce(a, " in str(model.rules_) and "coalesce(b, " not in str(model.rules_)
    assert predict_from_text(model, features) == pytest.approx(target.to_numpy())

    case = features[1:2].assign(b=np.nan)
    assert np.isnan(model.predict(case)).all()
    assert np.isfinite(M5Regressor().fit(features, target).predict(case)).all()


def test_weight_counts_as_copies():
    features = make_features(60)
    frame = features.assign(w=np.arange(60) % 3 + 1, y=np.abs(features.a) + features.b + make_noise(60))
    copies = frame.loc[frame.index.repeat(frame.w)].drop(columns="w")
    assert learn(frame, weights="w").format_block() == learn(copies.reset_index(drop=True)).format_block()


@pytest.mark.parametrize("weight", [0.001, 2.5, 1000])
def test_uniform_weights_that_are_no_frequencies_change_nothing(weight):
    frame = make_features().assign(y=lambda table: table.a + make_noise())
    assert list_statements(learn(frame.assign(w=weight), weights="w")) == list_statements(learn(frame))


def test_identifier_is_not_used():
    features = make_features()[["a"]].assign(name=[f"n{row}" for row in range(120)])
    rules = M5Regressor().fit(features, features.a + make_noise()).rules_
    assert [attribute.name for attribute in rules.tested_attributes] == ["a"]


def test_derived_attribute_is_used():
    features = make_features()[["a", "b"]]
    workbench = kbl.load(features.assign(y=1.5 + 3 * features.a * features.b))
    workbench.tell("attribute area = a * b")
    assert list_statements(workbench.learn("m5")) == ["else -> 1.5 + 3 * area"]


@pytest.mark.parametrize(
    "values",
    [
        pd.date_range("2024-01-01", periods=64).date,
        pd.date_range("2024-01-01 06:30", periods=64, freq="7h"),
        pd.date_range("2024-01-01 06:30", periods=64, freq="10min").time,
        pd.timedelta_range("90s", periods=64, freq="45s"),
    ],
    ids=["date", "timestamp", "time", "duration"],
)
def test_temporal_attribute_is_a_term(values):
    features = pd.DataFrame({"moment": values})
    target = 5 + np.abs(np.arange(64) - 30) / 2
    model = M5Regressor(max_depth=0).fit(features, target)
    assert "min(coalesce(moment" in str(model.rules_) or "max(coalesce(moment" in str(model.rules_)
    assert predict_from_text(model, features) == pytest.approx(model.predict(features))
    assert model.score(features, target) > 0.95


def test_options_limit_the_model():
    workbench = kbl.load("deliveries")
    assert not workbench.learn("m5:max_depth=0").rules
    assert not workbench.learn("m5:min_leaf=41").rules
    assert "max(kg" not in str(workbench.learn("m5:hinges=false"))
    assert workbench.learn("m5:max_depth=0,max_terms=1").size <= 2
    assert workbench.learn("m5:simplicity=500").size < workbench.learn("m5").size


def test_symbolic_target_is_refused():
    with pytest.raises(kbl.NotApplicable, match="not a number"):
        kbl.load("tennis").learn("m5")


def test_trace_shows_the_steps_and_changes_nothing():
    workbench = kbl.load("deliveries")
    rules = workbench.learn("m5", trace=True)
    assert rules.format_block() == workbench.learn("m5").format_block()
    assert rules.trace.steps[0].data["deviation"] == pytest.approx(workbench.knowledge.labels.data.std())
    assert [step.data["attribute"] for step in rules.trace.find_steps("test")] == ["service"]
    assert "4 + 1.5 * km" in [step.data["formula"] for step in rules.trace.find_steps("model")]


def test_compiled_kernels_give_the_same_rules(monkeypatch):
    features = make_features(150)
    frame = features.assign(y=np.where(features.soil == "clay", features.a**2, -features.b) + make_noise(150))
    texts = []
    for mode in ("plain", "compiled"):
        monkeypatch.setenv("KBL_KERNELS", mode)
        texts.append(learn(frame).format_block())
    assert texts[0] == texts[1]


@pytest.mark.filterwarnings("ignore")
def test_estimator_follows_the_conventions():
    check_estimator(M5Regressor())


def test_public_table_is_predicted_better_than_by_least_squares(data):
    frame = pd.read_parquet(data / "numeric" / "no2.parquet")
    features, target = frame.iloc[:, :-1], frame.iloc[:, -1]
    assert (
        cross_val_score(M5Regressor(), features, target).mean()
        > cross_val_score(LinearRegression(), features, target).mean()
    )
