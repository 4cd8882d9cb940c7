"""`theory=true`: a theory's concepts as attributes."""

import runpy
from pathlib import Path

import pytest

import kbl
from kbl.learners.base import Task
from kbl.learners.preprocessing.theory_features import add_concept_attributes
from kbl.support.errors import NotApplicable

THEORY_BENCHMARK = runpy.run_path(Path(__file__).parents[3] / "benchmarks" / "theories.py")
PEOPLE = """
key name
target fit
examples {
  name, age, sport, diet, fit
  ann, 30, run, good, yes
  bob, 70, swim, ?, no
  cy, 45, none, good, ?
  di, 70, none, poor, no
}
"""


def compute_concept_columns(theory):
    """Return the formatted cells of each attribute that `theory` adds to the table of people."""
    original = Task.from_knowledge(kbl.loads(PEOPLE + theory).knowledge)
    task = add_concept_attributes(original)
    concepts = task.attributes[: -len(original.attributes)]
    return {concept.name: list(task.examples[concept.name].format_cells()) for concept in concepts}


def test_miss_count_is_the_number_of_unsatisfied_conditions():
    theory = """
    healthy(E) :- active(E), age(E, A), A < 50, diet(E, good).
    active(E) :- sport(E, run) ; sport(E, swim), not diet(E, poor).
    """
    assert compute_concept_columns(theory) == {
        "healthy": ["true", "false", "false"],
        "healthy_missed": ["0", "2", "3"],
        "active": ["true", "true", "false"],
        "active_missed": ["0", "0", "1"],
    }


def test_relational_concept_counts_as_one_condition():
    theory = """
    coached(E) :- trains(T, E), qualified(T).
    ready(E) :- coached(E), diet(E, good).
    trains(zed, bob). qualified(zed).
    """
    assert compute_concept_columns(theory) == {"coached": ["false", "true", "false"], "ready_missed": ["1", "1", "2"]}


@pytest.mark.parametrize("leaking_goal", ["labelled(E, yes)", "fit(E, yes)", "cell(E, fit, yes)"])
def test_concept_that_depends_on_the_label_is_excluded(leaking_goal):
    theory = f"peek(E) :- {leaking_goal}. above(E) :- peek(E), diet(E, good). runs(E) :- sport(E, run)."
    assert set(compute_concept_columns(theory)) == {"runs", "runs_missed"}


def test_predicate_over_numbers_is_skipped():
    assert "big" not in compute_concept_columns("big(N) :- N > 5. runs(E) :- sport(E, run).")


def test_theory_without_concepts_is_rejected():
    with pytest.raises(NotApplicable, match="no concept"):
        compute_concept_columns("")


def test_saved_rules_include_their_concept_definitions(data):
    workbench = THEORY_BENCHMARK["load_student_loans"](data / "theory")
    rules = workbench.learn("c45", theory=True)
    assert workbench.predict(rules).accuracy(workbench.knowledge.labels) == 1
    saved = kbl.loads(workbench.text([rules]))
    predictions = saved.predict("c45", on=data / "theory" / "student-loan" / "no_payment_due.csv")
    assert predictions.accuracy(workbench.knowledge.labels) == 1


@pytest.mark.parametrize("learner", ["aq", "c45", "id3"])
def test_miss_counts_make_the_promoter_theory_accurate(data, learner):
    workbench = THEORY_BENCHMARK["load_promoters"](data / "theory")
    assert not list(workbench.query("promoter(E)"))
    [score] = workbench.compare(f"{learner}:theory=true", folds="loo").to_dict()["results"]
    error_count = round((1 - score["accuracy"]) * len(workbench.knowledge.table))
    assert error_count <= 6
