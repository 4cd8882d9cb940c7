"""A law that is stored as a derived attribute."""

import numpy as np
import pandas as pd
import pytest

import kbl
from kbl.learners.law.learner import Law


@pytest.fixture
def impacts():
    random = np.random.default_rng(0)
    mass, speed = random.uniform(1, 5, (2, 60))
    return pd.DataFrame({"mass": mass, "speed": speed, "work": mass * speed**2 / 2})


@pytest.fixture
def workbench(impacts):
    workbench = kbl.load(impacts)
    workbench.learn("law", attribute="energy")
    return workbench


def test_queries_read_the_attribute(workbench, impacts):
    workbench.tell("severe(Row) :- energy(Row, Value), Value > 30.")
    assert len(list(workbench.query("severe(Row)"))) == (impacts.work > 30).sum() > 0


def test_rules_for_another_target_build_on_a_saved_law_in_every_fold(workbench, impacts, tmp_path):
    workbench.save(tmp_path / "law.kbl", "law")
    damage = impacts.drop(columns="work").assign(damage=np.where(impacts.work > 15, "high", "low"))
    other = kbl.load(damage, tmp_path / "law.kbl", target="damage")
    assert [attribute.name for attribute in other.learn("c45").tested_attributes] == ["energy"]
    score = other.compare("c45", folds=5)["c45"]
    assert score.validated and score.accuracy > 0.95


def test_each_fold_learns_the_law_again_without_its_test_rows(workbench, monkeypatch):
    row_counts = []
    learn = Law.learn
    monkeypatch.setattr(Law, "learn", lambda self, task: row_counts.append(len(task.examples)) or learn(self, task))
    assert workbench.compare("m5", folds=3)["m5"].r2 > 0.999
    assert row_counts == [40, 40, 40]


def test_the_attribute_is_removed_with_its_law():
    random = np.random.default_rng(0)
    x = random.uniform(1, 5, 40)
    workbench = kbl.load(pd.DataFrame({"x": x, "y": x**2}))
    workbench.learn("law", attribute="square")
    fold = workbench.knowledge.without_results(["law"])
    assert "square" in workbench.knowledge.attributes and "square" not in fold.attributes


def test_a_saved_law_for_the_same_target_is_not_cross_validated(workbench, impacts, tmp_path):
    workbench.save(tmp_path / "law.kbl", "law")
    with pytest.warns(kbl.KblWarning, match="m5 is not cross-validated: it builds on law"):
        assert not kbl.load(impacts, tmp_path / "law.kbl").compare("m5", folds=3)["m5"].validated


def test_a_law_that_reads_the_target_is_not_offered(workbench, impacts, tmp_path):
    workbench.save(tmp_path / "law.kbl", "law")
    other = kbl.load(impacts, tmp_path / "law.kbl", target="speed")
    assert [attribute.name for attribute in other.knowledge.feature_attributes] == ["mass", "work"]


def test_a_law_may_replace_its_attribute_unless_another_result_reads_it(workbench):
    assert workbench.learn("law", attribute="energy", max_nodes=1).to_sympy().is_number
    assert not workbench.learn("law", attribute="energy").to_sympy().is_number
    workbench.learn("m5")
    with pytest.raises(kbl.KblError, match="m5 reads another formula for the attribute 'energy'"):
        workbench.learn("law", attribute="energy", max_nodes=1)


def test_the_name_of_a_column_is_refused(workbench):
    with pytest.raises(kbl.KblError, match="attribute='mass' is not a new name"):
        workbench.learn("law", attribute="mass")
