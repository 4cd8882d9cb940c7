"""A learner's dependencies must not leak test labels. The classes are random, so only a leak can predict them."""

import random

import pytest

import kbl


def load_random_labels(theory=""):
    rng = random.Random(0)
    rows = [f"{index % 4},{index // 4 % 4},{index // 16},{rng.choice(['yes', 'no'])}" for index in range(48)]
    table = "\n".join(["examples {", "a,b,c,class", *rows, "}"])
    return kbl.loads(f"attribute a, b, c: {{0, 1, 2, 3}}\n{table}\n{theory}")


def cross_validate(workbench, spec):
    [score] = workbench.compare(spec, folds=3).scores
    return score


@pytest.mark.parametrize("spec", ["aq:keep=all", "aq:repair=all", "aq:keep=@all"])
def test_a_dependency_learned_in_the_session_is_relearned_in_each_fold(spec):
    workbench = load_random_labels()
    workbench.learn("all=rote")
    score = cross_validate(workbench, spec)
    assert score.validated and score.accuracy < 0.75


def test_a_dependency_is_relearned_with_its_own_options():
    workbench = load_random_labels()
    workbench.learn("id3:max_depth=1")
    assert cross_validate(workbench, "aq:keep=id3").confusion == cross_validate(workbench, "id3:max_depth=1").confusion


@pytest.mark.parametrize("spec", ["aq:keep=all", "aq:repair=all"])
def test_a_dependency_with_counts_from_a_file_is_not_validated(spec):
    workbench = load_random_labels(load_random_labels().learn("all=rote").format_block())
    assert not cross_validate(workbench, spec).validated


def test_a_transitive_learned_dependency_is_not_validated():
    workbench = load_random_labels()
    workbench.learn("all=rote")
    workbench.learn("more=aq:keep=all")
    assert not cross_validate(workbench, "aq:keep=more").validated


def test_a_theory_that_queries_a_learned_result_is_not_validated():
    workbench = load_random_labels(
        load_random_labels().learn("all=rote").format_block() + "\nclass(E, yes) :- predicted(all, E, yes)."
    )
    assert not cross_validate(workbench, "ebg").validated


def test_a_manually_written_dependency_is_validated():
    assert cross_validate(load_random_labels("rules expert for class {\n[a = 0] -> yes\n}"), "aq:keep=expert").validated
