"""A value outside a closed domain, in a table of new cases."""

import pandas as pd
import pytest

import kbl

CASES = pd.DataFrame({"outlook": ["snow", None], "temperature": "cool", "humidity": "high", "wind": "strong"})


def test_bayes_sums_it_out_and_reports_it():
    with pytest.warns(kbl.KblWarning, match="'snow'"):
        predictions = kbl.load("tennis").predict("bayes", on=CASES)
    no, yes = 5 / 14 * 2 / 8 * 5 / 7 * 4 / 7, 9 / 14 * 4 / 12 * 4 / 11 * 4 / 11
    assert list(predictions.confidence) == pytest.approx([no / (no + yes)] * 2, abs=0.001)


def test_rules_refuse_it():
    with pytest.raises(kbl.KblError, match="'snow'"):
        kbl.load("tennis").predict("id3", on=CASES)


def test_bayes_still_requires_the_column():
    with pytest.raises(kbl.KblError, match="no column 'outlook'"):
        kbl.load("tennis").predict("bayes", on=CASES.drop(columns="outlook"))
