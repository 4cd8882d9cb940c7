"""Tables in which only a later fact or a copy of the label predicts the target."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

import kbl

CARDS = np.array([f"c{index}" for index in range(60)])
IS_FRAUD = np.arange(60) % 3 == 0
LABELS = np.where(IS_FRAUD, "yes", "no")
RAISED = pd.Timestamp("2024-03-01") + pd.to_timedelta(np.arange(60), "D")
# Each card has an earlier claim, and each fraudulent card a later one too.
CLAIM_CARDS = [*CARDS, *CARDS[IS_FRAUD]]
FILED = (RAISED - pd.Timedelta(days=40)).append(RAISED[IS_FRAUD] + pd.Timedelta(days=40))


def to_unix_time(times, unit):
    return times.as_unit(unit).astype("int64")


@pytest.mark.parametrize("unit", ["s", "ms"])
@pytest.mark.parametrize("name", ["created", "unix_time", "timestamp_ms"])
def test_unix_times_give_a_cutoff(load_tables, name, unit):
    workbench = load_tables(
        {"card": CARDS, "created": to_unix_time(RAISED, unit), "fraud": LABELS},
        claims={"card": CLAIM_CARDS, name: to_unix_time(FILED, unit)},
    )
    result = workbench.learn("c45", relations=True)
    assert f"cutoff claims.{name} < examples.created" in result.notes
    assert not result.rules


def test_milliseconds_do_not_compare_with_seconds(load_tables):
    workbench = load_tables(
        {"card": CARDS, "ts": to_unix_time(RAISED, "ms"), "fraud": LABELS},
        claims={"card": CLAIM_CARDS, "ts": to_unix_time(FILED, "s")},
    )
    with pytest.raises(kbl.KblError, match=r"Unix milliseconds and claims\.ts holds Unix seconds"):
        workbench.learn("c45", relations=True)


@pytest.mark.parametrize(
    "time_format", ["%Y-%m", "%Y%m", "%B %Y", "%G-W%V", "%Y%m%d%H%M%S", "%Y%m%dT%H%M%S", "%d/%b/%Y:%H:%M:%S +0000"]
)
def test_times_in_an_unparsed_format_are_refused(load_tables, time_format):
    workbench = load_tables(
        {"card": CARDS, "raised": RAISED, "fraud": LABELS},
        claims={"card": CLAIM_CARDS, "filed": FILED.strftime(time_format)},
    )
    with pytest.raises(kbl.KblError, match="cannot compare"):
        workbench.learn("c45", relations=True)


@pytest.mark.parametrize("example_times", [{"raised": RAISED}, {"week": RAISED.isocalendar().week.to_numpy(int)}])
def test_facts_that_are_dated_only_by_another_period_are_refused(load_tables, example_times):
    workbench = load_tables(
        {"card": CARDS, **example_times, "fraud": LABELS}, claims={"card": CLAIM_CARDS, "year": FILED.year}
    )
    with pytest.raises(kbl.KblError, match=r"claims\.year holds year"):
        workbench.learn("c45", relations=True)
    assert workbench.learn("c45", relations=True, cutoff="claims.none").rules


def test_month_beside_a_date_is_not_ambiguous(load_tables):
    workbench = load_tables(
        {"card": CARDS, "raised": RAISED, "fraud": LABELS},
        claims={"card": CLAIM_CARDS, "month": FILED.strftime("%Y-%m"), "filed": FILED},
    )
    assert "cutoff claims.filed < examples.raised" in workbench.learn("c45", relations=True).notes


def test_undated_item_counts_only_if_its_order_does(load_tables):
    order_ids = [f"o{index}" for index in range(len(FILED))]
    examples = {"card": CARDS, "raised": RAISED, "fraud": LABELS}
    items = {"order_id": order_ids, "card": CLAIM_CARDS}
    workbench = load_tables(examples, orders={"order_id": order_ids, "placed": FILED}, items=items)
    assert not workbench.learn("c45", relations=True).rules
    assert workbench.learn("c45", relations=True, cutoff="items.none").rules

    # With the dates reversed, every card has a later order, and only a fraudulent card has an earlier one.
    placed = np.where(np.arange(len(FILED)) < len(CARDS), "2025-01-01", "2023-01-01")
    workbench = load_tables(examples, orders={"order_id": order_ids, "placed": placed}, items=items)
    (clause,) = workbench.learn("c45", relations=True).invented_clauses
    assert "Placed < Raised" in str(clause)
    assert list(workbench.predict(on=examples).classes) == list(LABELS)


def test_outcome_column_with_renamed_classes_is_not_read(load_tables):
    workbench = load_tables({"card": CARDS, "fraud": LABELS}, reviews={"card": CARDS, "outcome": IS_FRAUD.astype(int)})
    assert not workbench.learn("c45", relations=True).rules


@pytest.mark.parametrize("example_times", [{"raised": RAISED}, {}])
@pytest.mark.parametrize(
    "cards", [CARDS[IS_FRAUD], CARDS[IS_FRAUD][6:], CARDS[IS_FRAUD].repeat(2), CARDS[~IS_FRAUD][8:]]
)
def test_undated_list_of_later_events_is_read_only_on_request(load_tables, example_times, cards):
    workbench = load_tables({"card": CARDS, **example_times, "fraud": LABELS}, notices={"card": cards})
    result = workbench.learn("c45", relations=True)
    assert not result.invented_clauses
    assert "cutoff=notices.none reads it" in "\n".join(result.notes)
    assert workbench.learn("c45", relations=True, cutoff="notices.none").invented_clauses


def test_later_event_that_marks_a_loss_is_not_read(load_tables):
    examples = {"card": CARDS, "raised": RAISED, "loss": IS_FRAUD * np.linspace(10, 90, 60)}
    assert not load_tables(examples, notices={"card": CARDS[IS_FRAUD]}).learn("m5", relations=True).invented_clauses


@pytest.mark.parametrize(("payer_count", "example_times"), [(400, {}), (400, {"raised": "2024-03-01"}), (120, {})])
def test_table_is_read_although_examples_without_rows_all_have_one_class(load_tables, payer_count, example_times):
    cards = [f"c{index}" for index in range(500)]
    amounts = np.arange(payer_count) % 10
    labels = np.where(np.pad(amounts, (0, 500 - payer_count)) > 2, "yes", "no")
    workbench = load_tables(
        {"card": cards, **example_times, "fraud": labels}, pay={"card": cards[:payer_count], "amount": amounts}
    )
    workbench.learn("c45", relations=True)
    assert list(workbench.predict("c45").classes) == list(labels)


def test_undated_table_to_which_dated_rows_refer_is_read(load_tables):
    device_ids = [f"d{index}" for index in range(len(CLAIM_CARDS))]
    workbench = load_tables(
        {"card": CARDS, "raised": RAISED, "fraud": LABELS},
        devices={"device_id": device_ids, "card": CLAIM_CARDS},
        logins={"device_id": device_ids * 2, "seen": "2024-01-01"},
    )
    assert workbench.learn("c45", relations=True).rules


def test_later_events_among_other_undated_rows_are_not_read(load_tables):
    kinds = ["login"] * len(CARDS) + ["chargeback"] * IS_FRAUD.sum() + ["login"] * (~IS_FRAUD).sum()
    events = {"card": [*CLAIM_CARDS, *CARDS[~IS_FRAUD]], "kind": kinds}
    result = load_tables({"card": CARDS, "raised": RAISED, "fraud": LABELS}, events=events).learn("c45", relations=True)
    assert not result.invented_clauses
    assert "rows with events.kind = " in "\n".join(result.notes)


def test_undated_dispute_of_an_earlier_payment_is_not_read_but_its_shop_is(load_tables):
    payment_ids = np.array([f"p{index}" for index in range(120)])
    is_disputed = np.append(IS_FRAUD, np.zeros(60, bool))
    result = load_tables(
        {"card": CARDS, "raised": RAISED, "fraud": LABELS},
        payments={
            "payment_id": payment_ids,
            "card": [*CARDS, *CARDS],
            "paid": "2024-01-01",
            "shop_id": np.arange(120) // 4 + 30 * is_disputed,
        },
        disputes={"payment_id": payment_ids[is_disputed]},
        shops={"shop_id": np.arange(60), "trade": ["food", "fuel"] * 15 + ["casino"] * 30},
    ).learn("c45", relations=True)
    assert any(note.startswith("disputes is not read") for note in result.notes)
    assert "casino" in str(*result.invented_clauses)


def test_column_of_two_values_that_repeats_the_labels_is_a_copy_but_a_category_is_a_feature(load_tables):
    examples = {"card": CARDS, "raised": RAISED, "fraud": LABELS}
    workbench = load_tables(examples, holders={"card": CARDS, "state": np.where(IS_FRAUD, "blocked", "active")})
    assert not workbench.learn("c45", relations=True).rules
    assert workbench.learn("c45", relations=True, cutoff="holders.none").rules
    workbench = load_tables(examples, holders={"card": CARDS, "tier": ["prepaid", "basic", "gold"] * 20})
    assert workbench.learn("c45", relations=True).rules


def load_cases_dated_by_a_join(load_tables, filed=FILED, **tables):
    case_ids = [f"k{index}" for index in range(60)]
    return load_tables(
        {"case_id": case_ids, "fraud": LABELS},
        cases={"case_id": case_ids, "card": CARDS, "raised": RAISED},
        claims={"card": CLAIM_CARDS, "filed": filed},
        **tables,
    )


def test_date_in_a_joined_table_gives_the_cutoff(load_tables):
    workbench = load_cases_dated_by_a_join(load_tables, cards={"card": CARDS, "issued": "2020-01-01"})
    result = workbench.learn("c45", relations=True)
    assert "cutoff claims.filed, cards.issued < cases.raised" in result.notes
    assert not result.rules
    assert workbench.learn("c45", relations=True, cutoff="none").rules


def test_clause_states_a_joined_cutoff_and_sql_agrees(load_tables, tmp_path):
    # Every card has a later claim, and only a fraudulent card has an earlier one.
    workbench = load_cases_dated_by_a_join(load_tables, ["2025-01-01"] * 60 + ["2024-01-01"] * 20)
    assert "Filed < Raised" in str(*workbench.learn("c45", relations=True).invented_clauses)
    workbench.save(tmp_path / "model.kbl", "c45")
    model = kbl.load(tmp_path / "model.kbl")
    assert list(model.predict(on=tmp_path / "examples.csv").classes) == list(LABELS)
    with closing(sqlite3.connect(":memory:")) as connection:
        for name in ("examples", "cases", "claims"):
            pd.read_csv(tmp_path / f"{name}.csv").to_sql(name, connection, index=False)
        assert list(pd.read_sql(model.export(to="sql", table="examples"), connection).predicted) == list(LABELS)


def test_joined_date_that_no_row_precedes_must_be_named(load_tables):
    workbench = load_cases_dated_by_a_join(load_tables, "2025-01-01")
    with pytest.raises(kbl.KblError, match=r"write cutoff=cases\.raised; .* write cutoff=none"):
        workbench.learn("c45", relations=True)
    assert not workbench.learn("c45", relations=True, cutoff="cases.raised").rules


def test_amount_named_after_its_table_is_not_a_key(load_tables):
    workbench = load_tables({"card": CARDS, "fraud": LABELS}, payments={"card": CLAIM_CARDS, "payment": 50})
    workbench.learn("c45", relations=True)
    assert list(workbench.predict(on={"card": CARDS}).classes) == list(LABELS)


def test_linked_files_given_as_examples_get_one_error_with_statements_that_load(tmp_path):
    tables = {
        "2024 claims": {"card": CLAIM_CARDS, "filed": FILED, "loss": 5},
        "alerts": {"card": CARDS, "raised": RAISED, "fraud": LABELS},
    }
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(tmp_path / f"{name}.csv", index=False)
    with pytest.raises(kbl.KblError, match="2 files have different columns") as caught:
        kbl.load(tmp_path, target="fraud")
    (tmp_path / "linked.kbl").write_text(str(caught.value).partition("\n")[2] + "\n")
    result = kbl.load(tmp_path / "linked.kbl").learn("c45", relations=True)
    assert "cutoff table_2024_claims.filed < examples.raised" in result.notes
