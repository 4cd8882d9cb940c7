"""What a fitted estimator gives besides predictions: importances, files and exports."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.tree import DecisionTreeClassifier

import kbl
from kbl.estimators import AQClassifier, C45Classifier, CARTClassifier, ID3Classifier, RuleClassifier

ESTIMATORS = [AQClassifier, C45Classifier, CARTClassifier, ID3Classifier]


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    columns = {name: rng.integers(1, 100, 400) for name in ("noise", "debt", "income")}
    return pd.DataFrame(columns | {"colour": rng.choice(["red", "blue"], 400)})


def write_knowledge(directory, text):
    (path := directory / "domain.kbl").write_text(text)
    return path


def test_importances_equal_those_of_a_tree_whose_splits_are_the_rules(tmp_path):
    rng = np.random.default_rng(1)
    X = pd.DataFrame((rng.random((900, 4)) < [0.3, 0.3, 0.3, 0]).astype(int), columns=list("abcd"))
    y = np.select([X["a"] == 1, X["b"] == 1, X["c"] == 1], ["first", "second", "third"], "rest")
    rules = "[a > 0] -> first\n[b > 0] -> second\n[c > 0] -> third\n"
    knowledge = "attribute a, b, c: integer\nattribute y: {first, second, third, rest}\ntarget y\n"
    path = write_knowledge(tmp_path, f"{knowledge}rules chain for y {{\n{rules}}}")
    model = AQClassifier(keep="chain", knowledge=path).fit(X, y)
    tree = DecisionTreeClassifier(random_state=0).fit(X, y)
    assert tree.tree_.feature[:3].tolist() == [0, 1, 2]
    assert model.feature_importances_ == pytest.approx(tree.feature_importances_)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_selection_by_importance_finds_the_relevant_columns(estimator, frame):
    y = (frame["income"] > 40) & (frame["colour"] == "red")
    selector = SelectFromModel(estimator()).fit(frame.assign(colour=frame["colour"] == "red"), y)
    assert selector.get_feature_names_out().tolist() == ["income", "colour"]
    assert selector.estimator_.feature_importances_.sum() == pytest.approx(1)


@pytest.mark.parametrize(
    "definition",
    [
        "attribute burden = debt / income",
        "attribute risky: boolean\nrisky(E) :- debt(E, D), income(E, I), D > I.",
    ],
    ids=["formula", "clauses"],
)
def test_a_derived_attribute_credits_the_columns_that_it_reads(definition, frame, tmp_path):
    path = write_knowledge(tmp_path, f"attribute debt, income: number\n{definition}")
    model = C45Classifier(knowledge=path).fit(frame, frame["debt"] > frame["income"])
    assert model.feature_importances_.tolist() == [0, 0.5, 0.5, 0]


def test_without_rules_no_column_is_important(frame):
    assert not C45Classifier().fit(frame, ["same"] * len(frame)).feature_importances_.any()


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_saved_or_exported_estimator_predicts_alike(estimator, frame, tmp_path):
    path = write_knowledge(tmp_path, "attribute debt, income: number\nattribute burden = debt / income")
    y = ((frame["debt"] > frame["income"]) & (frame["colour"] == "red")).astype(int)
    model = estimator(knowledge=path).fit(frame[:300], y[:300])
    expected = model.predict(frame[300:]).astype(str).tolist()
    for _ in range(2):  # the second replaces the first
        model.save(tmp_path / "model.kbl")
    workbench = kbl.load(tmp_path / "model.kbl")
    assert workbench.predict(None, frame[300:]).classes.tolist() == expected
    assert not len(workbench.knowledge.table)
    module = {}
    exec(model.export("python"), module)
    assert list(map(module["predict"], frame[300:].to_dict("records"))) == expected


def test_a_saved_estimator_shows_drift(frame):
    model = C45Classifier().fit(frame, frame["income"] > 40)
    drift = model.to_workbench().validate(on=frame.assign(income=frame["income"] + 50)).to_dict()["drift"]
    assert drift["income"] > 1


def test_saving_needs_a_fit_and_keeps_another_file(frame, tmp_path):
    path = write_knowledge(tmp_path, "attribute debt: number\nparent(ann, bob).")
    with pytest.raises(NotFittedError):
        C45Classifier().save(tmp_path / "model.kbl")
    with pytest.raises(kbl.KblError, match="would be lost"):
        C45Classifier().fit(frame, frame["income"] > 40).save(path)


@dataclass(frozen=True, kw_only=True)
class GroupLearner(kbl.Learner):
    def learn(self, task):
        rule = kbl.Rule((kbl.among(task.attributes[0], ["yes"]),), "pet")
        return kbl.RuleSet(task.target, (rule,), "wolf").recount(task.examples)


def test_a_rule_for_a_group_predicts_its_most_frequent_class(tmp_path):
    class GroupClassifier(RuleClassifier, learner=GroupLearner): ...

    path = write_knowledge(tmp_path, "attribute kind: {pet: {cat, dog}, wolf}\ntarget kind")
    X = pd.DataFrame({"tame": ["yes"] * 30 + ["no"] * 30})
    model = GroupClassifier(knowledge=path).fit(X, ["cat"] * 10 + ["dog"] * 20 + ["wolf"] * 30)
    assert model.rules_.rules[0].label == "pet"
    assert model.predict(X.iloc[[0, -1]]).tolist() == ["dog", "wolf"]


@pytest.mark.parametrize("options", [{}, {"discretise": "width"}])
def test_later_changes_to_the_frame_change_neither_model_nor_provenance(frame, options):
    features = frame.astype({"debt": float, "colour": "category"})
    labels = (frame["debt"] > 50) & (frame["colour"] == "red")
    expected = C45Classifier(simplify=False, **options).fit(features.copy(), labels).rules_
    actual = C45Classifier(simplify=False, **options).fit(features, labels).rules_
    features.loc[:200, "debt"] = 0.0
    features.loc[:200, "colour"] = "blue"
    assert dict(actual.provenance.histograms).keys() >= {"debt", "colour"}
    assert (actual.to_dict(), str(actual.tree)) == (expected.to_dict(), str(expected.tree))


def test_pickled_estimator_holds_histograms_and_no_cells(frame):
    features = frame.assign(debt=frame["debt"] + 0.123456)
    model = AQClassifier().fit(features, features["debt"] > 50)
    content = pickle.dumps(model)
    assert features["debt"].to_numpy()[:4].tobytes() not in content
    assert pickle.loads(content).rules_.provenance == model.rules_.provenance


def test_predict_reads_only_the_columns_that_the_rules_test(frame):
    labels = frame["debt"] > 50
    model = C45Classifier().fit(frame, labels)
    assert model.predict(frame.assign(noise=object())).tolist() == labels.tolist()
    with pytest.warns(UserWarning, match="feature names"):
        assert model.predict(frame.to_numpy()).tolist() == labels.tolist()
