"""Numeric bounds, and the approximations for large tables."""

import numpy as np
import pandas as pd
import pytest

import kbl


def test_a_bound_can_lie_between_the_initial_cuts():
    frame = pd.DataFrame({"x": np.arange(3000) / 10})
    frame["label"] = np.where(frame.x > 123.45, "high", "low")
    (rule,) = kbl.load(frame).learn("aq").rules
    assert list(rule.selectors[0].get_bounds().values()) == [123.45]


@pytest.mark.parametrize("seed", range(5))
def test_a_single_bound_makes_the_fewest_errors_of_any_threshold(seed):
    random = np.random.default_rng(seed)
    numbers = random.normal(size=2000).round(3)
    is_high = (numbers > 0.3) ^ (random.random(len(numbers)) < 0.2)
    frame = pd.DataFrame({"x": numbers, "label": np.where(is_high, "high", "low")})
    rules = kbl.load(frame).learn("aq:max_rules=1,simplicity=5")
    (threshold,) = rules.rules[0].selectors[0].get_bounds().values()
    assert ((numbers > threshold) != is_high).sum() == ((numbers > numbers[:, None]) != is_high).sum(axis=1).min()
