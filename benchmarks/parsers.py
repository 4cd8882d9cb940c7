"""The CPU time of each parser on a small input and on one that is eight times as large.

Run `python benchmarks/parsers.py [NAME...]`. Linear growth gives a ratio near 8, and quadratic growth one near 64.
"""

import json
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import kbl
from kbl.learners.registry import LearnerSpec
from kbl.readers.case_syntax import parse_case
from kbl.support.diagnostics import suppress_diagnostics

SMALL_SIZE, LARGE_SIZE = 500, 4000
RUN_COUNT = 2
MIN_SECONDS = 0.001  # the resolution of the clock
XY = "attribute x, y: number\nattribute c: {p, q}\n"


def repeat(template: str, count: int, separator: str = "\n") -> str:
    """Return `count` copies of `template`, in which `@` is the index of the copy and `$` is the next index."""
    return separator.join(template.replace("@", str(index)).replace("$", str(index + 1)) for index in range(count))


def make_network(size: int, lines: str) -> str:
    return f"attribute {repeat('v@', size + 1, ', ')}: boolean\nnetwork n {{\n{lines}\n}}\n"


def make_bif(size: int) -> str:
    variables = repeat("variable v@ { type discrete [2] { a, b }; }", size + 1)
    tables = repeat("probability (v$ | v@) { (a) 0.5, 0.5; (b) 0.1, 0.9; }", size)
    return f"{variables}\nprobability (v0) {{ table 0.5, 0.5; }}\n{tables}"


def make_json(attributes: Iterable[dict], rules: Iterable[dict] = (), **entries: object) -> str:
    target = {"name": "c", "kind": "nominal", "values": ["p", "q"]}
    return json.dumps({"name": "m", "target": "c", "attributes": [target, *attributes], "rules": [*rules], **entries})


# The suffix of each name selects its parser.
INPUTS: dict[str, Callable[[int], str]] = {
    "facts.pl": lambda size: repeat("p(f(a@), [b, c]).", size),
    "one_line.pl": lambda size: repeat("p(f(a@), [b, c]).", size, " "),
    "clauses.pl": lambda size: "p0(a).\n" + repeat("p$(X) :- p@(X), X \\= b.", size),
    "body.pl": lambda size: f"q(a).\np(X) :- {repeat('q(X)', size, ', ')}.",
    "list.pl": lambda size: f"p([{repeat('X@, X@', size, ', ')}]).",
    "singletons.pl": lambda size: f"p([{repeat('X@', size, ', ')}]).",
    "open_comments.pl": lambda size: "p :- " + "/* " * size * 10,
    "open_quotes.pl": lambda size: "p('" + "\\x1" * size * 10,
    "undefined.pl": lambda size: repeat("p@ :- missing@.", size),
    "chain.bif": make_bif,
    "open_comments.bif": lambda size: "network { property " + "/* " * size * 10,
    "spaced_state.bif": lambda size: f"variable v {{ type discrete [1] {{ {repeat('a@', size * 10, ' ')} }}; }}",
    "network.kbl": lambda size: make_network(size, repeat("variable v$ given v@", size)),
    "constraints.kbl": lambda size: make_network(size, repeat("require v@ -> v$\nforbid v$ -> v@", size)),
    "actions.kbl": lambda size: f"decision d {{\nchoice a\n{repeat('  b@: @', size)}\n}}\n",
    "states.kbl": lambda size: (
        f"decision d {{\nvariable v: {repeat('s@', size, ', ')}\n{repeat(str(1 / size), size, ', ')}\n"
        f"chance v\n{repeat('  s@: @', size)}\n}}\n"
    ),
    "case.kbl": lambda size: f"case c {{\n{repeat('r(f(a@), b@).', size)}\n}}\n",
    "blocks.kbl": lambda size: repeat("# comment\ncase c@ { r(a, b). }", size),
    "cases_model.kbl": lambda size: (
        f"{XY}model analogy m for c from x {{\nvote of 1\ndistance x: mismatch 1\nx, c, weight\n"
        f"{repeat('@, p, 1', size)}\n}}\n"
    ),
    "sum.kbl": lambda size: f"{XY}attribute z = {repeat('@ * x', size, ' + ')}",
    "signs.kbl": lambda size: f"{XY}attribute z = {repeat('x - y', size, ' + ')}",
    "product.kbl": lambda size: f"{XY}attribute z = {repeat('x', size, ' * ')}",
    "formulas.kbl": lambda size: XY + repeat("attribute z@ = x + @", size),
    "numeric_rules.kbl": lambda size: f"{XY}rules m for y {{\n{repeat('[x <= @] -> @ + 2 * x', size)}\n}}\n",
    "rules.kbl": lambda size: f"{XY}rules m for c {{\n{repeat('[x <= @][y > 1] -> p (p: 3)  # note', size)}\n}}\n",
    "misspelt.kbl": lambda size: f"{XY}attribute {repeat('a@', size, ', ')}: number\n{repeat('never [b@ = 1]', size)}",
    "provenance.kbl": lambda size: (
        f"{XY}provenance m {{\n{repeat('k@: a, b', size)}\nnotes: 0\n}}\n{repeat('# note @', size)}\nrules m for c {{}}"
    ),
    "rules.json": lambda size: make_json(
        [{"name": "x", "kind": "number"}],
        ({"if": [{"attribute": "x", "<=": index}], "then": "p"} for index in range(size)),
    ),
    "hierarchy.json": lambda size: make_json(
        [{"name": "h", "kind": "hierarchy", "parents": {**{f"g{i}": None, f"v{i}": f"g{i}"} for i in range(size)}}]
    ),
    "pairs.case": lambda size: repeat("a@=b", size, ","),
    "spaces.case": lambda size: "a" + " " * size + "b=c" + " " * size + "d",
    "unfinished.case": lambda size: " " * size + "a",
    "pairs.options": lambda size: "aq:" + repeat("max_rules=@", size, ","),
    "spaces.options": lambda size: "a" + " " * size + "q:" + " " * size + '"' * size,
}


def parse_input(path: Path) -> None:
    match path.suffix:
        case ".case":
            parse_case(path.read_text())
        case ".options":
            LearnerSpec.parse(path.read_text())
        case _:
            kbl.load(path)


def measure_parse(path: Path, text: str) -> tuple[float, str]:
    """Return the least CPU seconds of `RUN_COUNT` runs, and the message of any refusal."""
    path.write_text(text)
    durations, message = [], ""
    for _ in range(RUN_COUNT):
        start = time.process_time()
        try:
            parse_input(path)
        except kbl.KblError as error:
            message = error.problems[0].message[:50]
        durations.append(time.process_time() - start)
    return min(durations), message


def main() -> None:
    print(f"{'input':20} {'characters':>10} {'seconds':>8} {'ratio':>6}  refusal")
    with tempfile.TemporaryDirectory() as directory, suppress_diagnostics():
        for name in sys.argv[1:] or INPUTS:
            small_seconds, _ = measure_parse(Path(directory, name), INPUTS[name](SMALL_SIZE))
            text = INPUTS[name](LARGE_SIZE)
            seconds, message = measure_parse(Path(directory, name), text)
            ratio = seconds / max(small_seconds, MIN_SECONDS)
            print(f"{name:20} {len(text):10,} {seconds:8.3f} {ratio:6.1f}  {message}", flush=True)


if __name__ == "__main__":
    main()
