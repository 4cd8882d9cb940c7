"""Learned clauses in queries, files, Prolog, EBG and `compare`."""

import json
import subprocess
from dataclasses import dataclass

import pytest
from sklearn.metrics import balanced_accuracy_score

import kbl
from kbl.language.parser import parse_goal
from kbl.model.terms import Clause

UNCLES_OF_IVY = {("evan",), ("gus",)}
ANCESTORS_OF_JACK = {"arthur", "beth", "dora", "quinn"}
# Nothing but the labels themselves tells the classes apart.
RANDOM_LABELS = "".join(f"thing(x{n}). {'positive' if n % 2 else 'negative'} good(x{n}).\n" for n in range(20))


@pytest.fixture
def family():
    kb = kbl.load("family")
    kb.learn()
    return kb


def test_default_learner_is_ebg_only_if_rules_define_the_predicate():
    examples = "red(a). red(b). blue(c). positive good(a). positive good(b). negative good(c).\n"
    assert kbl.loads(examples).learn().name == "ilp"
    assert kbl.loads(examples + "good(a).").learn().name == "ilp"
    assert kbl.loads(examples + "good(X) :- red(X).").learn().name == "ebg"


def test_learned_clauses_answer_queries_with_proofs(family):
    assert set(family.solve("uncle(U, ivy)").rows) == UNCLES_OF_IVY
    (proof,) = family.why("uncle(gus, ivy)")
    assert "parent(fay, ivy)" in str(proof)


def test_theory_may_call_a_learned_predicate(family):
    family.tell("great_uncle(U, C) :- uncle(U, P), parent(P, C).")
    assert set(family.solve("great_uncle(U, leo)").rows) == UNCLES_OF_IVY


def test_rules_of_the_theory_take_precedence_and_its_facts_add_answers(family):
    family.tell("uncle(zed, ivy).")
    assert set(family.solve("uncle(U, ivy)").rows) == {*UNCLES_OF_IVY, ("zed",)}
    family.tell("uncle(X, Y) :- parent(X, Y), male(X).")
    assert set(family.solve("uncle(U, ivy)").rows) == {("carl",), ("zed",)}


def test_query_must_select_among_several_results(family):
    family.tell("clauses guess { uncle(X, Y) :- sibling(X, Y). }")
    with pytest.raises(kbl.KblError, match="ilp and guess each define uncle/2"):
        family.solve("uncle(U, ivy)")
    assert family.solve("uncle(U, ivy)", results="guess").rows == [("hugo",)]
    assert family.solve("ancestor(beth, ivy)").rows


def test_saved_program_answers_alone_and_in_prolog(cli, tmp_path, program):
    document = json.loads(cli("learn", "family", "--save", "kin.kbl", "--json").stdout)["results"][0]
    assert (document["name"], len(document["clauses"]), document["size"]) == ("ilp", 3, 6)
    answers = json.loads(cli("query", "kin.kbl", "--goal", "ancestor(A, jack)", "--json").stdout)["answers"]
    assert {answer["A"] for answer in answers} == ANCESTORS_OF_JACK

    (tmp_path / "kin.pl").write_text(cli("export", "kin.kbl", "--to", "prolog").stdout, "utf-8")
    command = [program("swipl"), "-q", "-g", "forall(ancestor(A, jack), writeln(A))", "-t", "halt", "kin.pl"]
    assert set(subprocess.check_output(command, text=True).split()) == ANCESTORS_OF_JACK


def test_ebg_takes_learned_clauses_as_theory(family):
    explained = family.learn("ebg:goal=uncle")
    assert [goal.name for goal in explained.clauses[0].body] == ["male", "parent", "parent", "\\=", "parent"]
    family.tell("clauses guess { uncle(X, Y) :- sibling(X, Y). }")
    with pytest.raises(kbl.KblError, match="ebg:theory=ilp"):
        family.learn("ebg:goal=uncle")
    assert family.learn("ebg:goal=uncle,theory=ilp").clauses == explained.clauses


def test_attributes_of_a_table_are_background():
    rows = "".join(f"p{n}, {20 + 3 * n}, {'ab'[n % 2]}\n" for n in range(12))
    examples = "".join(f"{'positive' if n > 6 else 'negative'} senior(p{n}).\n" for n in range(12))
    kb = kbl.loads(f"key name\nexamples {{\nname, age, team\n{rows}}}\n{examples}")
    assert str(kb.learn("ilp").clauses[0]) == "senior(A) :- age(A, B), B > 40."


def test_compare_scores_a_stored_program_by_balanced_accuracy():
    kb = kbl.load("trains")
    kb.tell("clauses guess { eastbound(T) :- car(T, C), closed(C). }\nnegative eastbound(t25).")
    goals = [*kb.knowledge.positives, *kb.knowledge.negatives]
    labels = [goal in kb.knowledge.positives for goal in goals]
    expected = balanced_accuracy_score(labels, [bool(kb.solve(str(goal)).rows) for goal in goals])
    document = kb.compare("guess").to_dict()
    assert document["ranked_by"] == "balanced_accuracy"
    assert document["results"][0]["balanced_accuracy"] == pytest.approx(expected)
    assert document["baseline"]["balanced_accuracy"] == pytest.approx(0.5)


def test_compare_learns_again_what_ebg_builds_on(family):
    comparison = family.compare("ilp:effort=0.3", "ebg", folds=3)
    assert comparison["ilp"].validated and comparison["ilp"].balanced_accuracy > 0.7
    assert comparison["ebg"].validated and comparison["ebg"].balanced_accuracy < comparison["ilp"].balanced_accuracy


@dataclass(frozen=True, kw_only=True)
class FactCopier(kbl.Learner):
    """Copy every label that the knowledge base reveals."""

    def learn(self, task):
        known = [*task.knowledge.positives, *(fact.head for fact in task.knowledge.definitions.get(("good", 1), ()))]
        return kbl.ClauseSet(tuple(map(Clause, [*known, *parse_goal("good(nothing)")])))


@pytest.mark.parametrize("is_file", [False, True])
def test_no_fold_sees_a_test_label_through_the_facts(is_file, tmp_path):
    names = [f"x{n}" for n in range(1, 20, 2)]
    (tmp_path / "good.csv").write_text("\n".join(names))
    facts = f'facts good from "{(tmp_path / "good.csv").as_posix()}" no header\n'
    if not is_file:
        facts = "".join(f"good({name}).\n" for name in names)
    kb = kbl.loads(f"{RANDOM_LABELS}{facts}approved(X) :- good(X).")
    comparison = kb.compare("ilp:effort=0.1", FactCopier(), folds=2)
    assert [score.recall for score in comparison.scores] == [0, 0]


@pytest.mark.parametrize(
    ("lesson", "options", "message"),
    [("cup", {}, "needs negative examples of cup/1"), ("trains", {"group_by": "car"}, "needs a table of examples")],
)
def test_compare_refuses_what_it_cannot_score(lesson, options, message):
    with pytest.raises(kbl.KblError, match=message):
        kbl.load(lesson).compare(**options)


def test_predicate_that_prolog_only_declares_is_learned(tmp_path):
    (tmp_path / "colours.pl").write_text(":- dynamic good/1.\nred(a). red(b). blue(c).\n")
    kb = kbl.load(tmp_path / "colours.pl")
    kb.tell("positive good(a). negative good(c).")
    assert kb.learn().name == "ilp"
    assert kb.solve("good(b)").rows


def test_ebg_says_that_a_control_construct_keeps_a_goal():
    kb = kbl.loads("red(a). bright(X) :- red(X). good(X) :- once(bright(X)). positive good(a).")
    assert "bright/1 is not operational, but stays: it is inside a control construct" in str(kb.learn())


def test_prolog_export_adds_learned_clauses_to_the_facts_of_their_predicate(family, tmp_path, program):
    family.tell("uncle(zed, ivy).")
    (tmp_path / "kin.pl").write_text(family.export("prolog", "ilp"), "utf-8")
    command = [program("swipl"), "-q", "-g", "forall(uncle(U, ivy), writeln(U))", "-t", "halt", tmp_path / "kin.pl"]
    assert sorted(subprocess.check_output(command, text=True).split()) == ["evan", "gus", "zed"]
