"""`analogy` on outliers and extreme numbers, and its two searches against each other."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.estimators import AnalogyClassifier
from kbl.learners.analogy.neighbours import insert_nearest_cases, sort_nearest_cases


def make_table(seed, scale=1.0):
    random = np.random.default_rng(seed)
    signal, noise = random.uniform(-1, 1, size=(2, 200))
    return pd.DataFrame({"signal": scale * signal, "noise": noise, "label": np.where(signal > 0, "high", "low")})


@pytest.mark.parametrize("outlier", [99_999.0, 1e12, 1e300])
def test_one_outlier_does_not_hide_an_attribute(outlier):
    train, test = make_table(seed=0), make_table(seed=1)
    train.loc[0, "signal"] = outlier
    model = AnalogyClassifier().fit(train.iloc[:, :-1], train.label)
    assert model.score(test.iloc[:, :-1], test.label) > 0.95


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*training cases")
@pytest.mark.parametrize("scale", [1.7e308, 1e-310])
def test_model_of_extreme_numbers_can_be_saved_and_loaded(scale, tmp_path):
    frame = make_table(seed=0, scale=scale)
    workbench = kbl.load(frame, target="label")
    workbench.save(tmp_path / "model.kbl", [workbench.learn("analogy")])
    actual = kbl.load(tmp_path / "model.kbl").predict(on=frame).classes
    assert list(actual) == list(workbench.predict().classes)


def test_sorting_finds_the_neighbours_that_the_kernel_finds_among_ties():
    random = np.random.default_rng(0)
    cases, queries, value_rows = (random.integers(3, size=shape).astype("f4") for shape in ((2, 90), (7, 2), (4, 90)))
    row_indices = random.integers(4, size=(7, 2))
    expected, actual = ((np.zeros((7, 12), int), np.full((7, 12), np.inf, "f4")) for _ in range(2))
    insert_nearest_cases(cases, queries, value_rows, row_indices, *expected)
    sort_nearest_cases(cases, queries, value_rows, row_indices, *actual)
    assert np.array_equal(actual, expected)
