"""The scikit-learn classifiers."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import kbl
from kbl.estimators import AQClassifier, C45Classifier, CARTClassifier, ID3Classifier

ESTIMATORS = [AQClassifier, C45Classifier, CARTClassifier, ID3Classifier]
parametrize_estimator = pytest.mark.parametrize("estimator", ESTIMATORS)


@pytest.fixture(scope="module")
def loans():
    table = kbl.load("loans").knowledge.table
    frame = pd.DataFrame(
        {
            name: column.data if column.attribute.numeric else column.format_cells()
            for name, column in table.columns.items()
        }
    )
    frame["homeowner"] = frame["homeowner"] == "true"
    frame.loc[::17, "job"] = None
    return frame.drop(columns="decision"), frame["decision"]


@parametrize_with_checks([estimator() for estimator in ESTIMATORS])
def test_scikit_learn_estimator_checks(estimator, check):
    check(estimator)


def test_pipelines_grid_searches_and_bagging():
    X, y = load_iris(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), C45Classifier())
    search = GridSearchCV(pipeline, {"c45classifier__max_depth": np.array([1, 3])}, cv=3).fit(X, y)
    assert search.best_params_ == {"c45classifier__max_depth": 3}
    assert BaggingClassifier(AQClassifier(), 3, random_state=0).fit(X, y).score(X, y) > 0.9


@parametrize_estimator
def test_every_input_container_gives_the_same_predictions(estimator, loans):
    X, y = loans
    expected = list(estimator().fit(X, y).predict(X))
    polars = pl.DataFrame(X.astype(object).where(X.notna(), None).to_dict("list"))
    for container in (polars, X.to_numpy(object), X.to_numpy(object).tolist()):
        assert list(estimator().fit(container, list(y)).predict(container)) == expected


def test_frames_are_matched_by_name_and_a_missing_column_is_an_error(loans):
    X, y = loans
    model = pickle.loads(pickle.dumps(C45Classifier().fit(X, y)))
    assert (model.predict(X[X.columns[::-1]].assign(extra=1)) == model.predict(X)).all()
    with pytest.raises(ValueError, match="no column 'history'"):
        model.predict(X.drop(columns="history"))


@parametrize_estimator
def test_a_weight_of_k_is_k_copies(estimator, loans):
    X, y = loans
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    copies = X.index.repeat(weights)
    weighted = estimator().fit(X, y, weights)
    copied = estimator().fit(X.loc[copies], y.loc[copies])
    assert (weighted.predict_proba(X) == copied.predict_proba(X)).all()


@parametrize_estimator
def test_probabilities_and_rule_numbers_agree_with_the_rules(estimator, loans):
    X, y = loans
    model = estimator(balanced=True).fit(X, y)
    assert (model.classes_[model.predict_proba(X).argmax(axis=1)] == model.predict(X)).all()
    labels = [model.rules_.default, *(rule.label for rule in model.rules_.rules)]
    assert [labels[number] for number in model.apply(X)] == list(model.predict(X))
    assert list(model.rules_.to_frame()["then"]) == labels[1:] + labels[:1]


@pytest.mark.parametrize("classes", [[0, 1], [False, True], ["0", "1"], [2.0, 10.0]])
def test_predictions_keep_the_type_of_the_labels(classes):
    X, y = [["a"], ["b"]] * 4, classes * 4
    predicted = ID3Classifier().fit(X, y).predict(X).tolist()
    assert predicted == y and type(predicted[0]) is type(y[0])


def test_an_unlabelled_row_is_ignored():
    model = ID3Classifier().fit([["a"], ["b"], ["c"]], ["x", "y", None])
    assert list(model.classes_) == ["x", "y"] and model.rules_.to_frame()["examples"].sum() == 2


def test_knowledge_supplies_domains_and_theory_but_not_examples(loans):
    X, y = loans
    model = AQClassifier(knowledge="loans").fit(X[:120], y[:120])
    assert "[burden " in str(model.rules_) and model.rules_.to_frame()["examples"].sum() == 120
    assert model.score(X[120:], y[120:]) > 0.8


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_no_missing_value_marker_becomes_a_class(missing):
    assert list(ID3Classifier().fit([[1], [2], [3]] * 4, ["a", "b", missing] * 4).classes_) == ["a", "b"]


@parametrize_estimator
def test_a_zero_weight_row_does_not_affect_the_rules(estimator):
    X = np.array([["a", "a"], ["a", "c"], ["b", "a"], ["a", "a"], ["a", "b"], ["c", "c"]], object)
    y = np.array([1, 1, 1, 0, 0, 1])
    weights = [1, 1, 2, 2, 0, 0]
    copied = estimator().fit(X.repeat(weights, axis=0), y.repeat(weights))
    assert estimator().fit(X, y, weights).rules_ == copied.rules_


def test_knowledge_may_declare_other_target_values_and_a_weight_column(tmp_path):
    (tmp_path / "k.kbl").write_text("attribute c: boolean\ntarget c\nweights w")
    X, y = pd.DataFrame({"a": list("ppqq"), "w": [1, 9, 9, 1]}), [0, 1, 0, 1]
    assert list(ID3Classifier(knowledge=tmp_path / "k.kbl").fit(X, y).predict(X)) == [1, 1, 0, 0]


def test_polars_integer_classes_with_a_null_stay_integers():
    model = AQClassifier().fit(pl.DataFrame({"x": [1, 2, 3, 4, 5]}), pl.Series([0, 0, None, 1, 1]))
    assert model.classes_.dtype.kind == "i" and model.predict(pl.DataFrame({"x": [1, 5]})).tolist() == [0, 1]
