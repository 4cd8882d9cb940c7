"""The textbook AQ: its published covers, and the properties that define a cover."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from learners.covering.helpers import (
    VALUES_BY_DOMAIN,
    draw_consistent_table,
    format_covers,
    load_table,
)

import kbl
from kbl.learners.registry import LearnerSpec


@pytest.mark.parametrize(
    ("source", "options", "label", "expected"),
    [
        ("lenses", "", "hard", "[prescription = myope][astigmatic = yes][tears = normal] "
                               "[age = young][astigmatic = yes][tears = normal]"),
        ("lenses", "", "soft", "[age != presbyopic][astigmatic = no][tears = normal] "
                               "[prescription = hypermetrope][astigmatic = no][tears = normal]"),
        ("lenses", "", "none", "[tears = reduced] [age != young][prescription = hypermetrope][astigmatic = yes] "
                               "[age = presbyopic][prescription = myope][astigmatic = no]"),
        ("lenses", "maxstar=1", "hard", "[age = young][astigmatic = yes][tears = normal] "
                                        "[age != young][prescription = myope][astigmatic = yes][tears = normal]"),
        ("tennis", "", "no", "[outlook = sunny][humidity = high] [outlook = rain][wind = strong]"),
        ("tennis", "", "yes", "[outlook != sunny][wind = weak] [outlook != rain][humidity = normal] "
                              "[outlook = overcast]"),
        ("tennis", "truncate=best", "yes", "[outlook != sunny][wind = weak]"),
        ("people", "", "1", "[hair != dark][eyes != dark]"),
        ("people", "", "2", "[eyes = dark] [hair = dark]"),
        ("pneumonia", "", "pneumonia", "[xray != streaky][esr = normal]"),
        ("pneumonia", "", "tuberculosis", "[xray != spotty][auscultation != bubbling] [fever = none]"),
        ("pneumonia", "mode=disjoint", "tuberculosis", "[xray = streaky] [esr = fast]"),
        ("pneumonia", "trim=minimal", "pneumonia", "[xray in {spotty, patchy}][esr = normal]"),
        ("pneumonia", "trim=specific", "pneumonia", "[fever != none][xray in {spotty, patchy}][esr = normal]"
                                                    "[auscultation != normal]"),
        ("pneumonia", "costs=xray:5", "pneumonia", "[esr = normal][auscultation != normal]"),
    ],
)  # fmt: skip
def test_textbook_tables_give_the_published_covers(source, options, label, expected):
    assert " ".join(format_covers(kbl.load(source).learn(f"aq:exact=true,{options}"))[label]) == expected


def test_an_ordered_cover_leaves_the_last_class_to_else():
    workbench = kbl.load("lenses")
    ordered = workbench.learn("aq:mode=ordered")
    intersecting = format_covers(workbench.learn("aq:exact=true"))
    assert (format_covers(ordered), ordered.default) == (
        {"hard": intersecting["hard"], "soft": intersecting["soft"]},
        "none",
    )


def test_the_trace_shows_the_seed_its_star_and_any_truncation():
    knowledge = kbl.load("pneumonia").knowledge
    full, truncated = (
        "\n".join(LearnerSpec.parse(f"aq:{options}").run(knowledge, trace=True).trace)
        for options in ("exact=true,maxstar=none,only=pneumonia", "first=e3,maxstar=2,only=pneumonia")
    )
    assert "seed e1" in full and "star of 19 complexes:" in full and "choice: [xray != streaky][esr = normal]" in full
    assert truncated.splitlines()[1].startswith("  seed e3") and "cut to maxstar = 2" in truncated


@given(
    draw_consistent_table(),
    st.sampled_from(["intersecting", "disjoint", "ordered"]),
    st.sampled_from(["general", "minimal", "specific"]),
    st.sampled_from([1, 10]),
    st.sampled_from(["", "total:0.5+selectors"]),
)
def test_exact_covers_are_complete_and_consistent(table, mode, trim, maxstar, lef):
    workbench = load_table(*table)
    rules = workbench.learn("aq", exact=True, mode=mode, trim=trim, maxstar=maxstar, lef=lef)
    cases = workbench.knowledge.table
    labels = np.array([row[-1] for row in table[1]])
    assert rules.predict(cases).classes.tolist() == labels.tolist()
    if mode == "ordered":  # an ordered cover may include the examples of earlier classes
        return
    for label in "abc":
        is_covered = np.zeros(len(labels), bool)
        for rule in rules.rules:
            if rule.label == label:
                is_covered |= cases.covered(rule.selectors)
        assert (is_covered == (labels == label)).all()


@given(draw_consistent_table(max_rows=10, max_columns=3))
def test_disjoint_covers_share_no_case(table):
    domains, rows = table
    rules = load_table(domains, rows).learn("aq:mode=disjoint")
    grid = itertools.product(*([*VALUES_BY_DOMAIN[domain], "?"] for domain in domains), "a")
    cases = load_table(domains, grid).knowledge.table
    for first, second in itertools.combinations(rules.rules, 2):
        assert first.label == second.label or not cases.covered(first.selectors + second.selectors).any()


def test_the_note_reports_a_percentage_for_weighted_examples():
    workbench = kbl.loads("weights w\nexamples {\na,w,class\nx,0.006,p\ny,0.003,q\nz,0.001,r\n}")
    assert "leave 10% of the weight uncovered" in workbench.learn("aq:exact=true,max_rules=2").notes[-1]
    assert "leave 33.3% of the weight uncovered" in workbench.learn("aq:exact=true,max_rules=2,balanced=true").notes[-1]


def test_wildcard_conflicts_are_reported_and_disjoint_covers_stay_disjoint():
    workbench = kbl.loads("attribute a, b: {x, y}\nexamples {\na,b,class\nx,*,p\n*,x,q\ny,y,r\n}")
    assert workbench.learn("aq:exact=true").notes[-1].startswith("not exact: through * cells, 2 examples")
    rules = workbench.learn("aq:mode=disjoint").rules
    assert [str(rule).split(" (")[0] for rule in rules] == ["[a = x] -> p", "[a = y][b = y] -> r"]
