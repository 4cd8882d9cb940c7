"""The SQLite memory: eviction, statistics, concurrent access and crash recovery."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbl.learners.rote.memory import Entry, Memory
from kbl.support.errors import KblError

SECONDS_PER_DAY = 86400
WRITER_SCRIPT = """
import sys
from kbl.learners.rote.memory import Entry, Memory
with Memory(sys.argv[1]) as memory:
    for number in range(int(sys.argv[3])):
        memory.store(Entry(sys.argv[2], number, number * 2))
        print(number, flush=True)
"""


def look_up_or_store(memory, question):
    """Look `question` up, store it on a miss, and return whether it was a hit."""
    is_hit = memory.look_up("t", question) is not None
    if not is_hit:
        memory.store(Entry("t", question, 0))
    return is_hit


def get_questions(memory):
    return [entry.question for entry in memory.entries()]


def test_textbook_lru_eviction_example():
    with Memory() as memory:
        memory.set_capacity(2)
        assert [look_up_or_store(memory, question) for question in "abacb"] == [False, False, True, False, False]
        assert get_questions(memory) == ["c", "b"]
        assert str(memory.statistics).startswith("entries 2, hits 1, misses 4, answers saved 4")


@given(st.lists(st.integers(0, 6)), st.integers(1, 5))
def test_eviction_matches_reference_lru_list(questions, capacity):
    expected = []
    with Memory() as memory:
        memory.set_capacity(capacity)
        for question in questions:
            assert look_up_or_store(memory, question) == (question in expected)
            expected = [*(other for other in expected if other != question), question][-capacity:]
        assert get_questions(memory) == expected


@pytest.mark.parametrize("answer", [False, None, 0, "", 1.5, 10**30, "0", [1, {"a": "é'; --"}]])
def test_any_json_answer_round_trips_with_its_type(answer, tmp_path):
    with Memory(tmp_path / "m.db") as memory:
        memory.store(Entry("t", {"a": 1, "b": 2}, answer))
    with Memory(tmp_path / "m.db") as memory:
        assert repr(memory.look_up("t", {"b": 2, "a": 1}).answer) == repr(answer)
    assert [path.name for path in tmp_path.iterdir()] == ["m.db"]


def test_expiry_is_measured_from_storing_and_applies_only_while_set():
    day = 0
    with Memory(now=lambda: day * SECONDS_PER_DAY) as memory:
        look_up_or_store(memory, "old")
        day = 1000
        assert look_up_or_store(memory, "old") and not look_up_or_store(memory, "new")
        memory.set_expiry("30d")
        assert get_questions(memory) == ["new"]
        day = 1029
        assert look_up_or_store(memory, "new")
        day = 1031
        assert not look_up_or_store(memory, "new")
        day = 2000
        memory.set_expiry(None)
        assert look_up_or_store(memory, "new")


def test_computed_answer_never_overwrites_confirmed_answer():
    with Memory() as memory:
        memory.store(Entry("t", "q", "confirmed"))
        memory.store(Entry("t", "q", "computed", basis="b"))
        assert memory.look_up("t", "q", "other").answer == "confirmed"


@pytest.mark.parametrize("statement", ["CREATE TABLE accounts (name)", "PRAGMA user_version = 7", None])
def test_foreign_file_is_rejected_and_unmodified(statement, tmp_path):
    path = tmp_path / "other"
    if statement is None:
        path.write_text("make,part\n" * 50)
    else:
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(statement)
    original_bytes = path.read_bytes()
    with pytest.raises(KblError, match="memory"):
        Memory(path)
    assert path.read_bytes() == original_bytes


def test_newer_format_version_is_rejected(tmp_path):
    Memory(tmp_path / "m.db").close()
    with closing(sqlite3.connect(tmp_path / "m.db")) as connection:
        connection.execute("PRAGMA user_version = 3")
    with pytest.raises(KblError, match="format 3"):
        Memory(tmp_path / "m.db")


def test_concurrent_writers_lose_no_committed_entry_when_one_is_killed(tmp_path):
    def start_writer(topic, entry_count):
        arguments = [sys.executable, "-c", WRITER_SCRIPT, str(tmp_path / "m.db"), topic, str(entry_count)]
        return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)

    with start_writer("killed", 10**9) as killed_writer, start_writer("spared", 150) as surviving_writer:
        committed_lines = [killed_writer.stdout.readline() for _ in range(100)]
        killed_writer.kill()
        committed_lines += killed_writer.stdout.readlines()
        surviving_writer.communicate()
    assert surviving_writer.returncode == 0
    with Memory(tmp_path / "m.db") as memory:
        assert len(memory.entries("spared")) == 150
        assert all(memory.look_up("killed", int(line)).answer == 2 * int(line) for line in committed_lines)
        assert memory.statistics.entries == len(memory.entries())
