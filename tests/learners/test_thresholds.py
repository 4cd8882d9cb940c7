"""Threshold selection and ordinal encoding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kbl.learners.kernels.ordinal_encoding import encode_column
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import UNKNOWN, Column

NUMBER, INTEGER, DATE = (Attribute("x", kind) for kind in (Kind.NUMBER, Kind.INTEGER, Kind.DATE))
FINITE_FLOATS = st.floats(allow_nan=False, allow_infinity=False)


@pytest.mark.parametrize(
    ("low", "high", "expected"),
    [(1.9, 3.0, 2.5), (-3, 4, 0), (1e-300, 3e-300, 2e-300), (1e300, 1.2e300, 1.1e300), (49990.3, 50012.9, 50000)],
)
def test_threshold_is_round_and_near_the_midpoint(low, high, expected):
    assert choose_threshold(NUMBER, low, high) == expected


@given(st.lists(FINITE_FLOATS, min_size=2, max_size=2, unique=True))
def test_threshold_separates_any_two_numbers(pair):
    low, high = sorted(pair)
    assert low <= choose_threshold(NUMBER, low, high) < high
    assert choose_threshold(NUMBER, low, np.nextafter(low, high)) == low


@given(st.integers(-(2**52), 2**52), st.integers(1, 50) | st.integers(1, 2**40), st.sampled_from([INTEGER, DATE]))
def test_integer_and_date_thresholds_are_integral(low, gap, attribute):
    threshold = choose_threshold(attribute, low, low + gap)
    assert threshold.is_integer() and low <= threshold < low + gap


@given(st.lists(FINITE_FLOATS | st.integers(-5, 5) | st.just(np.nan)), st.none() | st.integers(2, 5))
def test_ordinal_encoding_preserves_value_order(values, bin_count):
    data = np.array(values, float)
    known_mask = ~np.isnan(data)
    encoded = encode_column(Column(NUMBER, data), bin_count)
    codes = encoded.codes[known_mask]
    assert (encoded.codes[~known_mask] == UNKNOWN).all()
    assert ((encoded.minimums[codes] <= data[known_mask]) & (data[known_mask] <= encoded.maximums[codes])).all()
    assert (encoded.maximums[:-1] < encoded.minimums[1:]).all()
    if bin_count:
        assert encoded.code_count <= bin_count
    else:
        assert encoded.code_count == len(set(data[known_mask]))
