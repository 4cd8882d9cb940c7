"""New rows are parsed as the training rows were, by a learned, a saved and an exported model alike."""

import csv
import io
import json
import warnings

import pandas as pd
import pytest

import kbl
from kbl.model.attributes import Roles
from kbl.readers.examples import conform_cases
from kbl.readers.files import read_table
from kbl.readers.frames import read_frame
from kbl.support.errors import KblError


def format_csv(cells, delimiter=","):
    """Return a table whose column `x` has `cells`, with the class `low` in its first half and `high` in its second."""
    output = io.StringIO()
    rows = [(cell, "low" if 2 * row < len(cells) else "high") for row, cell in enumerate(cells)]
    csv.writer(output, delimiter=delimiter).writerows([("x", "y"), *rows])
    return output.getvalue()


@pytest.fixture(params=["learned", "kbl", "json"])
def parse_cases(request, write_file):
    """A function that learns from training cells, and returns the values that the model reads for new cells."""

    def learn_and_parse(training_cells, new_cells, declarations=""):
        workbench = kbl.load(write_file(declarations, "schema.kbl"), write_file(format_csv(training_cells * 2)))
        result = workbench.learn("id3")
        attributes = {"x": workbench.knowledge.attributes["x"]}
        if request.param == "kbl":
            attributes = kbl.loads(str(attributes["x"])).knowledge.attributes
        elif request.param == "json":
            document = {**result.to_dict(), "rules": []}
            document["attributes"] = [attributes["x"].to_dict(), result.target.to_dict()]
            attributes = kbl.load(write_file(json.dumps(document), "model.json")).knowledge.attributes
        if isinstance(new_cells, list):
            raw_table = read_table(write_file(format_csv(new_cells), "new.csv"))
        else:
            raw_table = read_frame({"x": new_cells})
        with warnings.catch_warnings(action="ignore"):
            return conform_cases(raw_table, attributes, Roles(), ["x"])["x"].format_cells().tolist()

    return learn_and_parse


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "expected"),
    [
        (["02134", "94110"], ["2134", "2134.0", "501"], ["02134", "02134", "00501"]),
        (["02134", "94110"], (2134, 94110.0), ["02134", "94110"]),
        (["007", "0042"], (7, 42), ["007", "0042"]),
        (["1.10", "2.0", "beta", "rc", "dev"], (1.1, 2), ["1.10", "2.0"]),
        (["clerk", "cook"], ("Clerk", " COOK ", "?", "ｃｏｏｋ", "cook."), ["clerk", "cook", None, "cook", "cook"]),
        (["yes", "no"], (True, False), ["yes", "no"]),
        (["1.200,50", "3,25"], ["2.500"], ["2500"]),
        (["1.200,50", "3,25"], ["2.500", "7,50"], ["2500", "7.5"]),
        (["1.5", "3.25"], ["7,50"], ["7.5"]),
        (["2%", "9%"], ["7%", "0", "?"], ["0.07", "0", None]),
        (["$2,000", "$5"], ["$1,500", "7"], ["1500", "7"]),
        (["31/01/2024", "01/02/2024"], ["03/04/2024"], ["2024-04-03"]),
        (["01/31/2024", "01/02/2024"], ("03/04/2024",), ["2024-03-04"]),
        (["8:05", "23:10"], ["08:05", "1:30 PM"], ["08:05", "13:30"]),
        (["40 days", "2 days"], ["P3D", "1h30m", "-1 days +23:00:00"], ["3d", "1h30m", "-1h"]),
        (["2024-03-04T09:15+01:00", "2024-03-05T09:15Z"], ["4 Mar 2024 10:00 -0230"], ["2024-03-04T12:30"]),
    ],
)
def test_new_cells_are_parsed_as_the_training_cells_were(parse_cases, training_cells, new_cells, expected):
    assert parse_cases(training_cells, new_cells) == expected


@pytest.mark.parametrize(
    ("training_cells", "new_cells", "message"),
    [
        (["2%", "9%"], ["3%", "2"], "new.csv:3: error: '2' in row 2 of column 'x' has no % sign"),
        (["2%", "9%"], (2,), "'2' in row 1 of column 'x' has no % sign"),
        (["2", "9"], ["7%"], "is a percentage"),
        (["$2", "$9"], ["¥7"], r"is in ¥, but the column is in \$"),
        (["2", "9"], ["$7", "¥7"], r"is in ¥, but the column is in \$"),
        (["1.5", "3.25"], ["2.500", "7,50", "8,25"], "'2.500' in row 1 of column 'x' is ambiguous"),
        (["2024-01-31", "2024-02-01"], ["31/01/2024", "03/04/2024"], r"row 2 .* day or the month.*\(order: dmy\)"),
        (["31/01/2024", "01/02/2024"], ["01/31/2024"], "is not a date in the order dmy"),
        (["2024-01-31", "2024-02-01"], ["14-Mar-62"], r"two-digit year.*\(first_year: 1950\)"),
        (["2024-03-04T09:15Z", "2024-03-05T09:15Z"], ["2024-03-04 09:15"], "has no UTC offset"),
        (["2024-03-04 09:15", "2024-03-05 09:15"], ["2024-03-04T09:15Z"], "has a UTC offset"),
        (["40d", "2d"], ["40"], "is not a duration"),
        (["007", "0042"], ["7"], "could be '007' without its leading zeros"),
        (["007", "7"], (7,), "could be '007' or '7'"),
    ],
)
def test_ambiguous_new_cell_is_an_error(parse_cases, training_cells, new_cells, message):
    with pytest.raises(KblError, match=message):
        parse_cases(training_cells, new_cells)


def test_first_year_gives_the_century(parse_cases):
    declaration = "attribute x: date (first_year: 1930)"
    assert parse_cases(["25/03/55", "14-Mar-62"], ["01/02/29", "01/02/30"], declaration) == ["2029-02-01", "1930-02-01"]


def test_long_file_of_plain_numerals_is_parsed_in_the_format_of_the_model(write_file):
    attributes = kbl.loads("attribute x: number (decimal: comma)").knowledge.attributes
    path = write_file("x,z\n" + "".join(f"{1 + row % 900}.{row % 997:03},a\n" for row in range(200_000)))
    assert conform_cases(read_table(path), attributes, Roles(), ["x"])["x"].data[:2].tolist() == [1000, 2001]


@pytest.mark.parametrize("is_saved", [False, True])
def test_unseen_value_is_reported_with_the_nearest_known_one(write_file, cli, tmp_path, is_saved):
    source = write_file(format_csv(["Policy Holder"] * 6 + ["Third Party", "Other"] * 3))
    workbench = kbl.load(source)
    workbench.learn("aq")
    if is_saved:
        cli("learn", source, "--save", tmp_path / "model.kbl")
        workbench = kbl.load(tmp_path / "model.kbl")
    with pytest.warns(kbl.KblWarning, match=r"'Policyholder' in row 2 .* nearest known value is 'Policy Holder'"):
        workbench.predict(on=pd.DataFrame({"x": ["Other", "Policyholder"]}))
    with warnings.catch_warnings(action="error"):
        workbench.predict(on=pd.DataFrame({"x": ["Other", "Third Party", "Policy Holder"]}))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("attribute x: number (decimals: comma)", "did you mean 'decimal'"),
        ("attribute x: number (order: dmy)", "order applies to date and timestamp, not to number"),
        ("attribute x: date (order: ymd)", "order must be dmy or mdy"),
        ("attribute x: date (order: dmy)\nattribute x: date (order: mdy)", "has the cell format"),
    ],
)
def test_invalid_cell_format_is_an_error(text, message):
    with pytest.raises(KblError, match=message):
        kbl.loads(text)


@pytest.mark.parametrize("declarations", ["", "attribute at: date\nattribute n, share, cost: number\n", "ignore sky\n"])
def test_saving_keeps_every_cell_as_it_was_written(declarations):
    rows = [
        ["at", "cost", "n", "share", "sky", "wait", "y"],
        ["2024-03-04 09:15", "€5", "12345678901234567890", "7%", "Sunny", "90 min", "a"],
        ["2024-03-05 23:10", "€1.10", "1", "NA", "sunny", "2h", "b"],
    ]
    text = declarations + "examples {\n" + "".join(", ".join(row) + "\n" for row in rows) + "}\n"
    saved_text = kbl.loads(text).text()
    saved_lines = saved_text.partition("examples {\n")[2].splitlines()[: len(rows)]
    assert [[cell.strip() for cell in line.split(",")] for line in saved_lines] == rows
    assert kbl.loads(saved_text).knowledge.table == kbl.loads(text).knowledge.table


def test_sources_with_different_formats_are_saved_with_the_same_values(write_file, load_columns):
    sources = [write_file(format_csv(["1,5", "2,25"], ";")), write_file(format_csv(["1.200", "2.5"]), "second.csv")]
    saved_path = write_file(kbl.load(*sources).text(), "saved.kbl")
    assert load_columns(saved_path)["x"] == load_columns(*sources)["x"] == ("number", ["1.5", "2.25", "1.2", "2.5"])


def test_decimal_mark_of_another_source_settles_an_ambiguous_cell(write_file, load_columns):
    sources = [write_file(format_csv(["1,250", "3"])), write_file(format_csv(["1,5", "2"]), "second.csv")]
    assert load_columns(*sources)["x"] == ("number", ["1.25", "3", "1.5", "2"])
