"""`explain` on a model that reads tables of facts."""

import pytest

import kbl


@pytest.mark.parametrize("learner", ["aq", "c45"])
def test_least_change_keeps_the_cutoff_date_and_the_join_key(load_tables, tmp_path, learner):
    accounts = [f"a{index}" for index in range(60)]
    workbench = load_tables(
        {"account": accounts, "decided": ["2024-03-10"] * 59 + ["2024-01-01"], "status": ["bad", "good"] * 30},
        pay={"account": accounts[::2] * 2, "paid": "2024-03-01"},
    )
    workbench.learn(learner, relations=True)
    workbench.save(tmp_path / "model.kbl", learner)
    for model in (workbench, kbl.load(tmp_path / "model.kbl")):
        (edit,) = model.explain(example=1, on=tmp_path / "examples.csv").change.edits
        assert edit.before.attribute.name.endswith("_pay")


def test_explanation_lists_the_rows_that_an_aggregate_counts(load_tables):
    accounts = [f"a{index}" for index in range(60)]
    workbench = load_tables(
        {"account": accounts, "decided": "2024-03-10", "status": ["bad", "good"] * 30},
        pay={
            "account": accounts + accounts[::2] + accounts,
            "paid": ["2024-03-01"] * 60 + ["2024-03-02"] * 30 + ["2024-04-01"] * 60,
        },
    )
    workbench.learn("c45", relations=True)
    rows = [line.strip() for line in str(workbench.explain(example=1)).splitlines() if line.strip().startswith("pay(")]
    assert rows == ['pay(a0, "2024-03-01")', 'pay(a0, "2024-03-02")']
