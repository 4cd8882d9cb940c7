"""The limits that the manual states: an input at a limit is read, and one past it is refused with the limit."""

import json
from pathlib import Path

import pytest

import kbl
from kbl.learners.registry import LearnerSpec
from kbl.readers.case_syntax import parse_case


def nest(opening, middle, closing, depth):
    return opening * depth + middle + closing * depth


def make_decision(node_count):
    branches = "".join(f"{' ' * index}go -> choice c{index}\n" for index in range(1, node_count))
    return f"decision d {{\nchoice c0\n{branches}{' ' * node_count}stop: 1\n}}\n"


def make_network(parent_count):
    parents = ", ".join(f"v{index}" for index in range(parent_count))
    return f"attribute child, {parents}: boolean\nnetwork n {{\nvariable child given {parents}\n}}\n"


def make_json(depth):
    return json.dumps({"name": "m", "clauses": [], "other": "@"}).replace('"@"', nest("[", "", "]", depth))


@pytest.mark.parametrize(
    ("file_name", "make_text", "largest", "message"),
    [
        ("terms.pl", lambda depth: nest("f(", "a", ")", depth) + ".", 99, "more than 100 deep"),
        ("operators.pl", lambda depth: "p(" + "a - " * depth + "a).", 99, "more than 100 deep"),
        ("digits.pl", lambda count: f"p({'1' * count}).", 300, "300 digits"),
        ("case.kbl", lambda depth: f"case c {{ {nest('f(', 'a', ')', depth)}. }}", 99, "more than 100 deep"),
        ("formula.kbl", lambda depth: f"attribute y = {nest('abs(', '1', ')', depth)}", 100, "more than 100 deep"),
        ("decision.kbl", make_decision, 200, "more than 200 nodes"),
        ("network.kbl", make_network, 30, "at most 30 parents"),
        ("nested.json", make_json, 99, "more than 100 deep"),
    ],
)
def test_nesting_is_limited(file_name, make_text, largest, message, tmp_path):
    path = tmp_path / file_name
    path.write_text(make_text(largest))
    kbl.load(path)
    for size in largest + 1, largest * 10:
        path.write_text(make_text(size))
        with pytest.raises(kbl.KblError, match=message):
            kbl.load(path)


def test_json_that_is_too_deep_for_its_decoder_is_refused(tmp_path):
    (tmp_path / "deep.json").write_text(make_json(1_000_000))
    with pytest.raises(kbl.KblError, match="more than 100 deep"):
        kbl.load(tmp_path / "deep.json")


@pytest.mark.parametrize("file_name", ["large.kbl", "large.pl"])
def test_a_source_that_is_too_large_is_refused_unread(file_name, cli):
    with Path(file_name).open("wb") as file:
        file.truncate(2_000_000_001)  # a sparse file
    assert "at most 2,000,000,000 bytes" in cli("check", file_name).stderr


def test_a_bif_file_that_is_too_large_is_refused(tmp_path):
    (tmp_path / "large.bif").write_text(" " * 20_000_001)
    with pytest.raises(kbl.KblError, match="at most 20,000,000 characters"):
        kbl.load(tmp_path / "large.bif")


@pytest.mark.parametrize(("parse", "text"), [(parse_case, "a=x"), (LearnerSpec.parse, "aq:exact=true")])
def test_the_length_of_an_argument_is_limited(parse, text):
    assert parse(text.rjust(1_000_000)) == parse(text)
    with pytest.raises(kbl.KblError, match="at most 1,000,000 characters"):
        parse(text.rjust(1_000_001))


def test_printed_selectors_and_counts_mean_the_same_as_spaced_ones():
    declarations = "attribute a: {p, q, r}\nattribute x: number\nattribute c: {yes, no}\n"
    printed = "[a != p][-1.5 <= x < 2e3][a in {q, r}][a not in {r}][x >= -1] -> yes (yes: 3, no: 1)"
    spaced = printed.replace("[", "[ ").replace("(", "( ")
    first, second = (kbl.loads(f"{declarations}rules m for c {{ {rule} }}").result("m") for rule in (printed, spaced))
    assert first == second and len(first.rules[0].selectors) == 5 and first.rules[0].counts == {"yes": 3, "no": 1}
    with pytest.raises(kbl.KblError, match="<input>:4:38: error: 's' is not a value of a"):
        kbl.loads(f"{declarations}rules m for c {{ [x > 1][a not in {{p, s}}] -> yes }}")
