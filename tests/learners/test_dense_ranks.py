"""Dense ranks, checked against `np.unique`."""

import numpy as np
import pytest

from kbl.learners.kernels.dense_ranks import rank_numbers

RNG = np.random.default_rng(0)
COLUMNS = {
    "empty": np.empty(0),
    "all unknown": np.full(3, np.nan),
    "extremes": np.array([np.nan, 0.0, -0.0, np.inf, -np.inf, 5e-324, -5e-324, 1.7e308, -1.7e308, 0.0, -np.nan]),
    "few values": RNG.integers(-5, 5, 2000).astype(float),
    "repeats that collide in the cache": RNG.normal(size=1500).take(RNG.integers(1500, size=3000)),
    "differences in the last bits": np.repeat([1.0, -1.0, 1e9], 500) * (1 + RNG.integers(900, size=1500) * 2.0**-52),
    "strided": RNG.normal(size=(200, 2))[:, 0],
}


@pytest.mark.parametrize("mode", ["plain", "compiled"])
@pytest.mark.parametrize("numbers", COLUMNS.values(), ids=COLUMNS)
def test_ranks_are_indices_into_the_sorted_distinct_numbers(numbers, mode, monkeypatch):
    monkeypatch.setenv("KBL_KERNELS", mode)
    is_known = ~np.isnan(numbers)
    expected_values, expected_ranks = np.unique(numbers[is_known], return_inverse=True)
    values, ranks = rank_numbers(numbers)
    assert values.tolist() == expected_values.tolist()
    assert ranks[is_known].tolist() == expected_ranks.tolist()
    assert (ranks[~is_known] == -1).all()
