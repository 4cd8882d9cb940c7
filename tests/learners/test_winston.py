"""Winston's learner, on the textbook's arch in several notations and on scenes that it has not seen."""

import itertools
import random

import pytest

import kbl
from kbl.learners.winston.links import Description, Link, Node, StructuralModel
from kbl.learners.winston.matching import find_best_match
from kbl.model.terms import Struct, Var

SUPPORTS = (("left", "top"), ("right", "top"))
TEXTBOOK_SCENES = [
    (True, {}),
    (False, {"touches": [("left", "right")]}),
    (False, {"supports": []}),
    (True, {"top": "wedge"}),
]
# For each notation: its background, the template of a shape, and whether each fact names its scene.
NOTATIONS = {
    "clauses": ("prism(X) :- brick(X). prism(X) :- wedge(X).", "{shape}({part}).", False),
    "isa_facts": ("isa(brick, prism). isa(wedge, prism). isa(ball, round).", "shape({part}, {shape}).", False),
    "unary_facts": ("prism(brick). prism(wedge).", "shape({part}, {shape}).", False),
    "deep_taxonomy": ("isa(brick, box). isa(box, prism). isa(wedge, prism).", "shape({part}, {shape}).", False),
    "domain": ("attribute shape: {prism: {brick, wedge}, ball}", "shape({part}, {shape}).", False),
    "shared_names": ("isa(brick, prism). isa(wedge, prism).", "shape({part}, {shape}).", True),
}


def write_scene(name, notation="clauses", top="brick", supports=SUPPORTS, touches=(), colours=()):
    _, shape_template, is_scoped = NOTATIONS[notation]
    scope, prefix = (f"{name}, ", "") if is_scoped else ("", f"{name}_")
    shapes = {"top": top, "left": "brick", "right": "brick"}
    facts = [f"part({name}, {prefix}{part})." for part in shapes]
    facts += [shape_template.format(part=scope + prefix + part, shape=shape) for part, shape in shapes.items()]
    facts += [f"supports({scope}{prefix}{lower}, {prefix}{upper})." for lower, upper in supports]
    facts += [f"touches({scope}{prefix}{one}, {prefix}{other})." for one, other in touches]
    facts += [f"colour({prefix}{part}, {colour})." for part, colour in zip(shapes, colours)]
    return " ".join(facts)


def load_scenes(scenes, notation="clauses"):
    lines = [NOTATIONS[notation][0]]
    for index, (is_positive, options) in enumerate(scenes):
        lines += [
            f"{'positive' if is_positive else 'negative'} arch(s{index}).",
            write_scene(f"s{index}", notation, **options),
        ]
    workbench = kbl.load()
    workbench.tell("\n".join(lines))
    return workbench


def assert_recognises_arches(workbench, notation="clauses"):
    """Check the learned clause on every combination of a top, supports and touching posts."""
    tops = ["brick", "wedge", "ball"]
    supports = [SUPPORTS, SUPPORTS[:1], SUPPORTS[1:], ()]
    touches = [(), [("left", "right")], [("right", "left")]]
    cases = {f"t{index}": case for index, case in enumerate(itertools.product(tops, supports, touches))}
    workbench.tell("\n".join(write_scene(name, notation, *case) for name, case in cases.items()))
    expected = {name for name, case in cases.items() if case[0] != "ball" and case[1] == SUPPORTS and not case[2]}
    assert {answer["X"] for answer in workbench.query("arch(X)")} & cases.keys() == expected


@pytest.mark.parametrize("notation", NOTATIONS)
def test_textbook_scenes_give_two_separate_posts_under_a_prism(notation):
    workbench = load_scenes(TEXTBOOK_SCENES, notation)
    workbench.learn("winston")
    assert_recognises_arches(workbench, notation)


@pytest.mark.parametrize("scenes", list(itertools.permutations(TEXTBOOK_SCENES)))
def test_order_of_scenes_does_not_change_the_concept(scenes):
    workbench = load_scenes(scenes)
    workbench.learn("winston")
    assert_recognises_arches(workbench)


def test_negative_with_an_irrelevant_difference_is_postponed():
    colours = [("red", "red", "blue"), ("blue", "red", "blue"), ("red", "blue", "red"), ("green", "green", "green")]
    scenes = [(sign, options | {"colours": entry}) for (sign, options), entry in zip(TEXTBOOK_SCENES, colours)]
    workbench = load_scenes(scenes)
    result = workbench.learn("winston", trace=True)
    assert [step.data["example"] for step in result.trace.find_steps("postponement")] == ["arch(s1)"]
    assert_recognises_arches(workbench)


def test_trace_and_picture_show_each_step(tmp_path):
    workbench = kbl.load("arch")
    trace = workbench.learn("winston", trace=True).trace
    assert [step.kind for step in trace.steps] == ["initial", "specialisation", "specialisation", "generalisation"]
    assert [step.data["link"] for step in trace.find_steps("require-link")] == ["supports(A, C)", "supports(B, C)"]
    workbench.draw(tmp_path / "arch.dot", "winston")
    dot = (tmp_path / "arch.dot").read_text()
    assert dot.count("subgraph cluster") == 4
    assert dot.count("label=< must not touches >") == 2


def test_saved_clause_answers_queries(tmp_path):
    workbench = kbl.load("arch")
    workbench.learn("winston")
    workbench.save(tmp_path / "model.kbl", "winston")
    answers = kbl.load(tmp_path / "model.kbl").query("arch(X)")
    assert {answer["X"] for answer in answers} == {"plain", "gabled", "garden"}


def test_extra_object_is_forbidden_with_a_local_variable():
    workbench = load_scenes([(True, {}), (False, {})], "isa_facts")
    workbench.tell("supports(s1_top, s1_chimney).")
    assert "not supports(A, _)" in str(workbench.learn("winston").clauses[0])


def test_without_negatives_every_shared_link_is_tested():
    result = load_scenes([(True, {}), (True, {"top": "wedge"})]).learn("winston")
    assert {goal.name for goal in result.clauses[0].body} == {"part", "prism", "brick", "supports", "\\="}


def test_note_names_a_negative_that_equals_a_positive():
    result = load_scenes([*TEXTBOOK_SCENES, (False, {})]).learn("winston")
    assert "the clause accepts 1 negative example: arch(s4)" in " ".join(result.notes)


def test_large_description_is_refused():
    workbench = kbl.load()
    workbench.tell("positive long(n0).\n" + " ".join(f"next(n{index}, n{index + 1})." for index in range(40)))
    with pytest.raises(kbl.NotApplicable, match="more than 25 objects"):
        workbench.learn("winston")


@pytest.mark.parametrize("seed", range(10))
def test_best_match_keeps_as_many_links_as_brute_force(seed):
    generator = random.Random(seed)
    variables, objects = [Node(Var(name)) for name in "XABCD"], list(map(Node, "xabcd"))

    def make_links(nodes):
        pairs = generator.sample(list(itertools.permutations(nodes[1:], 2)), 5)
        return (*(Link("part", (nodes[0], node)) for node in nodes[1:]), *(Link("on", pair) for pair in pairs))

    model = StructuralModel(Link("tower", (variables[0],)), make_links(variables))
    example = Description(Struct("tower", ("x",)), True, tuple(objects), make_links(objects), ())
    mappings = (dict(zip(variables, (objects[0], *order))) for order in itertools.permutations(objects[1:]))
    expected = max(sum(example.has_link(link, mapping) for link in model.links) for mapping in mappings)
    assert sum(map(find_best_match(model, example).has_link, model.links)) == expected


def test_examples_of_a_second_predicate_are_reported():
    kb = kbl.loads("red(a). blue(b).\npositive warm(a). positive cold(b).\n")
    with pytest.warns(kbl.KblWarning, match="use winston:goal=cold/1"):
        kb.learn("winston")
    assert kb.learn("winston", goal="cold/1").clauses[0].head.name == "cold"
