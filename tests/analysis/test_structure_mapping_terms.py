"""Structure mapping on lists, and on relations that do not assert their arguments."""

import pytest

import kbl


def map_facts(base, target):
    workbench = kbl.load("tennis")
    workbench.tell(f"case base {{\n{base}\n}}\ncase target {{\n{target}\n}}")
    return workbench.map("base", "target")


def test_lists_correspond_by_their_elements_and_are_no_inferences():
    mapping = map_facts("cause(path(a, [x, y]), stop(y, [x, z], [])).", "path(b, [p, q]).")
    assert mapping.mapping == {"a": "b", "x": "p", "y": "q"}
    assert mapping.correspondences == {"path(a, [x, y])": "path(b, [p, q])"}
    assert mapping.candidate_inferences[1:] == ["stop(q, [p, new_z], [])"]


@pytest.mark.parametrize("target", ["hates(b, [p, q]).", "likes(b, [p, q, r]).", "likes(b, p)."])
def test_lists_alone_do_not_correspond(target):
    assert not map_facts("likes(a, [x, y]).", target).mapping


def test_long_list_does_not_exhaust_the_stack():
    base, target = (
        f"has([{', '.join(f'{prefix}{index % 10}' for index in range(1100))}], {prefix})." for prefix in "xy"
    )
    assert map_facts(base, target).mapping["x9"] == "y9"


@pytest.mark.parametrize(
    "effect", ["not(likes(a, b))", "implies(likes(a, b), helps(a, b))", "prevents(a, likes(a, b))"]
)
def test_relation_that_is_not_asserted_is_not_inferred(effect):
    inferences = map_facts(f"cause(harms(b, a), {effect}).", "harms(d, c).").candidate_inferences
    assert len(inferences) == 2 and "likes(c, d)" not in inferences
