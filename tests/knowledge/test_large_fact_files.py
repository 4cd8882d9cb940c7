"""Fact files as columns: goals by column name, solution counts, saving, and derivation on columns against pandas."""

import gc
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.knowledge import derivation
from kbl.logic.columnar import aggregation

pytestmark = pytest.mark.filterwarnings("ignore::kbl.KblWarning")

ACCOUNT_COUNT = 1500
PAYMENT_COUNT = 12_000
FACTS = 'facts pay from "pay.csv"\n'
ACCOUNTS = f'{FACTS}key id\ntarget label\nattribute opened: date\nattribute a: number\nexamples from "accounts.csv"\n'


@pytest.fixture
def small_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("pay.csv").write_text("account,amount\nann,5\nann,5\nbob,7\nbob,\n")


@pytest.fixture
def tables(tmp_path, monkeypatch):
    """Accounts, of which the last hundred have no payments, and payments, of which some have no amount."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)

    def generate_dates(count):
        return pd.to_datetime(rng.integers(19_000, 19_100, count), unit="D").strftime("%Y-%m-%d")

    names = np.array([f"k{number}" for number in range(ACCOUNT_COUNT)])
    accounts = pd.DataFrame(
        {"id": names, "opened": generate_dates(ACCOUNT_COUNT), "label": rng.choice(["x", "y"], ACCOUNT_COUNT)}
    )
    amounts = np.where(rng.random(PAYMENT_COUNT) < 0.05, np.nan, rng.integers(1, 9000, PAYMENT_COUNT) / 100)
    payments = pd.DataFrame(
        {"account": rng.choice(names[:-100], PAYMENT_COUNT), "amount": amounts, "day": generate_dates(PAYMENT_COUNT)}
    )
    accounts.to_csv("accounts.csv", index=False)
    payments.to_csv("pay.csv", index=False)
    return accounts, payments


def get_count(workbench, goal):
    (answer,) = workbench.query(f"aggregate_all(count, {goal}, N)")
    return answer["N"]


def test_equal_rows_are_two_solutions_and_one_answer(small_table):
    workbench = kbl.loads(FACTS + "total(A, S) :- aggregate_all(sum(X), pay{amount: X, account: A}, S).")
    assert list(workbench.query("pay{account: ann, amount: X}")) == [{"X": 5}]
    assert [[*workbench.query(f"total({name}, S)")] for name in ("ann", "bob")] == [[{"S": 10}], [{"S": 7}]]


def test_a_fact_counts_once_for_each_time_that_one_file_has_it(small_table):
    for name in ("first.kbl", "second.kbl"):
        Path(name).write_text(FACTS + "p(a).\np(a).\n")
    workbench = kbl.load("first.kbl", "second.kbl")
    workbench.tell("p(a).")
    assert (get_count(workbench, "p(_)"), get_count(workbench, "pay(_, _)")) == (2, 4)


def test_a_saved_clause_follows_its_columns_when_they_move(small_table):
    kbl.loads(FACTS + "large(A) :- pay{account: A, amount: X}, X > 6.").save("saved.kbl")
    assert "bob" not in Path("saved.kbl").read_text()
    Path("pay.csv").write_text("amount,note,account\n9,late,cy\n")
    assert list(kbl.load("saved.kbl").query("large(A)")) == [{"A": "cy"}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FACTS + "p(X) :- pay{amont: X}.", "no column 'amont'.*did you mean 'amount'"),
        (FACTS + "p(X) :- pay{amount: X, amount: 3}.", "named twice"),
        ('facts pay from "pay.csv" no header\np(X) :- pay{amount: X}.', "has no header"),
        ("pay(a, 1).\np(X) :- pay{amount: X}.", "no fact file gives pay column names"),
    ],
)
def test_a_goal_that_names_no_column_is_an_error(small_table, text, message):
    with pytest.raises(kbl.KblError, match=f":2:9.*{message}"):
        kbl.loads(text)


def test_examples_of_a_relation_are_read_as_facts_are(small_table):
    kb = kbl.loads('positive pays from "pay.csv"\nnegative pays(cy, 1).').knowledge
    assert list(map(str, kb.positives)) == ["pays(ann, 5)", "pays(bob, 7)", 'pays(bob, "?")']


def test_a_table_without_rows_defines_its_predicate(small_table):
    pd.DataFrame({"account": pd.Series(dtype=str), "amount": pd.Series(dtype=float)}).to_parquet("none.parquet")
    Path("none.csv").write_text("account,amount\n")
    for name in ("none.csv", "none.parquet"):
        assert get_count(kbl.loads(f'facts pay from "{name}"'), "pay{account: ann}") == 0


def test_loading_and_a_lookup_create_no_object_for_each_fact(tables):
    _, payments = tables
    kbl.loads(FACTS).why("pay(k2, X, D)")  # so that the imports are not counted
    object_count = len(gc.get_objects())
    workbench = kbl.loads(FACTS)
    proofs = workbench.why("pay(k1, X, D)")
    assert len(proofs) == (payments.account == "k1").sum()
    assert len(gc.get_objects()) - object_count < PAYMENT_COUNT / 4


@pytest.mark.parametrize("is_new_cases", [False, True])
@pytest.mark.parametrize(
    ("aggregate", "method"),
    [("count", "size"), ("sum(X)", "sum"), ("mean(X)", "mean"), ("min(X)", "min"), ("max(X)", "max")],
)
def test_an_aggregate_with_a_cutoff_matches_pandas(tables, monkeypatch, aggregate, method, is_new_cases):
    accounts, payments = tables
    monkeypatch.setattr(aggregation, "_MAX_BUFFERED_ROWS", 100)
    goal = "(pay{account: E, amount: X, day: T}, T < D, T >= D - 60)"
    kb = kbl.loads(f"{ACCOUNTS}a(E, V) :- opened(E, D), aggregate_all({aggregate}, {goal}, V).").knowledge
    kb = kb.with_cases(kb.table) if is_new_cases else kb
    pairs = payments.merge(accounts, left_on="account", right_on="id")
    age = (pd.to_datetime(pairs.opened) - pd.to_datetime(pairs.day)).dt.days
    expected = pairs[age.between(1, 60)].groupby("id").amount.agg(method)
    expected = expected.reindex(accounts.id, fill_value=0 if method in ("size", "sum") else np.nan)
    np.testing.assert_allclose(kb.get_column(kb.attributes["a"]).data, expected)
    assert kb.engine.step_count < ACCOUNT_COUNT  # on rows, each example takes several steps


@pytest.mark.parametrize(
    "clauses",
    [
        "a(E, V) :- aggregate_all(sum(X), pay(E, X, _), V).",
        'a(E, V) :- findall(X, (pay(E, X, _), X \\= "?"), L), sum_list(L, V).',
        "a(E, V) :- findall(T, pay(E, _, T), L), max_list(L, M), opened(E, D), V is (M - D) mod 7.",
        "a(E, V) :- aggregate_all(count, pay(E, _, _), N), bits(N, V).\n"
        "bits(0, 0).\nbits(X, N) :- X > 0, H is X // 2, bits(H, M), N is M + 1.",
        "a(E, V) :- aggregate_all(count, pay(E, _, _), N), (N > 8 -> V = 1 ; V is N / 10).",
        "a(E, V) :- opened(E, D), aggregate_all(count, opened(_, D), V).",
    ],
)
def test_columns_give_exactly_the_values_that_rows_give(tables, monkeypatch, clauses):
    on_columns, on_rows = (kbl.loads(ACCOUNTS + clauses).knowledge for _ in range(2))
    actual = on_columns.get_column(on_columns.attributes["a"])
    monkeypatch.setattr(derivation, "_solve_group_on_codes", lambda *arguments: None)
    assert actual == on_rows.get_column(on_rows.attributes["a"]) and actual.known.any()
    assert on_columns.engine.step_count < on_rows.engine.step_count / 4


def test_several_values_are_an_error_on_columns_too(tables):
    kb = kbl.loads(ACCOUNTS + "a(E, V) :- pay(E, V, _).").knowledge
    with pytest.raises(kbl.KblError, match=r"give k\d+ several values"):
        kb.get_column(kb.attributes["a"])


def test_many_answers_are_printed_whole_and_in_a_fixed_order(tmp_path, cli):
    (path := tmp_path / "pairs.kbl").write_text("".join(f"n(k{number}).\n" for number in range(330)))
    lines = cli("query", path, "--goal", "n(X), n(Y)").stdout.splitlines()
    answers = json.loads(cli("query", path, "--goal", "n(X), n(Y)", "--json").stdout)["answers"]
    assert len(set(lines)) == len(lines) == 330**2
    assert lines == [f"X = {answer['X']}, Y = {answer['Y']}" for answer in answers]


def test_an_endless_wide_query_is_lazy_and_stops_at_the_limit():
    workbench = kbl.loads("n(X, 0) :- between(1, 5000, X).\nn(X, N) :- n(X, M), N is M + 1.")
    assert workbench.solve("n(X, N)", limit=50_000).answer_count == 50_000
    with pytest.raises(kbl.KblError, match="limit of 1,000,000 inference steps"):
        workbench.solve("n(X, N)", max_steps=1_000_000)
