"""Evidence on the operands of a derived variable."""

import pandas as pd
import pytest

import kbl

SOURCE = """
attribute debt, income: number
attribute ratio = debt / income
attribute risky: boolean
network credit {
  variable debt: <=10, >10
    0.5, 0.5
  variable income: <=10, >10
    0.5, 0.5
  variable ratio: <=1, >1
    0.5, 0.5
  variable risky given ratio: true, false
    <=1 -> 0.1, 0.9
    >1  -> 0.7, 0.3
}
"""


@pytest.fixture
def kb(tmp_path):
    (tmp_path / "credit.kbl").write_text(SOURCE)
    return kbl.load(tmp_path / "credit.kbl")


def test_evidence_means_the_same_alone_and_in_a_table(kb):
    case = {"debt": 30, "income": 20}
    assert kb.infer("risky", case)["true"] == pytest.approx(0.7)
    assert kb.infer("risky", on=pd.DataFrame([case]))[0]["true"] == pytest.approx(0.7)


@pytest.mark.parametrize("evidence", ["debt=30", "debt=30,income=?", "debt=30,income=>10", "debt=30,income=0"])
def test_a_derived_variable_without_a_value_is_not_observed(kb, evidence):
    assert kb.infer("risky", evidence)["true"] == pytest.approx(0.4)


def test_the_variable_that_is_asked_for_is_not_computed(kb):
    assert kb.infer("ratio", "debt=30,income=20")[">1"] == pytest.approx(0.5)


def test_a_row_of_a_frame_is_evidence(kb):
    assert kb.infer("risky", pd.Series({"debt": 30, "income": 20}))["true"] == pytest.approx(0.7)
