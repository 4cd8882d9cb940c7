"""Bayes classifiers, against the textbook, scikit-learn and their own printed tables."""

import math
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.naive_bayes import CategoricalNB
from sklearn.utils.estimator_checks import parametrize_with_checks

import kbl
from kbl.estimators import BayesClassifier

CASE = "outlook=sunny,temperature=cool,humidity=high,wind=strong"


def make_table(row_count, seed, flip_probability=0.25):
    """`a` to `d` are noisy copies of the class, and `parity` is their partner's exclusive or with it."""
    random = np.random.default_rng(seed)
    labels = random.integers(2, size=row_count)
    columns = {name: labels ^ (random.random(row_count) < flip_probability) for name in "abcd"}
    columns["partner"] = random.integers(2, size=row_count)
    columns["parity"] = columns["partner"] ^ labels ^ (random.random(row_count) < 0.02)
    frame = pd.DataFrame(columns).replace({0: "low", 1: "high"})
    return frame.assign(label=np.array(["p", "q"])[labels])


@pytest.mark.parametrize(("smoothing", "expected"), [(0, 0.795), (1, 0.720)])
def test_play_tennis_has_the_textbook_posterior(smoothing, expected):
    predictions = kbl.load("tennis").predict(f"bayes:smoothing={smoothing}", case=CASE)
    assert list(predictions.classes) == ["no"]
    assert predictions.confidence[0] == pytest.approx(expected, abs=0.001)


def test_naive_probabilities_agree_with_scikit_learn():
    frame = make_table(300, seed=0)
    features, codes = frame.iloc[:, :-1], (frame.iloc[:, :-1] == "high").astype(int)
    expected = CategoricalNB().fit(codes, frame.label).predict_proba(codes)
    assert BayesClassifier().fit(features, frame.label).predict_proba(features) == pytest.approx(expected, abs=0.001)


def test_tan_links_only_the_attributes_that_depend_on_each_other():
    workbench = kbl.load(make_table(600, seed=1))
    edges = workbench.learn("bayes:structure=tan", name="tan").to_dict()["edges"]
    assert [sorted(edge) for edge in edges if "label" not in edge] == [["parity", "partner"]]
    comparison = workbench.compare("naive=bayes", "@tan", on=make_table(1000, seed=2))
    assert comparison["naive"].accuracy < 0.9 and comparison["tan"].accuracy > 0.96


@pytest.mark.parametrize("suffix", ["kbl", "json"])
def test_saved_tables_give_the_same_probabilities(tmp_path, suffix):
    workbench = kbl.load("loans")
    model = workbench.learn("bayes:structure=tan")
    workbench.save(tmp_path / "model.kbl", [model])
    workbench.export("json", model, output=tmp_path / "model.json")
    loaded = kbl.load(tmp_path / f"model.{suffix}").result("bayes")
    table = workbench.knowledge.get_table_with(model.tested_attributes)
    assert np.array_equal(loaded.predict_probabilities(table), model.predict_probabilities(table))


def test_integer_classes_survive_saving(tmp_path):
    workbench = kbl.loads("attribute y: integer\nexamples {\nx, y\na, 1\na, 1\nb, 2\nb, 2\n}\n")
    workbench.learn("bayes")
    workbench.save(tmp_path / "all.kbl")
    assert list(kbl.load(tmp_path / "all.kbl").predict().classes) == ["1", "1", "2", "2"]


def test_declared_state_is_smoothed_and_an_undeclared_value_is_summed_out():
    workbench = kbl.loads(
        "attribute sky: {sun, rain, hail}\nexamples {\nsky, town, go\nsun, a, yes\nsun, b, yes\nrain, b, no\n}\n"
    )
    workbench.learn("bayes")
    assert 0.5 < workbench.predict(case="sky=hail,town=a").confidence[0] < 1
    with pytest.warns(kbl.KblWarning, match="zurich"):
        unseen = workbench.predict(on=pd.DataFrame({"sky": ["sun", "sun"], "town": ["zurich", None]}))
    expected = 2 / 3 * 3 / 5 / (2 / 3 * 3 / 5 + 1 / 3 * 1 / 4)
    assert list(unseen.confidence) == pytest.approx([expected, expected], abs=0.001)


def test_weights_of_evidence_sum_to_the_log_odds():
    workbench = kbl.load(make_table(300, seed=3))
    model = workbench.learn("bayes:structure=tan")
    text = workbench.explain(example=1).statement
    *weights, total = map(float, re.findall(r" ([-+]\d+\.\d\d)$", text, re.MULTILINE))
    probability = model.predict_probabilities(workbench.knowledge.table)[0].max()
    assert len(weights) == 7
    assert sum(weights) == pytest.approx(total, abs=0.04)
    assert total == pytest.approx(math.log2(probability / (1 - probability)), abs=0.01)


def test_unlabelled_rows_help_where_the_model_is_true():
    def score(seed, **options):
        frame, test = (make_table(1000, seed + offset).drop(columns=["partner", "parity"]) for offset in (0, 100))
        labels = frame.label.where(np.arange(len(frame)) < 10)
        return BayesClassifier(**options).fit(frame.iloc[:, :-1], labels).score(test.iloc[:, :-1], test.label)

    assert np.mean([score(seed, unlabelled=True) - score(seed) for seed in range(6)]) > 0.02


def test_infer_answers_from_the_classifier():
    posterior = kbl.load("tennis").infer("play", CASE, "bayes:smoothing=0")
    assert posterior["no"] == pytest.approx(0.795, abs=0.001)


@parametrize_with_checks([BayesClassifier(), BayesClassifier(structure="tan")])
def test_estimator_passes_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


@pytest.mark.parametrize("unlabelled", [False, True])
def test_rows_that_em_uses_are_not_called_left_out(unlabelled):
    kb = kbl.loads("examples {\n  x, y\n  a, p\n  b, q\n  a, ?\n}\ntarget y\n")
    notes = " ".join(kb.learn("bayes", unlabelled=unlabelled).notes)
    assert ("Left out" in notes, "EM also learned" in notes) == (not unlabelled, unlabelled)


def test_relational_attributes_are_offered_and_saved(tmp_path):
    labels = ["bad", "good"] * 10 + ["?"] * 4
    (tmp_path / "loans.csv").write_text(
        "account,status\n" + "".join(f"a{i},{label}\n" for i, label in enumerate(labels))
    )
    payments = (f"a{i},{balance}\n" for i in range(len(labels)) for balance in (900, 50 + i if i % 2 else -i))
    (tmp_path / "pay.csv").write_text("account,balance\n" + "".join(payments))
    (tmp_path / "bank.kbl").write_text('examples from "loans.csv"\ntarget status\nfacts pay from "pay.csv"\n')
    workbench = kbl.load(tmp_path / "bank.kbl")
    workbench.learn("bayes:relations=true,unlabelled=true")
    workbench.save(tmp_path / "saved.kbl")
    predictions = kbl.load(tmp_path / "saved.kbl").predict("bayes", on=tmp_path / "loans.csv")
    assert list(predictions.classes[-4:]) == ["bad", "good", "bad", "good"]
