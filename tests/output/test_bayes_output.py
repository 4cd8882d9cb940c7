"""A Bayes classifier in prediction tables, reports and refusals."""

import re
from pathlib import Path


def test_a_prediction_by_probabilities_names_no_rule(cli):
    Path("days.csv").write_text("outlook,temperature,humidity,wind\nsunny,cool,high,strong\n")
    result = cli("predict", "tennis", "--with", "bayes", "--on", "days.csv")
    assert result.stdout.splitlines()[1].split(",")[4:6] == ["no", ""]


def test_refusals_name_what_works_for_a_bayes_model(cli):
    assert "use infer" in cli("explain", "tennis", "--with", "bayes", "--case", "outlook=sunny").stderr
    assert "bif or json" in cli("export", "tennis", "--with", "bayes", "--to", "sql").stderr


def test_a_report_shows_the_tables_that_identify_no_example(cli):
    rows = ["red,nurse,yes"] * 9 + ["blue,clerk,no"] * 10 + ["red,astronaut,yes"]
    Path("people.csv").write_text("\n".join(["colour,job,ill", *rows]))
    cli("compare", "people.csv", "--with", "bayes", "--folds", "2", "--html", "report.html")
    text = re.sub("<[^>]+>", "", Path("report.html").read_text())
    assert "variable colour given ill" in text
    assert "0.9167" in text
    assert "the table of job is withheld" in text
    assert "astronaut" not in text


def test_a_diff_of_models_without_rules_has_a_region_for_each_pair_of_classes(cli):
    text = cli("diff", "loans", "--with", "bayes", "--with", "flat=bayes:smoothing=500").stdout
    assert "a model without rules cannot be compared" in text
    assert "by else" not in text
    answer_pairs = re.findall(r"gets these answers.*\n +bayes: +(\w+).*\n +flat: +(\w+)", text)
    assert 0 < len(answer_pairs) == len(set(answer_pairs))
