"""Knowledge bases that share a memory file, other spellings of a case, and cases that omit a column."""

import gc
import shutil
import sqlite3
import warnings
from contextlib import closing
from pathlib import Path

import pandas as pd
import pytest

import kbl
from kbl.support.errors import KblError

pytestmark = pytest.mark.filterwarnings("ignore::kbl.KblWarning")

FORMAT_1_DIRECTORY = Path(__file__).parents[2] / "released" / "format_1"
AUDI_DOOR = "make=audi,part=door"


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_prices(path, price):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(f"make,part,cost\naudi,door,{price}.5\nford,hood,90.5\n")


def recall(source, case=AUDI_DOOR, answer=None, memory="m.db"):
    return kbl.load(source).recall(case, memory, answer).answer


@pytest.mark.parametrize(("first", "second"), [("uk.csv", "jp.csv"), ("uk/prices.csv", "jp/prices.csv")])
@pytest.mark.parametrize("read", [str, pd.read_csv])
def test_tables_with_one_header_keep_their_own_answers(first, second, read):
    write_prices(first, 100)
    write_prices(second, 200)
    recall(read(first), answer=1)
    assert (recall(read(first)), recall(read(second))) == (1, 200.5)


def test_limits_and_forgetting_affect_only_their_table(cli):
    write_prices("uk.csv", 100)
    write_prices("jp.csv", 200)
    for part in ("door", "hood"):
        recall("uk.csv", f"make=audi,part={part}", answer=1)
    cli("recall", "jp.csv", "--memory", "m.db", "--capacity", "1", "--expire", "0.001s", "--forget", "[make = audi]")
    assert "entries 2," in cli("recall", "uk.csv", "--memory", "m.db", "--list").stdout


def test_answers_survive_editing_renaming_and_moving():
    write_prices("a/uk.csv", 100)
    recall("a/uk.csv", answer=1, memory="a/m.db")
    write_prices("a/uk.csv", 101)
    assert recall(Path("a/uk.csv").absolute(), memory="a/m.db") == 1
    Path("a").rename("b")
    write_prices("b/uk.csv", 102)
    assert recall("b/uk.csv", memory="b/m.db") == 1
    Path("b/uk.csv").rename("b/gb.csv")
    assert recall("b/gb.csv", memory="b/m.db") == 1


def test_frame_keeps_its_answers_when_rows_are_appended():
    write_prices("uk.csv", 100)
    frame = pd.read_csv("uk.csv")
    recall(frame, answer=1)
    assert recall(pd.concat([frame, frame.assign(make="fiat")], ignore_index=True)) == 1


def test_another_game_does_not_invalidate_positions():
    kbl.load("nim").play("m.db", games=1)
    with kbl.Memory("m.db") as memory:
        expected = memory.entries()
        kbl.loads("start(1). move(1, 0). score(0, 1).").play(memory, games=1)
        assert all(entry in memory.entries() for entry in expected)


def test_answer_is_found_replaced_and_forgotten_in_any_spelling():
    write_prices("uk.csv", 100)
    recall("uk.csv", "make=Volvo,part=door", answer=1)
    assert recall("uk.csv", "make=volvo,part=DOOR") == 1
    recall("uk.csv", "make=VOLVO,part=door", answer=2)
    assert recall("uk.csv", "make=Volvo,part=door") == 2
    rote_memory = kbl.load("uk.csv").memory("m.db")
    assert len(rote_memory.entries()) == rote_memory.forget("[make = volvo]") == 1


def test_answer_is_found_after_the_table_gains_another_spelling():
    write_prices("uk.csv", 100)
    recall("uk.csv", "make=volvo,part=door", answer=1)
    with Path("uk.csv").open("a") as file:
        file.write("Volvo,hood,5\n")
    assert recall("uk.csv", "make=volvo,part=door") == 1


def test_case_sensitive_codes_stay_distinct():
    write_prices("uk.csv", 100)
    recall("uk.csv", "make=Aa,part=door", answer=1)
    assert recall("uk.csv", "make=AA,part=door") is None


def test_format_1_migrates_whole_and_goes_to_the_first_table_that_it_fits():
    shutil.copy(FORMAT_1_DIRECTORY / "costs.db", "m.db")
    Path("other.csv").write_text("colour,cost\nred,1.5\n")
    assert recall("other.csv", "colour=red") == 1.5
    rote_memory = kbl.load("repairs").memory("m.db")
    assert str(rote_memory.memory.statistics).startswith("entries 2, hits 0, misses 2, answers saved 2")
    assert rote_memory.recall(AUDI_DOOR).answer == 780
    write_prices("jp.csv", 200)
    assert recall("jp.csv") == 200.5
    with closing(sqlite3.connect("m.db")) as connection:
        assert connection.execute("SELECT * FROM pragma_user_version, pragma_integrity_check").fetchone() == (2, "ok")


def test_dropped_memory_closes_its_database():
    with warnings.catch_warnings(record=True, action="always") as caught:
        kbl.load("repairs").memory("m.db").recall(AUDI_DOOR, 1)
        gc.collect()
    assert not caught and not Path("m.db-wal").exists()


@pytest.fixture
def price_list():
    rows = [("audi" if index < 6 else "ford", f"part{index}", 100.5 + index) for index in range(12)]
    return pd.DataFrame(rows, columns=["make", "part", "cost"])


@pytest.mark.parametrize("options", [{}, {"key": "part"}, {"ignore": "part"}])
def test_case_without_a_separating_column_is_an_error(price_list, options):
    with pytest.raises(KblError, match="part"):
        kbl.load(price_list, **options).recall("make=audi")


def test_case_may_give_a_column_that_is_left_out_of_learning(price_list):
    assert recall(price_list, "make=audi,part=part3") == 103.5
    assert recall(price_list, "make=audi,part=mirror") is None


def test_tied_answers_are_an_error_until_one_is_stored():
    frame = pd.DataFrame({"make": ["audi", "audi", "ford", "ford", "ford"], "cost": [1.5, 2.5, 3.5, 4.5, 4.5]})
    assert recall(frame, "make=ford") == 4.5
    with pytest.raises(KblError, match="none is the commonest"):
        recall(frame, "make=audi")
    recall(frame, "make=audi", answer=2.5)
    assert recall(frame, "make=audi") == 2.5
