"""Rules that conclude formulas: their syntax, their values, and the regression task."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

import kbl
from kbl.model.numeric_rules import NumericRuleSet

DECLARATIONS = """
attribute weight, power, year, mpg: number
attribute "flow rate": number
attribute origin: {usa, japan}
attribute built: date
"""
RULES = """
rules m5 for mpg {
  # light cars
  light: [weight <= 2800] -> 9.5 - 0.0091 * weight + 0.56 * year - 2 * [origin = usa] note "p. 4"  # checked
  # the rest
  else -> 31 - 0.04 * coalesce(power, 104) (examples: 12, rmse: 1.5)
}
"""


def make_cars(row_count=200, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "weight": random.uniform(1500, 4500, row_count),
            "power": np.where(random.random(row_count) < 0.2, np.nan, random.uniform(50, 200, row_count)),
            "year": random.uniform(70, 82, row_count),
            "origin": random.choice(["usa", "japan"], row_count),
        }
    )
    return frame.assign(mpg=compute_expected(frame) + random.normal(size=row_count))


def compute_expected(frame):
    light = 9.5 - 0.0091 * frame.weight + 0.56 * frame.year - 2 * (frame.origin == "usa")
    return np.where(frame.weight <= 2800, light, 31 - 0.04 * frame.power.fillna(104))


@pytest.mark.parametrize(
    "conclusion",
    [
        *["3", "-3.5", "1e-05", "year", "-year", '"flow rate"', '-"flow rate"', "pi()", "pi() * year", "-pi()"],
        *["sqrt(year)", "-sqrt(year)", "[origin = usa] + 3", "(year + 1) / 2", "year ** 2", "1e+20 * year"],
        *["built - 2020-01-01", "year(built)", "min(year, 3)"],
    ],
)
@pytest.mark.parametrize("statistics", ["", " (examples: 3, rmse: 0.25)"])
def test_conclusion_prints_as_written_in_text_and_json(conclusion, statistics, tmp_path):
    block = f"rules r for mpg {{\n  [weight > 1] -> {conclusion}{statistics}\n  else -> {conclusion}{statistics}\n}}"
    workbench = kbl.loads(DECLARATIONS + block)
    rules = workbench.result("r")
    assert isinstance(rules, NumericRuleSet) and rules.format_block() == block
    workbench.export("json", "r", output=tmp_path / "r.json")
    assert kbl.load(tmp_path / "r.json").result("r").format_block() == block


def test_saving_keeps_comments_beside_formulas_with_selectors(tmp_path):
    (tmp_path / "cars.kbl").write_text(DECLARATIONS + RULES)
    kbl.load(tmp_path / "cars.kbl").save(tmp_path / "saved.kbl")
    assert RULES in (tmp_path / "saved.kbl").read_text()


def test_size_counts_conditions_and_terms():
    assert kbl.loads(DECLARATIONS + RULES).result("m5").size == 1 + 4 + 2


def test_integers_of_an_integer_target_remain_classes():
    rules = kbl.loads("attribute x, y: integer\nrules r for y {\n [x > 1] -> 2\n else -> 3 (3: 5)\n}").result("r")
    assert isinstance(rules, kbl.RuleSet)


@pytest.mark.parametrize(
    ("rule", "target", "message"),
    [
        ("else -> 2 * year", "origin", "concludes a formula"),
        ("else -> 2 * mpg", "mpg", "cannot read it"),
        ("else -> built + 1", "mpg", "gives a date"),
        ("else -> yeer", "mpg", "unknown attribute"),
        ("else -> 2 * year (rmse: -1)", "mpg", "must not be negative"),
        ("else -> 2 (error: 1)", "mpg", "unknown statistic"),
    ],
)
def test_invalid_conclusion_is_an_error_with_its_position(rule, target, message):
    with pytest.raises(kbl.KblError, match=message) as caught:
        kbl.loads(f"{DECLARATIONS}rules r for {target} {{\n{rule}\n}}")
    assert caught.value.problems[0].position.line == 7


def test_predict_agrees_with_pandas_and_scikit_learn(tmp_path):
    frame = make_cars()
    frame.to_csv(tmp_path / "cars.csv", index=False)
    workbench = kbl.loads(DECLARATIONS + RULES)
    predictions = workbench.predict(on=tmp_path / "cars.csv", output=tmp_path / "scored.csv", reasons=True)
    expected = compute_expected(frame)
    document = json.loads(json.dumps(predictions.to_dict()))
    scored = pd.read_csv(tmp_path / "scored.csv")
    assert [entry["value"] for entry in document["predictions"]] == pytest.approx(expected)
    assert scored.predicted.to_numpy() == pytest.approx(expected)
    assert list(scored.rule) == list(np.where(frame.weight <= 2800, "1", "else"))
    assert set(scored.reasons) == {"[weight <= 2800]", "not [weight <= 2800]"}
    metrics = [function(frame.mpg, expected) for function in (r2_score, root_mean_squared_error, mean_absolute_error)]
    assert [document[key] for key in ("r2", "rmse", "mae")] == pytest.approx(metrics)


def test_undefined_value_is_no_answer():
    workbench = kbl.loads("attribute h, t: number\nrules law for t {\n else -> 2 * sqrt(h)\n}")
    document = workbench.predict(on=pd.DataFrame({"h": [9, -9, None]})).to_dict()
    assert [entry["value"] for entry in document["predictions"]] == [6, None, None]


def test_compare_scores_stored_rules_and_baselines_beside_the_mean():
    frame = make_cars()
    workbench = kbl.load(frame)
    workbench.tell(RULES)
    comparison = workbench.compare("@m5", "logistic", "random_forest", folds=3)
    assert comparison["m5"].r2 == pytest.approx(r2_score(frame.mpg, compute_expected(frame)))
    assert comparison.baseline.r2 == pytest.approx(0)
    assert comparison.baseline.rmse == pytest.approx(frame.mpg.std(ddof=0))
    assert 0 < comparison["logistic"].r2 < comparison["random_forest"].r2 < comparison["m5"].r2
    assert comparison.to_dict()["best"] == "random_forest"  # the stored rules are not validated
    assert "R²" in comparison.format_text()


def test_unanswered_example_is_scored_with_the_mean():
    frame = make_cars()
    workbench = kbl.load(frame)
    workbench.tell("rules partial for mpg {\n [weight > 2800] -> 31 - 0.04 * power\n}")
    comparison = workbench.compare("partial")
    score = comparison["partial"]
    answers = (31 - 0.04 * frame.power).where(frame.weight > 2800)
    assert score.coverage == pytest.approx(answers.notna().mean())
    assert score.r2 == pytest.approx(r2_score(frame.mpg, answers.fillna(frame.mpg.mean())))
    is_answered = answers.notna()
    assert f"on the {is_answered.sum()} examples that every candidate answers" in str(comparison)
    assert f"partial has R² {r2_score(frame.mpg[is_answered], answers[is_answered]):.4f}" in str(comparison)


def test_queries_reach_the_values_and_the_deciding_rules():
    frame = make_cars(5)
    workbench = kbl.load(frame)
    workbench.tell(RULES)
    assert [answer["V"] for answer in workbench.query("predicted(m5, E, V)")] == pytest.approx(compute_expected(frame))
    assert len(list(workbench.query("decided_by(m5, E, 1)"))) == (frame.weight <= 2800).sum()
    assert {answer["A"] for answer in workbench.query("mentions(m5, 1, A)")} == {"weight", "year", "origin"}
