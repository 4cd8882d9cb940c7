"""`network` blocks and BIF files: their errors, and their round trips."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import kbl
from kbl.support.diagnostics import KblWarning

DECLARATIONS = "attribute a, b, c: {x, y}\nattribute age: number\n"
CROP = """network farm { property "author = nobody; really"; }
variable rain { type discrete [ 2 ] { dry, wet }; }
variable heat { type discrete [ 3 ] { cold, mild, hot }; property position = (1, 2); }
variable crop { type discrete [ 2 ] { poor, good }; }
probability ( rain ) { table 0.7, 0.3; }  // a comment
probability ( heat ) { table 0.333, 0.333, 0.333; }
probability ( crop | rain, heat ) {
ROWS
}
"""
CROP_ROWS = [
    "(dry, cold) 0.6, 0.4;",
    "(dry, mild) 0.5, 0.5;",
    "(dry, hot) 0.9, 0.1;",
    "(wet, cold) 0.5, 0.5;",
    "(wet, mild) 0.1, 0.9;",
    "(wet, hot) 0.2, 0.8;",
]
AWKWARD = r"""
attribute "table 1": {"a, b", "a; b", a_b, variable, "<5", "好", "}"}
attribute defaulted, variable: boolean
attribute Defaulted: boolean
attribute at: time
network "my variables" {
  variable "table 1": "a, b", "a; b", a_b, variable, "<5", 好, "}"
    0.1, 0.1, 0.1, 0.2, 0.2, 0.29999, 1e-05
  variable at: <=08:30, >08:30
    0.25, 0.75
  variable defaulted given at: true, false
    <=08:30 -> 0.1, 0.9
    >08:30  -> 0.4, 0.6
  variable variable: true, false
    0.6, 0.4
  variable Defaulted: true, false
    0.2, 0.8
}
"""


@pytest.fixture
def load_bif(tmp_path):
    def write_and_load(text):
        (tmp_path / "farm.bif").write_text(text)
        return kbl.load(tmp_path / "farm.bif")

    return write_and_load


def make_crop(rows=CROP_ROWS):
    return CROP.replace("ROWS", "\n".join(rows))


@pytest.mark.parametrize(
    ("body", "position", "message"),
    [
        ("variable a given c\nvariable b given a\nvariable c given b", "6:18", "cycle: a -> b -> c -> a"),
        ("variable a given a", "4:18", "cycle: a -> a"),
        ("require a -> b\nrequire b -> a", "5:9", "cycle"),
        ("variable a given b: x, y\nx -> 0.5, 0.5", "4:10", "a has no row for b = y"),
        ("variable a given b: x, y\nx -> 1, 0\nx -> 1, 0", "6:1", "a has a second row for b = x"),
        ("variable a: x, y\n0.5, 0.3", "5:1", "this row of a sums to 0.8, not 1"),
        ("variable a: x, y\n1", "5:1", "a has 2 states, but this row has 1 probability"),
        ("variable a: x, y\n1.5, -0.5", "5:1", "expected a probability from 0 to 1, got '1.5'"),
        ("variable a: x, y\nnan, 1", "5:1", "expected a probability"),
        ("variable a: x, y\n0.5 0.5", "5:1", "got '0.5 0.5'"),
        ("variable a\n0.5, 0.5", "4:10", "does not name its states"),
        ("variable a: x, z", "4:16", "'z' is not a value of a"),
        ("variable a: x, x", "4:16", "'x' is listed twice"),
        ("variable a\nvariable a", "5:10", "'a' is listed twice"),
        ("variable a given b: x, y\nz -> 1, 0", "5:1", "'z' is not a state of b"),
        ("variable a given b: x, y\n1, 0", "5:1", "a has 1 parent, but this row gives 0 states"),
        ("variable a given d", "4:18", "unknown attribute 'd'"),
        ("variable a\nvarible b given a", "5:1", "did you mean 'variable'"),
        ("variable a | b", "4:12", "expected given"),
        ("variable a given b,", "4:19", "expected a value on each side of this comma"),
        ("variable age: <=5, >6", "4:20", "expected the interval >5"),
        ("variable age: <=5, >5 and <=3, >3", "4:20", "is not the next interval"),
        ("require * -> a", "4:9", "expected the name of an attribute"),
        ("require a -> b\nforbid * -> b", "5:8", "a -> b is both required and forbidden"),
        ("require a -> b\nvariable b given c", "4:9", "has no such parent"),
        ("", "3:9", "the network has no variable"),
    ],
)
def test_block_error_has_its_position(body, position, message):
    with pytest.raises(kbl.KblError) as error:
        kbl.loads(f"{DECLARATIONS}network n {{\n{body}\n}}\n")
    (problem,) = error.value.problems
    assert str(problem.position).endswith(f":{position}")
    assert message in problem.format_message()


@pytest.mark.parametrize(
    "text", [AWKWARD, f"{DECLARATIONS}network n {{\nforbid * -> a\nrequire a -> b\nvariable c\n}}"]
)
def test_text_and_json_read_back_as_the_same_network(text, tmp_path):
    kb = kbl.loads(text)
    kb.export("json", output=tmp_path / "network.json")
    assert kbl.loads(kb.text()).get_results() == kbl.load(tmp_path / "network.json").get_results() == kb.get_results()


def test_incomplete_network_names_the_missing_table():
    with pytest.raises(kbl.KblError, match="n has no table for b"):
        kbl.loads(f"{DECLARATIONS}network n {{\nvariable a given b: x, y\nx -> 1, 0\ny -> 0, 1\n}}").infer("a")


@pytest.mark.parametrize(
    "rows",
    [
        CROP_ROWS,
        [CROP_ROWS[index] for index in (5, 2, 0, 4, 1, 3)],
        ["default 0.5 0.5;", *(row for row in CROP_ROWS if "0.5" not in row)],
        ["table 0.6 0.5 0.9 0.5 0.1 0.2", "/* good */ 0.4 0.5 0.1 0.5 0.9 0.8;"],
    ],
)
def test_bif_rows_are_matched_by_state_and_normalised(rows, load_bif):
    kb = load_bif(make_crop(rows))
    assert dict(kb.infer("heat")) == pytest.approx(dict.fromkeys(["cold", "mild", "hot"], 1 / 3), rel=1e-12)
    assert kb.infer("crop", "heat=hot")["good"] == pytest.approx(0.7 * 0.1 + 0.3 * 0.8)
    assert kb.infer("crop", "rain=wet")["good"] == pytest.approx((0.5 + 0.9 + 0.8) / 3)


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        (make_crop(CROP_ROWS[:-1]), 7, "crop has no row for rain = wet, heat = hot"),
        (make_crop([*CROP_ROWS, CROP_ROWS[0]]), 14, "crop has a second row for rain = dry, heat = cold"),
        (make_crop().replace("0.7, 0.3", "0.5, 0.3"), 5, "this row of rain sums to 0.8"),
        (make_crop().replace("0.7, 0.3", "1"), 5, "the table of rain has 1 entries, expected 2"),
        (make_crop().replace("[ 3 ]", "[ 4 ]"), 3, "heat declares 4 states, but lists 3"),
        (make_crop().replace("| rain", "| snow"), 7, "unknown variable 'snow'"),
        (make_crop().replace("( rain ) { table", "( rain | crop ) { default"), 7, "cycle"),
        (make_crop([]), 4, "'crop' has no probabilities"),
        (make_crop()[:-3], 13, "got the end of the file"),
        ("", 1, "expected network, variable or probability"),
    ],
)
def test_bif_error_has_its_line(text, line, message, load_bif):
    with pytest.raises(kbl.KblError) as error:
        load_bif(text)
    problem = error.value.problems[0]
    assert (Path(problem.position.source).name, problem.position.line) == ("farm.bif", line)
    assert message in problem.message


def test_bif_may_be_compressed_and_have_spaces_in_states(tmp_path):
    (tmp_path / "farm.bif.gz").write_bytes(gzip.compress(make_crop().replace("hot", "very hot").encode()))
    assert kbl.load(tmp_path / "farm.bif.gz").infer("crop", "heat=very hot,rain=wet")["good"] == pytest.approx(0.8)


def test_bif_default_cannot_fill_an_enormous_table(load_bif):
    names = [f"v{index}" for index in range(25)]
    text = "".join(f"variable {name} {{ type discrete [2] {{a, b}}; }}\n" for name in names)
    with pytest.raises(kbl.KblError, match="default may fill at most"):
        load_bif(f"{text}probability ({' '.join(names)}) {{ default 0.5 0.5; }}")


def test_bif_export_keeps_every_table_and_reports_changed_names(load_bif):
    kb = kbl.loads(AWKWARD)
    with pytest.warns(KblWarning, match="BIF cannot hold every name"):
        text = kb.export("bif")
    (original,), (copy,) = kb.get_results(), load_bif(text).get_results()
    assert copy.tables == original.tables
    assert copy.variables[0].states == ("a_b_2", "a_b_3", "a_b", "variable", "lt_5", "好", "_")


def test_pgmpy_reads_the_bif_export(tmp_path, require_module):
    require_module("pgmpy", "the two pip commands for it in .ci/run")
    kb = kbl.loads(AWKWARD)
    kb.export("bif", output=tmp_path / "n.bif")
    script = (
        "import json; from pgmpy.readwrite import BIFReader; model = BIFReader('n.bif').get_model();"
        "model.check_model();"
        "print(json.dumps([model.get_cpds(name).get_values().T.ravel().tolist() for name in model]))"
    )
    actual = json.loads(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path))
    expected = [table.probabilities.ravel() for table in kb.get_results()[0].tables]
    np.testing.assert_allclose(np.concatenate(actual), np.concatenate(expected))
