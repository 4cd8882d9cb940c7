"""The verbs `predict` and `init`, which read a table and write a file derived from it."""

import csv
import io
import json

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

import kbl
from kbl.readers.table_input import LARGE_FILE_BYTES

RULES = """
attribute n: number
attribute c: {no, yes}
rules r for c {
  [n > 5] -> yes (yes: 3, no: 1)
  [n < 2] -> no (no: 2)
  else -> no (no: 1, yes: 1)
}
"""
CASES = 'note,n,c\n" a, ""b""",7.50,yes\n=1+1,1e0,yes\n007,,no\n-3,3,\n'


@pytest.fixture
def predict(cli, write_file):
    """A function that runs `kbl predict` with the source text `rules` on the CSV text `cases`."""

    def run_predict(*options, rules=RULES, cases=CASES):
        return cli("predict", write_file(rules, "r.kbl"), "--on", write_file(cases, "cases.csv"), *options)

    return run_predict


def test_output_preserves_cell_text_and_adds_class_rule_and_confidence(predict):
    assert predict().stdout == (
        "note,n,c,predicted,rule,confidence\n"
        '" a, ""b""",7.50,yes,yes,1,0.75\n'
        "'=1+1,1e0,yes,no,2,1\n"
        "007,,no,no,else,0.5\n"
        "-3,3,,no,else,0.5\n"
    )


def test_large_table_preserves_cell_text(predict):
    rows = [f"{index}.50,x" for index in range(LARGE_FILE_BYTES // 8)]
    output_lines = predict(cases="\n".join(["n,note", *rows])).stdout.splitlines()
    assert [line.rsplit(",", 3)[0] for line in output_lines[1:]] == rows


def test_labelled_rows_are_scored(predict):
    result = predict("--json")
    output = json.loads(result.stdout)
    assert output["accuracy"] == pytest.approx(2 / 3)
    assert [(row["class"], row["rule"]) for row in output["predictions"]] == [
        ("yes", 1),
        ("no", 2),
        ("no", None),
        ("no", None),
    ]
    assert "accuracy 66.67% (2 right of 3 with a label)" in result.stderr
    assert json.loads(predict("--json", cases="n\n1\n").stdout)["accuracy"] is None


def test_uncovered_row_has_empty_cells_unless_matching_is_flexible(predict):
    partial_inputs = {"rules": RULES.replace("else -> no (no: 1, yes: 1)", ""), "cases": "n\n4.9\n"}
    assert predict(**partial_inputs).stdout.splitlines()[1] == "4.9,,,"
    assert predict("--match", "flexible", **partial_inputs).stdout.splitlines()[1] == "4.9,yes,nearest,"


def test_payoffs_add_action_column(predict):
    result = predict(rules=RULES + "payoffs {\naction, yes, no\ngo, 10, -5\nstay, 0, 0\n}")
    assert [row["action"] for row in csv.DictReader(io.StringIO(result.stdout))] == ["go", "stay", "go", "go"]
    assert "mean payoff 1.66667" in result.stderr


def test_added_column_is_renamed_on_name_collision(predict):
    assert predict(cases="n,Rule\n9,x\n").stdout == "n,Rule,predicted,rule_2,confidence\n9,x,yes,1,0.75\n"


@pytest.mark.parametrize("text", ["=A1", " =A1", "+A1*2", "-2+3", "@SUM(A1)", "-cmd|x!y"])
def test_formula_is_escaped_in_cells_and_headers(predict, tmp_path, text):
    cases = f'n,"{text.strip()}"\n1,"{text}"\n'
    header, row = csv.reader(io.StringIO(predict(cases=cases).stdout))
    assert (header[1], row[1]) == (f"'{text.strip()}", f"'{text}")
    predict("--output", "out.xlsx", cases=cases)
    cell = openpyxl.load_workbook(tmp_path / "out.xlsx").active["B2"]
    assert (cell.value, cell.data_type) == (text, "s")


@pytest.mark.parametrize("text", ["+", "-", "-1e-5", "-ve", "@ann", "A-"])
def test_signs_and_numbers_are_not_escaped(predict, text):
    assert predict(cases=f"n,t\n1,{text}\n").stdout.splitlines()[1].startswith(f"1,{text},")


@pytest.mark.parametrize("suffix", ["csv", "tsv", "xlsx", "parquet", "jsonl"])
def test_every_output_format_round_trips_and_can_be_overwritten(predict, tmp_path, load_columns, suffix):
    path = tmp_path / f"out.{suffix}"
    assert predict("--output", path).stdout == ""
    first_bytes = path.read_bytes()
    columns = load_columns(path, target="c")
    assert columns["note"][1][2] == "007"
    assert [cell and float(cell) for cell in columns["n"][1]] == [7.5, 1, None, 3]
    assert (columns["predicted"][1], columns["confidence"][1]) == (
        ["yes", "no", "no", "no"],
        ["0.75", "1", "0.5", "0.5"],
    )
    assert (predict("--output", path).exit_code, path.read_bytes()) == (0, first_bytes)


def test_parquet_columns_keep_their_types(cli, write_file, tmp_path):
    table = pa.table(
        {"n": pa.array([7, None], pa.int8()), "at": pa.array([1, 2], pa.timestamp("ms")), "zip": ["1", "2"]}
    )
    parquet.write_table(table, tmp_path / "in.parquet")
    cli("predict", write_file(RULES, "r.kbl"), "--on", "in.parquet", "--output", "out.parquet")
    assert parquet.read_table(tmp_path / "out.parquet").select(table.column_names) == table


@pytest.mark.parametrize(
    ("name", "content", "expected_message"),
    [
        ("cases.csv", CASES, "one of the sources"),
        ("out.csv", "n,predicted,mine\n1,no,keep\n", "not an unedited table"),
        ("out.csv", "n,c\n1,no\n", "not an unedited table"),
        ("out.parquet", "not Parquet", "not an unedited table"),
    ],
)
def test_overwriting_source_or_foreign_file_requires_force(predict, write_file, name, content, expected_message):
    path = write_file(content, name)
    result = predict("--output", path)
    assert result.exit_code == 2
    assert expected_message in result.stderr
    assert path.read_text() == content
    assert predict("--output", path, "--force").exit_code == 0
    assert b"predicted" in path.read_bytes()


def test_overwriting_workbook_with_extra_sheet_requires_force(predict, tmp_path):
    predict("--output", "out.xlsx")
    workbook = openpyxl.load_workbook(tmp_path / "out.xlsx")
    workbook.create_sheet("notes")
    workbook.save(tmp_path / "out.xlsx")
    assert "not an unedited table" in predict("--output", "out.xlsx").stderr


def test_sheet_options_select_sheet_of_cases(cli, write_file, tmp_path):
    workbook = openpyxl.Workbook()
    for name, rows in {"old": [["n", "c"], [1, "no"]], "new": [["n"], [9]]}.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(tmp_path / "b.xlsx")
    command = "predict", write_file(RULES, "r.kbl"), "--on", "b.xlsx"
    assert cli(*command, "--sheet", "new").stdout.endswith("\n9,yes,1,0.75\n")
    assert cli(*command, "b.xlsx", "--sheet", "old", "--on-sheet", "new").stdout.endswith("\n9,yes,1,0.75\n")


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_partitioned_table_is_written_and_scored_as_one_table(cli, write_file, load_columns, tmp_path, suffix):
    (tmp_path / "parts").mkdir()
    write_file("n,c\n7.5,yes\n1,yes\n", "parts/a.csv")
    parquet.write_table(pa.table({"c": ["no", None], "n": [3, 9]}), tmp_path / "parts" / "b.parquet")
    command = "predict", write_file(RULES, "r.kbl"), "--on"
    result = cli(*command, "parts", "--output", f"out.{suffix}")
    assert "r on 4 rows, accuracy 66.67% (2 right of 3 with a label)" in result.stderr
    columns = load_columns(f"out.{suffix}", target="c")
    assert (columns["n"][1], columns["predicted"][1]) == (["7.5", "1", "3", "9"], ["yes", "no", "no", "yes"])
    assert len(json.loads(cli(*command, "parts/*", "--json").stdout)["predictions"]) == 4
    assert "one of the sources" in cli(*command, "parts", "--output", "parts/a.csv").stderr


def test_error_in_later_partition_leaves_previous_output_intact(cli, write_file, tmp_path):
    command = "predict", write_file(RULES, "r.kbl"), "--on", "p*.csv", "--output", "out.csv"
    write_file("n\n7\n", "p1.csv")
    cli(*command)
    write_file("n\nmany\n", "p2.csv")
    assert "p2.csv:2: error: 'many'" in cli(*command).stderr
    assert (tmp_path / "out.csv").read_text() == "n,predicted,rule,confidence\n7,yes,1,0.75\n"


def test_cases_are_read_from_standard_input(cli, write_file):
    assert cli("predict", write_file(RULES, "r.kbl"), "--on", "-", input="N\n9\n").stdout.endswith("9,yes,1,0.75\n")


def summarize_knowledge(knowledge):
    columns = {
        name: (column.attribute.kind, column.format_cells().tolist())
        for name, column in knowledge.table.columns.items()
    }
    return columns, knowledge.roles, knowledge.feature_attributes


def test_init_declarations_match_inferred_types_of_published_tables(cli, data, tmp_path):
    (tmp_path / "sub").mkdir()
    for table in sorted((data / "formats").glob("*/*")):
        assert cli("init", table, "--output", "sub/t.kbl", "--force").exit_code == 0
        assert summarize_knowledge(kbl.load("sub/t.kbl").knowledge) == summarize_knowledge(kbl.load(table).knowledge), (
            table
        )


def test_init_references_table_and_its_commented_suggestions_load(cli, write_file):
    write_file(
        "id,sky,a b,n,c\n" + "".join(f"x{row},Sunny,{row % 3},{row % 4},{row % 2}\n" for row in range(12)),
        "my data.csv",
    )
    text = cli("init", "my data.csv").stdout
    assert 'examples from "my data.csv"' in text
    for prefix in ("attribute id", "  attribute", "  special"):
        text = text.replace(f"\n# {prefix}", f"\n{prefix}")
    feature_names = [attribute.name for attribute in kbl.loads(text).knowledge.feature_attributes]
    assert feature_names == ["id", "sky", "a b", "n", "special", "ratio"]


def test_init_does_not_overwrite_existing_file(cli, write_file):
    existing_file = write_file("# my notes\n", "t.kbl")
    assert cli("init", write_file("a,c\nx,y\n"), "--output", existing_file).exit_code == 2
    assert existing_file.read_text() == "# my notes\n"


@pytest.mark.parametrize("last_row", ["sum,9,", "Total,,"])
def test_last_row_resembling_totals_is_predicted(predict, last_row):
    assert predict(cases=f"step,n,c\nmax,1,\nmin,2,\n{last_row}\n").stdout.splitlines()[-1].startswith(last_row)


@pytest.mark.parametrize("row_count", [3, LARGE_FILE_BYTES // 10], ids=["small", "large"])
def test_totals_row_is_passed_through_as_a_case_of_unknown_values(predict, row_count):
    rows = "".join(f"{index},{index}.5,no\n" for index in range(row_count))
    totals_row = f"Total,{row_count**2 / 2},"
    result = predict(rules=f"attribute step: integer\n{RULES}", cases=f"step,n,c\n{rows}{totals_row}\n")
    assert result.stdout.splitlines()[row_count + 1 :] == [f"{totals_row},no,else,0.5"]
    assert "is not a number" not in result.stderr


def test_zero_and_one_match_a_domain_of_boolean_spellings(predict):
    rules = "attribute b: {t, f, ...}\nattribute c: {no, yes}\nrules r for c {\n[b = t] -> yes\n[b = f] -> no\n}\n"
    lines = predict(rules=rules, cases="b\n1\n0\n").stdout.splitlines()
    assert [line.split(",")[:3] for line in lines[1:]] == [["1", "yes", "1"], ["0", "no", "2"]]


def test_numeric_looking_codes_stay_text_in_typed_format(predict, tmp_path):
    path = tmp_path / "out.jsonl"
    predict("--output", path, cases="zip,phone,n\n007,+4420,1\n")
    assert list(json.loads(path.read_text()).values())[:3] == ["007", "+4420", 1]
