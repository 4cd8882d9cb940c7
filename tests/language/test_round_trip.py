"""Round trips: parsing printed text gives an equal model, for arbitrary names and values."""

import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.knowledge.base import KnowledgeBase
from kbl.language.formatter import format_source
from kbl.language.parser import parse_statements
from kbl.language.printer import format_knowledge
from kbl.language.syntax_errors import KEYWORDS
from kbl.model.attributes import BOOLEANS, Attribute, Kind, Roles
from kbl.model.formulas import Formula, make_derived_attribute
from kbl.model.rules import Rule, RuleSet
from kbl.model.selectors import Among, Between
from kbl.model.terms import Clause, Struct, Var, make_list, parse_constant
from kbl.session.sources import get_bundled_lessons

EDGE_CASE_NAMES = [
    *KEYWORDS,
    *["else", "in", "not", "is", "or", "unknown", "for", "from", "sheet", "mod", "number", "min", "...", "}", "?", "*"],
    *[
        "a-b",
        "a.b",
        "a-",
        "->",
        "1e+5",
        "007",
        "-3",
        "2nd try",
        "lid=on",
        '9" nail',
        "a\\N",
        "\\",
        "#",
        "a\nb",
        " a",
        "",
    ],
    *["天气", "हिन्दी", "_甲", "Émile", "Ⅷ", "²", "٣", "：", "\ufeffx", "\u2028", "😀", "2021-03-04", "a,b", "[x]"],
]
names = st.sampled_from(EDGE_CASE_NAMES) | st.text(max_size=6)
numbers = st.floats(allow_nan=False, allow_infinity=False) | st.integers(-99, 99).map(float)
BOUNDS_BY_KIND = {
    Kind.DATE: st.integers(-9999, 99999).map(float),
    Kind.TIME: st.integers(0, 86_399_999).map(lambda milliseconds: milliseconds / 1000),
    Kind.TIMESTAMP: st.integers(-(10**15), 10**15).map(lambda microseconds: microseconds / 10**6),
    Kind.DURATION: st.floats(-1e12, 1e12),
}


@st.composite
def attributes(draw, name):
    kind = draw(st.sampled_from(Kind))
    values = tuple(draw(st.lists(names, min_size=4, max_size=6, unique=True)))
    if kind is Kind.HIERARCHY:
        top, middle, *leaves = values
        nodes = (
            (top, None),
            (middle, top),
            (leaves[0], middle),
            (leaves[1], top),
            *((leaf, None) for leaf in leaves[2:]),
        )
        return Attribute(name, kind, tuple(leaves), nodes=nodes)
    if kind in (Kind.NOMINAL, Kind.ORDERED):
        return Attribute(name, kind, values, kind is Kind.NOMINAL and draw(st.booleans()))
    if kind is Kind.BOOLEAN:
        return Attribute(name, kind, BOOLEANS)
    return Attribute(
        name,
        kind,
        low=draw(st.sampled_from([None, 5.0 if kind is Kind.TIME else -5.0])),
        high=draw(st.sampled_from([None, 120.0])),
    )


@st.composite
def selectors(draw, attribute):
    unknown = draw(st.booleans())
    if not attribute.numeric:
        values = frozenset(draw(st.lists(st.sampled_from(attribute.values))))
        return Among(attribute, values, attribute.kind is Kind.NOMINAL and draw(st.booleans()), unknown)
    bounds = BOUNDS_BY_KIND.get(attribute.kind, numbers)
    low, high = sorted(draw(st.lists(bounds, min_size=2, max_size=2, unique=True)))
    closed = draw(st.booleans())
    return draw(
        st.sampled_from(
            [
                Between(attribute, low, high, closed, draw(st.booleans()), unknown),
                Between(attribute, low=low, low_closed=closed, unknown=unknown),
                Between(attribute, high=high, high_closed=closed, unknown=unknown),
                Between(attribute, low, low, True, True, unknown),
                Among(attribute, frozenset(), closed, unknown),
                Among(attribute, frozenset(map(attribute.format_value, (low, high))), closed, unknown),
            ]
        )
    )


def is_canonical(formula):
    """The parser reads `a + b + -c` as `a + b - c`, so only the second keeps its text."""
    return formula.operator != "+" or not str(Formula("", formula.operands[1:])).startswith("-")


def formulas(inputs):
    operands = numbers | st.sampled_from(inputs).flatmap(selectors)
    if numeric_inputs := [attribute for attribute in inputs if attribute.kind in (Kind.NUMBER, Kind.INTEGER)]:
        operands |= st.sampled_from(numeric_inputs)

    def extend_formulas(children):
        binary = st.builds(Formula, st.sampled_from(["+", "-", "*", "/", "**", "min"]), st.tuples(children, children))
        binary = binary.filter(is_canonical)
        return binary | st.builds(Formula, st.sampled_from(["negate", "abs", "log"]), st.tuples(children))

    return extend_formulas(st.recursive(operands, extend_formulas, max_leaves=5))


@st.composite
def knowledge_bases(draw):
    target_name, derived_name, *input_names = draw(st.lists(names, min_size=3, max_size=6, unique=True))
    target = Attribute(target_name, Kind.NOMINAL, tuple(draw(st.lists(names, min_size=1, max_size=3, unique=True))))
    inputs = [draw(attributes(name)) for name in input_names]
    inputs.append(make_derived_attribute(derived_name, draw(formulas(inputs))))
    complexes = st.lists(st.sampled_from(inputs).flatmap(selectors), max_size=3).map(tuple)
    labels = st.sampled_from(target.values)
    counts = st.dictionaries(labels, st.integers(1, 99) | st.just(0.25))
    rules = tuple(draw(st.lists(st.builds(Rule, complexes, labels, counts), max_size=4)))
    default_rule = draw(st.just((None, {})) | st.tuples(labels, counts))
    result = RuleSet(target, rules, *default_rule, name=draw(names))
    domains = {attribute.name: attribute for attribute in [*inputs, target]}
    return KnowledgeBase(domains, roles=Roles(target_name), never=(draw(complexes),), results={result.name: result})


def get_comparison_key(kb):
    """Formulas are compared as text, as `(a + b) + c` and `a + b + c` are one formula."""
    return (
        [str(attribute) for attribute in kb.attributes.values() if attribute.formula],
        kb.roles,
        [result.to_dict() for result in kb.results.values()],
    )


@given(knowledge_bases())
def test_declarations_and_rules_round_trip(tmp_path_factory, kb):
    text = format_knowledge(kb)
    path = tmp_path_factory.mktemp("saved") / "k.kbl"
    path.write_text(text, "utf-8")
    reloaded = kbl.load(path).knowledge
    assert get_comparison_key(reloaded) == get_comparison_key(kb)
    assert all(
        reloaded.attributes[name] == attribute for name, attribute in kb.attributes.items() if not attribute.formula
    )
    assert sorted(format_knowledge(reloaded).split("\n")) == sorted(text.split("\n"))


def test_a_negated_term_of_a_sum_is_saved_as_a_subtraction():
    workbench = kbl.load("tennis")
    workbench.tell("attribute f = 1 + 2 + -4")
    assert "attribute f = 1 + 2 - 4" in format_knowledge(workbench.knowledge)


@given(knowledge_bases())
def test_rule_json_round_trips(tmp_path_factory, kb):
    (rules,) = kb.results.values()
    path = tmp_path_factory.mktemp("json") / "rules.json"
    path.write_text(json.dumps(rules.to_dict()), "utf-8")
    assert kbl.load(path).result(f"@{rules.name}").to_dict() == rules.to_dict()


terms = st.recursive(
    names.map(parse_constant) | st.integers() | st.just(2.5e-7) | st.sampled_from(["X", "_甲", "Émile", "_x"]).map(Var),
    lambda children: (
        st.builds(Struct, names.filter(lambda name: name != "-"), st.lists(children, min_size=1, max_size=3).map(tuple))
        | st.builds(
            Struct, st.sampled_from(["+", "-", "*", "/", "**", "=", "is", ";", ","]), st.tuples(children, children)
        )
        | st.lists(children, max_size=3).map(make_list)
    ),
    max_leaves=8,
)
calls = st.builds(Struct, names.filter(lambda name: name not in "not,;->^"), st.lists(terms, max_size=3).map(tuple))
goals = st.recursive(
    calls.filter(lambda goal: goal.args or parse_constant(goal.name) == goal.name),
    lambda children: (
        st.builds(Struct, st.just("not"), st.tuples(children))
        | st.builds(Struct, st.just(";"), st.tuples(children, children))
    ),
    max_leaves=3,
)


@given(st.builds(Clause, calls.filter(lambda goal: goal.args), st.lists(goals, max_size=3).map(tuple)))
def test_clauses_round_trip(clause):
    assert parse_statements(str(clause), "") == [clause]
    assert parse_statements(format_source(str(clause), ""), "") == [clause]


@given(knowledge_bases())
def test_formatting_preserves_semantics_and_is_idempotent(kb):
    formatted_text = format_source(format_knowledge(kb), "")
    assert get_comparison_key(kbl.loads(formatted_text).knowledge) == get_comparison_key(kb)
    assert format_source(formatted_text, "") == formatted_text


@pytest.mark.parametrize("name", get_bundled_lessons())
def test_lesson_round_trips(name):
    before = kbl.load(name).knowledge
    after = kbl.loads(format_knowledge(before)).knowledge
    for field_name in ("attributes", "roles", "theory", "positives", "negatives", "operational", "never", "payoffs"):
        assert getattr(after, field_name) == getattr(before, field_name)
    assert {result_name: replace(result) for result_name, result in after.results.items()} == dict(before.results)
    assert after.table.row_names == before.table.row_names
    for column in before.table.columns:
        assert list(after.table[column].format_cells()) == list(before.table[column].format_cells())
