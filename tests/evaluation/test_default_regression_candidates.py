"""The learners that `compare` tries beside a stored model of a few integers."""

import kbl
from kbl.learners.spec_resolution import get_default_candidates


def test_stored_formula_for_ratings_is_compared_with_regression_learners():
    workbench = kbl.load({"x": [0.5, 1.5, 2.5, 3.5], "rating": [1, 2, 3, 4]})
    workbench.tell("target rating")
    workbench.learn("m5")
    assert get_default_candidates(workbench.knowledge) == ("m5", "cart", "law")
