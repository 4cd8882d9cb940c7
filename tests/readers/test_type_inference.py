"""Type inference, merging of equivalent spellings, and exclusion of columns."""

import pytest

import kbl
from kbl.model.attributes import Roles
from kbl.readers.examples import assemble_examples, conform_cases
from kbl.readers.files import read_table
from kbl.readers.frames import read_frame
from kbl.support.errors import KblError


@pytest.fixture
def write_column(write_file):
    """A function that writes a CSV file whose column `x` has the given values, and returns its path."""

    def write_values(values, name="table.csv", delimiter=","):
        rows = "".join(f'"{value}"{delimiter}{"ab"[row % 2]}\n' for row, value in enumerate(values))
        return write_file(f"x{delimiter}class\n{rows}", name)

    return write_values


@pytest.mark.parametrize(
    ("texts", "kind", "expected"),
    [
        (["1", "2.0", "-3", "4e2"], "integer", ["1", "2", "-3", "400"]),
        ([".5", "−2.5", "(3.5)", "１２"], "number", ["0.5", "-2.5", "-3.5", "12"]),
        (["$1,200.50", "$7", "1'000", "12,34,567"], "number", ["1200.5", "7", "1000", "1234567"]),
        (["1.200,5", "3,25", "1 000"], "number", ["1200.5", "3.25", "1000"]),
        (["1", "NA", "None", "n/a", "NaN", "null", "-"], "integer", ["1", *[None] * 6]),
        (["007", "12", "0"], "nominal", ["007", "12", "0"]),
        (["9007199254740993", "9007199254740992"], "nominal", ["9007199254740993", "9007199254740992"]),
        (["True", "FALSE", "NA"], "boolean", ["true", "false", None]),
        (["+", "-", "*", "n/a"], "nominal", ["+", "-", "*", "n/a"]),
        (["1-2", "3-4"], "nominal", ["1-2", "3-4"]),
        (["Sunny", "sunny", "SUNNY", "sunny"], "nominal", ["sunny"] * 4),
        (["No", "no", "no", "New York", "NEW YORK"], "nominal", ["no", "no", "no", "New York", "New York"]),
        (["AA", "Aa", "aa", "AaBb", "aabb", "A", "a"], "nominal", ["AA", "Aa", "aa", "AaBb", "aabb", "A", "a"]),
        (["31/01/2024", "01/02/2024"], "date", ["2024-01-31", "2024-02-01"]),
        (["1/31/2024", "1/2/1999"], "date", ["2024-01-31", "1999-01-02"]),
    ],
)
def test_kind_is_inferred_from_the_cells(write_column, load_columns, texts, kind, expected):
    assert load_columns(write_column(texts))["x"] == (kind, expected)


@pytest.mark.parametrize(
    "text",
    [
        *("2021-03-04", "2021/3/4", "04.03.2021", "4 March 2021", "04-Mar-2021", "March 4th, 2021", "2021年3月4日"),
        *("Thu, 4 Mar 2021 23:10:00 GMT", "2021-03-04T23:10:00.5+01:00", "Mar 4, 2021 1:05 PM", "20210304"),
    ],
)
def test_common_date_formats_are_parsed(write_file, write_column, load_columns, text):
    assert load_columns(write_file("attribute x: date", "a.kbl"), write_column([text]))["x"] == ("date", ["2021-03-04"])


def test_ambiguous_day_and_month_is_reported(write_file, write_column, get_problem_messages):
    table = write_column(["01/01/2024", "01/02/2024"])
    message = "'01/02/2024' in row 2 of column 'x' could have the day or"
    assert f"warning: {message}" in get_problem_messages(table)
    assert f"error: {message}" in get_problem_messages(write_file("attribute x: date", "a.kbl"), table)


def test_ambiguous_comma_follows_the_delimiter_with_a_warning(write_column, load_columns, get_problem_messages):
    assert load_columns(write_column(["1,234", "5"], delimiter=";"))["x"][1] == ["1.234", "5"]
    assert "'1,234' in row 1 of column 'x' is read as 1234" in get_problem_messages(write_column(["1,234", "5"]))


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["1", "2", "warm", "4"], "csv:4: error: 'warm' in row 3 of column 'x' is not a number"),
        (["2", "4", "more"] * 9, "csv:4: warning: 'more' in row 3 of column 'x' is not a number"),
        (["1", "2", "3", "5"] * 20 + ["U", "U"], "warning: 'U' in row 81"),
        ([*range(40), "U", "U"], "error: 'U' in row 41"),
        (["0", "1"] * 99 + ["p", "q", "r"], "warning: 'p' in row 199"),
    ],
)
def test_non_numeric_cell_among_numbers_is_reported(write_column, get_problem_messages, texts, message):
    assert message in get_problem_messages(write_column(texts))


def test_merged_spellings_produce_a_note(write_column, get_problem_messages):
    assert "'SUNNY' as 'sunny'" in get_problem_messages(write_column(["sunny", "SUNNY", "sunny"]))


@pytest.mark.parametrize(
    ("domain", "texts", "expected"),
    [
        ("{M, F}", ["m", "F"], ["M", "F"]),
        ("{Polish, polish}", ["polish", "Polish"], ["polish", "Polish"]),
        ("{Ely, A, ...}", ["ELY", "a"], ["Ely", "a"]),
        ("{1, 2}", ["1.0", "NA"], ["1", None]),
        ("boolean", ["Yes", "0"], ["true", "false"]),
        ("number", ["007"], ["7"]),
    ],
)
def test_declared_domain_resolves_spellings(write_file, write_column, load_columns, domain, texts, expected):
    assert load_columns(write_file(f"attribute x: {domain}", "a.kbl"), write_column(texts))["x"][1] == expected


@pytest.mark.parametrize(
    ("domain", "texts", "message"),
    [
        ("{sunny, rain}", "suny", "'suny' in row 1 of column 'x' is not in its domain; did you mean 'sunny'?"),
        ("{pet: {cat, dog}}", "pet", "it is a group, so name one of cat, dog"),
        ("integer", "1.5", "is not an integer"),
        ("integer 0..120", "121", "is outside its domain, integer 0..120"),
        ("number", "1e999", "is not a finite number"),
        ("date", "2021-02-30", "is not a date"),
    ],
)
def test_cell_outside_its_domain_is_an_error(write_file, write_column, get_problem_messages, domain, texts, message):
    assert message in get_problem_messages(write_file(f"attribute x: {domain}", "a.kbl"), write_column([texts]))


def test_each_invalid_value_is_reported_once_with_a_count(write_file, get_problem_messages):
    table = write_file("a,b\n" + "x,p\ny,q\n" * 50)
    message = get_problem_messages(write_file("attribute a: {z}\nattribute b: number", "a.kbl"), table)
    assert message.count("error:") == 4
    assert message.count("98 more cells") == 2


@pytest.mark.parametrize(
    ("texts", "reason"),
    [
        ([f"id{n}" for n in range(10)], "an identifier"),
        ([f"id{n}" for n in range(9)], None),
        ([n + 100 for n in range(10)], "an identifier"),
        ([7 * n % 10 + 100 for n in range(10)], None),
        ([2 * n for n in range(10)], None),
        ([f"the customer rang about parcel {n // 2 * n}" for n in range(8)], "free text"),
        (["2021-03-04"] * 3, "dates"),
    ],
)
def test_identifiers_free_text_and_dates_are_excluded_unless_declared(write_file, write_column, texts, reason):
    table = write_column(texts)
    assert kbl.load(table).knowledge.excluded_columns.get("x") == reason
    assert not kbl.load(table, write_file("attribute x: {a, ...}", "a.kbl")).knowledge.excluded_columns
    assert not assemble_examples([read_table(table)], {}, Roles(), exclude_columns=False).excluded_columns


def test_sources_are_concatenated_by_column_name(write_file, load_columns, get_problem_messages):
    first = write_file("a,n,c\nx,1,yes\n")
    second = write_file("C,N\nYES,2.5\nyes,3\n", "second.csv")
    expected = {"a": ("nominal", ["x", None, None]), "n": ("number", ["1", "2.5", "3"]), "c": ("nominal", ["yes"] * 3)}
    assert load_columns(first, second) == expected
    assert "second.csv: warning: this table has no column 'a'" in get_problem_messages(first, second)


def test_closed_domains_of_two_files_must_agree(write_file, get_problem_messages):
    first, second = (
        write_file(f"@relation r\n@attribute a {{x, {value}}}\n@data\nx\n", f"{value}.arff") for value in "yz"
    )
    assert "the sources disagree on 'a': {x, y} and {x, z}" in get_problem_messages(first, second)


def test_duplicate_keys_and_invalid_weights_are_errors(write_file, get_problem_messages):
    message = get_problem_messages(write_file("id,w,c\n007,1,a\n7,-1,b\n007,,a\n"), key="id", weights="w")
    assert "'007' in row 3 of column 'id' names an earlier example too" in message
    assert "'-1' in row 2 of column 'w' is not a weight" in message
    assert "the cell in row 3 of column 'w' is not a weight" in message


def test_role_for_an_unknown_column_has_a_suggestion(write_column, get_problem_messages):
    assert "unknown column 'clas'; did you mean 'class'?" in get_problem_messages(write_column([1]), target="clas")
    with pytest.raises(KblError, match="2:8: error: unknown column 'pla'"):
        kbl.loads("attribute play: boolean\ntarget pla")


def test_inferred_integer_widens_to_number(write_file, write_column, load_columns):
    declaration_path = write_file(str(kbl.load(write_column([1, 2])).knowledge.attributes["x"]), "a.kbl")
    assert load_columns(declaration_path, write_column([1, 2]))["x"][0] == "integer"
    assert load_columns(declaration_path, write_column([1, 2.5]))["x"] == ("number", ["1", "2.5"])


def test_new_cases_may_extend_only_open_and_loose_domains():
    attributes = kbl.loads("attribute a: {x, ...}\nattribute n: integer ...\nattribute c: {p, q}").knowledge.attributes
    raw_table = read_frame({"n": [1.5], "a": ["new"], "c": ["r"]})
    table = conform_cases(raw_table, attributes, Roles(), ["a", "n"])
    assert (table["a"].format_cell(0), table["n"].format_cell(0), table["n"].attribute) == (
        "new",
        "1.5",
        attributes["n"],
    )
    with pytest.raises(KblError, match="'r' in row 1 of column 'c' is not in its domain"):
        conform_cases(raw_table, attributes, Roles(), ["c"])


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["7%", "0.5"], "'0.5' in row 2 of column 'x' has no % sign"),
        (["0.5", "7%"], "'0.5' in row 1 of column 'x' has no % sign"),
        (["$5", "6", "€5"], "'€5' in row 3 of column 'x' is in €, but the column is in $"),
        (["$500", "￥500"], "'￥500' in row 2 of column 'x' is in ¥"),
    ],
)
def test_mixed_units_are_an_error(write_column, get_problem_messages, texts, message):
    assert f"error: {message}" in get_problem_messages(write_column(texts))


@pytest.mark.parametrize("texts", [["7%", "0", "NA", "12.5 %"], ["$5", "6", "($7)"]])
def test_single_unit_produces_no_warning(write_column, get_problem_messages, texts):
    assert "warning" not in get_problem_messages(write_column(texts))


def test_percentages_are_parsed_as_fractions(write_column):
    table = kbl.load(write_column(["7%", "1.1 %", "100%", "(2.9%)", "1e1%", "５％"])).knowledge.table
    assert table["x"].data.tolist() == [0.07, 0.011, 1, -0.029, 0.1, 0.05]


def test_mixed_boolean_spellings_suggest_a_boolean_declaration(write_column, get_problem_messages):
    assert "declare it boolean" in get_problem_messages(write_column(["Y", "y", "Yes", "N"]))


def test_spreadsheet_error_cells_are_unknown(write_column):
    table = kbl.load(write_column(["1.5", "#DIV/0!", "#VALUE!", "#REF!", "2"])).knowledge.table
    assert table["x"].format_cells().tolist() == ["1.5", None, None, None, "2"]


def test_identifier_column_keeps_its_case_and_is_excluded(write_column):
    names = ["aBcDe", "AbCdE", *(f"id{n}" for n in range(1500))]
    knowledge = kbl.load(write_column(names)).knowledge
    assert knowledge.table["x"].format_cells().tolist() == names
    assert "x" in knowledge.excluded_columns
    assert kbl.load(write_column(names), key="x").knowledge.table.row_names == names


@pytest.mark.parametrize("duplicate_key", ["id7", " id7 "])
def test_duplicate_in_a_long_key_column_is_reported(write_column, get_problem_messages, duplicate_key):
    assert "row 1501 of column 'x' names an earlier" in get_problem_messages(
        write_column([*(f"id{n}" for n in range(1500)), duplicate_key]), key="x"
    )
