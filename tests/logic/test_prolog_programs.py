"""Ordinary Prolog programs give SWI-Prolog's answers: as loaded, as saved and reloaded, and as exported.

Each program lists its queries in comments that start with `%?`.
"""

import re
import subprocess
from pathlib import Path

import pytest

import kbl
from kbl.language.prolog.term_parser import TermParser
from kbl.logic.unification import canonicalize_variables, substitute
from kbl.model.terms import format_term

PROGRAM_PATHS = sorted((Path(__file__).parent / "programs").glob("*.pl"))


def parse_term(text):
    return TermParser(f"{text} .", "test").read_term()


def format_answers(instances):
    return sorted({format_term(canonicalize_variables(instance)) for instance in instances})


def solve_with_prolog(swipl_path, path, queries):
    """Return the proved instances of the queries."""
    printer = "write_term(Query, [quoted(true), ignore_ops(true), no_lists(false)]), nl"
    goals = [f"Query = ({query}), forall(Query, ({printer}))" for query in queries]
    command = [swipl_path, "-q", *(*("-g", goal) for goal in goals), "-t", "halt", path]
    process = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, input="")
    assert not process.stderr
    return format_answers(map(parse_term, process.stdout.splitlines()))


def solve_with_kbl(workbench, queries):
    engine = workbench.knowledge.engine
    terms = map(parse_term, queries)
    return format_answers(substitute(term, answer) for term in terms for answer in engine.iter_answers(term))


@pytest.mark.parametrize("path", PROGRAM_PATHS, ids=lambda path: path.stem)
def test_program_has_the_answers_of_prolog(path, program, tmp_path):
    queries = re.findall(r"^%\? (.*)", path.read_text("utf-8"), re.MULTILINE)
    expected = solve_with_prolog(program("swipl"), path, queries)
    workbench = kbl.load(path)
    assert expected
    assert solve_with_kbl(workbench, queries) == expected

    workbench.save(tmp_path / "saved.kbl")
    assert solve_with_kbl(kbl.load(tmp_path / "saved.kbl"), queries) == expected

    workbench.export("prolog", output=tmp_path / "exported.pl")
    assert solve_with_prolog(program("swipl"), tmp_path / "exported.pl", queries) == expected
