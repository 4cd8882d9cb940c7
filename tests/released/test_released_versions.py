"""Files that version 0.1 stored still open whole, and the examples of its manual still print what they did.

`format_1` holds files that it wrote, and `docs` the code blocks of its manual. Neither is ever edited.
"""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from doc_examples import run_examples

import kbl

RELEASED = Path(__file__).parent


@pytest.fixture
def files(tmp_path):
    """A copy of the files, since a look-up writes to a memory."""
    return Path(shutil.copytree(RELEASED / "format_1", tmp_path / "format_1"))


def get_statement_lines(text):
    """Return the lines of a file without those that depend on its format version."""
    lines = []
    in_provenance = False
    for line in text.splitlines():
        in_provenance = in_provenance or line.startswith("provenance ")
        if not (in_provenance or line.startswith(("kbl ", "# stale:"))):
            lines.append(line)
        in_provenance = in_provenance and line != "}"
    return lines


@pytest.mark.parametrize("page", sorted((RELEASED / "docs").glob("*.md")), ids=lambda page: page.stem)
def test_the_released_examples_print_the_same(page, cli):
    run_examples(page, cli)


@pytest.mark.parametrize("name", ["rules.kbl", "clauses.kbl", "workspace.kbl"])
def test_a_file_is_saved_again_with_every_statement_and_note(name, files):
    expected = get_statement_lines((files / name).read_text())
    kbl.load(files / name).save(files / "migrated.kbl")
    assert get_statement_lines((files / "migrated.kbl").read_text()) == expected
    assert kbl.load(files / "migrated.kbl").text() == (files / "migrated.kbl").read_text()


@pytest.mark.parametrize("name", ["rules.kbl", "rules.json"])
def test_saved_rules_predict_as_they_did(name, files, cli):
    result = cli("predict", files / name, "--with", "aq", "--on", files / "cases.csv")
    expected = (files / "predicted.csv").read_text().splitlines()
    if name == "rules.json":  # it holds no payoffs, so the last column, the action, is absent
        expected = [line.rpartition(",")[0] for line in expected]
    assert result.stdout.splitlines() == expected


def test_json_is_exported_again_with_every_entry(files):
    expected = json.loads((files / "rules.json").read_text())
    actual = json.loads(kbl.load(files / "rules.json").export("json"))
    for result in actual.get("results", [actual]):
        assert result.pop("provenance")["learner"] == [result["name"]]
    assert actual == expected


def test_comments_migrate_to_provenance(files):
    knowledge = kbl.load(files / "workspace.kbl").knowledge
    learners = {name: result.learner for name, result in knowledge.results.items()}
    assert learners == {"house": None, "aq": "aq", "c45": "c45"}
    assert knowledge.stale == kbl.loads(kbl.load(files / "workspace.kbl").text()).knowledge.stale == {"aq", "c45"}


def test_a_memory_keeps_its_answers_and_its_capacity(files):
    workbench = kbl.load("repairs")
    with workbench.memory(files / "costs.db").memory as memory:
        answers = {(entry.question["make"], entry.question["part"]): entry.answer for entry in memory.entries()}
        assert answers == {("audi", "door"): 780, ("volvo", "door"): 820.5}
        assert memory.statistics.capacity == 50
    assert workbench.recall("make=volvo,part=door", files / "costs.db").answer == 820.5


def test_a_game_memory_keeps_its_positions(files):
    with closing(sqlite3.connect(files / "nim.db")) as connection:
        (stored_count,) = connection.execute("SELECT count(*) FROM entries").fetchone()
    with kbl.Memory(files / "nim.db") as memory:
        hit_count = memory.statistics.hits
        assert len(memory.entries()) == stored_count > 0
        kbl.load("nim").play(memory, games=1)
        assert memory.statistics.hits > hit_count
        assert len(memory.entries()) >= stored_count
