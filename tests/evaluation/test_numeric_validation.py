"""`validate` and the reports of rule sets that conclude formulas."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import kbl
from kbl.evaluation.validation.residual_sample import ResidualSample

RULES = "rules fit for y {\n[x <= 0.5] -> 1 + 2 * z\nelse -> 10 * x - [site = a]\n}"


def generate_rows(row_count, seed, left_noise=1.0):
    rng = np.random.default_rng(seed)
    x, z, site = rng.random(row_count), rng.random(row_count), rng.choice(["a", "b"], row_count)
    noise = rng.uniform(-1, 1, row_count)
    y = np.where(x <= 0.5, 1 + 2 * z + left_noise * noise, 10 * x - (site == "a") + noise)
    return pd.DataFrame({"x": x, "z": z, "site": site, "y": y})


@pytest.fixture(scope="module")
def workbench():
    workbench = kbl.load(generate_rows(400, 0))
    workbench.tell(RULES)
    return workbench


def test_errors_agree_with_scikit_learn_across_partitions(workbench, tmp_path):
    rows = generate_rows(300, 1).assign(y=lambda table: table.y.where(table.index > 4))
    rows.loc[10:19, "z"] = np.nan
    rows[:100].to_csv(tmp_path / "part1.csv", index=False)
    rows[100:].to_csv(tmp_path / "part2.csv", index=False)
    rows["predicted"] = workbench.predict("fit", rows).values
    scored = rows.dropna(subset=["y", "predicted"])
    document = json.loads(json.dumps(workbench.validate("fit", tmp_path, group_by="site").to_dict(), allow_nan=False))

    assert (document["rows"], document["examples"], document["unanswered"]) == (300, 295, rows.predicted.isna().sum())
    expected = [
        metric(scored.y, scored.predicted) for metric in (r2_score, root_mean_squared_error, mean_absolute_error)
    ]
    assert [document[key] for key in ("r2", "rmse", "mae")] == pytest.approx(expected)
    parts = [scored[scored.x <= 0.5], scored[scored.x > 0.5], scored[scored.site == "a"], scored[scored.site == "b"]]
    for entry, part in zip([*document["rules"], *document["groups"]], parts, strict=True):
        expected = [len(part), root_mean_squared_error(part.y, part.predicted), (part.predicted - part.y).mean()]
        assert [entry["examples"], entry["rmse"], entry["bias"]] == pytest.approx(expected)
    worst_numbers = (scored.y - scored.predicted).abs().nlargest(10).index + 1
    assert [row["number"] for row in document["worst_rows"]] == list(worst_numbers)


def test_only_the_rule_whose_error_grew_is_worse(workbench):
    assert workbench.validate("fit", generate_rows(300, 1)).passed
    validation = workbench.validate("fit", generate_rows(300, 1, left_noise=1.5))
    first, default = validation.rules
    assert (validation.passed, first.is_worse, default.is_worse) == (False, True, False)
    ratio = (first.errors.rmse / first.expected_rmse) ** 2
    assert first.p_value == pytest.approx(2 * stats.f.sf(ratio, first.example_count, 400 * first.train_coverage))
    assert re.search(r"rule 1 rose in RMSE from 0\.5\d+ to 0\.[89]\d+:", str(validation))


def test_a_reference_table_replaces_the_training_errors(workbench):
    noisy_rows = generate_rows(300, 1, left_noise=1.5)
    assert workbench.validate("fit", noisy_rows, reference=generate_rows(300, 2, left_noise=1.5)).passed


def test_weights_equal_to_a_constant_change_nothing(workbench):
    weighted = kbl.load(generate_rows(400, 0).assign(w=50.0), target="y", weights="w")
    weighted.tell(RULES)
    rows = generate_rows(300, 1, left_noise=1.2)
    expected = [check.p_value for check in workbench.validate("fit", rows).rules]
    assert [check.p_value for check in weighted.validate("fit", rows.assign(w=50.0)).rules] == pytest.approx(expected)


def test_an_exact_law_passes_on_rounding_errors_and_fails_on_real_ones():
    workbench = kbl.loads(
        "attribute f, e: number\ntarget e\nrules law for e {\nelse -> 3e-30 * f (examples: 50, rmse: 0)\n}"
    )
    frequencies = np.linspace(1e14, 2e14, 40)
    assert workbench.validate(on=pd.DataFrame({"f": frequencies, "e": frequencies * 3 / 1e30})).passed
    assert not workbench.validate(on=pd.DataFrame({"f": frequencies, "e": frequencies * 3.001e-30})).passed


def test_a_saved_model_is_validated_without_its_examples(tmp_path):
    learner = kbl.load(generate_rows(400, 0))
    learner.save(tmp_path / "model.kbl", learner.learn("m5"))
    workbench = kbl.load(tmp_path / "model.kbl")
    assert workbench.validate(on=generate_rows(300, 1)).passed
    assert not workbench.validate(on=generate_rows(300, 1, left_noise=2)).passed
    unlabelled = workbench.validate(on=generate_rows(300, 1).drop(columns="y").assign(z=0.9), html=tmp_path / "a.html")
    assert "so no rule was tested" in unlabelled.verdict
    assert unlabelled.drift["z"] > 1 > unlabelled.drift["x"]


def test_the_sample_is_bounded_and_keeps_the_worst_rows():
    sample = ResidualSample()
    for start in range(1, 300_000, 100_000):
        numbers = np.arange(start, start + 100_000)
        sample.add(numbers, np.where(numbers == 77, 5.0, 0), np.where(numbers == 200_001, 9.0, 0))
    assert (len(sample.rows), sample.stride) == (75_000, 4)
    assert [(row.number, row.residual) for row in sample.worst_rows] == [(200_001, 9), (77, -5)]


@pytest.mark.parametrize("include_records", [False, True])
def test_reports_list_the_worst_rows_by_number(workbench, tmp_path, include_records):
    rows = generate_rows(300, 1)
    rows.loc[41, "y"] = 777.0
    options = {"on": rows, "include_records": include_records}
    validation = workbench.validate("fit", html=tmp_path / "validation.html", group_by="site", **options)
    comparison = workbench.compare("fit", "m5", html=tmp_path / "comparison.html", **options)
    for path in tmp_path.iterdir():
        page = path.read_text()
        assert re.search(r'class="worst".*?<td class="number">(\d+)<', page, re.S)[1] == "42"
        assert (">777<" in page) == include_records
        assert all(
            text in page for text in ('aria-label="Predicted against actual"', 'aria-label="Residuals"', "1 + 2 × z")
        )
    assert "m5 against fit" in (page := (tmp_path / "comparison.html").read_text()) or "fit against m5" in page
    for value in (validation, comparison, workbench.result("fit"), workbench.diff("fit", "m5")):
        assert "fit" in value._repr_html_()


@pytest.mark.parametrize("formula", ["1.0 * x", "1e300 * x", "0.0", "sqrt(-1 - x)"])
@pytest.mark.parametrize("scale", [0, 1, 1e-30])
def test_charts_accept_exact_constant_wild_and_missing_predictions(formula, scale, tmp_path):
    workbench = kbl.loads(
        f"attribute x, y: number\ntarget y\nrules r for y {{\nelse -> {formula} (examples: 9, rmse: 1)\n}}"
    )
    values = scale * np.arange(20.0)
    validation = workbench.validate(on=pd.DataFrame({"x": values, "y": values}), html=tmp_path / "report.html")
    json.dumps(validation.to_dict(), allow_nan=False)
    assert not re.search(r"\b(nan|inf)\b", (tmp_path / "report.html").read_text() + str(validation))


def test_a_report_withholds_a_formula_that_names_an_individual(tmp_path):
    rows = generate_rows(30, 0).assign(owner=[f"owner{number}" for number in range(30)])
    workbench = kbl.load(rows, target="y")
    workbench.tell("rules r for y {\nelse -> 3 + 2 * [owner = owner7]\n}")
    workbench.validate(on=rows, html=tmp_path / "report.html")
    assert "owner7" not in (tmp_path / "report.html").read_text()
