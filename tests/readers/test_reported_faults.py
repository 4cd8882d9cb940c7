"""Regression tests for bugs that users reported in similar tools, reproduced through the same interfaces."""

import csv
import io
import json
import os
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from kbl.estimators import AQClassifier, C45Classifier


@pytest.fixture
def run_ok(cli):
    """A function that runs a command and asserts that it succeeds."""

    def run_command(*arguments):
        result = cli(*arguments)
        assert result.exit_code == 0, result.stderr
        return result

    return run_command


@pytest.fixture
def run_json(run_ok):
    """A function that runs a command with `--json` and returns the parsed output."""
    return lambda *arguments: json.loads(run_ok(*arguments, "--json").stdout)


@pytest.fixture
def predict_with_printed_rules(run_ok, run_json, write_file):
    """A function that learns from a table, reloads the printed rules, and returns their classes for that table."""

    def predict_classes(table, learner):
        rules = write_file(run_ok("learn", table, "--with", learner).stdout, "rules.kbl")
        return [row["class"] for row in run_json("predict", rules, "--on", table)["predictions"]]

    return predict_classes


def make_csv(rows):
    """Return CSV text from `rows`, which are separated by slashes."""
    return rows.replace(" / ", "\n") + "\n"


def read_labels(path):
    return [row[-1] for row in csv.reader(io.StringIO(path.read_text("utf-8")))][1:]


def get_attribute_kinds(summary):
    return {attribute["name"]: attribute["kind"] for attribute in summary["attributes"]}


@pytest.mark.parametrize("learner", ["aq", "aq:exact=true"])
@pytest.mark.parametrize(
    "rows",
    [
        "drift,state / -6.5e3,bad / -2e-07,ok / 3e-08,ok / 4E+02,bad",
        "tiny,state / 1e-300,bad / 2e-300,ok / 1.5e300,bad",
        "meter,side / 7000000.01,left / 7000000.02,right",
        "meter,side / 0.1,left / 0.10000000000000002,right",
    ],
)
def test_printed_thresholds_separate_any_two_numbers(write_file, run_json, predict_with_printed_rules, rows, learner):
    table = write_file(make_csv(rows))
    assert next(iter(get_attribute_kinds(run_json("check", table)).values())) == "number"
    assert predict_with_printed_rules(table, learner) == read_labels(table)


@pytest.mark.parametrize("copy_count", [1, 20_000])
def test_na_and_none_are_values_in_nominal_columns_and_unknown_in_numeric_columns(write_file, run_json, copy_count):
    summary = run_json(
        "check", write_file("market,age,plan\n" + make_csv("NA,NA,basic / None,None,trial / ,31,plus") * copy_count)
    )
    market, age, _ = summary["attributes"]
    assert (market["values"], age["kind"], summary["unknown"]) == (["NA", "None"], "integer", 3 * copy_count)


def test_commas_and_quotes_round_trip_through_print_reload_and_export(write_file, run_ok, predict_with_printed_rules):
    table = write_file(make_csv('item,aisle / "nuts, salted",food / "9"" nail",tools'))
    items = {"nuts, salted": "food", '9" nail': "tools"}
    assert predict_with_printed_rules(table, "id3") == list(items.values())
    module = {}
    exec(run_ok("export", "rules.kbl", "--to", "python").stdout, module)
    assert [module["predict"]({"item": item}) for item in items] == list(items.values())
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute("create table examples (item)")
        database.executemany("insert into examples values (?)", [[item] for item in items])
        assert {
            row[0]: row[1] for row in database.execute(run_ok("export", "rules.kbl", "--to", "sql").stdout)
        } == items


def test_column_names_with_special_characters_stay_distinct(write_file, run_json, predict_with_printed_rules):
    names = ["lid=on", "2nd try", "if", "mass (g)", "mass-g"]
    rows = [",".join([*("y" if column == row else "n" for column in range(5)), f"c{row}"]) for row in range(6)]
    table = write_file(make_csv(" / ".join([",".join([*names, "class"]), *rows])))
    assert list(get_attribute_kinds(run_json("check", table))) == [*names, "class"]
    assert predict_with_printed_rules(table, "id3") == read_labels(table)


@pytest.mark.parametrize("header", ["a,a,c", "a, a ,c", 'a,"a",c'])
def test_duplicate_column_names_are_rejected(write_file, cli, header):
    result = cli("learn", write_file(f"{header}\n1,2,x\n"))
    assert result.exit_code == 2
    assert "two columns are named 'a'" in result.stderr


@pytest.mark.parametrize(
    ("no", "yes", "classes"), [("0", "1", "0 1"), ("0.0", "1.0", "0 1"), ("False", "True", "false true")]
)
def test_numeric_and_boolean_labels_are_classes(write_file, predict_with_printed_rules, no, yes, classes):
    assert predict_with_printed_rules(write_file(make_csv(f"a,c / x,{no} / y,{yes}")), "id3") == classes.split()


@pytest.mark.parametrize("estimator", [AQClassifier, C45Classifier])
@pytest.mark.parametrize("label_type", [int, bool, float, str])
def test_estimators_preserve_label_type(estimator, label_type):
    features = np.arange(20.0).reshape(-1, 1)
    labels = (np.arange(20) // 10).astype(label_type)
    predicted = estimator().fit(features, labels).predict(features)
    assert [(type(label), label) for label in predicted.tolist()] == [(label_type, label) for label in labels.tolist()]


@pytest.mark.parametrize("label_template", ["{}.5", "{}07", "order-{}", "2021-03-{:02}"])
def test_non_categorical_target_is_rejected_with_hint_except_by_rote(write_file, cli, run_json, run_ok, label_template):
    rows = (f"{row * row},{'ab'[row % 2]},{label_template.format(row)}\n" for row in range(1, 13))
    table = write_file("n,colour,last\n" + "".join(rows))
    result = cli("learn", table, "--with", "aq")
    assert result.exit_code == 2
    assert "--target" in result.stderr.splitlines()[-1]
    assert "colour" in result.stderr.splitlines()[-1]
    assert run_json("check", table)["examples"] == 12
    run_ok("learn", table, "--with", "rote")


@pytest.mark.parametrize("rows", ["x,no / y,yes / x, / y,?", "x,0 / y,1 / x,NA / y,"])
@pytest.mark.parametrize("learner", ["aq", "c45", "rote"])
def test_unlabelled_rows_are_excluded_and_counted(write_file, run_ok, rows, learner):
    result = run_ok("learn", write_file(make_csv("a,c / " + rows)), "--with", learner, "--json")
    [rules] = json.loads(result.stdout)["results"]
    assert len(rules["attributes"][-1]["values"]) == 2
    class_counts = [rules["default_counts"], *(rule["counts"] for rule in rules["rules"])]
    assert sum(sum(counts.values()) for counts in class_counts) == 2
    assert any("2 rows without a class" in note for note in rules["notes"])


RULES = """
attribute code: {007, 7, Sunny, ...}
attribute n: integer ...
attribute c: {a, b, c, d, e}
attribute big: boolean
key id
big(E) :- n(E, N), N > 100.
rules r for c {
  [big = true] -> e
  [code = 007] -> a
  [code in {7, Sunny}] -> b
  [n > 5] -> c
  else -> d
}
"""
EXPECTED_CLASSES = {
    "p,007,1": "a",
    "q,7,1": "b",
    "r,SUNNY,": "b",
    "s,new,5.5": "c",
    "t,NA,NA": "d",
    "u,,": "d",
    "p,007,101": "e",
}


def test_prediction_is_independent_of_other_rows_and_column_order(write_file, run_json):
    def predict_rows(rows, column_order=(0, 1, 2)):
        lines = (",".join(line.split(",")[index] for index in column_order) for line in ["id,code,n", *rows])
        output = run_json("predict", write_file(RULES, "r.kbl"), "--on", write_file("\n".join(lines)))
        return [row["class"] for row in output["predictions"]]

    assert [predict_rows([row])[0] for row in EXPECTED_CLASSES] == list(EXPECTED_CLASSES.values())
    assert (
        predict_rows([*EXPECTED_CLASSES, *EXPECTED_CLASSES][::-1], column_order=(2, 0, 1))
        == [*EXPECTED_CLASSES.values()][::-1] * 2
    )


def test_output_preserves_leading_zeros(write_file, run_ok):
    output = run_ok("predict", write_file(RULES, "r.kbl"), "--on", write_file("id,code,n\n01,007,002\n")).stdout
    assert output.splitlines()[1].startswith("01,007,002,a,2")


def test_missing_tested_column_is_rejected(write_file, cli):
    result = cli("predict", write_file(RULES, "r.kbl"), "--on", write_file("id,cod,n\np,7,1\n"))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "no column 'code', which the rules need; did you mean 'cod'?" in result.stderr


@pytest.mark.parametrize("rows", ["a,n,c / x,1,yes", "a,n,c / x,1,yes / y,2,yes"])
@pytest.mark.parametrize("learner", ["aq", "id3", "c45", "cart"])
def test_single_class_or_single_row_is_learned_drawn_and_exported(
    write_file, run_ok, predict_with_printed_rules, tmp_path, rows, learner
):
    table = write_file(make_csv(rows))
    assert predict_with_printed_rules(table, learner) == read_labels(table)
    run_ok("draw", table, "--with", learner, "--output", "picture.svg")
    assert "yes" in (tmp_path / "picture.svg").read_text("utf-8")
    for export_format in ("sql", "python", "prolog", "json", "csv", "graphml"):
        assert "yes" in run_ok("export", "rules.kbl", "--to", export_format).stdout


@pytest.mark.parametrize("verb", ["learn", "compare"])
def test_header_only_table_is_rejected(write_file, cli, verb):
    result = cli(verb, write_file("a,b,c\n"))
    assert result.exit_code == 2
    assert "no examples" in result.stderr


def test_output_is_independent_of_hash_seed_locale_and_thread_count(write_file):
    rng = np.random.default_rng(0)
    words = ["Zürich", "ZÜRICH", "晴", "rain", "Rain", "?"]
    rows = (f"{rng.choice(words)},{rng.choice(words)},{row % 7}.5,{rng.choice(['是', 'no'])}\n" for row in range(60))
    table = str(write_file("é,b,n,c\n" + "".join(rows)))
    commands = [
        ["init"],
        ["check"],
        ["learn", "--with", "aq", "--with", "c45"],
        ["predict", "--with", "id3", "--on", table],
    ]
    script = "import json, sys; from kbl.app.cli import main\nfor sys.argv[1:] in json.loads(sys.argv[1]):\n"
    script += "    try: main()\n    except SystemExit as error: assert not error.code"

    def capture_output(**environment):
        arguments = [sys.executable, "-c", script, json.dumps([[*command, table] for command in commands])]
        process = subprocess.run(arguments, env=os.environ | environment, capture_output=True, check=True)
        return process.stdout, process.stderr

    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    first_output = capture_output(PYTHONHASHSEED="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1", **ascii_locale)
    assert first_output == capture_output(
        PYTHONHASHSEED="2", OMP_NUM_THREADS="4", NUMBA_NUM_THREADS="4", LC_ALL="C.UTF-8"
    )
    assert "晴".encode() in first_output[0]
