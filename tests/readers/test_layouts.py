"""Headers, dialects, encodings, compression and directories give the right table, or an error that names the cause."""

import bz2
import gzip
import json
import lzma
import zipfile
from compression import zstd

import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import kbl
from kbl.readers.files import read_table
from kbl.readers.options import ReadOptions
from kbl.readers.table_input import LARGE_FILE_BYTES
from kbl.support.errors import KblError

RULES = "attribute a: {x, z, ...}\nattribute y: {p, q}\nrules r for y {\n [a = x] -> p\n else -> q\n}\n"
NEW_CASES = ReadOptions(is_new_cases=True)


def read_rows(path, *options):
    table = read_table(path, *options)
    return [table.column_names, *([column.get_text(row) for column in table.columns] for row in range(len(table)))]


def get_classes(result):
    assert result.exit_code == 0, result.stderr
    return [row["class"] for row in json.loads(result.stdout)["predictions"]]


@pytest.mark.parametrize(
    "text",
    [
        "red,big,y\nblue,small,n\nred,small,y\n",
        "y,y,n\nn,y,y\ny,n,n\nn,n,y\n",
        "5.1,3.5,setosa\n4.9,3,setosa\n",
        "ann,31,yes\nbob,45,no\ncy,27,no\n",
        "2021-03-04,open\n2021-03-09,shut\n2021-04-01,shut\n",
        "red,y\nblue,n\nred,y\nblue,n\nred,y\n",
    ],
)
def test_table_without_a_header_needs_the_option(write_file, cli, text):
    path = write_file(text)
    result = cli("learn", path)
    assert result.exit_code == 2
    assert "--header none" in result.stderr
    for header in ("none", "0"):
        assert json.loads(cli("check", path, "--header", header, "--json").stdout)["examples"] == text.count("\n")


@pytest.mark.parametrize(
    "text",
    [
        "a,y\nx,y\nz,n\n",
        "country,2019,2020\nfr,1.5,2.5\nde,3.5,4\n",
        "0,1,2,label\n5,1,7,p\n6,2,8,q\n",
        "colour,size,ok\nred,big,ok\nred,big,no\nblue,big,no\n",
        "sunny,age\nsunny,3\nrain,4\n",
    ],
)
def test_header_that_resembles_its_cells_is_kept(write_file, text):
    assert read_table(write_file(text)).column_names == text.split("\n")[0].split(",")


def test_header_option_names_a_row_of_a_file_or_a_sheet(write_file, tmp_path, load_columns):
    rows = [[2024, 7], [None, None], ["a", "y"], [1, "p"], [2, "q"]]
    pd.DataFrame(rows).to_excel(tmp_path / "t.xlsx", header=False, index=False)
    for path in (tmp_path / "t.xlsx", write_file("2024,7\n\na,y\n1,p\n2,q\n")):
        assert load_columns(path, header=3) == {"a": ("integer", ["1", "2"]), "y": ("nominal", ["p", "q"])}
        with pytest.raises(KblError, match="header= names row 2, which has no cells"):
            kbl.load(path, header=2)


@pytest.mark.parametrize("options", [{"header": -1}, {"header": True}, {"encoding": "klingon"}, {"encoding": "hex"}])
def test_invalid_read_option_is_rejected(write_file, options):
    with pytest.raises(KblError, match=f"{next(iter(options))}="):
        kbl.load(write_file("a,y\nx,p\n"), **options)


def test_model_from_a_headerless_table_hints_at_the_option(write_file, cli):
    path = write_file("x,p\nz,q\n")
    rules = write_file(cli("learn", path, "--header", "none", "--with", "id3").stdout, "r.kbl")
    assert "--header none" in cli("predict", rules, "--on", path).stderr
    assert get_classes(cli("predict", rules, "--on", path, "--header", "none", "--json")) == ["p", "q"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kg ok\n1.5 y\n2.5 n\n", [["kg", "ok"], ["1.5", "y"], ["2.5", "n"]]),
        ("Title\n\n  kg    ok \n 1,5    y\n12,5    n\n", [["kg", "ok"], ["1,5", "y"], ["12,5", "n"]]),
        ('a y\n"x z" p\nz q\n', [["a", "y"], ["x z", "p"], ["z", "q"]]),
        ("city\nnew york\nsan jose\n", [["city"], ["new york"], ["san jose"]]),
        ('"kg","ok"\n"1",1.5,"y"\n"2",2,"n"\n', [["column1", "kg", "ok"], ["1", "1.5", "y"], ["2", "2", "n"]]),
        ('"a" "b"\n"r s" "x" "y"\n"t" "z" "n"\n', [["column1", "a", "b"], ["r s", "x", "y"], ["t", "z", "n"]]),
        ("'leaf size',ok\n'red, pale',n\n'it\\'s',y\n", [["leaf size", "ok"], ["red, pale", "n"], ["it's", "y"]]),
        ("a,y\n'tis,p\ndogs',q\n", [["a", "y"], ["'tis", "p"], ["dogs'", "q"]]),
        ("a,y\n'=1+1,p\n'-ve,q\n", [["a", "y"], ["=1+1", "p"], ["'-ve", "q"]]),
        (
            'n\tnote\ty\na\t"big one\tyes\nb\tok\tno\nc\tvery big"\tyes\n',
            [["n", "note", "y"], ["a", '"big one', "yes"], ["b", "ok", "no"], ["c", 'very big"', "yes"]],
        ),
        ('note\ty\n"Hi" she said\tp\n', [["note", "y"], ['"Hi" she said', "p"]]),
        ('n\tnote\ty\na\t"two\nlines"\tp\n', [["n", "note", "y"], ["a", "two\nlines", "p"]]),
        ('n,at,y\na,"1 Main St, Apt 4\nLeeds, UK",p\n', [["n", "at", "y"], ["a", "1 Main St, Apt 4\nLeeds, UK", "p"]]),
    ],
)
def test_dialect_is_detected(write_file, text, expected):
    assert read_rows(write_file(text)) == expected


@pytest.mark.parametrize("row_count", [0, LARGE_FILE_BYTES // 5], ids=["small", "large"])
@pytest.mark.parametrize("rows", ['a,"big,yes\nb,ok,no\nc,big",yes\n', 'a,"big,yes\nc,big",yes\n'])
def test_stray_quotes_that_join_rows_are_rejected(write_file, rows, row_count):
    with pytest.raises(KblError, match=f"csv:{row_count + 2}: error: a quote in column 'note' joins"):
        read_table(write_file("name,note,y\n" + "d,ok,no\n" * row_count + rows))


def test_known_column_name_is_not_split_at_spaces(write_file, cli):
    rules = write_file(RULES.replace(" a:", ' "full name":').replace("[a = x]", '["full name" = "Ann Lee"]'), "r.kbl")
    cases = write_file("full name\nAnn Lee\nBob Ray\n")
    assert get_classes(cli("predict", rules, "--on", cases, "--json")) == ["p", "q"]


@pytest.mark.parametrize(
    ("suffix", "compress"),
    [(".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress), (".zst", zstd.compress)],
)
@pytest.mark.parametrize(
    ("name", "text"), [("t.csv", "a,y\nx,p\n"), ("t.jsonl", '{"a": "x", "y": "p"}'), ("t", "a,y\nx,p")]
)
def test_compressed_file_is_read(write_file, load_columns, suffix, compress, name, text):
    content = compress(text.encode())
    assert load_columns(write_file(content, name + suffix)) == {"a": ("nominal", ["x"]), "y": ("nominal", ["p"])}
    with pytest.raises(KblError, match="cannot decompress"):
        kbl.load(write_file(content[:-3], name + suffix))


def test_zip_archive_must_hold_one_file(tmp_path):
    path = tmp_path / "t.csv.zip"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("t.csv", "a,y\nx,p\n")
    assert read_rows(path) == [["a", "y"], ["x", "p"]]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("u.csv", "")
    with pytest.raises(KblError, match="holds 2 files"):
        read_table(path)


@pytest.mark.parametrize(("encoding", "value"), [("windows-1250", "Łódź"), ("shift_jis", "東京"), ("gbk", "女")])
def test_named_encoding_is_used(write_file, load_columns, encoding, value):
    assert load_columns(write_file(f"a,y\n{value},p\n".encode(encoding)), encoding=encoding)["a"][1] == [value]


def test_undecodable_byte_reports_its_line(write_file):
    with pytest.raises(KblError, match="csv:3: error: the byte 0xE9 is not utf-8 text"):
        kbl.load(write_file(b"a,y\nx,p\ncaf\xe9,q\n"), encoding="utf-8")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
def test_encoding_is_detected_at_the_end_of_a_mapped_file(write_file, encoding):
    text = "a,y\n" + "a long value of a cell,p\n" * 200_000 + "Zürich,q\n"
    table = read_table(write_file(text.encode(encoding)))
    assert (table.column_names, table.columns[0].get_text(-1)) == (["a", "y"], "Zürich")


@pytest.mark.parametrize("domain", ["{是, 否, ...}", "{是, 否}"])
def test_unseen_value_under_a_guessed_encoding_is_rejected(write_file, cli, domain):
    rules = write_file(RULES.replace("{x, z, ...}", domain).replace("= x", "= 是"), "r.kbl")
    cases = write_file(("id,a\n" + "".join(f"{row},{'是否'[row % 2]}\n" for row in range(20))).encode("gbk"))
    result = cli("predict", rules, "--on", cases)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "--encoding gbk" in result.stderr
    for flag in ("--encoding", "--on-encoding"):
        assert get_classes(cli("predict", rules, "--on", cases, flag, "gbk", "--json")) == ["p", "q"] * 10


@pytest.mark.parametrize("encodings", [("utf-8", "cp1250"), ("cp1250", "utf-8"), ("cp1250", "cp1250")])
def test_shared_encoding_option_spares_the_side_that_is_utf8(write_file, cli, encodings):
    source, cases = (
        write_file("a,y\nKraków,p\nPlzeň,q\n".encode(encoding), f"{index}.csv")
        for index, encoding in enumerate(encodings)
    )
    result = cli("predict", source, "--with", "id3", "--on", cases, "--encoding", "cp1250", "--json")
    assert get_classes(result) == ["p", "q"]


def test_nul_character_reports_its_line(write_file):
    with pytest.raises(KblError, match=r"csv:3: error: .* NUL character"):
        kbl.load(write_file("a,y\nx,p\nz\0,q\n"), encoding="utf-8")


def test_known_value_under_a_guessed_encoding_is_answered(write_file, cli):
    rules = write_file(RULES.replace("x", "Zürich"), "r.kbl")
    cases = write_file("a,note\nZürich,café\nBern,\n".encode("cp1252"))
    assert get_classes(cli("predict", rules, "--on", cases, "--json")) == ["p", "q"]


def test_hint_for_the_sheets_of_new_cases_names_on_sheet(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        for name in ("Q1", "Q2"):
            pd.DataFrame({"a": ["x"]}).to_excel(writer, sheet_name=name, index=False)
    with pytest.raises(KblError, match="name one with on_sheet="):
        kbl.loads(RULES).predict(on=tmp_path / "t.xlsx")


@pytest.mark.parametrize("repeat_count", [1, LARGE_FILE_BYTES // 5], ids=["small", "large"])
def test_new_cases_keep_their_blank_rows(write_file, repeat_count):
    path = write_file("a,b\n" + ",\nx,1\n\n" * repeat_count)
    assert read_rows(path, NEW_CASES)[1:] == [[None, None], ["x", "1"]] * repeat_count
    path = write_file("a\n" + '\nxyz\n""\n' * repeat_count + "\n")
    assert read_rows(path, NEW_CASES)[1:] == [[None], ["xyz"], [None]] * repeat_count


def test_new_cases_keep_the_blank_rows_of_a_sheet(tmp_path):
    pd.DataFrame({"a": [None, "x", None, "z"]}).to_excel(tmp_path / "t.xlsx", index=False)
    assert read_rows(tmp_path / "t.xlsx", NEW_CASES) == [["a"], [None], ["x"], [None], ["z"]]


def test_directory_is_read_in_every_format_and_in_numeric_order(tmp_path, write_file, cli):
    directory = tmp_path / "cases"
    (directory / "more").mkdir(parents=True)
    (directory / "2.part").write_text("a\nx\n")
    (directory / "9.jsonl").write_text('{"a": "z"}')
    pd.DataFrame({"a": ["x"]}).to_excel(directory / "10.xlsx", index=False)
    (directory / "more/t.csv.gz").write_bytes(gzip.compress(b"a\nz\n"))
    for name in ("_SUCCESS", "README.md", "~$10.xlsx"):
        (directory / name).write_text("no table")
    arguments = ("predict", write_file(RULES, "r.kbl"), "--on", directory, "--json")
    assert get_classes(cli(*arguments)) == ["p", "q", "p", "q"]
    (directory / "t.feather").write_text("")
    assert "t.feather: error: kbl does not read .feather tables" in cli(*arguments).stderr


@pytest.mark.parametrize("pattern", ["", "*", "*/*/*.parquet", "**/*.parquet"])
def test_partition_columns_are_restored_in_their_order(tmp_path, load_columns, pattern):
    frame = pd.DataFrame({"x": [1.5, 2.5, 3.5], "site": ["a b", "c/d", None], "y": ["p", "q", "p"]})
    frame.to_parquet(tmp_path / "dataset", partition_cols=["site", "y"])
    columns = load_columns(str(tmp_path / "dataset" / pattern))
    assert list(columns) == ["x", "site", "y"]
    assert sorted(zip(*(cells for _, cells in columns.values()))) == [
        ("1.5", "a b", "p"),
        ("2.5", "c/d", "q"),
        ("3.5", None, "p"),
    ]


def test_partition_column_of_unknown_order_is_not_the_target(tmp_path, load_columns):
    parquet.write_to_dataset(pa.table({"year": [2020, 2021], "y": ["p", "q"]}), tmp_path / "dataset", ["year"])
    assert load_columns(tmp_path / "dataset") == {"year": ("integer", ["2020", "2021"]), "y": ("nominal", ["p", "q"])}
    assert kbl.load(tmp_path / "dataset", stream=True).knowledge.roles.target == "y"
