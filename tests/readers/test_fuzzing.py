"""A mutated file gives a table or a KblError. For a longer run: pytest --hypothesis-profile long."""

import io
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbl.model.attributes import Roles
from kbl.output.tables import encode_csv
from kbl.readers import table_input
from kbl.readers.blocks import align_block, read_block, read_payoffs, write_block
from kbl.readers.examples import assemble_examples, conform_cases
from kbl.readers.facts import parse_fact_table
from kbl.readers.files import read_table
from kbl.readers.formats import _arrow_csv
from kbl.support.errors import KblError, Position

CSV = 'a,n,d,c\n"x, y",1.5,2021-03-04,yes\nSunny,?,4 Mar 2021,no\nsunny,2,13/01/2020,no\n'
SEEDS = {
    "t.csv": CSV,
    "t.jsonl": '{"a": "x", "n": 1.5, "c": true}\n{"a": null, "n": 2, "c": [1]}\n',
    "t.arff": "@relation r\n@attribute a {x,'y z'}\n@attribute n real\n@attribute d date yyyy-MM\n"
    "@data\nx,1,2021-03,{2}\n{1 2}",
    "t.names": "yes, no.\na: x, y.\nn: continuous.\nk: ignore.\n",
    "t.data": "x, 1, k, yes.\ny, ?, k, no | note\n",
    "t.tab": "a\tn\tc\nx y\\ z\tc\td\nw\t\tclass\nx\t1\tyes\n",
}
FRAGMENTS = [
    *",;\t\n\r\"'\\{}[]%@#|:.?*-e0 \0，²",
    *("1e999", "9" * 5000, "007", "NA", "\ufeff", "\\ud800", "@data", "Total", "1,234", "01/02/2024", "[" * 2000),
]


REPLACED_LENGTHS = [0, 0, 1, 3, 40]  # 0 is an insertion
MIN_ACCEPTED_FRACTION = 0.1
BINARY_FILE_NAMES = ["t.parquet", "t.xlsx"]


@st.composite
def mutate_bytes(draw, seed):
    content = bytearray(seed)
    for _ in range(draw(st.integers(1, 5))):
        start = draw(st.integers(0, len(content)))
        fragment = draw(st.sampled_from(FRAGMENTS).map(str.encode) | st.binary(max_size=2))
        content[start : start + draw(st.sampled_from(REPLACED_LENGTHS))] = fragment
    return bytes(content)


@st.composite
def overwrite_byte(draw, seed):
    """Replace a letter or digit. Unlike `mutate_bytes`, this preserves punctuation and the offsets in a binary file."""
    content = bytearray(seed)
    index = draw(st.sampled_from([index for index, byte in enumerate(seed) if chr(byte).isalnum()]))
    content[index] = draw(st.sampled_from(b"019eZ "))
    return bytes(content)


@cache
def get_seed(name):
    if name in SEEDS:
        return SEEDS[name].encode()
    frame = pd.read_csv(io.StringIO(CSV))
    buffer = io.BytesIO()
    if name == "t.parquet":
        frame.to_parquet(buffer)
    else:
        frame.to_excel(buffer, engine="xlsxwriter")
    return buffer.getvalue()


def check_consumers(raw_table):
    """Pass `raw_table` to every function that consumes one."""
    examples = assemble_examples([raw_table, raw_table], {}, Roles())
    assert len(examples.table) == 2 * len(raw_table) == 2 * len(parse_fact_table(raw_table))
    assert all(map(str, examples.problems))
    assert all(encode_csv([raw_table]))
    write_block(examples.table, examples.roles)
    with suppress(KblError):  # invalid cells are errors here
        conform_cases(raw_table, examples.attributes, examples.roles, examples.attributes)


@pytest.mark.parametrize("name", [*SEEDS, *BINARY_FILE_NAMES])
def test_mutated_file_gives_a_table_or_a_kbl_error(tmp_path, name):
    for companion_name in ("t.names", "t.data"):
        (tmp_path / companion_name).write_bytes(get_seed(companion_name))
    accepted = []

    @given(mutate_bytes(get_seed(name)) | overwrite_byte(get_seed(name)))
    def read_mutated_file(content):
        (tmp_path / name).write_bytes(content)
        try:
            raw_table = read_table(tmp_path / name)
        except KblError:
            accepted.append(False)
        else:
            check_consumers(raw_table)
            accepted.append(True)

    read_mutated_file()
    assert np.mean(accepted) >= MIN_ACCEPTED_FRACTION


@given(mutate_bytes(CSV.encode()))
def test_mutated_block_gives_a_table_or_a_kbl_error(content):
    text = content.decode(errors="replace")
    with suppress(KblError):
        assert align_block(align_block(text)) == align_block(text)
        raw_table = read_block(text, Position("a.kbl", 1, text=text))
        check_consumers(raw_table)
        read_payoffs(raw_table)


def get_outcome(path):
    """Return the columns and problems of a file, or its error message."""
    try:
        examples = assemble_examples([read_table(path)], {}, Roles())
    except KblError as error:
        return str(error)
    columns = {
        name: (column.attribute, column.format_cells().tolist()) for name, column in examples.table.columns.items()
    }
    return columns, list(map(str, examples.problems))


@pytest.mark.parametrize(
    ("name", "prefix", "suffix"),
    [
        ("t.csv", "a,x,n\n" + "".join(f"p,{n}.5,{3 * n}\n" for n in range(70)), 'q,1.5,2\n"r, s",3,4\nq,,5\n'),
        ("t.jsonl", '{"a": "p", "x": 0.5, "b": false}\n' * 100, '{"a": "q", "x": 1}\n{"x": 2.5, "b": true}\n'),
    ],
    ids=["csv", "jsonl"],
)
@given(st.data())
def test_arrow_and_the_standard_library_give_the_same_outcome(tmp_path, name, prefix, suffix, data):
    mutated_suffix = data.draw(mutate_bytes(suffix.encode()) | overwrite_byte(suffix.encode())).decode(errors="ignore")
    path = tmp_path / name
    path.write_bytes((prefix + mutated_suffix).encode())
    expected = get_outcome(path)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table_input, "LARGE_FILE_BYTES", len(prefix))
        patch.setattr(_arrow_csv, "_SCAN_BLOCK_BYTES", 100)  # so that rows cross block boundaries
        actual = get_outcome(path)
    is_only_arrow_lenient = name == "t.jsonl" and isinstance(expected, str) and not isinstance(actual, str)
    assert actual == expected or is_only_arrow_lenient  # Arrow accepts an object that spans lines
