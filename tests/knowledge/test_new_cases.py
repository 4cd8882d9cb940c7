"""A new case's answer depends on its own row and the knowledge base alone."""

import random

import pandas as pd
import pytest

import kbl
from kbl.estimators import AQClassifier
from kbl.knowledge.case_groups import group_cases
from kbl.knowledge.partitions import with_partition
from kbl.language.parser import parse_goal
from kbl.model.terms import Var
from kbl.session.new_cases import read_cases
from kbl.support.errors import KblError

EXAMPLES = pd.DataFrame(
    {
        "name": ["ann", "bob", "cy", "di"],
        "score": [10, 40, 25, 5],
        "boss": ["bob", "cy", "eve", "ann"],
        "y": list("nyyn"),
    }
)
NAMES = ["ann", "bob", "cy", "di", "eve", "flo", "e1", "7"]
DECLARATIONS = """
attribute score: integer
attribute boss: {ann, ...}
attribute flag: boolean
attribute y: {y, n}
target y
"""
RULES = "rules model for y {\n  [flag = true] -> y\n  else -> n\n}\n"
TOP = "flag(E) :- score(E, S), findall(X, score(_, X), Xs), max_list(Xs, M), S * 2 > M."

# Each theory has its meaning as a function of the case, and of the examples with the case in place of its namesake.
THEORIES = {
    "facts": (
        "vip(e1). vip(bob). vip(eve). flag(E) :- vip(E).",
        lambda case, _: case.get("name") in ("e1", "bob", "eve"),
    ),
    "findall": (TOP, lambda case, others: case["score"] * 2 > max(row["score"] for row in others)),
    "negation": (
        "flag(E) :- score(E, S), not (score(O, T), O \\= E, T >= S).",
        lambda case, others: all(row["score"] < case["score"] for row in others if row is not case),
    ),
    "helper": (
        "rich(O) :- score(O, S), S > 20. flag(E) :- findall(O, rich(O), L), length(L, N), score(E, S), S > N * 15.",
        lambda case, others: case["score"] > 15 * sum(row["score"] > 20 for row in others),
    ),
    "by name": (
        "flag(E) :- boss(E, B), score(B, S), S > 20.",
        lambda case, others: any(row.get("name") == case["boss"] and row["score"] > 20 for row in [case, *others]),
    ),
    "formulas": (
        "attribute rank: integer\nattribute gap = score - rank * 15\n"
        "rank(E, N) :- score(E, S), findall(O, (score(O, T), T > S), L), length(L, N).\n"
        "flag(E) :- gap(E, G), G > 0.",
        lambda case, others: case["score"] > 15 * sum(row["score"] > case["score"] for row in others),
    ),
}


@pytest.fixture
def load_model(tmp_path):
    def load(theory, examples=EXAMPLES, has_key=True):
        model_path = tmp_path / "model.kbl"
        model_path.write_text(DECLARATIONS + ("key name\n" if has_key else "") + theory + "\n" + RULES)
        if examples is None:
            return kbl.load(model_path)
        (examples if has_key else examples.drop(columns="name")).to_csv(tmp_path / "examples.csv", index=False)
        return kbl.load(model_path, tmp_path / "examples.csv")

    return load


def predict_labels(workbench, cases):
    return list(workbench.predict("model", on=pd.DataFrame(cases)).classes)


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize("name", THEORIES)
def test_prediction_is_the_same_alone_shuffled_and_in_any_batch(load_model, name, has_key):
    theory, holds = THEORIES[name]
    workbench = load_model(theory, has_key=has_key)
    generator = random.Random(name)
    examples = EXAMPLES.drop(columns="y" if has_key else ["name", "y"]).to_dict("records")
    cases = [dict(example) for example in examples]
    for _ in range(14):
        key = {"name": generator.choice(NAMES)} if has_key else {}
        cases.append(key | {"score": generator.randrange(90), "boss": generator.choice(NAMES[:6])})

    def get_expected_label(case):
        others = [case if has_key and row["name"] == case["name"] else row for row in examples]
        return "y" if holds(case, others) else "n"

    batches = [[case] for case in cases] + [generator.sample(cases, size) for size in (2, 5, 9, len(cases), len(cases))]
    for batch in batches:
        assert predict_labels(workbench, batch) == [get_expected_label(case) for case in batch]


@pytest.mark.parametrize(
    "theory", [TOP, THEORIES["by name"][0], "flag(E) :- score(E, S), score(O, S), labelled(O, y)."]
)
def test_model_that_reads_other_examples_needs_them(load_model, theory):
    with pytest.raises(KblError, match="no examples are loaded"):
        predict_labels(load_model(theory, examples=None), [{"name": "eve", "score": 10, "boss": "ann"}])


def test_cases_with_numeric_keys_share_an_enumeration_of_the_examples(load_model):
    kb = load_model(THEORIES["helper"][0]).knowledge
    cases = read_cases(kb, pd.DataFrame({"name": range(100), "score": range(100)}), [kb.results["model"]])
    assert len(group_cases(cases, parse_goal("flag(E)"), Var("E"))) == 1


def test_model_that_reads_facts_alone_needs_no_examples(load_model):
    workbench = load_model("vip(e1). vip(e2). flag(E) :- vip(E).", examples=None, has_key=False)
    assert predict_labels(workbench, [{"score": 1}] * 3) == ["n"] * 3


def test_label_of_a_case_is_hidden_from_its_clauses(load_model):
    workbench = load_model("flag(E) :- score(E, S), score(O, S), labelled(O, y).")
    cases = [{"name": name, "score": 10, "y": "y"} for name in ("ann", "eve")]
    assert predict_labels(workbench, cases) == ["n", "n"]


@pytest.mark.parametrize("theory", [TOP, "vip(e1). flag(E) :- vip(E)."])
def test_partition_does_not_stand_for_all_examples(load_model, theory):
    kb = load_model(theory, has_key=False).knowledge
    with pytest.raises(KblError, match="the examples are streamed"):
        with_partition(kb, kb.table).predict(kb.results["model"])


def test_estimator_reads_its_training_rows_and_not_the_batch(tmp_path):
    theory = TOP.replace("S * 2 > M", "S mod M < 20")
    (tmp_path / "domain.kbl").write_text(f"attribute score: integer\nattribute flag: boolean\n{theory}\n")
    scores = [*range(1, 40, 2), 40]
    labels = ["y" if score % 40 < 20 else "n" for score in scores]
    classifier = AQClassifier(knowledge=tmp_path / "domain.kbl").fit(pd.DataFrame({"score": scores}), labels)
    assert [attribute.name for attribute in classifier.rules_.tested_attributes] == ["flag"]
    assert list(classifier.predict(pd.DataFrame({"score": [45, 65, 1000]}))) == ["y", "n", "y"]


def test_explanation_does_not_read_the_batch(load_model):
    workbench = load_model(THEORIES["by name"][0])
    cases = pd.DataFrame({"name": ["flo", "eve"], "score": [1, 80], "boss": ["eve", "ann"]})
    explanation = str(workbench.explain("model", example="flo", on=cases))
    assert "flag = false" in explanation
    assert "score(eve, 80)" not in explanation
