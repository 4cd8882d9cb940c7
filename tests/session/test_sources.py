"""Loading of several sources into one knowledge base."""

import json
from pathlib import Path

import pytest

import kbl
from kbl.language.syntax_errors import KEYWORDS

RULES_TEMPLATE = """
attribute a: {{p, {value}, ...}}
attribute y: {{no, yes}}
rules aq for y {{
  [a = {value}] -> yes
  else -> no
}}
"""


@pytest.fixture
def model_files(cli, tmp_path):
    (tmp_path / "old.kbl").write_text(RULES_TEMPLATE.format(value="q"))
    (tmp_path / "new.kbl").write_text(RULES_TEMPLATE.format(value="r"))
    return "old.kbl", "new.kbl"


def test_open_domains_are_merged_and_results_are_qualified_by_file_name(model_files):
    kb = kbl.load(*model_files).knowledge
    assert kb.attributes["a"].values == ("p", "q", "r")
    assert list(kb.results) == ["old.aq", "new.aq"]


def test_ambiguous_result_name_is_an_error(cli, model_files):
    result = cli("audit", *model_files, "--with", "aq")
    assert result.exit_code == 2
    assert "old.aq or new.aq" in result.stderr


def test_results_of_equally_named_files_are_qualified_by_directory(tmp_path):
    for directory in ("v1", "v2"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "m.kbl").write_text(RULES_TEMPLATE.format(value="q"))
    assert list(kbl.load(tmp_path / "v1/m.kbl", tmp_path / "v2/m.kbl").knowledge.results) == ["v1.m.aq", "v2.m.aq"]


def test_file_referenced_by_two_sources_is_read_once(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/t.csv").write_text("a,y\np,no\nq,yes\n")
    (tmp_path / "data/common.kbl").write_text('examples from "t.csv"\nfacts pair from "t.csv"')
    for name in "ab":
        (tmp_path / f"{name}.kbl").write_text('include "data\\common.kbl"')
    workbench = kbl.load(tmp_path / "a.kbl", tmp_path / "b.kbl", tmp_path / "data/t.csv")
    assert len(workbench.knowledge.table) == 2
    assert list(workbench.query("pair(X, yes)")) == [{"X": "q"}]


@pytest.mark.parametrize("name", [*KEYWORDS, "else", "in", "is", "for", "from", "sheet", "or", "unknown", "mod"])
def test_no_keyword_is_reserved(name):
    workbench = kbl.loads(
        f"attribute {name}: {{{name}, b}}\nattribute y: {{{name}, b}}\ntarget y\n"
        f"examples {{\n{name}, y\n{name}, b\n}}\n{name}({name}).\n{name} :- {name}({name}).\n"
        f"rules {name} for y {{\n[{name} in {{{name}}} or unknown] -> {name}\nelse -> b\n}}"
    )
    assert list(workbench.predict(f"@{name}").classes) == [name]
    assert list(workbench.query(name)) == [{}]


def test_options_override_declarations(cli):
    assert json.loads(cli("check", "tennis", "--target", "wind", "--json").stdout)["target"] == "wind"


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gbk"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_loading_is_independent_of_encoding_and_line_ends(tmp_path, encoding, line_end):
    text = "# 西瓜的好坏\nattribute 色泽: {青绿, 乌黑}\nexamples {\n色泽, 好瓜\n青绿, 是\n乌黑, 否\n}\n"
    (tmp_path / "k.kbl").write_bytes(text.replace("\n", line_end).encode(encoding))
    assert kbl.load(tmp_path / "k.kbl").text() == kbl.loads(text).text()


def test_format_version_1_loads_every_statement_type():
    """The sample holds every kind of statement, as version 1 writes it. It must never be edited."""
    path = Path(__file__).parents[1] / "released/format_1/all_statements.kbl"
    workbench = kbl.load(path)
    assert workbench.text() == path.read_text("utf-8").replace("kbl 1", "kbl 2", 1)
    assert list(workbench.predict("expert").rules) == [2, None]


def test_rule_values_match_cells_case_insensitively():
    workbench = kbl.loads(
        "examples {\nsky, y\nSunny, Yes\nRain, No\n}\nrules r for y { [sky = sunny] -> yes else -> no }"
    )
    assert list(workbench.predict("r").classes) == ["Yes", "No"]


@pytest.mark.parametrize("suffix", ["kbl", "json"])
def test_saved_rules_keep_the_key_column(cli, tmp_path, suffix):
    (tmp_path / "k.kbl").write_text("key k\nattribute v: boolean\nv(E) :- vip(E).\nvip(bob).")
    (tmp_path / "k.csv").write_text("k,a,c\nann,x,p\nbob,x,q\ncy,x,p\n")
    workbench = kbl.load("k.kbl", "k.csv")
    path = tmp_path / f"r.{suffix}"
    path.write_text(workbench.text("id3") if suffix == "kbl" else workbench.export("json", "id3"))
    assert list(kbl.load(path).predict("id3", "k.csv").classes) == ["p", "q", "p"]
    with pytest.raises(kbl.KblError, match="no column 'k'"):
        kbl.load(path).predict("id3", [{"a": "x"}])


@pytest.mark.parametrize("lesson", ["cup", "stacking", "loans"])
def test_ebg_json_round_trips(cli, tmp_path, lesson):
    (tmp_path / "r.json").write_text(cli("learn", lesson, "--with", "ebg", "--json").stdout)
    assert kbl.load("r.json").result("@ebg").format_block() == kbl.load(lesson).learn("ebg").format_block()


def test_inferred_integer_attribute_widens_to_number(cli, tmp_path):
    (tmp_path / "old.csv").write_text("a,c\n1,p\n2,p\n5,q\n6,q\n")
    (tmp_path / "new.csv").write_text("a,c\n1.5,p\n3.7,q\n")
    for name in ("old", "new"):
        assert cli("learn", f"{name}.csv", "--with", "id3", "--save", f"{name}.kbl").exit_code == 0
    for sources in (["old.kbl", "new.csv"], ["old.kbl", "new.kbl"]):
        assert kbl.load(*sources).knowledge.attributes["a"].kind == "number"
    assert kbl.load("old.kbl", "old.csv").knowledge.attributes["a"].kind == "integer"


def test_check_reports_each_unreadable_source_without_cascading_errors(cli, tmp_path):
    (tmp_path / "twice.csv").write_text("x,x,c\n1,2,p\n")
    result = cli("check", "twice.csv", "absent.csv", "--target", "c", "--json")
    assert (result.exit_code, len(json.loads(result.stdout)["problems"])) == (2, 2)


def test_the_template_of_streamed_files_lists_them_in_source_order(tmp_path):
    file_names = [f"part-{index}.csv" for index in (3, 0, 7, 1, 6, 2, 5, 4)]
    for name in file_names:
        (tmp_path / name).write_text("sky,play\nsun,yes\nrain,no\n")
    template = kbl.load(*(tmp_path / name for name in file_names), stream=True).init()
    assert template.startswith(f"# {', '.join(file_names[:3])}")
