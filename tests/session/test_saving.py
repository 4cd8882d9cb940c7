"""The overwrite guard: writing a file loses none of its content."""

import errno
import os

import pytest

import kbl


@pytest.fixture
def saved_path(cli, tmp_path):
    assert cli("learn", "loans", "--with", "c45", "--save", "r.kbl").exit_code == 0
    return tmp_path / "r.kbl"


def test_saving_the_same_result_again_needs_no_force(cli, saved_path):
    original_text = saved_path.read_text()
    assert cli("learn", "loans", "--with", "c45:max_depth=1", "--save", "r.kbl").exit_code == 0
    assert saved_path.read_text() != original_text


@pytest.mark.parametrize("learner", ["id3", "aq", "ebg"])
def test_a_piped_trace_is_replaced_but_a_comment_above_it_is_kept(cli, tmp_path, learner):
    command = ("learn", "loans", "--with", learner)
    file = tmp_path / "r.kbl"
    piped_output = cli(*command, "--trace").stdout
    file.write_text(piped_output.replace("\n# ", "\n# for Monday\n# ", 1))
    assert "holds comments" in cli(*command, "--save", file).stderr
    file.write_text(piped_output)
    assert cli(*command, "--save", file).exit_code == 0


@pytest.mark.parametrize(
    ("addition", "expected_message"),
    [
        ("# checked by hand", "comments"),
        ("rules mine for decision { else -> refuse }", "the result 'mine'"),
        ("parent(ann, bob).", "the clause parent(ann, bob)."),
        ("examples {\nage\n40\n}", "examples"),
        ('include "more.kbl"', "a reference to more.kbl"),
        ("attribute height: number", "the attribute 'height'"),
        ("attribute age: integer 1..9", "the attribute 'age'"),
        ("ignore notes", "ignore notes"),
        ("operational secure/1", "operational secure/1"),
        ("never [history = poor]", "never [history = poor]"),
        ("payoffs {\naction, approve, refuse\ngo, 1, 2\n}", "another payoffs table"),
        ("Dear Ann,", "text that is not in kbl's language"),
    ],
)
def test_file_with_additional_content_is_overwritten_only_with_force(cli, saved_path, addition, expected_message):
    text = saved_path.read_text() + addition
    saved_path.write_text(text)
    result = cli("learn", "loans", "--with", "c45", "--save", "r.kbl")
    assert (result.exit_code, saved_path.read_text()) == (2, text)
    assert f"holds {expected_message}" in result.stderr
    assert cli("learn", "loans", "--with", "c45", "--save", "r.kbl", "--force").exit_code == 0
    assert addition not in saved_path.read_text()


@pytest.mark.parametrize(
    "arguments",
    [
        "learn t.csv --save t.csv",
        "learn k.kbl --save link.csv",
        "export k.kbl --with aq --to csv --output t.csv",
        "compare k.kbl --with id3 --html t.csv",
        "predict tennis --with id3 --on t.csv --output t.csv",
    ],
)
def test_a_source_is_never_overwritten(cli, tmp_path, arguments):
    text = "outlook,humidity,wind,play\n" + "sunny,high,weak,no\nrain,high,weak,yes\n" * 5
    (tmp_path / "t.csv").write_text(text)
    (tmp_path / "link.csv").symlink_to("t.csv")
    (tmp_path / "k.kbl").write_text('examples from "t.csv"')
    result = cli(*arguments.split())
    assert (result.exit_code, (tmp_path / "t.csv").read_text()) == (2, text)
    assert "--force" in result.stderr


def test_full_disk_leaves_the_existing_file_intact(cli, saved_path, monkeypatch):
    def raise_disk_full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    original_text = saved_path.read_text()
    monkeypatch.setattr(os, "fsync", raise_disk_full)
    result = cli("learn", "loans", "--with", "c45:max_depth=1", "--save", "r.kbl")
    assert (result.exit_code, saved_path.read_text(), list(saved_path.parent.iterdir())) == (
        2,
        original_text,
        [saved_path],
    )
    assert "No space left" in result.stderr


@pytest.mark.parametrize(
    "command",
    [
        *(
            f"export tennis --with id3 --to {format_name} --output out.txt"
            for format_name in ("sql", "python", "prolog", "csv", "graphml")
        ),
        "export tennis --with id3 --to json --output out.json",
        *(f"draw tennis --with id3 --output out.{suffix}" for suffix in ("svg", "png", "dot")),
        "compare tennis --with id3 --html out.html",
    ],
)
def test_output_replaces_an_earlier_one_but_no_other_file(cli, tmp_path, command):
    assert [cli(*command.split()).exit_code for _ in range(2)] == [0, 0]
    file = tmp_path / command.split()[-1]
    file.write_text("user content")
    assert (cli(*command.split()).exit_code, file.read_text()) == (2, "user content")


def test_json_of_other_results_is_not_overwritten(cli):
    assert cli("export", "tennis", "--with", "id3", "--to", "json", "--output", "r.json").exit_code == 0
    assert "the result 'id3'" in cli("export", "tennis", "--with", "aq", "--to", "json", "--output", "r.json").stderr


def test_saving_rules_with_a_table_suffix_is_rejected(cli, tmp_path):
    assert cli("learn", "tennis", "--save", "rules.csv").exit_code == 2
    assert not list(tmp_path.iterdir())


def test_a_read_only_file_is_not_replaced(cli, tmp_path, monkeypatch):
    file = tmp_path / "k.kbl"
    file.write_text("p( a ).")
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # root may write to anything
    assert "read-only" in cli("fmt", file).stderr
    assert file.read_text() == "p( a )."


def test_saving_to_standard_output_prints_the_rules_once(cli):
    assert cli("learn", "tennis", "--save", "-").stdout == cli("learn", "tennis").stdout


def test_excluded_columns_stay_excluded_after_saving(tmp_path):
    file = tmp_path / "t.tab"
    file.write_text("sky\tcode\tplay\nd\td\td\n\tmeta\tclass\nsun\tu\tyes\nrain\tv\tno\n")
    frame = {"code": [str(3 * index) for index in range(12)], "sky": ["sun", "rain"] * 6, "play": ["yes", "no"] * 6}
    for workbench in (kbl.load(file), kbl.load(frame)):
        reloaded = kbl.loads(workbench.text()).knowledge
        assert [attribute.name for attribute in reloaded.feature_attributes] == ["sky"]
        assert (
            reloaded.table["code"].format_cells().tolist() == workbench.knowledge.table["code"].format_cells().tolist()
        )
        workbench.tell("coded(E) :- code(E, _).")
        assert list(kbl.loads(workbench.text()).query("coded(e1)")) == [{}]
