"""The options and limits of `ilp`, and its refusals."""

import logging
import os
import subprocess
import sys
from itertools import count

import pytest

import kbl
from kbl.learners.ilp import budget


def get_called_names(program):
    return {goal.name for clause in program.clauses for goal in clause.body}


def test_predicates_and_exclude_narrow_the_background():
    kb = kbl.load("family")
    assert get_called_names(kb.learn("ilp:goal=uncle")) == {"male", "sibling", "parent"}
    assert get_called_names(kb.learn("ilp:goal=uncle,predicates=parent+male/1,negation=false,effort=0.1")) <= {
        "parent",
        "male",
        "uncle",
    }
    assert "sibling" not in get_called_names(kb.learn("ilp:goal=uncle,exclude=sibling,effort=0.1"))


def test_constants_and_thresholds_can_be_turned_off_or_listed():
    kb = kbl.load("trains")
    assert "timber" in repr(kb.learn(constants="load.2", thresholds="load"))
    assert "timber" not in repr(kb.learn(constants="wheels", effort=0.1))
    assert get_called_names(kb.learn(thresholds="none", effort=0.1)).isdisjoint(["<", "<=", ">"])


def test_recursion_and_length_can_be_limited():
    program = kbl.load("family").learn("ilp:goal=ancestor,recursion=false,max_literals=2,effort=0.1")
    assert "ancestor" not in get_called_names(program)
    assert max(len(clause.body) for clause in program.clauses) <= 2


def test_declared_types_keep_apart_what_shared_values_would_join():
    facts = "".join(f"height(p{n}, {n % 7}). rank(p{n}, {n % 5}).\n" for n in range(70))
    examples = "".join(f"{'positive' if n % 7 == n % 5 else 'negative'} odd(p{n}).\n" for n in range(70))
    kb = kbl.loads(facts + examples)
    assert repr(kb.learn()).count("A, B)") == 2
    program = kb.learn(types="height(person, metres)+rank(person, grade)", trace=True, effort=0.1)
    assert repr(program).count("A, B)") != 2 or len(program.clauses) > 1
    assert "odd(person)" in str(program)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"goal": "aunt"}, "unknown predicate with positive examples 'aunt'"),
        ({"exclude": "parnet"}, "did you mean 'parent'"),
        ({"constants": "parent.3"}, "parent/2 has no argument 3"),
        ({"types": "parent(person"}, "cannot read the types"),
        ({"types": "parent(person)"}, "did you mean 'parent/2'"),
        ({"time_limit": 0}, "option time_limit takes"),
    ],
)
def test_bad_option_is_refused_with_its_cause(options, message):
    with pytest.raises(kbl.KblError, match=message):
        kbl.load("family").learn("ilp", **options)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("red(a).", "no positive example"),
        ("positive good(a). negative good(b).", "no background"),
    ],
)
def test_task_that_cannot_be_learned_is_refused(source, message):
    with pytest.raises(kbl.KblError, match=message):
        kbl.loads(source).learn("ilp")


def test_time_limit_returns_the_best_program_so_far_and_reports_progress(monkeypatch, caplog):
    ticks = count()
    monkeypatch.setattr(budget, "_CLOCK_INTERVAL", 1000)
    monkeypatch.setattr(budget, "monotonic", lambda: next(ticks))
    with caplog.at_level(logging.DEBUG, "kbl.progress"):
        program = kbl.load("trains").learn(time_limit=12)
    assert "stopped at time_limit=12" in program.notes[-1]
    assert "car" in get_called_names(program)
    fractions = [record.completed for record in caplog.records if "beam width" in record.message]
    assert len(fractions) > 5 and fractions == sorted(fractions) and fractions[-1] < 1


def test_program_does_not_depend_on_the_hash_seed():
    script = "import kbl; print(kbl.load('trains').learn(thresholds='none', effort=0.1, trace=True))"
    outputs = {
        subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(outputs) == 1
