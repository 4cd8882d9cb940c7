"""`check` reports a column whose blank cells reveal the class."""

import pytest


def check_table(cli, tmp_path, format_cell, classes):
    rows = [f"{'ab'[row // 7 % 2]},{format_cell(row)},{classes[row % len(classes)]}" for row in range(120)]
    (tmp_path / "t.csv").write_text("\n".join(["x,closed,y", *rows]))
    return cli("check", "t.csv").stdout


@pytest.mark.parametrize("classes", [("bad", "ok", "ok"), ("bad", "paid", "current")])
@pytest.mark.parametrize("template", ["{}-03-04", "{}.5", "ref{}", "the case was closed in the year {}"])
def test_column_that_is_filled_for_one_class_is_reported(cli, tmp_path, template, classes):
    report = check_table(cli, tmp_path, lambda row: "" if row % 3 else template.format(1900 + row), classes)
    assert "'closed' gives the class away by being blank: it has a value exactly when the class is 'bad'" in report


def test_few_exceptions_are_counted(cli, tmp_path):
    report = check_table(cli, tmp_path, lambda row: "" if row % 3 or row < 6 else row, ("bad", "ok", "ok"))
    assert "except in 2 examples" in report


def test_blanks_in_every_class_are_not_reported(cli, tmp_path):
    assert "class away" not in check_table(cli, tmp_path, lambda row: "" if row % 4 else row, ("bad", "ok", "ok"))
