"""Delimited text with varying encodings, delimiters and layouts gives the same table or a positioned error."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.readers.files import read_table
from kbl.readers.table_input import LARGE_FILE_BYTES
from kbl.readers.text import decode_text
from kbl.support.errors import KblError

HEADER = ["outlook", "city", "temp", "joined", "play"]
ROWS = [
    ["sunny", "Zürich", "21.5", "2021-03-04", "no"],
    ["rain", "Málaga", "-3.25", "2020-11-23", "yes"],
    ["overcast", "Genève", "18", "2019-01-15", "yes"],
    ["sunny", "Zürich", "?", "2021-07-30", "no"],
]
KINDS = ["nominal", "nominal", "number", "date", "nominal"]


def format_csv(rows, delimiter=",", end="\n"):
    return "".join(delimiter.join(row) + end for row in rows)


def map_cells(transform, rows):
    return [[transform(cell) for cell in row] for row in rows]


def sum_column(rows, column):
    return sum(float(row[column]) for row in rows[1:] if row[column] != "?")


SERIALIZERS = {
    "clean": format_csv,
    "BOM": lambda rows: format_csv(rows).encode("utf-8-sig"),
    "UTF-16": lambda rows: format_csv(rows, "\t", "\r\n").encode("utf-16"),
    "UTF-16 big-endian": lambda rows: ("\ufeff" + format_csv(rows)).encode("utf-16-be"),
    "UTF-16 without a BOM": lambda rows: format_csv(rows).encode("utf-16-le"),
    "Windows-1252": lambda rows: format_csv(rows).encode("cp1252"),
    "CRLF": lambda rows: format_csv(rows, end="\r\n"),
    "CR": lambda rows: format_csv(rows, end="\r"),
    "no final line ending": lambda rows: format_csv(rows).rstrip(),
    "decimal commas": lambda rows: format_csv(map_cells(lambda cell: cell.replace(".", ","), rows), ";"),
    "quoted decimal commas": lambda rows: format_csv(map_cells(lambda cell: f'"{cell.replace(".", ",")}"', rows)),
    "pipes": lambda rows: format_csv(rows, "|"),
    "Markdown": lambda rows: format_csv([["", *row, ""] for row in [rows[0], [":---"] * 5, *rows[1:]]], "|"),
    "title": lambda rows: "Weather; week 3\n\n" + format_csv(rows),
    "title with a comma": lambda rows: "Weather, week 3\r\n\r\n" + format_csv(rows, end="\r\n"),
    "padded title": lambda rows: "Weather,,,,\nExported,2024-01-01,by Ann,,\n,,,,\n" + format_csv(rows),
    "sep line": lambda rows: "sep=;\n" + format_csv(rows, ";"),
    "empty rows": lambda rows: format_csv([*rows[:2], [], [""] * 5, *rows[2:], [" "] * 5, []]),
    "empty columns": lambda rows: format_csv([["", *row[:2], "", *row[2:], ""] for row in rows]),
    "delimiter after the data only": lambda rows: format_csv([rows[0], *([*row, ""] for row in rows[1:])]),
    "spaces": lambda rows: format_csv(map_cells(lambda cell: f" {cell}\xa0 ", rows)),
    "spaces before quotes": lambda rows: format_csv(map_cells(lambda cell: f'"{cell}"', rows), ", "),
    "one late quote after a space": lambda rows: format_csv([*rows[:-1], [*rows[-1][:-1], ' "no"']]),
    "repeated header": lambda rows: format_csv([*rows[:3], rows[0], *rows[3:]]),
    "totals": lambda rows: format_csv([*rows, ["Total", "", str(sum_column(rows, 2)), "", ""]]),
    "uppercase and decomposed spellings": lambda rows: format_csv(
        [*rows[:-1], ["SUNNY", "Zu\u0308rich", *rows[-1][2:]]]
    ),
    "NA": lambda rows: format_csv(map_cells(lambda cell: cell.replace("?", "NA"), rows)),
}


@pytest.mark.parametrize("repeat_count", [2, LARGE_FILE_BYTES // 100], ids=["small", "large"])
@pytest.mark.parametrize("variant", SERIALIZERS)
def test_file_variant_gives_the_same_columns(write_file, load_columns, variant, repeat_count):
    rows = ROWS * repeat_count
    expected = [(kind, [None if cell == "?" else cell for cell in column]) for kind, column in zip(KINDS, zip(*rows))]
    assert load_columns(write_file(SERIALIZERS[variant]([HEADER, *rows]))) == dict(zip(HEADER, expected))


def test_gbk_is_detected_with_a_note(cli, write_file, load_columns):
    path = write_file("天气,温度,出门\n晴天,30,是\n下雨,12,否\n".encode("gbk"))
    assert load_columns(path)["天气"] == ("nominal", ["晴天", "下雨"])
    assert "GBK" in cli("check", path).stderr


@pytest.mark.parametrize("value", ["+", "-+-", "\x1b[1m", "%$#@", "é", "晴"])
def test_encoding_of_a_short_file_is_detected(write_file, load_columns, value):
    assert load_columns(write_file(f"n,t\n1,{value}\n"))["t"][1] == [value]


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S"]) | st.sampled_from("a,\n €é晴"), max_size=30))
def test_valid_utf8_is_decoded_as_utf8(text):
    assert decode_text(text.encode(), "file")[0] == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_kbl_file_supports_the_same_encodings_and_line_endings(write_file, load_columns, encoding, end):
    text = "attribute city: {Zürich, Genève}\nexamples {\n city, play\n Genève, no\n Zürich, yes\n}\n"
    assert load_columns(write_file(text.replace("\n", end).encode(encoding), "a.kbl"))["city"][1] == [
        "Genève",
        "Zürich",
    ]


def test_column_case_and_order_do_not_change_the_rules(write_file):
    declarations = write_file("attribute a, b: {x, y}\nattribute play: {no, yes}\ntarget play\n", "a.kbl")
    clean = write_file("a,b,play\nx,x,no\ny,y,yes\n")
    other = write_file("PLAY,B,A\nno,x,x\nyes,y,y\n", "other.csv")
    assert kbl.load(declarations, other).learn("id3") == kbl.load(declarations, clean).learn("id3")


def make_large_csv(*last_rows, delimiter=",", decimal_mark="."):
    rows = [[f"{n}{decimal_mark}5", str(n * 7), "ab"[n % 2]] for n in range(LARGE_FILE_BYTES // 10)]
    return format_csv([["x", "n", "c"], *rows, *last_rows], delimiter)


def test_large_rectangular_file_is_parsed_by_arrow(write_file, load_columns):
    last_rows = [[" 1,25 ", "NA", "a"], ["", "", ""], ["?", "?", ""]]
    path = write_file(make_large_csv(*last_rows, delimiter=";", decimal_mark=","))
    assert [column.is_parsed_from_text for column in read_table(path).columns] == [
        True,
        True,
        False,
    ]  # set only by Arrow's path
    actual = load_columns(path)
    assert actual["x"][1][-3:] == ["29999.5", "1.25", None]
    assert (actual["n"][0], actual["n"][1][-2:]) == ("integer", [None, None])


@pytest.mark.parametrize(
    ("last_row", "message"),
    [
        (["1.5", "many", "a"], "table.csv:30004: error: 'many' in row 30001 of column 'n' is not a number"),
        (["inf", "1", "a"], "table.csv:30004: error: 'inf' in row 30001 of column 'x' is not a number"),
        (["1.5", "007", "a"], "table.csv:30004: note: '007' in row 30001 of column 'n' is a code"),
    ],
)
def test_invalid_cell_at_the_end_of_a_large_file_reports_its_line(write_file, get_problem_messages, last_row, message):
    assert message in get_problem_messages(write_file(make_large_csv([], ["", "", ""], last_row)))


@pytest.mark.parametrize("prefix", ["x,n,c\n1,2,a\n", make_large_csv()], ids=["small", "large"])
@pytest.mark.parametrize(
    ("lines", "message"),
    [('1,2,"a\n3,4,b\n', "a quote is never closed"), ("1,2\n", "has 2 cells"), ("1,2,a,b\n", "has 4 cells")],
)
def test_malformed_row_reports_its_line(write_file, prefix, lines, message):
    line_number = prefix.count("\n") + 1
    with pytest.raises(KblError, match=f"csv:{line_number}: .*{message}"):
        kbl.load(write_file(prefix + lines))


def test_overlong_first_row_is_not_the_header(write_file):
    with pytest.raises(KblError, match=r"row 1 has 3 cells(.|\n)*row 2 has 3 cells"):
        kbl.load(write_file("item,aisle\nnuts, salted,food\ntea, green,drink\nnail,tools\nsaw,tools\nawl,tools\n"))


def test_header_with_an_unnamed_index_column_is_found(write_file, load_columns):
    assert list(load_columns(write_file(",a,b\nr,x,p\ns,y,q\nt,z,r\n"))) == ["column1", "a", "b"]


def test_full_width_comma_is_rejected(write_file):
    with pytest.raises(KblError, match="csv:1: error: the full-width comma"):
        kbl.load(write_file("天气，出门\n晴，是\n"))


@pytest.mark.parametrize("content", [b"", b"\n \n", b",,\n,,\n"])
def test_empty_file_is_rejected(write_file, content):
    with pytest.raises(KblError, match="no examples"):
        kbl.load(write_file(content))


@pytest.mark.parametrize("delimiter", ";\t|")
def test_commas_in_names_and_numbers_are_not_delimiters(write_file, load_columns, delimiter):
    text = "mass, kg;size, m;class\n1,5;2,5;p\n3,5;1,25;q\n".replace(";", delimiter)
    assert load_columns(write_file(text)) == load_columns(
        write_file('"mass, kg","size, m",class\n1.5,2.5,p\n3.5,1.25,q\n', "clean.csv")
    )


@pytest.mark.parametrize(("size", "price"), [("0.5", "1.2"), ("0,5", "1200")])
def test_other_column_settles_the_decimal_mark_of_a_semicolon_file(write_file, load_columns, size, price):
    path = write_file(f"price;size;sold\n950;1;yes\n1.200;{size};no\n")
    assert load_columns(path)["price"][1] == ["950", price]


@pytest.mark.parametrize("row_count", [0, LARGE_FILE_BYTES // 8], ids=["small", "large"])
def test_ambiguous_point_in_a_semicolon_file_is_rejected(write_file, row_count):
    rows = "".join(f"{row};yes\n" for row in range(row_count))
    with pytest.raises(KblError, match=r"csv:3: error: '1\.200' .* could be decimal or separate thousands"):
        kbl.load(write_file(f"price;sold\n950;yes\n1.200;no\n{rows}"))


@pytest.mark.parametrize("row_count", [2, LARGE_FILE_BYTES // 8], ids=["small", "large"])
@pytest.mark.parametrize(
    ("name", "header", "row_format"), [("t.csv", "x,y\n", "{},a\n"), ("t.jsonl", "", '{{"x": {}, "y": "a"}}\n')]
)
@pytest.mark.parametrize(
    ("last_cells", "kind"),
    [
        (["0.10000000000000000001", "0.10000000000000000002"], "nominal"),
        (["-12.00000000000000001", "-12.00000000000000002"], "nominal"),
        (["0.10000000000000000001", "0.100000000000000000010"], "number"),
    ],
)
def test_distinct_long_fractions_are_not_merged(write_file, row_count, name, header, row_format, last_cells, kind):
    cells = [*(f"{index}.5" for index in range(row_count)), *last_cells, *last_cells]
    path = write_file(header + "".join(map(row_format.format, cells)), name)
    assert kbl.load(path).knowledge.attributes["x"].kind == kind
