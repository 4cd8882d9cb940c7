"""AE, HCV and GS against worked examples and the definition of an exact cover."""

import itertools

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl

LEARNER_SPECS = ["ae", "ae:variant=ae9", "hcv", "gs"]


def decode_cover(rules, label):
    """Return a class's complexes, each as the allowed values by attribute name."""

    def format_allowed_values(selector):
        return " ".join(value for value in selector.attribute.values if (value in selector.values) != selector.negated)

    return [
        {selector.attribute.name: format_allowed_values(selector) for selector in rule.selectors}
        for rule in rules.rules
        if rule.label == label
    ]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("ae", [{"xray": "patchy spotty cavity", "esr": "normal"}]),
        ("ae:variant=ae9", [{"xray": "patchy spotty cavity", "esr": "normal"}]),
        ("hcv", [{"xray": "patchy spotty", "esr": "normal"}]),
        ("gs", [{"xray": "patchy", "esr": "normal"}, {"fever": "low", "xray": "spotty"}]),
    ],
)
def test_pneumonia_gives_the_expected_cover(spec, expected):
    def split_values(complexes):
        return [{name: set(values.split()) for name, values in complex_.items()} for complex_ in complexes]

    actual = decode_cover(kbl.load("pneumonia").learn(spec), "pneumonia")
    assert split_values(actual) == split_values(expected)


@pytest.mark.parametrize("lesson", ["lenses", "tennis"])
def test_hcv_finds_the_covers_of_aq(lesson):
    workbench = kbl.load(lesson)
    hcv = workbench.learn("hcv")
    aq = workbench.learn("aq:exact=true")
    for label in aq.target.values:
        assert sorted(map(str, decode_cover(hcv, label))) == sorted(map(str, decode_cover(aq, label)))


DECLARATIONS = """
attribute n: {a, b, c}
attribute o: {low < mid < high < top}
attribute h: {polygon: {triangle, square}, oval: {circle, ellipse}}
attribute b: boolean
attribute x: number
attribute class: {p, q, r}
target class
"""
VALUES_BY_COLUMN = [
    "a b c ?",
    "low mid high top ?",
    "triangle square circle ellipse ?",
    "true false ?",
    "-1.5 0 2 2.5 70 ?",
]
CONSISTENT_TABLES = st.dictionaries(
    st.tuples(*(st.sampled_from(cells.split()) for cells in VALUES_BY_COLUMN)),
    st.sampled_from("pqr"),
    min_size=2,
    max_size=30,
)


@pytest.mark.parametrize("spec", LEARNER_SPECS)
@given(rows=CONSISTENT_TABLES)
def test_covers_are_complete_and_consistent(spec, rows):
    lines = "\n".join(",".join([*cells, label]) for cells, label in rows.items())
    workbench = kbl.loads(f"{DECLARATIONS}examples {{\nn,o,h,b,x,class\n{lines}\n}}")
    rules = workbench.learn(spec, discretise=None)
    table = workbench.knowledge.table
    labels = table["class"].format_cells()
    assert list(rules.predict(table).classes) == list(labels)
    assert all(set(labels[table.covered(rule.selectors)]) == {rule.label} for rule in rules.rules)


@pytest.mark.parametrize("spec", LEARNER_SPECS)
@given(rows=CONSISTENT_TABLES, weights=st.lists(st.integers(1, 4), min_size=30, max_size=30))
def test_a_weight_is_equivalent_to_copies(spec, rows, weights):
    def learn_rules(lines):
        workbench = kbl.loads(f"{DECLARATIONS}weights w\nexamples {{\nn,o,h,b,x,class,w\n{''.join(lines)}}}")
        return [(rule.selectors, rule.label) for rule in workbench.learn(spec, discretise=None).rules]

    weighted_rows = [(",".join([*cells, label]), weight) for (cells, label), weight in zip(rows.items(), weights)]
    expected = learn_rules(f"{row},1\n" * weight for row, weight in weighted_rows)
    assert learn_rules(f"{row},{weight}\n" for row, weight in weighted_rows) == expected
    assert learn_rules(f"{row},{weight * 1.1:.1f}\n" for row, weight in weighted_rows) == expected


def test_gs_starts_from_the_value_of_greatest_weight():
    rules = kbl.loads("weights w\nexamples {\na,w,class\nx,1,p\nx,1,p\ny,2.5,p\nz,1,q\n}").learn("gs")
    assert decode_cover(rules, "p") == [{"a": "y"}, {"a": "x"}]


@pytest.mark.parametrize("spec", LEARNER_SPECS)
def test_a_wildcard_cell_stands_for_every_value(spec):
    declarations = "attribute a, b, c: {x, y, z}\nattribute class: {no, yes}\ntarget class\n"
    rules = kbl.loads(
        declarations + "examples {\na,b,c,class\nx,*,*,yes\ny,x,*,yes\ny,y,*,no\ny,z,*,no\nz,*,*,no\n}"
    ).learn(spec)
    cases = list(itertools.product("xyz", repeat=3))
    table = kbl.loads(
        declarations + "examples {\na,b,c,class\n" + "".join(f"{a},{b},{c},no\n" for a, b, c in cases) + "}"
    )
    expected = ["yes" if a == "x" or (a, b) == ("y", "x") else "no" for a, b, _ in cases]
    assert list(table.knowledge.predict(rules).classes) == expected
