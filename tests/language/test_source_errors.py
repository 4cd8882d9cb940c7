"""Each error in a source is reported with its position, its cause and, if a similar name exists, a suggestion."""

import random
import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kbl
from kbl.language.formatter import format_source
from kbl.language.parser import parse_statements
from kbl.session.sources import get_bundled_lessons

DECLARATIONS = "attribute sky: {sunny, rain}\nattribute age: integer\nattribute play: {no, yes}\n"


def get_problems(text):
    with pytest.raises(kbl.KblError) as caught:
        kbl.loads(text)
    return caught.value.problems


@pytest.mark.parametrize(
    ("line", "column", "expected_message"),
    [
        ("atribute x: number", 1, "did you mean 'attribute'"),
        ("attribute x: integr", 14, "did you mean 'integer'"),
        ("attribute x: {a, b, a}", 21, "listed twice"),
        ("attribute x: {a, b", 19, "'}'"),
        ("attribute x: {St Ives}", 18, "double quotes"),
        ("attribute x：number", 12, "full-width colon"),
        ("attribute x: {a，b}", 16, "full-width comma"),
        ("p(a)。", 5, "type '.'"),
        ("attribute x: integer 5..1", 14, "range is empty"),
        ("attribute sky: {sunny, snow}", 11, "declared differently at <input>:1:11"),
        ("attribute x = agee + 1", 15, "did you mean 'age'"),
        ("attribute x = sky + 1", 15, "not a number"),
        ("attribute x = cbrt(age)", 15, "unknown function"),
        ("attribute x = x + 1", 11, "needs itself"),
        ("never [skye = rain]", 8, "did you mean 'sky'"),
        ("never [sky = suny]", 14, "did you mean 'sunny'"),
        ("never [sky > rain]", 8, "no order"),
        ("never [age > old]", 14, "not a number"),
        ("never [age > 95%]", 16, "0.07 for 7%"),
        ("p(E) :- age(E, A), A > 95%.", 26, "0.07 for 7%"),
        ("attribute x = age * 7%", 22, "0.07 for 7%"),
        ("attribute x: number 0..100%", 27, "0.07 for 7%"),
        ("never [age > 1,000]", 15, "expected ']', not ','; write a number plainly"),
        ("never [age > £5]", 14, "write a number plainly"),
        ("never [age > 01/10/2024]", 16, "2021-03-04"),
        ("never [sky = rain AND age > 5]", 19, "its own brackets"),
        ("never [sky = rain, sunny]", 18, "[a in {x, y}]"),
        ("never [sky = rain] or [age > 5]", 20, "a rule for each alternative"),
        ("never [sky == rain]", 13, "the comparisons are"),
        ("never [sky <> rain]", 13, "the comparisons are"),
        ("never [age ≥ 5]", 12, "is the greater-than or equal to; type '>='"),
        ("rules r for play { if sky = rain then no }", 20, "write a rule like"),
        ("rules r for play { [sky = rain] => no }", 33, "write a rule like"),
        ("never [1 < age > 5]", 16, "same way"),
        ("rules r for play { [sky = rain] -> yess }", 36, "did you mean 'yes'"),
        ("rules r for play { else -> no [sky = rain] -> yes }", 47, "follow else"),
        ("p(E) :- sky(E, suny).", 9, "did you mean 'sunny'"),
        ("p(E) :- sky(E, Sunny).", 16, "capital"),
        ("p(E) :- sky(E, rain, 1).", 9, "takes 2 arguments"),
        ("p(E) :- skye(E, rain).", 9, "did you mean 'sky'"),
        ("p(E) :- age(E, _), X > 1, X < 3.", 20, "X has no value"),
        ("p(E) :- sky(E, rain), !.", 23, "no cut"),
        ("negative cup(o).", 10, "nothing defines cup/1"),
        ("positive sky(a, b, c).", 10, "nothing defines sky/3"),
        ('include "absent.kbl"', 9, "no file"),
        ("examples {", 10, "holds only '}'"),
        ("kbl 3", 5, "format version 3"),
    ],
)
def test_error_is_reported_once_at_its_position(line, column, expected_message):
    (problem,) = get_problems(DECLARATIONS + line)
    assert (problem.position.line, problem.position.column) == (4, column)
    assert expected_message in str(problem)
    assert str(problem).split("\n")[1].strip() == line


def test_caret_is_aligned_under_wide_characters():
    (problem,) = get_problems("attribute 天气: {晴, 雨}\nnever [天气 = 雪]")
    assert problem.position.format_excerpt() == ["never [天气 = 雪]", " " * 14 + "^^"]


def test_every_independent_error_is_reported_without_cascading_errors():
    text = DECLARATIONS + (
        "attribute wind: {weak strong}\n"
        "p(a)\n"
        "q(b).\n"
        "rules r for play {\n"
        "  [skye = rain] -> no\n"
        "  [sky = rain -> no\n"
        "  [wind = weak] -> yes\n"
        "  else -> maybe\n"
        "}\n"
        "r(X) :- p(X), q(X, X).\n"
    )
    assert [problem.position.line for problem in get_problems(text)] == [4, 5, 8, 9, 11, 13]


def test_include_cycle_error_lists_the_files(cli, tmp_path):
    (tmp_path / "a.kbl").write_text('include "b.kbl"')
    (tmp_path / "b.kbl").write_text('\ninclude "a.kbl"')
    result = cli("check", "a.kbl")
    assert result.exit_code == 2
    assert "b.kbl:2:9: error: these files include each other: a.kbl -> b.kbl -> a.kbl" in result.stderr


@pytest.mark.parametrize(
    "text",
    [
        "p(" + "f(" * 50_000 + "a" + ")" * 50_001 + ".",
        "attribute x = " + "(" * 50_000 + "1" + ")" * 50_000,
        "attribute x = " + "-" * 5000 + "1",
        "attribute x = " + "2 ** " * 5000 + "1",
        "attribute x: " + "".join(f"{{g{index}: " for index in range(5000)) + "{a}" + "}" * 5000,
        "p :- " + "not " * 5000 + "q.",
        "p(X) :- X is " + "1 + " * 5000 + "1.",
        "p(" + "9" * 100_000 + ").",
        "p(X) :- X = " + "9" * 100_000 + ".",
        "attribute a0: number\n" + "".join(f"attribute a{index + 1} = a{index} + 1\n" for index in range(2000)),
    ],
    ids=range(10),
)
def test_input_that_exceeds_a_limit_is_rejected(text):
    assert any(word in str(get_problems(text)[0]) for word in ("limit", "at most"))


def test_includes_have_a_depth_limit(tmp_path):
    for index in range(60):
        (tmp_path / f"{index}.kbl").write_text(f'include "{index + 1}.kbl"')
    with pytest.raises(kbl.KblError, match="more than 50 deep"):
        kbl.load(tmp_path / "0.kbl")


def test_long_flat_input_is_within_the_limits():
    workbench = kbl.loads(
        f"attribute a: number\nattribute s = {' + '.join(['[a > 1]'] * 3000)}\np({list(range(3000))})."
    )
    assert workbench.text().count("[a > 1]") == 3000


MUTATION_FRAGMENTS = [
    *'[](){},.:=<>|"#\n-*?',
    ":-",
    "->",
    "not ",
    " is ",
    "else",
    "rules ",
    "attribute ",
    "9e999",
    "X",
    "...",
    "：",
]


@given(st.sampled_from(sorted(get_bundled_lessons())), st.integers(0, 10**9))
def test_mutated_lesson_loads_or_raises_kbl_error(name, seed):
    rng = random.Random(seed)
    lines = [line for line in get_bundled_lessons()[name].read_text("utf-8").split("\n") if not line.startswith("#")]
    text = "\n".join(lines[:40] + lines[40:][-2:])
    for _ in range(rng.randint(1, 4)):
        position = rng.randrange(len(text))
        text = text[:position] + rng.choice([*MUTATION_FRAGMENTS, ""]) + text[position + rng.choice([0, 1, 5]) :]
    try:
        workbench = kbl.loads(text)
    except kbl.KblError as error:
        assert error.problems and str(error)
    else:
        assert kbl.loads(workbench.text()).knowledge.theory == workbench.knowledge.theory
        assert kbl.loads(format_source(text, "")).text() == workbench.text()


def test_rules_accept_the_boolean_aliases_of_table_cells():
    rules = kbl.loads("attribute p, c: boolean\nrules r for c {\n[p = N] -> y\n[p = yes] -> 0\n}").result("r")
    assert [str(rule) for rule in rules.rules] == ["[p = false] -> true", "[p = true] -> false"]


def test_long_sum_is_parsed_in_linear_memory():
    tracemalloc.start()
    [derivation] = parse_statements("attribute x = " + " + ".join(["1"] * 4000), "")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert len(derivation.expression.operands) == 4000 and peak_bytes < 20e6
