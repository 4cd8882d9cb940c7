"""The exports of a model that reads tables of facts, run by SQLite and SWI-Prolog."""

import shutil
import sqlite3
import subprocess
from contextlib import closing

import pandas as pd
import pytest

CARDS = [f"c{index}" for index in range(60)]
ORDER_IDS = [f"o{index}" for index in range(60)]
EXAMPLES = {"card": CARDS, "raised": "2024-03-10", "fraud": ["yes", "no"] * 30}
TABLES = {
    "orders": {"order_id": ORDER_IDS, "placed": ["2024-03-09", "2024-03-11"] * 30},
    "items": {"order_id": ORDER_IDS, "card": CARDS},
}


@pytest.fixture
def workbench(load_tables):
    workbench = load_tables(EXAMPLES, **TABLES)
    (clause,) = workbench.learn("c45", relations=True).invented_clauses
    assert clause.head.signature == ("has_items", 1)
    return workbench


def test_sql_computes_an_existence_test_with_the_cutoff_of_a_parent(workbench):
    with closing(sqlite3.connect(":memory:")) as connection:
        for name, columns in {"alerts": EXAMPLES, **TABLES}.items():
            pd.DataFrame(columns).to_sql(name, connection, index=False)
        actual = pd.read_sql(str(workbench.export(to="sql", table="alerts")), connection)
    assert list(actual.predicted) == EXAMPLES["fraud"]


@pytest.mark.skipif(not shutil.which("swipl"), reason="SWI-Prolog is not installed")
def test_prolog_computes_an_existence_test(workbench, tmp_path):
    (tmp_path / "model.pl").write_text(str(workbench.export(to="prolog")))
    goal = "aggregate_all(count, (predicted(c45, E, Class), fraud(E, Class)), Count), print(Count)"
    command = ["swipl", "-q", "-g", goal, "-t", "halt", tmp_path / "model.pl"]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "60"
