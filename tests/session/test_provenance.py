"""Provenance is preserved by saving, and determines which results are stale and which files may be overwritten."""

import warnings

import pandas as pd
import pytest

import kbl
from kbl.model.provenance import Integrity

TABLE = pd.DataFrame({"colour": ["red", "blue"] * 6, "size": [3.5, 1, 4, 1, 5, 9] * 2, "ok": ["yes", "no"] * 6})


def save_model(path, learner="aq", table=TABLE, **options):
    workbench = kbl.load(table, **options)
    workbench.learn(learner)
    if path.suffix == ".json":
        workbench.export("json", output=path)
    else:
        workbench.save(path, list(workbench.knowledge.results))
    return workbench


def replace_text(path, old, new):
    text = path.read_text()
    assert old in text
    path.write_text(text.replace(old, new))


@pytest.fixture(params=["model.kbl", "model.json"])
def model_path(request, tmp_path):
    return tmp_path / request.param


def test_provenance_and_notes_are_read_back(model_path):
    learned = save_model(model_path, "c45:max_depth=3").result("c45")
    loaded = kbl.load(model_path).result("c45")
    assert (loaded.provenance, loaded.notes) == (learned.provenance, learned.notes)
    assert loaded.learner == "c45:max_depth=3"


def test_provenance_names_the_results_that_were_used():
    workbench = kbl.load("loans")
    workbench.learn("aq", keep="expert")
    assert kbl.loads(workbench.text("aq")).result("aq").provenance.used_results == ("expert",)


@pytest.mark.parametrize(
    ("table", "is_stale"),
    [
        (TABLE, False),
        (TABLE.iloc[::-1, [1, 0, 2]], False),
        (TABLE.assign(ok=["no", "yes"] * 6), True),
        (TABLE.assign(colour=["red"] * 12), True),
        (TABLE.iloc[:-1], True),
    ],
)
def test_saved_model_is_stale_if_loaded_with_different_examples(model_path, table, is_stale):
    save_model(model_path)
    assert bool(kbl.load(table, model_path).knowledge.stale) == is_stale


def test_a_saved_model_is_stale_if_a_definition_that_it_reads_was_edited(tmp_path):
    path = tmp_path / "model.kbl"
    workbench = kbl.load("loans")
    workbench.save(path, "aq")
    assert not kbl.load(path).knowledge.stale
    replace_text(path, "debt / income", "debt / income * 2")
    assert kbl.load(path).knowledge.stale == {"aq"}


def test_an_edited_model_stays_marked_and_is_not_overwritten(model_path):
    save_model(model_path)
    replace_text(model_path, *(('"then": "', '"then": "x') if model_path.suffix == ".json" else ("else -> ", "[] -> ")))
    reloaded = kbl.loads(kbl.load(model_path).text())
    assert reloaded.result("aq").provenance.integrity is Integrity.EDITED
    with pytest.raises(kbl.KblError, match="edited by hand"):
        save_model(model_path)


def test_copied_and_reformatted_model_counts_as_unedited(tmp_path):
    save_model(tmp_path / "original.kbl")
    copy = tmp_path / "copy.kbl"
    copy.write_text((tmp_path / "original.kbl").read_text().replace(" -> ", "   ->  "))
    save_model(copy, table=TABLE.iloc[:-1])
    assert "from 11 examples" in copy.read_text()


def test_a_comment_above_a_result_is_not_overwritten(tmp_path):
    path = tmp_path / "model.kbl"
    save_model(path)
    replace_text(path, "rules aq", "# approved in March\nrules aq")
    with pytest.raises(kbl.KblError, match="holds comments"):
        save_model(path)


def test_a_model_of_another_target_is_not_overwritten(model_path):
    save_model(model_path)
    with pytest.raises(kbl.KblError, match="for another target"):
        save_model(model_path, target="colour")


@pytest.mark.parametrize(
    ("file_name", "write"),
    [
        ("out.py", lambda workbench, path, learner: workbench.export("python", learner, output=path)),
        ("out.csv", lambda workbench, path, learner: workbench.predict(learner, TABLE, output=path)),
        ("out.dot", lambda workbench, path, learner: workbench.draw(path, learner)),
        ("out.html", lambda workbench, path, learner: workbench.compare(learner, folds=2, html=path)),
    ],
)
def test_output_is_replaced_only_while_it_is_unedited(file_name, write, tmp_path):
    workbench = kbl.load(TABLE)
    path = tmp_path / file_name
    write(workbench, path, "rote")
    first_content = path.read_text()
    write(workbench, path, "c45")
    assert path.read_text() != first_content
    edited = path.read_text() + "\n"
    path.write_text(edited)
    with pytest.raises(kbl.KblError, match="overwrite it with force=True"):
        write(workbench, path, "rote")
    assert path.read_text() == edited


def test_queries_change_no_state(tmp_path):
    workbench = kbl.load("lenses")
    workbench.learn("aq")
    state = workbench.session.state
    workbench.predict("aq:max_rules=1")
    workbench.diff("id3", "c45")
    workbench.audit("cart")
    workbench.explain("id3", 1)
    workbench.export("python", "id3")
    workbench.save(tmp_path / "id3.kbl", "id3")
    assert workbench.solve("predicted(id3, E, hard)", results="id3").rows
    assert workbench.session.state is state


def test_python_callers_get_warnings_in_terms_of_parameters(cli):
    workbench = kbl.load("lenses")
    workbench.learn("aq")
    with pytest.warns(kbl.KblWarning, match="aq is now stale") as caught:
        workbench.tell("attribute young = [age = young]")
    assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"), pytest.raises(kbl.KblError, match="with result="):
        kbl.load("lenses").audit()
    assert "with --with" in cli("audit", "lenses").stderr


def test_operation_on_streamed_examples_reads_all_partitions_or_raises(tmp_path, monkeypatch):
    monkeypatch.setattr("kbl.readers.partitions._INFERENCE_ROWS", 1)
    for index, labels in enumerate([["yes", "no"], ["no", "yes"], ["no", "yes"]]):
        TABLE.assign(ok=labels * 6).to_parquet(tmp_path / f"part-{index}.parquet")
    workbench = kbl.load(tmp_path / "part-*.parquet", stream=True)
    workbench.tell("rules guess for ok {\n[colour = red] -> yes\nelse -> no\n}")
    assert len(workbench.predict("guess")) == workbench.check().to_dict()["examples"] == 36
    assert workbench.predict("guess").score.accuracy == workbench.compare("guess")["guess"].accuracy == 1 / 3
    assert "colour" in workbench.export("sql") and "colour" in workbench.export("python")
    monkeypatch.setattr("kbl.session.state.MAX_LOADED_PARTITION_BYTES", 10)
    with pytest.raises(kbl.LimitError, match="in memory"):
        workbench.check()


@pytest.mark.parametrize(
    ("file_name", "old", "new"),
    [
        ("model.kbl", "{yes, no, ...}", "{yes, no}"),
        ("model.kbl", "target ok", "target ok\nattribute double = size * 2"),
        ("model.json", '"name": "aq",', '"name": "aq", "approved": "in March",'),
        ("model.json", '"notes": [\n    "Learned', '"notes": [\n    "approved in March", "Learned'),
    ],
)
def test_edits_outside_the_rules_are_not_overwritten(file_name, old, new, tmp_path):
    path = tmp_path / file_name
    save_model(path)
    replace_text(path, old, new)
    with pytest.raises(kbl.KblError, match="would be lost"):
        save_model(path)


@pytest.mark.parametrize(
    ("file_name", "old", "new"),
    [
        ("model.kbl", "{yes, no, ...}", "{yes, no, maybe, ...}"),
        ("model.kbl", "attribute colour: {", "attribute colour: {green, "),
        ("model.json", '"values": [', '"values": ["green", '),
    ],
)
def test_a_value_added_to_an_open_domain_is_not_overwritten(file_name, old, new, tmp_path):
    path = tmp_path / file_name
    save_model(path)
    replace_text(path, old, new)
    with pytest.raises(kbl.KblError, match=r"the value '(maybe|green)'"):
        save_model(path)


def test_an_unedited_copy_is_replaced_by_a_model_with_other_values(model_path, tmp_path):
    save_model(model_path)
    copy_path = model_path.copy(tmp_path / f"copy{model_path.suffix}")  # the write log has no entry for it
    save_model(copy_path, table=TABLE.assign(colour=["pink", "grey"] * 6, ok=["good", "bad"] * 6))
    assert "pink" in copy_path.read_text() or "grey" in copy_path.read_text()


def test_a_model_whose_constraint_reads_another_open_attribute_is_saved_twice(tmp_path):
    workbench = kbl.load(TABLE.assign(shape=["round", "flat", "long", "flat"] * 3), target="ok")
    workbench.tell("never [shape = round][size > 100]")
    workbench.learn("aq")
    for _ in range(2):
        workbench.save(tmp_path / "model.kbl", ["aq"])
