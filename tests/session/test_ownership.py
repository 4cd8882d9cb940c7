"""A result from a file is evaluated under the definitions of that file, whatever else is loaded."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import kbl

DECLARATIONS = "attribute age: integer 0..120\nattribute fare: {free, full}\n"
RULES = "rules policy for fare {\n  [senior = true] -> free\n  else -> full\n}\n"
FORMULA_RULES = RULES.replace("= true", "= 1")
BOOLEAN = "attribute senior: boolean\n"
THEORIES = {
    "clause": BOOLEAN + "senior(E) :- age(E, A), A >= LIMIT.\n",
    "fact": BOOLEAN + "limit(LIMIT).\nsenior(E) :- age(E, A), limit(L), A >= L.\n",
    "negation": BOOLEAN + "young(E) :- age(E, A), A < LIMIT.\nsenior(E) :- age(E, _), not young(E).\n",
    "formula": "attribute senior = [age >= LIMIT]\n",
    "operand": "attribute excess = age - LIMIT\nattribute senior = [excess >= 0]\n",
    "formula in a clause": BOOLEAN + "attribute excess = age - LIMIT\nsenior(E) :- excess(E, X), X >= 0.\n",
}
CASES = pd.DataFrame({"age": [59, 60, 64, 65]})
ANSWERS = {65: ["full", "full", "full", "free"], 60: ["full", "free", "free", "free"]}
EXAMPLES = pd.DataFrame({"age": range(50, 80), "fare": ["full"] * 15 + ["free"] * 15})


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=THEORIES)
def theory(request):
    return THEORIES[request.param]


def write_theory(name, theory, limit, rules=""):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(DECLARATIONS + theory.replace("LIMIT", str(limit)) + rules)
    return name


def write_model(name, theory, limit):
    return write_theory(name, theory, limit, RULES if BOOLEAN in theory else FORMULA_RULES)


def predict(workbench, name, cases=CASES):
    return list(workbench.predict(name, cases).classes)


def get_feature_names(workbench):
    return {attribute.name for attribute in workbench.knowledge.feature_attributes}


def save_learned_model(theory, name="model.kbl"):
    """Save rules that test `senior`, as a learner's result."""
    workbench = kbl.load(write_theory("theory.kbl", theory, 65), EXAMPLES)
    workbench.tell((RULES if BOOLEAN in theory else FORMULA_RULES).replace("  else -> full\n", ""))
    workbench.learn("aq", keep="policy")
    if name.endswith(".json"):
        workbench.export("json", "aq", output=name)
    else:
        workbench.save(name, "aq")
    return name


def test_two_models_keep_their_own_definitions(theory):
    workbench = kbl.load(write_model("old.kbl", theory, 65), write_model("new.kbl", theory, 60))
    for loaded in (workbench, kbl.loads(workbench.text())):
        assert predict(loaded, "old.policy") == ANSWERS[65]
        assert predict(loaded, "new.policy") == ANSWERS[60]
        difference = loaded.diff("old.policy", "new.policy")
        assert difference.equivalent is False
        assert 60 <= difference.regions[0].witness["age"] <= 64
    assert predict(kbl.loads(workbench.text("old.policy")), None) == ANSWERS[65]


def test_diff_reports_the_region_in_terms_of_columns(cli):
    files = write_model("old.kbl", THEORIES["clause"], 65), write_model("new.kbl", THEORIES["clause"], 60)
    result = cli("diff", *files)
    assert result.exit_code == 1
    assert "[60 <= age < 65]" in result.stdout
    assert json.loads(cli("diff", *files, "--json").stdout)["disagree"] == 5


@pytest.mark.parametrize("name", ["model.kbl", "model.json"])
def test_saved_model_beside_an_edited_theory(theory, name):
    save_learned_model(theory, name)
    unchanged = kbl.load(name, "theory.kbl", EXAMPLES).knowledge
    assert not unchanged.stale and not unchanged.withheld_names
    write_theory("theory.kbl", theory, 60)
    edited = kbl.load("theory.kbl", EXAMPLES)
    for workbench in (kbl.load(name, "theory.kbl", EXAMPLES), kbl.load(EXAMPLES, "theory.kbl", name)):
        for loaded in (workbench, kbl.loads(workbench.text())):
            assert loaded.knowledge.stale == {"aq"}
            assert predict(loaded, "@aq") == ANSWERS[65]
            assert loaded.result("@aq").has_counts
            assert get_feature_names(loaded) == get_feature_names(edited)
            assert list(loaded.query("senior(E, V)")) == list(edited.query("senior(E, V)"))


def test_exports_use_the_definitions_of_the_model(theory):
    workbench = kbl.load(write_model("old.kbl", theory, 65), write_theory("theory.kbl", theory, 60))
    with closing(sqlite3.connect(":memory:")) as connection:
        CASES.to_sql("examples", connection, index=False)
        rows = connection.execute(workbench.export("sql")).fetchall()
    assert [("free" in row) for row in rows] == [answer == "free" for answer in ANSWERS[65]]
    workbench.export("json", output="exported.json")
    assert predict(kbl.load("exported.json"), None) == ANSWERS[65]


def test_equal_formulas_in_other_spellings_are_shared():
    write_model("old.kbl", "attribute senior = [age >= 65.0] * (1.00)\n", 65)
    write_theory("theory.kbl", "attribute senior = [age>=65] * 1\n", 65)
    assert list(kbl.load("old.kbl", "theory.kbl").knowledge.attributes) == ["age", "fare", "senior"]


def test_a_file_may_use_the_definitions_of_another(theory):
    Path("rules.kbl").write_text(RULES if BOOLEAN in theory else FORMULA_RULES)
    assert predict(kbl.load("rules.kbl", write_theory("theory.kbl", theory, 60)), None) == ANSWERS[60]
    files = write_model("old.kbl", theory, 65), write_model("new.kbl", theory, 60)
    with pytest.raises(kbl.KblError, match=r"old\.kbl and new\.kbl define differently"):
        kbl.load(*files, "rules.kbl")


def test_definitions_come_from_includes_and_from_the_including_file(theory):
    for directory, limit in (("v1", 65), ("v2", 60)):
        write_theory(f"{directory}/theory.kbl", theory, limit)
        Path(directory, "rules.kbl").write_text(RULES if BOOLEAN in theory else FORMULA_RULES)
        Path(directory, "main.kbl").write_text('include "theory.kbl"\ninclude "rules.kbl"\n')
    workbench = kbl.load("v1/main.kbl", "v2/main.kbl")
    assert [predict(workbench, name) for name in workbench.knowledge.results] == [ANSWERS[65], ANSWERS[60]]


def test_a_file_that_two_models_include_belongs_to_both():
    write_theory("common.kbl", BOOLEAN + "senior(E) :- age(E, A), A >= LIMIT.\n", 65)
    Path("old.kbl").write_text('include "common.kbl"\n' + RULES)
    Path("new.kbl").write_text('include "common.kbl"\nsenior(E) :- age(E, A), A >= 60.\n' + RULES)
    workbench = kbl.load("new.kbl", "old.kbl")
    assert (predict(workbench, "old.policy"), predict(workbench, "new.policy")) == (ANSWERS[65], ANSWERS[60])


def test_a_column_does_not_replace_a_definition(theory):
    table = CASES.assign(senior=[1, 1, 1, 0], fare="full")
    write_model("old.kbl", theory, 65)
    assert predict(kbl.load("old.kbl"), None, table) == ANSWERS[65]
    assert predict(kbl.load("old.kbl", table), None, None) == ANSWERS[65]


def test_typed_statements_extend_the_theory_and_not_the_model():
    workbench = kbl.load(write_model("old.kbl", THEORIES["fact"], 65))
    workbench.tell("limit(60).")
    assert predict(workbench, None) == ANSWERS[65]
    assert {answer["L"] for answer in workbench.query("limit(L)")} == {60, 65}


def test_clauses_keep_their_facts_and_helpers():
    block = "clauses policy {\n  fare(E, free) :- senior(E).\n  senior(E) :- age(E, A), limit(L), A >= L.\n}\n"
    write_theory("old.kbl", "target fare\nlimit(LIMIT).\n", 65, block)
    write_theory("theory.kbl", THEORIES["fact"], 60)
    assert predict(kbl.load("old.kbl", "theory.kbl"), None) == ANSWERS[65]


def test_a_model_keeps_the_results_that_its_clauses_read():
    for name, limit in (("old.kbl", 65), ("new.kbl", 60)):
        base = f"rules base for fare {{\n  [age >= {limit}] -> free\n  else -> full\n}}\n"
        write_theory(name, BOOLEAN + "senior(E) :- predicted(base, E, free).\n", limit, base + RULES)
    workbench = kbl.load("old.kbl", "new.kbl")
    assert (predict(workbench, "old.policy"), predict(workbench, "new.policy")) == (ANSWERS[65], ANSWERS[60])


def test_definitions_of_files_without_results_unite():
    workbench = kbl.load(write_theory("a.kbl", "limit(LIMIT).\n", 1), write_theory("b.kbl", "limit(LIMIT).\n", 2))
    assert len(list(workbench.query("limit(L)"))) == 2


def test_a_result_object_is_not_evaluated_under_the_clauses_of_another_workbench():
    old, copy, new = (
        kbl.load(write_model(name, THEORIES["negation"], limit))
        for name, limit in (("old.kbl", 65), ("copy.kbl", 65), ("new.kbl", 60))
    )
    assert predict(copy, old.result("policy")) == ANSWERS[65]
    with pytest.raises(kbl.KblError, match="own definition of young/1"):
        predict(new, old.result("policy"))


def test_another_source_cannot_redefine_a_built_in_of_a_saved_model():
    save_learned_model(BOOLEAN + "senior(E) :- age(E, A), member(L, [LIMIT]), A >= L.\n")
    Path("club.kbl").write_text("member(ann, chess).\n")
    with pytest.raises(kbl.KblError, match=r"club\.kbl:1:1: .* built-in member/2"):
        kbl.load("model.kbl", "club.kbl")
