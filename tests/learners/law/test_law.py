"""The learner law, through the workbench."""

import numpy as np
import pandas as pd
import pytest
import sympy
from scipy import stats
from sklearn.utils.estimator_checks import check_estimator

import kbl
from kbl.estimators import SymbolicRegressor
from kbl.learners.law.constants import get_coefficient_code


def draw_columns(names, row_count=200, low=1, high=3):
    random = np.random.default_rng(0)
    return pd.DataFrame({name: random.uniform(low, high, row_count) for name in names})


def learn_law(columns, target, **options):
    return kbl.load(pd.DataFrame(columns).assign(y=target)).learn("law", **options)


def get_formula(law):
    return str(law.default.formula)


def add_noise(values, share):
    return values + share * np.sqrt(np.mean(values**2)) * np.random.default_rng(1).normal(size=len(values))


@pytest.mark.parametrize(
    "text",
    [
        "a * b / (4 * pi * c**2)",
        "2 * pi * sqrt(a / b)",
        "a * b + c**2 / a",
        "a / sqrt(1 - b**2 / (16 * c**2))",
        "a * sqrt(b**2 + c**2)",
        "a * (b + sin(c))",
        "a * exp(-b**2 / (2 * c**2))",
        "a / (exp(b / c) - 1)",
        "a * log(b / c)",
        "a * tanh(b / c)",
        "a * b**c",
    ],
)
def test_exact_formulas_are_recovered(text):
    expected = sympy.sympify(text)
    columns = draw_columns("abc")
    law = learn_law(columns, sympy.lambdify(sympy.symbols("a b c"), expected)(*columns.values.T))
    assert "fits every example exactly" in str(law)
    outside_point = {"a": 7, "b": 5, "c": 4}
    assert float(law.to_sympy().subs(outside_point)) == pytest.approx(float(expected.subs(outside_point)), rel=1e-12)
    assert not law.to_sympy().has(sympy.Float)
    assert sympy.count_ops(law.to_sympy()) <= sympy.count_ops(expected) + 2


def test_noise_hides_neither_the_form_nor_the_constant():
    columns = draw_columns("qr", 400)
    law = learn_law(columns, add_noise(columns.q / (4 * np.pi * columns.r**2), 0.01))
    assert get_formula(law) == "q / (4 * pi() * r ** 2)"
    assert "not exact" in str(law)


def test_a_measured_constant_stays_a_decimal():
    columns = draw_columns("t")
    assert get_formula(learn_law(columns, add_noise(9.81 * columns.t**2, 0.001))) == "9.81 * t ** 2"


def test_variables_may_change_sign():
    columns = draw_columns("abc", low=-3)
    assert get_formula(learn_law(columns, columns.a * columns.b - columns.c**3)) == "a * b - c ** 3"


def test_reserved_names_stay_variables(tmp_path):
    names = ["E", "I", "N", "S", "lambda", "pi", "flow rate"]
    columns = draw_columns(names)
    target = (
        np.pi * columns.E * columns.I * columns.N * columns.S * columns.pi**2 / columns["lambda"] / columns["flow rate"]
    )
    workbench = kbl.load(columns.assign(y=target))
    law = workbench.learn("law")
    workbench.save(tmp_path / "law.kbl", "law")
    reloaded = kbl.load(tmp_path / "law.kbl").knowledge.results["law"]
    e, i, n, s, wavelength, column_pi, rate = map(sympy.Symbol, names)
    assert reloaded.to_sympy() == law.to_sympy() == sympy.pi * e * i * n * s * column_pi**2 / (wavelength * rate)
    assert reloaded.to_latex() == r"y = \frac{\pi E I N S \text{pi}^{2}}{\text{flow rate} \lambda}"


def test_latex_escapes_names():
    (law,) = kbl.loads(
        'attribute "\\\\x{1}%", y: number\nrules r for y { else -> 2 * "\\\\x{1}%" }'
    ).knowledge.results.values()
    assert law.to_latex() == r"y = 2 \text{\textbackslash{}x\{1\}\%}"


def test_to_sympy_refuses_several_rules():
    (rules,) = kbl.loads(
        "attribute x, y: number\nrules r for y {\n[x > 1] -> x\nelse -> 1\n}"
    ).knowledge.results.values()
    with pytest.raises(kbl.NotApplicable, match="r is not one formula"):
        rules.to_sympy()


def test_rounding_never_makes_a_pole():
    x = np.linspace(1, 2, 200)
    assert get_formula(learn_law({"x": x}, 1 / (x - 0.99996))) == "1 / (x - 0.99996)"


def test_tolerances_are_relative():
    columns = draw_columns("f", low=1e14, high=3e14)
    assert get_formula(learn_law(columns, 3e-30 * columns.f)) == "3e-30 * f"


def test_large_integers_do_not_overflow():
    counts = np.random.default_rng(0).integers(10**12, 3 * 10**12, 50)
    assert get_formula(learn_law({"n": counts}, 2 * counts.astype(float) ** 3)) == "2 * n ** 3"


def test_a_law_is_unknown_outside_its_domain():
    heights = pd.DataFrame({"h": np.arange(30.0)})
    model = SymbolicRegressor().fit(heights, 2 * np.sqrt(heights.h))
    assert get_formula(model.rules_) == "2 * sqrt(h)"
    np.testing.assert_equal(model.predict(pd.DataFrame({"h": [-9.0, 9.0]})), [np.nan, 6])


def test_noise_alone_gives_a_constant_and_says_that_no_formula_fits():
    law = learn_law(draw_columns("ab"), np.random.default_rng(1).normal(size=200))
    assert law.to_sympy().is_number
    assert "No formula fits" in str(law)


@pytest.mark.parametrize("method", ["search", "bacon", "polynomial"])
@pytest.mark.parametrize("target", [[0.0] * 4, [2.5] * 4, [1.5, -7.0, 0.0, 3.0], [1.5]])
def test_tiny_tables_get_a_value_in_every_row(method, target):
    columns = pd.DataFrame({"x": [0.0, 1.0, -2.0, 3.0][: len(target)], "z": 1.0})
    predictions = SymbolicRegressor(method=method).fit(columns, target).predict(columns)
    assert np.abs(predictions - target).max() <= np.ptp(target)


def test_max_nodes_chooses_from_the_trade_off():
    columns = draw_columns("ab")
    target = columns.a * columns.b + 0.1 * columns.b**3
    (step,) = learn_law(columns, target, trace=True).trace.find_steps("trade_off")
    *_, smaller, exact = formulas = step.data["formulas"]
    assert [item["rmse"] for item in formulas] == sorted((item["rmse"] for item in formulas), reverse=True)
    assert exact["rmse"] < 1e-12 < smaller["rmse"]
    assert get_formula(learn_law(columns, target, max_nodes=smaller["nodes"])) == smaller["formula"]


def test_symbols_enter_as_selectors_and_unknown_cells_are_left_out():
    columns = draw_columns(["x", "sparse"]).assign(metal=["iron", "iron", "lead", "tin"] * 50)
    target = columns.x**2 + 3 * (columns.metal == "lead")
    columns.loc[:9, "x"] = columns.loc[20:, "sparse"] = np.nan
    law = learn_law(columns, target)
    assert get_formula(law) == "x ** 2 + 3 * [metal = lead]"
    assert "no value for 10 examples" in str(law) and "Left out sparse" in str(law)


def test_weights_count_as_copies():
    columns = draw_columns("x", 40)
    target, weights = add_noise(3.3 * columns.x, 0.05), np.arange(40) % 5
    weighted = SymbolicRegressor().fit(columns, target, sample_weight=weights)
    copied = SymbolicRegressor().fit(columns.loc[columns.index.repeat(weights)], target.repeat(weights))
    assert get_formula(weighted.rules_) == get_formula(copied.rules_)
    mean = SymbolicRegressor(max_nodes=1).fit(columns, columns.x * 10, sample_weight=1 + 999 * (columns.x > 2.5))
    assert mean.predict(columns)[0] > 25


def test_the_variables_of_a_law_are_found_among_many_columns_and_rows():
    columns = draw_columns([f"x{index}" for index in range(40)], 20_000)
    columns.loc[12_345, "x31"] = 0
    assert get_formula(learn_law(columns, columns.x7 * columns.x31**2 / columns.x12)) == "x7 * x31 ** 2 / x12"


def test_a_search_that_runs_out_of_work_is_reproducible():
    columns = draw_columns("ab", 600)
    target = np.floor(columns.a * columns.b)
    assert len({str(learn_law(columns, target, effort=0.05)) for _ in range(2)}) == 1


def test_a_nominal_target_is_refused():
    with pytest.raises(kbl.NotApplicable, match="not a number"):
        kbl.load("tennis").learn("law")


def test_the_estimator_passes_the_checks_of_scikit_learn():
    check_estimator(SymbolicRegressor(effort=0), on_skip=None)


def test_bacon_follows_the_textbook_to_the_third_law_of_kepler():
    orbits = pd.DataFrame({"D": [0.387, 0.723, 1, 1.524, 5.203], "P": [0.241, 0.615, 1, 1.881, 11.862]})
    law = kbl.load(orbits).learn("law", method="bacon", trace=True)
    assert [(step.kind, step.data["term"]) for step in law.trace.steps[:-1]] == [
        ("ratio", "D / P"),
        ("product", "D ** 2 / P"),
        ("product", "D ** 3 / P ** 2"),
        ("constant", "D ** 3 / P ** 2"),
    ]
    assert get_formula(law) == "D ** 1.5"


def test_bacon_finds_a_linear_relation():
    columns = draw_columns("c", low=-20, high=40)
    assert get_formula(learn_law(columns, 32 + 1.8 * columns.c, method="bacon")) == "1.8 * c + 32"


def test_bacon_says_when_it_finds_nothing():
    columns = draw_columns("x", high=9)
    law = learn_law(columns, np.sin(columns.x), method="bacon", trace=True)
    assert law.trace.find_steps("failure") and "No formula fits" in str(law)


@pytest.mark.parametrize("coefficients", [[4], [2, 1], [1, 0, -2, 0], [1, -1, 0, 3, 0, 2]])
def test_polynomial_chooses_the_degree_of_the_source(coefficients):
    columns = draw_columns("x", low=-3)
    target = np.polyval(coefficients, columns.x) + np.random.default_rng(1).normal(0, 0.3, 200)
    law = learn_law(columns, target, method="polynomial")
    assert sympy.degree(law.to_sympy(), sympy.Symbol("x")) == len(coefficients) - 1


def test_the_held_out_errors_of_polynomials_are_those_of_refitting():
    columns = draw_columns("x", 12)
    x, y = columns.x.to_numpy(), np.exp(columns.x.to_numpy())
    (step,) = learn_law(columns, y, method="polynomial", max_degree=3, trace=True).trace.steps
    for degree, _, rmse in (row.cells for row in step.table.rows):
        errors = [
            np.polyval(np.polyfit(np.delete(x, row), np.delete(y, row), degree), x[row]) - y[row] for row in range(12)
        ]
        assert float(rmse) == pytest.approx(np.sqrt(np.mean(np.square(errors))), rel=0.005)


def test_polynomial_shifts_a_variable_that_lies_far_from_zero():
    seconds = 1.7e9 + np.arange(50.0)
    law = learn_law({"t": seconds}, (seconds - 1.7e9) ** 3 / 4, method="polynomial")
    assert "fits every example exactly" in str(law)


@pytest.mark.parametrize("row_count", [2, 3, 5, 8])
def test_a_few_random_rows_are_not_interpolated(row_count):
    law = learn_law(draw_columns("abcd", row_count), np.random.default_rng(1).normal(size=row_count), effort=0.1)
    assert "exactly" not in str(law)


def test_a_table_of_symbols_alone_gives_a_sum_of_selectors():
    law = learn_law({"metal": ["iron", "iron", "lead", "tin"] * 5}, [7.87, 7.87, 11.3, 7.87] * 5)
    assert law.to_sympy().free_symbols == {sympy.Symbol("[metal = lead]")}


@pytest.mark.parametrize(
    ("text", "low", "high"),
    [
        ("85 + 1530 * exp(-0.0047 * x)", 10, 1000),
        ("22 + 310 * exp(-0.0025 * (x - 532) ** 2)", 480, 590),  # sympy must not expand this exponent
        ("7.1 / (0.1 * (x - 43) ** 2 + 1)", 25, 60),
        ("3100000 * exp(-5200 / x)", 280, 380),
    ],
)
def test_standard_curves_are_recovered_from_few_noisy_rows(text, low, high):
    compute_curve = sympy.lambdify(sympy.Symbol("x"), sympy.sympify(text))
    x, wide_x = np.linspace(low, high, 60), np.linspace(low, 2 * high - low, 60)
    y = compute_curve(x)
    model = SymbolicRegressor().fit(pd.DataFrame({"x": x}), y + np.random.default_rng(1).normal(0, y.std() / 100, 60))
    assert model.predict(pd.DataFrame({"x": wide_x})) == pytest.approx(
        compute_curve(wide_x), rel=0.05, abs=y.std() / 50
    )


def test_the_standard_errors_are_those_of_linear_regression():
    x = np.linspace(0, 50, 60)
    y = 340 + 0.72 * x + np.random.default_rng(0).normal(0, 0.3, len(x))
    law = kbl.load(pd.DataFrame({"x": x, "y": y})).learn("law", effort=0)
    expected = stats.linregress(x, y)
    [note] = [note for note in law.notes if "standard errors" in note]
    assert f"{expected.slope:.4g} ± {expected.stderr:.2g}" in note
    assert f"{expected.intercept:.5g} ± {expected.intercept_stderr:.2g}" in note


def test_a_measured_number_rarely_becomes_an_exact_constant():
    code = get_coefficient_code()
    estimates = np.exp(np.random.default_rng(0).uniform(-2, 3, 500))
    rounded = [code.round_estimate(estimate, estimate / 1000, degrees_of_freedom=100) for estimate in estimates]
    assert np.mean([value in code and value != round(value, 3) for value in rounded]) < 0.04
