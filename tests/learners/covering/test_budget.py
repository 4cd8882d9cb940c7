"""The work limit of exact covers."""

import pytest

import kbl
from kbl.learners.covering.budget import MAX_STEPS, WorkBudget
from kbl.support.errors import LimitError


@pytest.mark.parametrize("spec", ["ae", "ae:variant=ae9", "hcv", "gs", "aq:exact=true"])
def test_a_cover_that_exceeds_the_limit_is_aborted(spec, monkeypatch):
    monkeypatch.setattr("kbl.learners.covering.budget.MAX_STEPS", 200)
    with pytest.raises(LimitError, match="use aq"):
        kbl.load("lenses").learn(spec)


def test_the_limit_extrapolates_from_the_mean_cost_and_not_the_recent_cost():
    budget = WorkBudget(positive_count=10_000, covered_count=4_000)
    for _ in range(100):
        budget.add_steps(MAX_STEPS / 1000)
        budget.covered_count += 1
    with pytest.raises(LimitError):
        budget.add_steps(MAX_STEPS / 3)


def test_the_rest_of_a_class_is_projected_at_the_recent_cost():
    budget = WorkBudget(positive_count=10_000)
    budget.start_class(10_000)
    budget.add_covered(8_000)  # at no cost, so the mean cost predicts the excess only after 800 more complexes
    with pytest.raises(LimitError):
        for _ in range(40):
            budget.add_steps(MAX_STEPS / 1000)
            budget.add_covered(1)


def test_only_the_classes_to_cover_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr("kbl.learners.covering.budget.MAX_STEPS", 500_000)
    workbench = kbl.loads("attribute x: integer\nexamples {\nx,class\n0,rare\n" + "1,common\n" * 1000 + "}")
    assert [str(rule) for rule in workbench.learn("aq:exact=true,only=rare").rules] == ["[x <= 0] -> rare (rare: 1)"]
