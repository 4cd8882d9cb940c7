"""Models of a numeric target in the verbs: extreme magnitudes, few rows, dates, and models without rules."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, root_mean_squared_error

import kbl
from kbl.model.numeric_predictions import ErrorSummary


def make_noisy_line(scale=1.0):
    x = np.arange(40.0)
    return pd.DataFrame({"x": x, "y": (x + np.sin(x)) * scale})


@pytest.mark.parametrize("scale", [1e-200, 1.0, 1e200])
def test_errors_do_not_depend_on_the_unit(scale):
    frame, weights = make_noisy_line(), np.linspace(0, 3, 40)
    errors = ErrorSummary.from_values(frame.x.to_numpy() * scale, frame.y.to_numpy() * scale, weights)
    assert errors.r2 == pytest.approx(r2_score(frame.y, frame.x, sample_weight=weights))
    assert errors.rmse / scale == pytest.approx(root_mean_squared_error(frame.y, frame.x, sample_weight=weights))


def test_large_errors_print_without_an_exponent():
    assert str(ErrorSummary.from_values(np.array([44338.0]), np.zeros(1))) == "RMSE 44,338, MAE 44,338"


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_validate_refuses_errors_that_it_cannot_square(scale):
    frame = make_noisy_line(scale)
    workbench = kbl.load(frame)
    workbench.learn("m5")
    with pytest.raises(kbl.KblError, match="validate needs an RMSE from"):
        workbench.validate(on=frame)


def test_regression_tree_traces_a_target_whose_variance_overflows():
    assert "test x" in str(kbl.load(make_noisy_line(1e200)).learn("cart:max_depth=1", trace=True).trace)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_m5_proposes_no_split_for_a_constant_target():
    frame = pd.DataFrame({"x": np.linspace(1, 2, 40), "y": 7.5})  # sqrt(40) ** 2 exceeds 40 in floating point
    assert str(kbl.load(frame).learn("m5").default.formula) == "7.5"


@pytest.mark.parametrize("row_count", [3, 4])
def test_law_does_not_interpolate_a_few_noisy_rows(row_count):
    frame = pd.DataFrame({"x": [1.5, 2, 3, 4.5], "y": [2.5, 4.1, 6.3, 9.2]})[:row_count]
    law = kbl.load(frame).learn("law")
    assert law.size < row_count
    assert not any("exactly" in note for note in law.notes)


def test_regression_tree_is_drawn_as_a_tree(tmp_path):
    workbench = kbl.load("deliveries")
    workbench.learn("cart:max_depth=2")
    workbench.draw(tmp_path / "tree.dot", "cart")
    text = (tmp_path / "tree.dot").read_text(encoding="utf-8")
    assert all(part in text for part in ("tree for price", "7 nodes, 4 leaves", "82.4", "29 examples"))


def test_explain_shows_the_neighbours_of_a_numeric_analogy():
    workbench = kbl.load("deliveries")
    workbench.learn("analogy")
    assert "a case with price =" in str(workbench.explain("analogy", example="e1"))


def test_diff_shows_no_date_as_a_count_from_the_epoch():
    workbench = kbl.loads("""
        attribute sold: date
        attribute price: number
        rules old for price { else -> 100 * (sold - 2022-01-03) }
        rules new for price { else -> 5 + 120 * (sold - 2022-01-03) }
    """)
    text = str(workbench.diff("old", "new"))
    assert "differ" in text and "new less old" not in text


@pytest.mark.parametrize(
    "formula", ["1 + 1 / x", "0 * (1 / x)", "1 / (1 + 1 / x)", "min(2 * (1 / x), 5)", "exp(-(1 / x))"]
)
def test_division_by_zero_leaves_every_enclosing_formula_undefined(formula):
    workbench = kbl.loads(f"attribute x, y: number\nrules mine for y {{ else -> {formula} }}")
    assert np.isnan(workbench.predict("mine", on=pd.DataFrame({"x": [0.0, 1.0]})).values).tolist() == [True, False]
