"""What a saved model holds, and what it may contribute when it is loaded again."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbl

SUFFIXES = [".kbl", ".json"]
AGES = pd.DataFrame({"age": [20, 30, 40, 50, 60, 70] * 2, "ok": ["no", "no", "no", "yes", "yes", "yes"] * 2})


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save_result(workbench, choice, name):
    if name.endswith(".json"):
        workbench.export("json", choice, output=name)
    else:
        workbench.save(name, choice)
    return Path(name)


def get_feature_names(workbench):
    return [attribute.name for attribute in workbench.knowledge.feature_attributes]


def to_format_1(text):
    return re.sub(r"provenance \S+ \{.*?\}\n", "", text, flags=re.DOTALL).replace("kbl 2", "kbl 1")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_edited_rules_are_recounted_beside_their_examples_and_otherwise_have_no_counts(suffix):
    path = save_result(kbl.load(AGES), "cart", f"model{suffix}")
    path.write_text(re.sub(r'(<=?"?:? )4\d', r"\g<1>55", path.read_text()))
    for workbench in (kbl.load(path), kbl.load(path, AGES.iloc[:6])):
        assert not workbench.result("@cart").has_counts
        assert "100%" not in workbench.text("@cart").replace(".00", "")
    workbench = kbl.load(path, AGES)
    assert workbench.result("@cart").count_training_examples() == (12, 10)
    assert kbl.loads(workbench.text("@cart")).result("@cart") == workbench.result("@cart")


def test_counts_are_not_kept_after_a_definition_was_edited():
    workbench = kbl.load(AGES)
    workbench.tell("attribute old = [age > 45]\nrules start for ok {\n[old = 1] -> yes\n}")
    path = save_result(workbench, "aq:keep=start", "model.kbl")
    path.write_text(path.read_text().replace("[age > 45]", "[age > 25]", 1))
    assert not kbl.load(path).result("@aq").has_counts
    assert kbl.load(path, AGES).result("@aq").rules[0].counts == {"no": 4, "yes": 6}


def test_format_1_counts_are_dropped_only_if_they_are_contradicted():
    text = to_format_1(kbl.load(AGES).text("cart"))
    path = Path("model.kbl")
    path.write_text(text)
    assert kbl.load(path, AGES).result("@cart").has_counts
    assert kbl.load(path, AGES.iloc[:5]).result("@cart").has_counts
    path.write_text(re.sub(r"(<=? )4\d", r"\g<1>55", text))
    assert not kbl.load(path, AGES).result("@cart").has_counts
    path.write_text(re.sub(r"  \[.*\n", "", text, count=1))
    assert not kbl.load(path).result("@cart").has_counts


@pytest.mark.parametrize("variant", [*SUFFIXES, "format 1", "whole"])
def test_invented_attributes_are_not_offered_to_learners(variant):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.integers(0, 50, 80), "b": rng.integers(0, 50, 80)})
    table["ok"] = np.where(table.a > table.b, "yes", "no")
    workbench = kbl.load(table)
    learned = workbench.learn("aq", construct=True)
    assert learned.provenance.invented_attributes
    if variant == "whole":
        loaded = kbl.loads(workbench.text())
    elif variant == "format 1":
        Path("model.kbl").write_text(to_format_1(workbench.text("aq")))
        loaded = kbl.load(table, "model.kbl")
    else:
        loaded = kbl.load(table, save_result(workbench, "aq", f"model{variant}"))
    assert get_feature_names(loaded) == ["a", "b"]
    assert list(loaded.predict("@aq").classes) == list(workbench.predict("@aq").classes)
    assert loaded.compare("c45", folds=2)["c45"].accuracy == workbench.compare("c45", folds=2)["c45"].accuracy
    loaded.tell(f"attribute doubled = {learned.provenance.invented_attributes[0]} * 2")
    assert get_feature_names(loaded) == get_feature_names(kbl.loads(loaded.text())) == ["a", "b"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_excluded_column_that_a_clause_reads_stays_excluded(suffix):
    rows = "".join(f"{size}\t{hint}\t{ok}\n" for size, hint, ok in ["1ay", "2bn", "1bn", "2ay"] * 3)
    Path("table.tab").write_text(f"size\thint\tok\nc\td\td\n\tmeta\tclass\n{rows}")
    workbench = kbl.load("table.tab")
    workbench.tell("hinted(E) :- hint(E, a).")
    assert get_feature_names(kbl.loads(workbench.text())) == ["size"]
    workbench.tell("rules guess for ok {\n[hint = a] -> y\nelse -> n\n}")
    for loaded in (kbl.loads(workbench.text()), kbl.load("table.tab", save_result(workbench, "guess", f"m{suffix}"))):
        assert get_feature_names(loaded) == ["size"]
        assert loaded.predict("guess").score.accuracy == 1


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_saved_model_lists_only_the_values_that_it_tests(suffix):
    names = [f"user{number}@example.com" for number in range(6)]
    table = pd.DataFrame({"email": names * 5, "ok": ["no", "no", "yes", "yes", "yes", "yes"] * 5})
    workbench = kbl.load(table)
    learned = workbench.learn("aq")
    path = save_result(workbench, "aq", f"model{suffix}")
    assert [name for name in names if name in path.read_text()] == names[:2]
    loaded = kbl.load(path)
    assert (str(loaded.result("@aq")), loaded.result("@aq").size) == (str(learned), learned.size)
    assert list(loaded.predict("@aq", table).classes) == list(table.ok)
    loaded.tell("rules refuse for ok {\nelse -> no\n}")
    assert loaded.diff("@aq", "refuse").equivalent is False
    assert loaded.explain("@aq", 1, on=table.iloc[:1]).change.label == "yes"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_saved_model_refers_to_its_fact_files(suffix, monkeypatch):
    for directory in ("project/data", "project/models"):
        Path(directory).mkdir(parents=True)
    Path("project/data/tiers.csv").write_text("ann,gold\nbob,plain\n")
    Path("project/theory.kbl").write_text(
        'facts tier from "data/tiers.csv" no header\nattribute vip: boolean\nvip(E) :- buyer(E, B), tier(B, gold).\n'
        "rules start for ok {\n[vip = true] -> yes\n}\n"
    )
    workbench = kbl.load("project/theory.kbl", pd.DataFrame({"buyer": ["ann", "bob"] * 3, "ok": ["yes", "no"] * 3}))
    for _ in range(2):  # the reference does not prevent the file from being replaced
        text = save_result(workbench, "aq:keep=start", f"project/models/model{suffix}").read_text()
    assert "../data/tiers.csv" in text
    assert "plain" not in text
    Path("project").rename("moved")
    Path("moved/data/tiers.csv").write_text("ann,gold\nbob,plain\ncy,gold\n")
    loaded = kbl.load(f"moved/models/model{suffix}")
    assert list(loaded.predict("@aq", pd.DataFrame({"buyer": ["cy", "bob"]})).classes) == ["yes", "no"]
    assert loaded.result("@aq").has_counts
    loaded.save("moved/all.kbl")
    assert 'facts tier from "data/tiers.csv" no header' in Path("moved/all.kbl").read_text()


def test_analyses_of_a_long_chain_of_formulas_in_two_files():
    for name, rate in (("old.kbl", 0.05), ("new.kbl", 0.06)):
        chain = "".join(f"attribute f{index + 1} = f{index} + f{index} * {rate}\n" for index in range(40))
        rules = "rules r for ok {\n[f40 > 100] -> yes\nelse -> no\n}\n"
        Path(name).write_text(f"attribute f0: number\nattribute ok: {{yes, no}}\n{chain}{rules}")
    Path("copy.kbl").write_text(Path("old.kbl").read_text())
    table = pd.DataFrame({"f0": [1.0, 12.0, 50.0], "ok": ["no", "no", "yes"]})
    workbench = kbl.load("old.kbl", "new.kbl", table)
    assert workbench.diff("old.r", "new.r").equivalent is False
    assert workbench.audit("old.r").complete
    assert workbench.explain("old.r", 1).change.label == "yes"
    assert kbl.load("old.kbl", "copy.kbl", table).diff("old.r", "copy.r").equivalent
    assert json.loads(workbench.export("json", "old.r"))["name"] == "old.r"
