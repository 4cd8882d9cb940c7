"""Stars and the extension-against operator, checked against their definitions."""

import itertools

import pytest
from hypothesis import given
from learners.covering.helpers import (
    SHAPE_HIERARCHY,
    draw_consistent_table,
    format_covers,
    load_table,
)

import kbl
from kbl.learners.aq.lef import Lef
from kbl.learners.aq.star import StarLimits, generate_star
from kbl.learners.covering.example_space import ExampleSpace


@pytest.mark.parametrize(
    ("domain", "rows", "expected"),
    [
        ("{low < mid < high}", ["low, a", "high, b"], "[x0 <= mid]"),
        ("number", ["70, a", "80, b"], "[x0 <= 75]"),
        (SHAPE_HIERARCHY, ["triangle, a", "circle, b"], "[x0 = polygon]"),
        (SHAPE_HIERARCHY, ["triangle, a", "square, b"], "[x0 = triangle]"),
        ("number", ["n/a, a", "3, b"], "[x0 is unknown]"),
    ],
)
def test_extension_against_one_negative_gives_the_most_general_selector(domain, rows, expected):
    assert format_covers(load_table([domain], rows).learn("aq:exact=true"))["a"] == [expected]


def test_a_wildcard_neither_excludes_a_negative_nor_is_tested_in_a_positive():
    rules = load_table(["{p, q, r}"] * 2, ["p, p, a", "*, q, b", "q, r, a"]).learn("aq:exact=true")
    assert format_covers(rules) == {"a": ["[x1 != q]"], "b": ["[x1 = q]"]}


def list_seed_selectors(space, attribute_index):
    """Return every selector on an attribute that the first example satisfies, as sets of codes."""
    attribute = space.attributes[attribute_index]
    codes = range(space.value_counts[attribute_index])
    if attribute.numeric or attribute.kind == "ordered":
        code_sets = [codes[low : high + 1] for low, high in itertools.combinations_with_replacement(codes, 2)]
    elif attribute.kind == "hierarchy":
        nodes = [*attribute.groups.values(), *([value] for value in attribute.values), attribute.values]
        code_sets = [[attribute.codes[value] for value in node] for node in nodes]
    else:
        code_sets = [*itertools.combinations(codes, size) for size in range(1, len(codes) + 1)]
    return {frozenset(code_set) for code_set in code_sets if space.codes[0, attribute_index] in code_set}


def covers_row(code_sets, row):
    return all(code in code_set for code, code_set in zip(row, code_sets))


def strictly_subsumes(general, specific):
    return general != specific and all(map(frozenset.issuperset, general, specific))


def list_allowed_code_sets(space, complex_):
    return tuple(
        frozenset(code for code in range(value_count) if (space.get_allowed_codes(complex_, index) >> code) & 1)
        for index, value_count in enumerate(space.value_counts)
    )


@given(draw_consistent_table(missing_marks=(), max_rows=10, max_columns=3))
def test_the_unbounded_star_equals_the_brute_force_result(table):
    space = ExampleSpace(kbl.Task.from_knowledge(load_table(*table).knowledge))
    negative_rows = space.codes[space.labels != 0].tolist()
    candidates = itertools.product(*(list_seed_selectors(space, index) for index in range(len(space.attributes))))
    consistent = [candidate for candidate in candidates if not any(covers_row(candidate, row) for row in negative_rows)]
    expected = {
        candidate for candidate in consistent if not any(strictly_subsumes(other, candidate) for other in consistent)
    }

    positives = space.class_members[0]
    ranker = Lef().make_ranker(space, positives, uncovered=positives)
    star = generate_star(space, 0, space.all_examples & ~positives, ranker, StarLimits())
    actual = [list_allowed_code_sets(space, complex_) for complex_ in star.complexes]
    assert len(actual) == len(expected) and set(actual) == expected
