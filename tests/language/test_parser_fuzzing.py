"""Random edits of valid inputs. A parser accepts each or raises `KblError`, and what it accepts prints and reads back.

`pytest --hypothesis-profile long` tries many more edits.
"""

import copy
import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

import kbl
from kbl.language.formatter import format_source
from kbl.learners.registry import LearnerSpec
from kbl.model.literals import quote
from kbl.readers.case_syntax import format_case, parse_case

EDIT_COUNT = settings().max_examples * 3 // 2
UNUSUAL_TOKENS = [
    *"()[]{},.:;|\"'\\#%-*=?\n\t\0é",
    *(
        "->",
        ":-",
        "/*",
        "0",
        "-1",
        "0.5",
        "1e999",
        "1e-999",
        "nan",
        "inf",
        "9" * 5000,
        "²",
        "٣",
        '""',
        "else",
        "X",
        "_",
    ),
]
UNUSUAL_JSON = [
    None,
    True,
    -1,
    0.5,
    1e308,
    10**400,
    float("nan"),
    "",
    "x",
    "\n}",
    "\ud800",
    [],
    [[]],
    [1],
    {},
    {"a": 1},
]

DECLARATIONS = "attribute a: {p, q}\nattribute x, y: number\nattribute c: {yes, no}\nattribute day: date\n"
EXAMPLES = "examples {\n  a, x, y, day, c\n  p, 1, 2, 2024-01-01, yes\n  q, 3, 5, 2024-02-01, no\n}\n"
PROLOG = """\
:- table path/2.
:- op(700, xfx, likes).
edge(a, 'b c'). edge(1, -2.5). ann likes "tea".
path(X, Y) :- edge(X, Y) ; path(X, Z), edge(Z, Y), \\+ X = Y.  % comment
total(L, N) :- maplist(edge, L, [_|M]), ( length(M, N) -> true ; N is 0'a + 0x1f * 2 ).
word --> [a], word, { true } | [].
"""
BIF = """\
network n { property a b ; }
variable a { type discrete [ 2 ] { p , q } ; } // comment
variable b { type discrete [ 2 ] { u , v } ; }
variable c { type discrete [ 2 ] { u , v } ; }
probability ( a ) { table 0.5 , 0.5 ; }
probability ( b | a ) { ( p ) 0.1 , 0.9 ; default 0.5 , 0.5 ; }
probability ( c | a ) { table 0.5 0.1 0.5 0.9 ; }
"""
NETWORK = """\
network m {
  require a -> x
  forbid * -> a
  variable a: p, q
    0.5, 0.5  # comment
  variable x given a: <=1, >1 and <=2, >2
    p -> 0.5, 0.5, 0
    q -> 0.1, 0.4, 0.5
}
"""
DECISION = """\
decision m {
  variable oil: dry, wet
    0.5, 0.5
  sample echo given oil: low, high
    dry -> 0.9, 0.1
    wet -> 0.5, 0.5
  choice survey
    test: -10 -> chance echo
      else -> choice drilling
    skip -> choice drilling
      drill -> chance oil
        dry: -70
        wet: 50
      stop: 0
}
"""
CASES = 'case m {\n  cause(pulls(sun, 1), near(sun, [a, "b c"])).\n  hot(sun).\n}\ncase n { pulls(core, e). hot(e). }\n'
BAYES = """\
model bayes m for c from a, x {
  variable c: yes, no
    0.5, 0.5
  variable a given c: p, q
    yes -> 0.1, 0.9
    no -> 0.5, 0.5
  variable x: <=6, >6 and <=77, >77 and <=888, >888
    0.25, 0.25, 0.5, 0.0
}
"""
ANALOGY = """\
model analogy m for c from a, x {
  vote of 2
  distance a: mismatch 1
  distance x: mismatch 0.5
  a, x, c, weight
  p, 1, yes, 1
  q, 3, no, 2
}
"""
FORMULAS = """\
attribute z = coalesce(x, 2) * -sin(pi() / 3) ** 2 + year(day + 1) - [a = p]
rules m for y {
  low: [x <= 2] -> 1.5 * z - exp(x) / 2 (examples: 3, rmse: 0.5) note "text"
  [1 < x <= 4][a in {p, q}] -> 2
  else -> min(x, 2024-03-01 - day)
}
"""
PROVENANCE = """\
provenance m {
  learner: "aq:max_rules=2"
  uses: other
  invented: z
  weights: x, 2
  examples: 5d1c0e7a9b3f2468
  model: edited
  stale: true
  "histogram a": "28f1e6c2:17 other:0 ?:0"
}
rules m for c { [a = p] -> yes (yes: 1) else -> no (no: 1) }
"""


def predict(workbench):
    str(workbench.explain("m", 1))


def infer(workbench):
    str(workbench.infer("a"))


# For each parser: the file name, the text that is not edited, the text that is, and a use of what was loaded.
SOURCES = {
    "prolog": ("source.pl", "", PROLOG, lambda workbench: workbench.solve("path(a, X)", max_steps=5000)),
    "bif": ("source.bif", "", BIF, infer),
    "network": ("source.kbl", DECLARATIONS, NETWORK, infer),
    "decision": ("source.kbl", "", DECISION, lambda workbench: str(workbench.decide())),
    "case": ("source.kbl", "", CASES, lambda workbench: str(workbench.map("m", "n"))),
    "bayes": ("source.kbl", DECLARATIONS + EXAMPLES, BAYES, predict),
    "analogy": ("source.kbl", DECLARATIONS + EXAMPLES, ANALOGY, predict),
    "formulas": ("source.kbl", DECLARATIONS + EXAMPLES, FORMULAS, predict),
    "provenance": (
        "source.kbl",
        DECLARATIONS,
        PROVENANCE,
        lambda workbench: workbench.validate("m", "rows.csv").format_text(),
    ),
}


def edit_text(text, generator):
    """Return `text` after one or two random changes of its tokens or lines, or with one word replaced throughout."""
    if generator.random() < 0.3:
        word, unusual = generator.choice(re.findall(r"\w+", text)), generator.choice(UNUSUAL_TOKENS)
        replacement = generator.choice([unusual, quote(unusual), f"{word}2"])
        return re.sub(rf"\b{word}\b", lambda _: replacement, text)
    for _ in range(generator.randint(1, 2)):
        by_line = generator.random() < 0.25
        parts = text.splitlines(keepends=True) if by_line else re.findall(r"\s*(?:[\w.]+\b|->|:-|\S)|\s+", text)
        index = generator.randrange(len(parts) or 1)
        old, other = "".join(parts[index : index + 1]), generator.choice(parts or [""])
        unusual = generator.choice(UNUSUAL_TOKENS)
        replacements = ["", other, old + other, old + "01", unusual, " " + unusual, old + unusual]
        parts[index : index + 1] = [generator.choice(replacements)]
        text = "".join(parts)
    return text


def edit_json(document, generator):
    """Return the text of `document` with one value removed, or replaced by an unusual one or by another of its own."""
    document = copy.deepcopy(document)
    slots, stack = [], [document]
    while stack:
        node = stack.pop()
        keys = node if isinstance(node, dict) else range(len(node))
        slots += [(node, key) for key in keys]
        stack += [node[key] for key in keys if isinstance(node[key], dict | list)]
    (node, key), (other_node, other_key) = generator.sample(slots, 2)
    replacement = generator.choice([copy.deepcopy(other_node[other_key]), generator.choice(UNUSUAL_JSON), node])
    if replacement is node:
        del node[key]
    else:
        node[key] = replacement
    return json.dumps(document)


def check_edits(original, make_edit, read):
    """Check that `read` takes `original`, refuses some edits, and reads some of them as different inputs."""
    generator = random.Random(0)
    meanings, refusal_count = {read(original)}, 0
    for _ in range(EDIT_COUNT):
        text = make_edit(generator)
        try:
            meanings.add(read(text))
        except kbl.KblError as error:
            assert error.problems and all(problem.message for problem in error.problems), text
            refusal_count += 1
        except Exception as error:
            error.add_note(text[:2000])
            raise
    assert len(meanings) > 1 and refusal_count > 0


def read_source(path, text, use_workbench):
    """Load `text`, use it, check that its printed form reads back unchanged, and return that form."""
    path.write_text(text, "utf-8")
    workbench = kbl.load(path)
    printed = workbench.text()
    try:
        assert kbl.loads(printed).text() == printed
        if path.suffix == ".kbl":
            assert kbl.loads(format_source(text, path.name)).knowledge.results == workbench.knowledge.results
    except kbl.KblError as error:
        raise AssertionError(f"an accepted source does not read back:\n{printed[:2000]}") from error
    with suppress(kbl.KblError):
        use_workbench(workbench)
    return printed


@pytest.fixture(autouse=True)
def write_rows(cli):
    Path("rows.csv").write_text("a,x,c\np,1,yes\nq,2,no\n")


@pytest.mark.parametrize("name", SOURCES)
def test_an_edited_source_is_read_or_refused(name):
    file_name, prefix, text, use_workbench = SOURCES[name]
    Path(file_name).write_text(prefix + text, "utf-8")
    use_workbench(kbl.load(file_name))
    check_edits(
        text,
        lambda generator: edit_text(text, generator),
        lambda edited: read_source(Path(file_name), prefix + edited, use_workbench),
    )


@pytest.mark.parametrize("name", ["network", "case", "analogy", "formulas", "provenance"])
def test_edited_json_is_read_or_refused(name):
    _, prefix, text, use_workbench = SOURCES[name]
    original = kbl.loads(prefix + text).export("json")
    check_edits(
        original,
        lambda generator: edit_json(json.loads(original), generator),
        lambda edited: read_source(Path("source.json"), edited, use_workbench),
    )


def test_an_edited_learner_with_options_is_read_or_refused():
    def read_spec(text):
        spec = LearnerSpec.parse(text)
        assert LearnerSpec.parse(str(spec)).learner == spec.learner
        return spec.name, str(spec)

    text = 'short=aq:max_rules=5,only="a, b",min_recall=0.5,exact=false'
    check_edits(text, lambda generator: edit_text(text, generator), read_spec)


def test_edited_evidence_is_read_or_refused():
    workbench = kbl.loads(DECLARATIONS + NETWORK)

    def read_evidence(text):
        case = parse_case(text)
        assert parse_case(format_case(case)) == case
        with suppress(kbl.KblError):
            workbench.infer("a", text)
        return format_case(case)

    text = 'x=1.5, "a" = "p"'
    check_edits(text, lambda generator: edit_text(text, generator), read_evidence)
