"""Loading `.pl` files: errors with their positions, directives, limits, and the round trip through kbl's syntax."""

import random

import pytest
from pygments.token import Keyword, Name, Operator

import kbl
from kbl.app.lexer import KblLexer
from kbl.app.lsp.document import DocumentAnalysis
from kbl.language.formatter import format_source
from kbl.language.parser import parse_statements
from kbl.language.prolog.source import parse_prolog
from kbl.model.terms import Clause

OPERATOR_NAMES = r"+ - * / // mod ** ^ = =< is == \== @< =.. : rem , ; -> :-"


@pytest.fixture
def load_prolog(tmp_path):
    def write_and_load(text):
        (tmp_path / "program.pl").write_text(text, encoding="utf-8")
        return kbl.load(tmp_path / "program.pl")

    return write_and_load


def find_values(workbench, goal):
    return sorted(answer["X"] for answer in workbench.query(goal))


@pytest.mark.parametrize(
    ("line", "column", "message", "hint"),
    [
        ("p(X) :- q(X), !.", 15, "the cut (!)", "Condition -> Then ; Else"),
        ("p(X) :- ( q(X), ! ; X = 2 ).", 17, "the cut (!)", "once(Goal)"),
        ("p --> [a], !.", 12, "the cut (!)", "once(Goal)"),
        ("p(X) :- assertz(q(X)).", 9, "assertz/1", "findall or aggregate_all"),
        ("p :- forall(q(X), writeln(X)).", 19, "writeln/1", "return the value"),
        ("p :- q(_), nl.", 12, "nl/0", "return the value"),
        ("p(X) :- random(X).", 9, "random/1", "pass the value in"),
        (":- initialization(main).", 1, "cannot run initialization(main)", "as a query"),
        (":- use_module(library(clpfd)).", 1, "no constraint solver", "between/3"),
        (":- table p(_, min).", 1, "not a predicate indicator", "aggregate_all"),
        (":- consult(absent).", 1, "there is no file", "relative"),
        ("p(G) :- call(G, 1).", 14, "G cannot be a goal", "name a predicate"),
        ("p(G) :- maplist(G, [1]).", 9, "must name a predicate", "define a predicate"),
        ("p(a b).", 5, "expected an operator, ',' or ')', not 'b'", ""),
        ("p(a = b = c).", 9, "not '='", "parentheses"),
        ("p(a)", 5, "not the end of the file", ""),
        ("p('a).", 3, "closing quote", ""),
        ("/* p(a).", 1, "no closing */", ""),
        (r"p('\q').", 3, "not an escape sequence", ""),
        (r"p('\xd800\').", 3, "not a character", ""),
        ("p(1e999).", 3, "out of range", ""),
        (f"p({'9' * 301}).", 3, "300 digits", ""),
        (f"p({'f(' * 5000}a{')' * 5000}).", 1, "nested more than 100", "split"),
        (f"p({'1+' * 5000}1).", 1, "nested more than 100", "split"),
        ("3 :- q(1).", 1, "cannot be the head", ""),
    ],
    ids=lambda value: str(value)[:30],
)
def test_error_has_its_position_and_an_alternative(load_prolog, line, column, message, hint):
    with pytest.raises(kbl.KblError) as caught:
        load_prolog(f"q(1). % a comment\n{line}")
    (problem,) = caught.value.problems
    assert (problem.position.line, problem.position.column) == (2, column)
    assert message in problem.message
    assert hint in (problem.hint or "")


def test_syntax_errors_do_not_hide_refusals_or_later_errors(load_prolog):
    with pytest.raises(kbl.KblError) as caught:
        load_prolog("p(.\nq :- write(a).\nr(a b).\n")
    assert sorted(problem.position.line for problem in caught.value.problems) == [1, 2, 3]


def test_own_predicates_shadow_refused_and_built_in_names(load_prolog):
    workbench = load_prolog(
        "open(door). once(upon). distinct(A, B) :- A \\= B. member(x, club).\n"
        "p(X) :- open(X), once(upon), distinct(a, b), memberchk(a, [a]), setof(Y, member(Y, club), [x])."
    )
    assert find_values(workbench, "p(X)") == ["door"]


def test_capitalised_singleton_is_only_a_warning(load_prolog, tmp_path):
    load_prolog("kind(person). likes(Person, tea).").save(tmp_path / "saved.kbl")
    assert find_values(kbl.load(tmp_path / "saved.kbl"), "likes(ann, X)") == ["tea"]


def test_directives_load_other_files_and_kbl_includes_prolog(tmp_path):
    (tmp_path / "facts.pl").write_text("p('New York'). p(2.50). p(2.5).\nend_of_file.\np(ignored).")
    (tmp_path / "rules.pl").write_text(":- [facts].\n:- ensure_loaded(facts).\nq(X) :- p(X).")
    (tmp_path / "main.kbl").write_text('include "rules.pl"\n')
    assert find_values(kbl.load(tmp_path / "main.kbl"), "aggregate_all(count, (q(Y), Y \\== 'New York'), X)") == [2]


def test_long_bodies_and_lists_need_no_nesting(load_prolog):
    workbench = load_prolog(f"p(X) :- {'true, ' * 150}length([{'a, ' * 5000}a], X).")
    assert find_values(workbench, "p(X)") == [5001]


def generate_term(rng, depth):
    """Return a random term in Prolog's syntax, with every operation in parentheses."""
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["a", "'B c'", "_X", "1", "-2", "0.5", "[]", "'-'", "mod", "'not'", "'007'", "{}"])
    left, right = generate_term(rng, depth - 1), generate_term(rng, depth - 1)
    operator = rng.choice(OPERATOR_NAMES.split())
    forms = [f"({left}) {operator} ({right})"] * 6
    return rng.choice([*forms, f"-({left})", f"\\+ ({left})", f"[({left})|({right})]", f"{{{left}}}"])


def test_printed_clauses_parse_back_before_and_after_formatting():
    rng = random.Random(0)
    clauses = parse_prolog("".join(f"p(({generate_term(rng, 3)})).\n" for _ in range(500)), "random.pl")
    assert all(isinstance(clause, Clause) for clause in clauses)
    text = "\n".join(map(str, clauses))
    assert parse_statements(text, "printed") == clauses
    assert parse_statements(format_source(text, "printed"), "formatted") == clauses


def test_formatter_spaces_the_new_syntax_and_refuses_prolog_files():
    text = ':-table p/1,q/2.\npositive p  from "p.csv"\np(X):-(pay{a:X,b:-1}->X\\==a;X@<b).\n'
    expected = ':- table p/1, q/2.\npositive p from "p.csv"\np(X) :- (pay{a: X, b: -1} -> X \\== a ; X @< b).\n'
    assert format_source(text, "a.kbl") == expected
    with pytest.raises(kbl.KblError, match="only kbl's own syntax"):
        format_source("p(a).", "a.pl")


def test_highlighter_tells_a_branch_from_a_class():
    text = ":- table p/1.\np(X) :- (X @< a -> q(X) ; true).\n[a = b] -> yes (yes: 1)"
    token_types = {value: token_type for token_type, value in KblLexer().get_tokens(text)}
    assert [token_types[value] for value in ("table", "@<", "q")] == [Keyword, Operator, Name.Function]
    assert (Name.Class, "yes") in KblLexer().get_tokens(text)


def test_language_server_analyses_a_prolog_file(tmp_path):
    analysis = DocumentAnalysis("q('a b'). % one\np(X) :- q(X), !.\n", tmp_path / "a.pl")
    assert [(problem.position.line, problem.position.column) for problem in analysis.problems] == [(2, 15)]
    assert analysis.find_definition(2, 9).line == 1


def test_examples_are_read_from_files(tmp_path):
    (tmp_path / "yes.csv").write_text("x,y\nann,1\nbob,2\n")
    (tmp_path / "no.csv").write_text("cy,3\n")
    (tmp_path / "a.kbl").write_text('positive p from "yes.csv"\nnegative p from "no.csv" no header\np(ann, 1).')
    kb = kbl.load(tmp_path / "a.kbl").knowledge
    assert (list(map(str, kb.positives)), list(map(str, kb.negatives))) == (["p(ann, 1)", "p(bob, 2)"], ["p(cy, 3)"])


@pytest.mark.parametrize(("header", "expected"), [("kbl 1", ["a", "a"]), ("kbl 2", ["a"] * 4)])
def test_findall_in_format_1_keeps_its_distinct_solutions(header, expected):
    text = f"{header}\nq(a, 1). q(a, 2). p(X) :- q(X, _). all(L) :- findall(X, (member(_, [1, 1]), p(X)), L)."
    assert find_values(kbl.loads(text), "all(X)") == [expected]
