"""The report holds no individual's record, and presents no weight as a number of examples."""

import random
import re

import pytest
from output.export_runners import write_csv

import kbl
from kbl.output.report import render_report


def make_people(count=60):
    generator = random.Random(0)
    return [
        {
            "name": f"person{index}x",
            "salary": 41_003 + 1_010 * index,
            "city": generator.choice(["oslo", "rome", "bern"]),
            "weight": round(generator.uniform(1, 3), 2),
            "ill": generator.choice(["yes", "no"]),
        }
        for index in range(count)
    ]


def render_text(workbench, *candidates, **options):
    page = render_report(workbench.knowledge, workbench.compare(*candidates, folds=3, **options))
    return " ".join(re.sub(r"<[^>]*>", " ", re.search("<main>(.*)</main>", page, re.S)[1]).split())


@pytest.mark.parametrize("copy_count", [1, 3])
def test_stored_cases_and_witnesses_are_withheld(tmp_path, copy_count):
    people = make_people()
    rows = [person | {"name": f"{person['name']}{copy}"} for person in people for copy in range(copy_count)]
    workbench = kbl.load(write_csv(tmp_path / "people.csv", rows), key="name", ignore=["weight"])
    text = render_text(workbench, "rote", "id3", "cart")
    assert "each is a stored record" in text
    assert not re.search(r"person\d|for instance|salary = ", text)


def test_rule_and_leaf_of_one_example_are_withheld(tmp_path):
    rows = [{"job": job, "ill": ill} for job, ill in [("clerk", "no"), ("miner", "yes")] * 6 + [("astronaut", "maybe")]]
    text = render_text(kbl.load(write_csv(tmp_path / "people.csv", rows)), "id3", "ae", "rote")
    assert "job = miner" in text
    assert "astronaut" not in text


def test_identifier_values_facts_and_example_names_are_withheld(tmp_path):
    workbench = kbl.load(write_csv(tmp_path / "people.csv", make_people()), key="name", ignore=["weight"])
    workbench.tell(
        "attribute risky: boolean\n"
        "debtor(person3x). debtor(person4x).\n"
        "risky(E) :- debtor(E).\nrisky(E) :- E = person5x.\n"
        "rules policy for ill {\n[risky = true] -> yes\nelse -> no\n}"
    )
    text = render_text(workbench, "policy", "cart")
    assert "risky(E) :- debtor(E)." in text
    assert not re.search(r"person\d", text)

    workbench = kbl.loads(
        'attribute name: {...}\nignore weight, salary\nexamples from "%s"' % (tmp_path / "people.csv")
    )
    assert not re.search(r"person\d", render_text(workbench, "id3", "ae"))


def test_weights_are_not_called_examples(tmp_path):
    rows = [{"a": a, "weight": 10, "ill": ill} for a, ill in [("p", "yes"), ("q", "no")] * 6]
    workbench = kbl.load(write_csv(tmp_path / "people.csv", rows), weights="weight")
    workbench.tell("rules policy for ill {\nelse -> no\n}")
    workbench.draw(tmp_path / "tree.dot", "id3")
    for text in (render_text(workbench, "id3", "policy"), (tmp_path / "tree.dot").read_text()):
        assert "weight 60" in text
        assert not re.search(r"\b(60|120) examples", text)
