"""The estimators learn from times, durations and masked arrays."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from kbl.estimators import AQClassifier, CARTClassifier

HOURS = pd.date_range("2024-03-04", periods=18, freq="h")
WAITS = pd.to_timedelta(np.arange(18), unit="D")
LABELS = np.arange(18) > 8
TEMPORAL_INPUTS = {
    "timestamps": (pd.DataFrame({"x": HOURS}), "2024-03-04T08:30"),
    "zoned timestamps": (pd.DataFrame({"x": HOURS.tz_localize("Europe/Paris")}), "2024-03-04T07:30"),
    "numpy timestamps": (HOURS.to_numpy().reshape(-1, 1), "2024-03-04T08:30"),
    "times": (pl.DataFrame({"x": list(HOURS.time)}), "08:30"),
    "microseconds": (pd.DataFrame({"x": WAITS.as_unit("us")}), "8d12h"),
    "nanoseconds": (pd.DataFrame({"x": WAITS.as_unit("ns")}), "8d12h"),
    "polars durations": (pl.DataFrame({"x": list(WAITS.to_pytimedelta())}), "8d12h"),
}


@pytest.mark.parametrize("classifier_class", [AQClassifier, CARTClassifier])
@pytest.mark.parametrize("name", TEMPORAL_INPUTS)
def test_temporal_column_gives_a_readable_threshold(classifier_class, name):
    X, expected_threshold = TEMPORAL_INPUTS[name]
    classifier = classifier_class().fit(X, LABELS)
    assert classifier.score(X, LABELS) == 1
    assert f" {expected_threshold}]" in str(classifier.rules_.rules[0])


@pytest.mark.parametrize("dtype", [int, float])
def test_masked_cells_are_unknown(dtype):
    X = np.ma.masked_array(np.arange(18, dtype=dtype).reshape(-1, 1), mask=np.arange(18) % 9 > 0)
    filled = np.where(X.mask, np.nan, X.data)
    assert str(CARTClassifier().fit(X, LABELS).rules_) == str(CARTClassifier().fit(filled, LABELS).rules_)


def test_masked_labels_are_left_out():
    y = np.ma.masked_array([0, 0, 1, 1, 9], mask=[0, 0, 0, 0, 1])
    assert CARTClassifier().fit([[1], [2], [3], [4], [5]], y).classes_.tolist() == [0, 1]
