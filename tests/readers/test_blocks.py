"""Table blocks: marks, quoting, error positions and round trips."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.model.attributes import Roles
from kbl.model.columns import ANY, NOT_APPLICABLE, UNKNOWN
from kbl.readers.blocks import align_block, write_block
from kbl.readers.examples import assemble_examples
from kbl.readers.frames import read_frame
from kbl.readers.raw import RawTable, make_open_domain
from kbl.support.errors import KblError, Position

SPECIAL_TEXTS = [
    "?",
    "*",
    "n/a",
    "NA",
    "}",
    " a ",
    "",
    '"',
    "a,b",
    "a\n}\nb",
    "\r",
    "# x",
    "x # y",
    "a;b",
    'e"x"',
    "\\n",
    "Sunny",
    "sunny",
    "，",
]
TEXTS = st.sampled_from(SPECIAL_TEXTS) | st.text(max_size=5)


def load_block(text):
    return kbl.loads(f"examples {{\n{text}\n}}\n").knowledge


def test_marks_are_distinguished_in_nominal_and_numeric_columns():
    table = load_block('a, n, c\n?, , x\n*, *, x\nn/a, n/a, x\n"*", 1, x').table
    for name in ("a", "n"):
        first_rows = [table[name].get_mark_mask(mark).tolist().index(True) for mark in (UNKNOWN, ANY, NOT_APPLICABLE)]
        assert first_rows == [0, 1, 2]
    assert table["a"].format_cell(3) == "*"


def test_marks_keys_and_weights_round_trip():
    text = "key id\nweights w\nexamples {\n  id,  a,   n,   c, w\n  007, *,   n/a, x, 0.5\n  bob, n/a, 1.5, ?, 2\n}\n"
    assert text[text.index("examples") :] in kbl.loads(text).text()


@given(st.lists(TEXTS, min_size=1, max_size=3, unique=True), st.data())
def test_arbitrary_text_round_trips(names, data):
    columns = {name: data.draw(st.lists(st.none() | TEXTS, min_size=3, max_size=3)) for name in names}
    raw_columns = [
        replace(column, declared_attribute=make_open_domain(column.name, column.texts or ()))
        for column in read_frame(columns).columns
    ]
    original = assemble_examples([RawTable(raw_columns, Position("frame"))], {}, Roles()).table
    declarations = "".join(f"{column.attribute}\n" for column in original.columns.values())
    table = kbl.loads(f"{declarations}examples {{\n{write_block(original, Roles())}\n}}").knowledge.table
    assert {name: column.format_cells().tolist() for name, column in table.columns.items()} == columns


def test_alignment_preserves_cells_and_comments():
    text = ' # why\nname,c\n\n# first, the odd one\n"a, b" ,x\n晴,y\n'
    expected = '  # why\n  name,   c\n\n  # first, the odd one\n  "a, b", x\n  晴,     y\n'
    assert align_block(text) == align_block(expected) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a, c\n1, x\n2, x\n3, x\n  oops, x", r":6:3: error: 'oops' in row 4 .*\n *oops, x\n *\^{4}"),
        ('a, c\n1, "x', ":3:4: error: this cell's quotes do not pair up"),
        ("a, c\n1", ":3:1: error: row 1 has 1 cell"),
        ("a, c\n1，x", ":3:2: error: the full-width comma"),
        ("a，c\n1，x", ":2:2: error: the full-width comma"),
        ("a, a\n1, x", "two columns are named 'a'"),
    ],
)
def test_block_error_reports_its_position(text, message):
    with pytest.raises(KblError, match=message):
        load_block(text)


@pytest.mark.parametrize(
    ("rows", "message"),
    [("go, 1, much", "'much' .* is not a number"), ("go, 1, ?", "not an amount"), ("go, 1, 2\ngo, 3, 4", "new action")],
)
def test_payoffs_require_numbers_and_distinct_actions(rows, message):
    with pytest.raises(KblError, match=message):
        kbl.loads(f"payoffs {{\naction, yes, no\n{rows}\n}}")


@pytest.mark.parametrize("delimiter", [";", "\t"])
def test_semicolon_or_tab_delimited_header_is_rejected(delimiter):
    with pytest.raises(KblError, match=r"2:1: error: semicolons and tabs do not separate"):
        kbl.loads("examples {\nsky|play\nrain|no\n}".replace("|", delimiter))
    assert list(kbl.loads('examples {\n"sky;play"\nrain\n}').knowledge.attributes) == ["sky;play"]


@pytest.mark.parametrize("row", ["rain, no  # cold", "rain, no #cold", "rain, no\t# cold, wet", "rain, # cold"])
def test_inline_comment_is_an_error(row):
    with pytest.raises(KblError, match=r"3:7: error: the # in .* could start a comment"):
        kbl.loads(f"examples {{\nsky, play\n{row}\n}}")


def test_hash_in_a_quoted_cell_or_before_a_digit_is_part_of_the_value():
    text = kbl.loads('examples {\nsky, play\nflat #5, "no # 2"\n}').text()
    assert kbl.loads(text).knowledge.attributes["play"].values == ("no # 2",)


@pytest.mark.parametrize("domain", ["integer 0..100", "number 1..100"])
def test_out_of_range_percentage_has_a_hint(domain):
    with pytest.raises(KblError, match=r"'25%' in row 1 .*; 7% is 0.07"):
        kbl.loads(f"attribute rate: {domain}\nexamples {{\nrate, play\n25%, no\n}}")
