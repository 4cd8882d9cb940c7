"""The kinds and roles that are inferred for columns that resemble identifiers, codes, dates or typos."""

import pytest

import kbl
from kbl.support.errors import KblError


@pytest.fixture
def load_table(write_file):
    """A function that writes the given columns to a CSV file and returns its knowledge base."""

    def load_csv(columns):
        rows = [columns, *zip(*columns.values(), strict=True)]
        return kbl.load(write_file("".join(",".join(map(str, row)) + "\n" for row in rows))).knowledge

    return load_csv


def make_classes(row_count):
    return ["ab"[row % 2] for row in range(row_count)]


@pytest.mark.parametrize(
    ("cells", "kind", "expected"),
    [
        (["00", "08", "22"], "integer", ["0", "8", "22"]),
        (["01", "1", "2"], "nominal", None),
        (["10.11.12", "10.11.13", "10.11.12"], "nominal", None),
        (["-9007199254740992", "-9007199254740993"], "nominal", None),
        (["1234567890123456789.1", "1234567890123456789.2"], "nominal", None),
        (["0", "1", "2", "3+"] * 3, "nominal", None),
        ([*map(str, range(20)), "V57", "E909", "V10"] * 2, "nominal", None),
        (["8:05", "08:05", "23:10:01.5"], "time", ["08:05", "08:05", "23:10:01.5"]),
        (["1:30", "36:15"], "duration", ["1h30m", "1d12h15m"]),
        (["20s", "30s"], "nominal", None),
        (["1.5", "？"], "number", ["1.5", None]),
        (["high", "high.", "ｈｉｇｈ", "<=50K", "<=50K."], "nominal", ["high"] * 3 + ["<=50K"] * 2),
    ],
)
def test_column_is_kept_with_its_kind(load_table, cells, kind, expected):
    knowledge = load_table({"x": cells, "y": make_classes(len(cells))})
    assert (knowledge.attributes["x"].kind, knowledge.table["x"].format_cells().tolist()) == (kind, expected or cells)
    assert not knowledge.excluded_columns


def test_timestamps_keep_their_time_and_never_merge(load_table):
    cells = ["2024-03-04T09:15", "2024-03-04T09:15:00.000001"]
    assert load_table({"x": cells, "y": "ab"}).table["x"].format_cells().tolist() == cells
    cells = ["2024-03-04T09:15:00.000000001", "2024-03-04T09:15:00.000000002"]
    assert load_table({"x": cells, "y": "ab"}).table["x"].format_cells().tolist() == cells


def test_declared_numbers_that_would_merge_are_an_error():
    with pytest.raises(KblError, match="differ by less than a 64-bit float"):
        kbl.loads("attribute x: number\nexamples {\nx, y\n9007199254740992, a\n9007199254740993, b\n}")


@pytest.mark.parametrize("numbers", [range(14), [1, 2, 3, 4, 5, 6, 7] * 2])
def test_damaged_cells_among_numbers_are_errors(load_table, numbers):
    with pytest.raises(KblError, match="'5-' in row 15 of column 'x' is not a number"):
        load_table({"x": [*numbers, "5-", "7-"], "y": make_classes(16)})


def test_declared_boolean_accepts_other_languages():
    knowledge = kbl.loads("attribute x: boolean\nexamples {\nx, y\n是, a\n否, b\n？, a\nNein, b\n}").knowledge
    assert knowledge.table["x"].format_cells().tolist() == ["true", "false", None, "false"]


def test_spellings_that_separate_the_classes_are_not_merged(load_table):
    knowledge = load_table({"x": ["CAT", "Cat", "cat"] * 2 + ["Dog", "dog", "dog"], "y": "abcabcaaa"})
    assert knowledge.attributes["x"].values == ("CAT", "Cat", "cat", "dog")


@pytest.mark.parametrize("name", ["", "Unnamed: 0", "index", "__index_level_0__"])
@pytest.mark.parametrize("index", [[0, 2, 3, 8, 9, 11], [9, 2, 11, 0, 3, 8], [0, 1, 2, 0, 1, 2]])
def test_saved_frame_index_is_excluded(load_table, name, index):
    knowledge = load_table({name: index, "tint": ["red", "blue"] * 3, "ok": "yyynnn"})
    assert [attribute.name for attribute in knowledge.feature_attributes] == ["tint"]


def test_consecutive_integers_are_excluded_only_as_row_numbers(load_table):
    classes = "a" * 6 + "b" * 6
    assert "patient_id" in load_table({"patient_id": range(1, 13), "y": classes}).excluded_columns
    assert "day" in load_table({"day": range(1, 13), "y": make_classes(12)}).excluded_columns
    assert not load_table({"age": range(20, 32), "y": classes}).excluded_columns
    assert not load_table({"dose": [3, 1, 2, 6, 5, 4, 9, 8, 7, 12, 10, 11], "y": classes}).excluded_columns
    with pytest.raises(KblError, match=r"'dose' counts up with the rows .* attribute dose: integer"):
        load_table({"dose": range(1, 13), "y": classes})


def test_run_numbers_are_excluded_beside_a_numeric_target(load_table):
    targets = [row / 7 for row in range(12)]
    assert "Run" in load_table({"Run": range(1, 13), "y": targets}).excluded_columns
    assert not load_table({"day": range(1, 13), "y": targets}).excluded_columns


def test_distinct_measurements_are_an_error_unless_ignored(write_file):
    path = write_file("mass,tint,y\n" + "".join(f"{7 * row} kg,red,{'ab'[row % 2]}\n" for row in range(12)))
    with pytest.raises(KblError, match=r"'mass' holds numbers with a unit .* '0 kg'"):
        kbl.load(path)
    assert [attribute.name for attribute in kbl.load(path, ignore=["mass"]).knowledge.feature_attributes] == ["tint"]


def test_distinct_texts_of_a_price_list_are_inputs(load_table):
    parts = [f"part{number}" for number in range(10)]
    assert not load_table({"make": ["audi", "volvo"] * 5, "part": parts, "price": range(5, 105, 10)}).excluded_columns


def test_column_renamed_between_sources_is_an_error(write_file):
    sources = [write_file("age,y\n1,a\n"), write_file("years,y\n2,b\n", "second.csv")]
    with pytest.raises(KblError, match="has no column 'age', but has 'years'"):
        kbl.load(*sources)
    assert len(kbl.load(write_file("attribute age, years: integer", "schema.kbl"), *sources).knowledge.table) == 2


def test_facts_are_typed_as_examples_are(write_file):
    write_file("who,rate,at,age\nann,7%,8:05,9\nbob,1.5%,23:10,\n", "rates.csv")
    workbench = kbl.load(write_file('facts rate from "rates.csv"', "rates.kbl"))
    assert list(workbench.query("rate(W, R, T, A), A > 8")) == [{"W": "ann", "R": 0.07, "T": "08:05", "A": 9}]


def test_read_options_apply_to_table_files(write_file):
    write_file("1,2\nmiasto,y\nŁódź,a\n".encode("cp1250"), "towns.csv")
    knowledge = kbl.load(write_file('examples from "towns.csv" encoding cp1250 header 2', "towns.kbl")).knowledge
    assert knowledge.attributes["miasto"].values == ("Łódź",)
