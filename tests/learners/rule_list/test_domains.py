"""The value sets that the search tests."""

import numpy as np
import pandas as pd
from learners.covering.helpers import (
    compute_accuracy,
)

import kbl
from kbl.model.selectors import format_complex


def test_a_hierarchy_group_generalises_its_members():
    rules = kbl.loads("""
        attribute shape: {polygon: {triangle, square, kite}, oval: {circle, ellipse}, open: {line, arc}}
        examples {
          shape, label
          triangle, yes
          square, yes
          circle, no
          ellipse, no
          line, no
        }""").learn("aq:only=yes")
    assert [format_complex(rule.selectors) for rule in rules.rules] == ["[shape = polygon]"]


def test_a_subset_of_many_values_is_one_selector():
    codes = np.random.default_rng(0).integers(150, size=4000)
    frame = pd.DataFrame({"area": [f"z{code}" for code in codes], "label": np.where(codes % 7, "no", "yes")})
    rules = kbl.load(frame).learn("aq")
    assert compute_accuracy(kbl.load(frame), rules) == 1 and len(rules.rules) == 1
