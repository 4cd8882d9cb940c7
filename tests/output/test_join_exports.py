"""The exports of attributes that join tables of facts, run in databases and SWI-Prolog beside `predict`."""

import numpy as np
import pandas as pd
import pytest
from output.export_runners import connect, insert_rows, query_prolog, quote_identifier

import kbl

PREFIX = "customer(E, C), decided(E, D)"
CARDS = "distinct(K, (cards{owner: C, id: K, issued: I}, I < D))"
PAY = 'pay{card: K, "paid at": T, amount: X}, T < D'
BODIES = {
    "count": f"aggregate_all(count, ({CARDS}, {PAY}, X > 50), V)",
    "sum": f"aggregate_all(sum(X), ({CARDS}, {PAY}), V)",
    "mean_in_window": f"aggregate_all(mean(X), ({CARDS}, {PAY}, T >= D - 30), V)",
    "min_of_category": f'aggregate_all(min(X), ({CARDS}, pay{{card: K, amount: X, kind: "o\'clock"}}), V)',
    "max_through_parent": f"aggregate_all(max(X), ({PAY}, distinct(K, cards{{id: K, owner: C}})), V)",
    "distinct_rows": f"aggregate_all(sum(X), ({CARDS}, distinct([N, X], pay{{id: N, card: K, amount: X}})), V)",
    "lookup": "people{name: C, age: V, joined: J}, J + 1 <= D",
    "written_facts": "aggregate_all(sum(X), (bonus(C, X, T), T < D), V)",
}


@pytest.fixture(scope="module")
def tables():
    """Tables with repeated rows, unknown cells, and customers without a card or a payment."""
    random = np.random.default_rng(0)
    names = [f"c{index}" for index in range(12)]

    def make_dates(count, unit="D"):
        return pd.Timestamp("2024-01-01") + pd.to_timedelta(
            random.integers(0, 90 * (24 if unit == "h" else 1), count), unit
        )

    frames = {
        "examples": {"customer": random.choice([*names, "other"], 40), "decided": make_dates(40)},
        "people": {"name": names, "age": random.integers(18, 90, 12), "joined": make_dates(12)},
        "cards": {"id": np.arange(20), "owner": random.choice(names, 20), "issued": make_dates(20)},
        "pay": {
            "id": np.arange(150),
            "card": random.integers(0, 18, 150),
            "paid at": make_dates(150, "h"),
            "kind": random.choice(["web", "o'clock"], 150),
            "amount": random.integers(1, 10_000, 150) / 100,
        },
    }
    frames = {name: pd.DataFrame(columns).astype(str) for name, columns in frames.items()}
    frames = {name: pd.concat([frame, frame[:3]]) for name, frame in frames.items()}
    return {
        name: frame.mask(random.random(frame.shape) < 0.04 * (name != "people"), "") for name, frame in frames.items()
    }


def load_model(directory, tables, statements):
    for name, frame in tables.items():
        frame.to_csv(directory / f"{name}.csv", index=False)
    facts = "".join(f'facts {name} from "{name}.csv"\n' for name in tables if name != "examples")
    bonuses = 'bonus(c1, 5, "2024-01-20"). bonus(c1, 7.5, "2024-02-01"). bonus(c2, "?", "2024-01-01").'
    (directory / "model.kbl").write_text(f'examples from "examples.csv"\n{facts}{bonuses}\n{statements}\n')
    return kbl.load(directory / "model.kbl")


def run_export(dialect, workbench, tables):
    with connect(dialect) as database:
        for name, frame in tables.items():
            database.execute(
                f"create table {name} ({', '.join(f'{quote_identifier(column)} text' for column in frame)})"
            )
            insert_rows(database, dialect, name, frame.to_numpy().tolist())
        rows = database.execute(workbench.export("sql", dialect=dialect)).fetchall()
    return [row[len(tables["examples"].columns)] for row in rows]


@pytest.mark.parametrize("body", BODIES.values(), ids=BODIES)
def test_sql_computes_the_value_of_the_clause(tmp_path, tables, dialect, body):
    statements = f"attribute value, y: number\nvalue(E, V) :- {PREFIX}, {body}.\nrules copy for y {{\nelse -> value\n}}"
    workbench = load_model(tmp_path, tables, statements)
    expected = workbench.knowledge.get_column(workbench.knowledge.attributes["value"]).data
    assert len(np.unique(expected)) > 2
    np.testing.assert_allclose(np.array(run_export(dialect, workbench, tables), float), expected)


def test_sql_tests_existence_and_a_nominal_lookup(tmp_path, tables, dialect):
    tables = tables | {"people": tables["people"].assign(city=["Ely", "York", "ely"] * 5)}
    statements = f"""attribute has_web: boolean
        attribute home: {{Ely, ...}}
        attribute y: {{a, b, c}}
        has_web(E) :- {PREFIX}, {CARDS}, pay{{card: K, kind: web}}.
        home(E, V) :- customer(E, C), people{{name: C, city: V}}.
        rules copy for y {{
          [has_web = true] -> a
          [home = Ely] -> b
          else -> c
        }}"""
    workbench = load_model(tmp_path, tables, statements)
    expected = list(workbench.predict().classes)
    assert set(expected) == {"a", "b", "c"}
    assert run_export(dialect, workbench, tables) == expected


def test_sql_refuses_a_goal_that_it_cannot_express(tmp_path, tables):
    body = "aggregate_all(count, (cards{owner: C, id: K}, between(1, K, _)), V)"
    statements = (
        f"attribute value, y: number\nvalue(E, V) :- customer(E, C), {body}.\nrules copy for y {{\nelse -> value\n}}"
    )
    with pytest.raises(kbl.KblError, match="sql cannot express `between"):
        load_model(tmp_path, tables, statements).export("sql")


@pytest.mark.parametrize("name", ["sum", "mean_in_window", "max_through_parent", "distinct_rows", "lookup"])
def test_prolog_computes_the_value_of_the_clause(tmp_path, tables, program, name):
    statements = (
        f"attribute value, y: number\nvalue(E, V) :- {PREFIX}, {BODIES[name]}.\nrules copy for y {{\nelse -> value\n}}"
    )
    workbench = load_model(tmp_path, tables, statements)
    expected = {answer["E"]: answer["V"] for answer in workbench.query("value(E, V)")}
    (actual,) = query_prolog(program("swipl"), tmp_path, workbench.export("prolog"), "[E, V]-value(E, V)")
    assert dict(actual) == pytest.approx(expected)
