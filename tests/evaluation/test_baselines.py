"""The scikit-learn baselines of `compare`."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kbl
from kbl.learners.baselines import steps

NAMES = ["random_forest", "gradient_boosting", "logistic", "svm", "mlp"]


def make_frame(row_count, seed):
    """The class depends on a number of tiny scale and on a name. Another number is noise of a huge scale."""
    rng = np.random.default_rng(seed)
    signal, colour = rng.normal(size=row_count), rng.choice(["red", "green", "blue"], row_count)
    labels = np.where(signal + 2 * (colour == "green") > 1, "yes", "no")
    noise = rng.normal(0, 1e9, row_count)
    return pd.DataFrame({"signal": signal * 1e-4, "noise": noise, "colour": colour, "class": labels})


@pytest.mark.parametrize("name", NAMES)
def test_a_baseline_learns_despite_scales_unknowns_and_rare_classes(name):
    training, test = make_frame(150, 0), make_frame(100, 1)
    training.loc[:9, ["noise", "colour"]] = None
    training.loc[10, "class"] = "singleton"
    test.loc[:2, "signal"] = None
    test.loc[3, ["colour", "class"]] = ["unseen", "novel"]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        score = kbl.load(training).compare(name, on=test)[name]
    assert score.accuracy > 0.85 and score.size > 0 and np.isfinite(score.log_loss)
    assert [warning for warning in caught if warning.category is not kbl.KblWarning] == []


def test_the_approximate_kernel_learns_too(monkeypatch):
    monkeypatch.setattr(steps, "_MAX_EXACT_KERNEL_ROWS", 100)
    assert kbl.load(make_frame(150, 0)).compare("svm", on=make_frame(100, 1))["svm"].accuracy > 0.85


def test_logistic_equals_the_pipeline_of_scikit_learn():
    training, test = (make_frame(200, seed).drop(columns="colour") for seed in (2, 3))
    weights = np.random.default_rng(4).uniform(1, 50, 200)
    pipeline = make_pipeline(StandardScaler(), LogisticRegression())
    pipeline.fit(training.iloc[:, :2], training["class"], logisticregression__sample_weight=weights / weights.mean())
    probabilities = pipeline.predict_proba(test.iloc[:, :2])
    workbench = kbl.load(training.assign(weight=weights), target="class", weights="weight")
    workbench.tell("payoffs {\naction, yes, no\naccept, 9, -1\nreject, 0, 0\n}")
    score = workbench.compare("logistic", on=test)["logistic"]
    assert score.log_loss == pytest.approx(metrics.log_loss(test["class"], probabilities))
    assert score.auc == pytest.approx(metrics.roc_auc_score(test["class"], probabilities[:, 1]))
    expected_payoffs = (probabilities[:, 1] > 0.1) * np.where(test["class"] == "yes", 9, -1)
    assert score.payoff == pytest.approx(expected_payoffs.mean())


def test_a_baseline_sees_no_test_label():
    frame = make_frame(200, 5)
    frame["class"] = np.random.default_rng(6).permutation(frame["class"])
    assert kbl.load(frame).compare("random_forest", folds=2)["random_forest"].auc < 0.62


@pytest.mark.parametrize("text", ["x, class\n1, a\n2, a\n3, a\n4, b", "class\na\nb\na\nb"], ids=["tiny", "bare"])
def test_a_degenerate_table_is_scored(text):
    comparison = kbl.loads(f"examples {{\n{text}\n}}").compare("svm", "logistic", folds=4)
    assert [score.coverage for score in comparison.scores] == [1, 1]


@pytest.mark.parametrize(
    "arguments",
    [["learn"], ["explain", "--row", "1"], ["audit"], ["export", "--to", "json"], ["diff", "--with", "expert"]],
    ids=lambda arguments: arguments[0],
)
def test_other_verbs_refuse_a_baseline_by_name(cli, arguments):
    result = cli(arguments[0], "loans", *arguments[1:], "--with", "svm:balanced")
    assert result.exit_code == 2 and "svm is a scikit-learn baseline" in result.stderr


def test_a_fitted_baseline_is_not_stored_and_cannot_be_saved(tmp_path):
    workbench = kbl.load("lenses")
    model = workbench.compare("logistic", folds=2, html=tmp_path / "report.html")["logistic"].result
    assert not workbench.knowledge.results
    with pytest.raises(kbl.KblError, match="logistic is a scikit-learn baseline"):
        workbench.save(tmp_path / "model.kbl", model)


def test_an_interrupt_of_the_network_is_not_swallowed(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        kbl.load("lenses").compare("mlp")


def test_wide_tables_are_split_at_100_columns():
    frame = make_frame(60, 7).replace({"class": {"yes": "a class with a very long name"}})
    names = [f"logistic_regression_{number}=logistic" for number in range(5)]
    lines = kbl.load(frame).compare(*names, folds=2).format_text(details=True).splitlines()
    assert max(map(len, lines)) <= 100
    assert all(sum(heading in line.split() for line in lines) for heading in ("seconds", "coverage", "stability"))


def test_scikit_learn_is_needed_only_for_a_baseline():
    script = "import sys, kbl; sys.modules['sklearn'] = None; kb = kbl.load('lenses'); print(kb.compare('id3'))"
    process = subprocess.run([sys.executable, "-c", f"{script}; kb.compare('svm')"], capture_output=True, text=True)
    assert "id3" in process.stdout and 'pip install ".[sklearn]"' in process.stderr


def test_stability_of_a_forest_is_its_agreement_on_unseen_rows_and_not_its_accuracy():
    frame, unseen = make_frame(400, 8), make_frame(2000, 9)
    frame.loc[np.random.default_rng(10).random(400) < 0.35, "class"] = "no"
    frame.loc[np.random.default_rng(11).random(400) < 0.15, "class"] = "yes"
    score = kbl.load(frame).compare("random_forest", folds=5)["random_forest"]
    training_features, unseen_features = (pd.get_dummies(rows.drop(columns="class")) for rows in (frame, unseen))
    first, second = (
        RandomForestClassifier(random_state=0)
        .fit(training_features[mask], frame["class"][mask])
        .predict(unseen_features)
        for mask in (frame.index % 5 != 0, frame.index % 5 != 1)
    )
    assert score.stability == pytest.approx(np.mean(first == second), abs=0.06)
    assert score.stability > score.accuracy + 0.1 and score.fold_model_count == 5


def test_an_extra_fold_that_repeats_a_fold_is_not_used():
    frame = make_frame(12, 12)
    frame["class"] = ["yes", "no"] * 6
    assert kbl.load(frame).compare("logistic", folds="loo")["logistic"].stability < 1
