"""`relations=true` on small schemas, with the values of its attributes checked against pandas."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.estimators import C45Classifier

LEARNERS = ["aq", "c45", "cart"]
ACCOUNTS = [f"a{index}" for index in range(60)]


def make_payments(seed=0):
    """Return payments for all accounts but the last ten."""
    random = np.random.default_rng(seed)
    return pd.DataFrame({"account": random.choice(ACCOUNTS[:-10], 300), "amount": random.integers(1, 1000, 300)})


def to_labels(mask):
    return np.where(mask, "bad", "good")


def get_values(workbench, result):
    """Return the column of each attribute that `result` invented."""
    attributes = [
        attribute for attribute in result.attributes if attribute.name in result.provenance.invented_attributes
    ]
    return {attribute.name: workbench.knowledge.get_column(attribute).data for attribute in attributes}


@pytest.mark.parametrize("function", ["count", "sum", "min", "max", "mean"])
def test_planted_aggregate_is_found_and_an_account_without_payments_keeps_its_row(load_tables, function):
    payments = make_payments()
    expected = payments.groupby("account").amount.agg(function).reindex(ACCOUNTS)
    expected = expected.fillna(0) if function in ("count", "sum") else expected
    workbench = load_tables({"account": ACCOUNTS, "status": to_labels(expected > expected.median())}, pay=payments)
    result = workbench.learn("c45", relations=True)
    ((name, actual),) = get_values(workbench, result).items()
    assert name.startswith(f"{function}_pay")
    np.testing.assert_allclose(actual, expected)
    assert len(result.invented_clauses) == 1


@pytest.mark.parametrize("learner", LEARNERS)
def test_saved_model_refers_to_its_facts_and_predicts_new_rows(load_tables, tmp_path, learner):
    payments = make_payments()
    labels = to_labels(payments.groupby("account").amount.sum().reindex(ACCOUNTS) > 3000)
    workbench = load_tables({"account": ACCOUNTS, "status": labels}, pay=payments)
    workbench.learn(learner, relations=True)
    workbench.save(tmp_path / "model.kbl", learner)
    text = (tmp_path / "model.kbl").read_text()
    assert 'facts pay from "pay.csv"' in text
    assert "# join examples.account = pay.account" in text
    model = kbl.load(tmp_path / "model.kbl")
    assert list(model.predict(on={"account": ACCOUNTS}).classes) == list(labels)
    assert list(model.predict(on={"account": ["new1", "new2"]}).classes) == ["good", "good"]  # no payment in the batch


@pytest.mark.parametrize(
    ("decided", "paid"),
    [
        ("2024-03-10", ["2024-03-09", "2024-03-10", "2024-03-11"]),
        (240310, [240309, 240310, 240311]),
        (20240310, [20240309, 20240310, 20240311]),
        ("2024-03-10T12:00", ["2024-03-09", "2024-03-10", "2024-03-11"]),
        ("2024-03-10", ["2024-03-09T23:59", "2024-03-10T00:00", "2024-03-10T00:01"]),
        ("2024-03-10T12:00", ["2024-03-10T11:59", "2024-03-10T12:00", "2024-03-10T12:01"]),
    ],
)
def test_only_payments_before_the_example_count(load_tables, decided, paid):
    is_bad = np.arange(60) % 2 == 0
    rows = [(account, date, 7) for account in ACCOUNTS for date in paid[1:]]
    rows += [(account, paid[0], 7) for account, flag in zip(ACCOUNTS, is_bad) for _ in range(2 if flag else 1)]
    workbench = load_tables(
        {"account": ACCOUNTS, "decided": decided, "status": to_labels(is_bad)},
        pay=pd.DataFrame(rows, columns=["account", "paid", "amount"]),
    )
    result = workbench.learn("c45", relations=True)
    assert "cutoff pay.paid < examples.decided" in result.notes
    assert list(get_values(workbench, result)["count_pay"]) == list(1 + is_bad)


def make_cards_with_later_evidence():
    """Return tables in which only a bad customer has an old payment on a card that was issued after the decision."""
    is_bad = np.arange(60) % 2 == 0
    decided = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(60), "D")
    cards = {"card_id": np.arange(60), "account": ACCOUNTS, "issued": decided + pd.Timedelta(days=1)}
    payments = {"card_id": np.flatnonzero(is_bad).repeat(2), "paid": "2023-01-01", "amount": 5}
    return {"account": ACCOUNTS, "decided": decided, "status": to_labels(is_bad)}, {"cards": cards, "pay": payments}


def test_cutoff_is_per_example_and_holds_at_every_join_also_in_compare(load_tables):
    examples, tables = make_cards_with_later_evidence()
    comparison = load_tables(examples, **tables).compare(
        "safe=c45:relations=true", "all=c45:relations=true,cutoff=none", folds=3
    )
    assert comparison["safe"].accuracy <= 0.5
    assert comparison["all"].accuracy == 1


def test_ignored_key_and_date_still_join_and_cut_off(load_tables, tmp_path):
    examples, tables = make_cards_with_later_evidence()
    workbench = load_tables(examples, "ignore account, decided", **tables)
    assert not workbench.learn("c45", relations=True).rules
    workbench.learn("c45", relations=True, cutoff="cards.none")
    workbench.save(tmp_path / "model.kbl", "c45")
    assert list(kbl.load(tmp_path / "model.kbl").predict(on=tmp_path / "examples.csv").classes) == list(
        examples["status"]
    )


def test_ambiguous_dates_are_asked_for_by_name(load_tables):
    examples, tables = make_cards_with_later_evidence()
    tables["pay"]["booked"] = "2025-01-01"
    workbench = load_tables(examples, **tables)
    with pytest.raises(kbl.KblError, match=r"pay\.paid or pay\.booked"):
        workbench.learn("c45", relations=True)
    assert workbench.learn("c45", relations=True, cutoff="cards.none+pay.paid").rules
    assert not workbench.learn("c45", relations=True, cutoff="cards.none+pay.booked").rules
    with pytest.raises(kbl.KblError, match=r"did you mean 'pay\.paid'"):
        workbench.learn("c45", relations=True, cutoff="pay.payd")


@pytest.mark.parametrize(
    ("decided", "paid", "message"),
    [
        ("2024-03-10", 240309, "cannot compare"),
        ("2024-03-10", "01/02/2024", "cannot compare"),
        (990310, 100309, "two centuries"),
    ],
)
def test_dates_that_do_not_compare_are_refused(load_tables, decided, paid, message):
    examples = {"account": ACCOUNTS, "decided": decided, "status": ["bad", "good"] * 30}
    with pytest.raises(kbl.KblError, match=message):
        load_tables(examples, pay=make_payments().assign(paid=paid)).learn("c45", relations=True)


@pytest.mark.parametrize(
    ("column", "values"),
    [("returned", ("yes", "no")), ("outcome", ("yes", "no")), ("state", ("R", "K")), ("flag", (1, 0))],
)
def test_path_back_to_the_labels_is_not_read(load_tables, column, values):
    random = np.random.default_rng(0)
    customers = np.arange(200) // 4
    is_returned = (random.random(50) < 0.5)[customers]  # so the label of any other order gives it away too
    orders = {"order_id": np.arange(200), "customer_id": customers, "price": random.integers(1, 500, 200)}
    workbench = load_tables(
        orders | {"returned": np.where(is_returned, "yes", "no")},
        customers={"id": np.arange(50), "city": "Ely"},
        orders=orders | {column: np.where(is_returned, *values)},
    )
    result = workbench.learn("c45", relations=True)
    assert f"not read, since they hold the labels: orders.{column}" in result.notes
    assert workbench.compare("c45:relations=true", folds=3, group_by="customer_id").scores[0].accuracy < 0.8


def test_table_named_after_the_target_is_not_read(load_tables):
    examples = {"account": ACCOUNTS, "is_fraud": ["yes", "no"] * 30}
    workbench = load_tables(examples, frauds={"account": ACCOUNTS[::2]}, pay=make_payments())
    assert not any("frauds" in str(clause) for clause in workbench.learn("c45", relations=True).invented_clauses)


@pytest.mark.parametrize("repeated_table", ["cards", "payments"])
def test_repeated_key_does_not_inflate_a_sum(load_tables, repeated_table):
    payments = make_payments().assign(payment_id=np.arange(300))
    expected = payments.groupby("account").amount.sum().reindex(ACCOUNTS).fillna(0)
    tables = {
        "cards": pd.DataFrame({"card": [f"card_{account}" for account in ACCOUNTS], "account": ACCOUNTS}),
        "payments": payments.assign(card="card_" + payments.account).drop(columns="account"),
    }
    tables[repeated_table] = pd.concat([tables[repeated_table], tables[repeated_table][7:8]])
    workbench = load_tables({"account": ACCOUNTS, "status": to_labels(expected > expected.median())}, **tables)
    result = workbench.learn("c45", relations=True)
    assert list(get_values(workbench, result)["sum_payments_amount"]) == list(expected)
    assert any("is repeated in 1 row" in note for note in result.notes)


def test_lookup_follows_keys_through_two_tables(load_tables):
    branches = np.arange(60) % 12
    regions = np.array(["north", "south", "east"] * 4)
    workbench = load_tables(
        {"account": ACCOUNTS, "status": to_labels(regions[branches] == "south")},
        accounts={"id": ACCOUNTS, "branch_id": branches},
        branches={"id": np.arange(12), "region": regions},
    )
    result = workbench.learn("aq", relations=True)
    assert [attribute.name for attribute in result.tested_attributes] == ["branches_region"]
    assert list(workbench.predict("aq", {"account": ["a3", "a4"]}).classes) == ["good", "bad"]


def test_declared_joins_replace_the_inferred_ones(load_tables):
    examples = {"a": [1, 2, 3, 4] * 10, "status": ["bad", "good"] * 20}
    table = {"size": [50, 90, 50, 90, 50], "b": [1, 2, 30, 40, 1]}
    with pytest.raises(kbl.NotApplicable, match="no key"):
        load_tables(examples, things=table).learn("c45", relations=True)
    result = load_tables(examples, "foreign_key(examples, a, things, b).", things=table).learn("c45", relations=True)
    assert "join examples.a = things.b" in result.notes
    with pytest.raises(kbl.KblError, match=r"things\.c"):
        load_tables(examples, "foreign_key(examples, a, things, c).", things=table).learn("c45", relations=True)


def test_written_facts_join_the_key_of_the_examples():
    payments = make_payments()
    labels = to_labels(payments.groupby("account").amount.max().reindex(ACCOUNTS) > 900)
    workbench = kbl.load({"name": ACCOUNTS, "status": labels}, key="name")
    workbench.tell(" ".join(f"pay({account}, {amount})." for account, amount in payments.itertuples(index=False)))
    (clause,) = workbench.learn("c45", relations=True).invented_clauses
    assert str(clause) == "max_pay_2(E, V) :- aggregate_all(max(X), pay(E, X), V)."


def test_clauses_last_as_long_as_their_result(load_tables):
    payments = make_payments()
    labels = to_labels(payments.groupby("account").amount.sum().reindex(ACCOUNTS) > 3000)
    workbench = load_tables({"account": ACCOUNTS, "status": labels}, pay=payments)
    workbench.learn("c45", relations=True)
    workbench.learn("cart", relations=True)
    workbench.tell("unrelated(fact).")
    assert list(workbench.predict("c45").classes) == list(labels)
    assert workbench.text().count("sum_pay_amount(E, V) :-") == 1
    workbench.learn("c45")
    workbench.learn("cart")
    assert "sum_pay_amount" not in workbench.text()


def test_numeric_target_is_a_formula_of_an_aggregate(load_tables):
    payments = make_payments()
    totals = payments.groupby("account").amount.sum().reindex(ACCOUNTS).fillna(0).to_numpy()
    workbench = load_tables({"account": ACCOUNTS, "fee": 2.5 + 0.01 * totals}, pay=payments)
    assert "2.5 + 0.01 * sum_pay_amount" in str(workbench.learn("m5", relations=True))
    assert workbench.compare("m5:relations=true", folds=3).scores[0].r2 > 0.99


def test_estimator_follows_keys_into_its_knowledge(tmp_path):
    payments = make_payments()
    payments.to_csv(tmp_path / "pay.csv", index=False)
    (tmp_path / "facts.kbl").write_text('facts pay from "pay.csv"\n')
    labels = to_labels(payments.groupby("account").amount.sum().reindex(ACCOUNTS) > 3000)
    features = pd.DataFrame({"account": ACCOUNTS})
    model = C45Classifier(relations=True, knowledge=tmp_path / "facts.kbl").fit(features, labels)
    assert list(model.predict(features[::-1])) == list(labels[::-1])


def test_bank_loans_are_bad_if_the_least_balance_is_not_positive(data, tmp_path):
    paths = sorted((data / "bank").glob("*.csv*"))
    statements = [f'facts {path.name.split(".")[0]} from "{path}"' for path in paths if path.name != "loans.csv"]
    (tmp_path / "bank.kbl").write_text("\n".join(statements) + "\n")
    workbench = kbl.load(data / "bank" / "loans.csv", tmp_path / "bank.kbl")
    rules = workbench.learn("c45", relations=True).rules
    assert any(rule.counts == {"bad": 14} and "min_trans_balance" in str(rule) for rule in rules)
