"""The formatter, the highlighter, completion, the language server and the REPL know each statement of the grammar."""

import re
from pathlib import Path

import pytest
from click.shell_completion import ShellComplete
from prompt_toolkit.completion import CompleteEvent
from prompt_toolkit.document import Document
from pygments.token import Error, Keyword

import kbl
from kbl.app.cli import command_line
from kbl.app.completion import complete_text
from kbl.app.lexer import KblLexer
from kbl.app.lsp.document import DocumentAnalysis
from kbl.app.repl.prompt import ReplCompleter
from kbl.app.verb import find_verb, list_verb_names
from kbl.language.formatter import format_source
from kbl.language.keywords import BODY_KEYWORDS, INNER_KEYWORDS, KEYWORDS
from kbl.language.parser import get_parser, iter_statement_trees

DECLARATIONS = "attribute a: {p, q}\nattribute x, y: number\nattribute c: {yes, no}\nf(p).\n"
# In the standard layout. Angle quotes mark each keyword.
MARKED_STATEMENTS = [
    "«kbl» 2",
    '«include» "other.kbl"',
    "«attribute» n: «integer» 0..9",
    "«attribute» z = coalesce(x, 1) * 2 + [a = p]",
    *(f"«{role}» a" for role in ("target", "key", "ignore", "immutable")),
    "«weights» x",
    '«examples» «from» "rows.csv" «encoding» utf-8 «header» 1',
    '«facts» g «from» "rows.csv" «no header»',
    '«positive» h «from» "rows.csv"',
    "«positive» f(p).",
    "«negative» f(q).",
    "«operational» f/1",
    "«never» [a «in» {p}][x > 1 «or unknown»][y «is known»]",
    "«examples» {\n  a, x, c\n  p, 1, yes\n}",
    "«payoffs» {\n  action, yes, no\n  act,    1,   -1\n}",
    '«rules» m «for» c {\n  first: [a «not in» {p}] -> yes (yes: 1) «note» "text"\n  «else» -> no\n}',
    "«rules» m «for» y {\n  [1 < x <= 2] -> 2 * x (examples: 3, rmse: 1)\n}",
    "«clauses» m {\n  g(X) :- f(X).\n}",
    "«case» m {\n  cause(f(p), g(q)).\n}",
    "«model» bayes m «for» c «from» a {\n  variable c: yes, no\n    0.5, 0.5\n  variable a: p, q\n    0.5, 0.5\n}",
    "«network» m {\n  «require» a -> x\n  «forbid» * -> a\n  # comment\n  «variable» x «given» a: <=1, >1\n"
    "    p -> 0.25, 0.75  # comment\n    q -> 1,    0\n}",
    "«decision» m {\n  «variable» v: s, t\n    0.5, 0.5\n  «sample» w «given» v: s, t\n    s -> 1, 0\n    t -> 0, 1\n"
    "  «choice» first\n    go: -1 -> «chance» w\n      s: 5\n      «else»: 0\n    stop: 0\n}",
    "«provenance» m {\n  learner: aq\n  uses: k, l\n}",
    ":- «table» f/1.",
    "g(X) :- f(X), X \\= q.",
]
parametrize_statements = pytest.mark.parametrize("marked", MARKED_STATEMENTS, ids=lambda text: unmark(text)[:20])


def unmark(text):
    return re.sub("[«»]", "", text) + "\n"


@pytest.fixture(autouse=True)
def write_files(cli):
    Path("rows.csv").write_text("a,x,c\np,1,yes\nq,2,no\n")
    Path("other.kbl").write_text("f(q).\n")


def get_terminal_words(name):
    """Return the words at the start of a terminal's pattern: `rules` for `rules(?=...)`, or those of `(a|b)`."""
    match = re.match(r"\(?([a-z|]{2,})", get_parser().get_terminal(name).pattern.value)
    return match[1].split("|") if match else []


def test_the_samples_have_every_kind_of_statement():
    rules = (rule for rule in get_parser().rules if rule.origin.name in ("statement", "declaration", "block"))
    parsed = [next(iter_statement_trees(unmark(marked), "")) for marked in MARKED_STATEMENTS]
    assert {item.tree.data for item in parsed} == {rule.alias for rule in rules if rule.alias} | {"clause"}
    assert {item.tokens[0].value for item in parsed} >= set(KEYWORDS)


def test_the_keywords_are_those_of_the_grammar():
    first_terminals = get_parser().parse_interactive("", start="statement").accepts() - {"NOT"}
    assert {*get_terminal_words(name) for name in first_terminals} == set(KEYWORDS)
    assert get_terminal_words("BLOCK_KEYWORD") == list(BODY_KEYWORDS)
    word_terminals = {terminal.name for terminal in get_parser().terminals if get_terminal_words(terminal.name)}
    assert word_terminals - first_terminals - {"NOT"} == set(INNER_KEYWORDS)
    for name, phrases in INNER_KEYWORDS.items():
        assert all(re.match(get_parser().get_terminal(name).pattern.value, f'{phrase} "') for phrase in phrases)


@parametrize_statements
def test_the_formatter_restores_the_layout(marked):
    text = unmark(marked)
    heading, _, body = text.partition("\n")
    is_verbatim = text.startswith("model")
    untidy = heading.replace(" ", "   ") + "\n" + (body if is_verbatim else body.replace(" ", "  ").replace(",", " ,"))
    assert format_source(text, "") == text
    assert untidy != text and format_source(untidy.replace("#  ", "# "), "") == text


@parametrize_statements
def test_the_highlighter_marks_the_keywords(marked):
    tokens = list(KblLexer().get_tokens(unmark(marked)))
    highlighted = " ".join(text for token_type, text in tokens if token_type in Keyword).split()
    if marked.startswith("«model»"):  # its body is a network
        highlighted = [word for word in highlighted if word != "variable"]
    assert highlighted == " ".join(re.findall("«(.*?)»", marked)).split()
    assert Error not in dict(tokens)


@parametrize_statements
def test_each_keyword_is_completed(marked):
    kb = kbl.loads(DECLARATIONS).knowledge
    for match in re.finditer("«(.*?)»", marked):
        text = unmark(marked[: match.start()]).removesuffix("\n") + match[1][0]
        assert match[1] in [candidate.text for candidate in complete_text(kb, text)[1]], text


@parametrize_statements
def test_the_language_server_and_the_repl_accept_it(marked, cli):
    text = DECLARATIONS + unmark(marked)
    analysis = DocumentAnalysis(text, Path("main.kbl"))
    assert [problem for problem in analysis.problems if problem.severity == "error"] == []
    if "m" in analysis.knowledge.results:
        cursor = 5, text.split("\n")[4].index(" m ") + 2
        assert analysis.get_hover_text(*cursor).startswith("# m is a ")
        assert analysis.find_definition(*cursor).line == 5
    result = cli("repl", input=f"{text}show all\n")
    assert (result.exit_code, result.stdout) == (0, kbl.loads(text).text())


def test_hover_gives_the_coverage_of_a_numeric_rule():
    text = "examples {\nx, y\n1, 2.5\n2, 4.5\n3, 9\n}\nrules m for y {\n  [x <= 2] -> 2 * x\n}\n"
    hover_text = DocumentAnalysis(text, Path("main.kbl")).get_hover_text(8, 1)
    assert hover_text == "# rule 1 covers 2 examples and decides 2: -> 2 * x (examples: 2, rmse: 0.5)"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("infer --variable ra", ["rain"]),
        ("infer --evidence wet=true,cl", ["wet=true,cloudy="]),
        ("map --from s", ["solar"]),
        ("?- posterior(l", ["lawn"]),
        ("attribute z = coa", ["coalesce"]),
        ("network n {\n  variable rain given cl", ["cloudy"]),
        ("rules r for wet {\n  [rain = true] -> t", ["true"]),
        ("rules r for wet {\n  e", ["else"]),
        ("rules r for wet {\n}\nnetw", ["network"]),
    ],
)
def test_the_repl_completes_names_for_each_model_type(text, expected):
    completions = ReplCompleter(kbl.load("lawn", "atom")).get_completions(Document(text), CompleteEvent())
    assert [completion.text for completion in completions] == expected


def test_the_shell_completes_each_verb_and_its_options():
    def complete(*words):
        completer = ShellComplete(command_line, {}, "kbl", "_KBL_COMPLETE")
        return {item.value for item in completer.get_completions(list(words[:-1]), words[-1])}

    assert complete("") == set(list_verb_names())
    assert complete("learn", "--with", "bayes") == {"bayes", "bayesnet"}
    for name in list_verb_names():
        options = [option for option in find_verb(name).params if not getattr(option, "hidden", True)]
        assert complete(name, "--") >= {option.opts[0] for option in options}


@pytest.mark.parametrize("entry", ["halt.", "?- halt.", "halt", "quit.", "exit."])
def test_the_repl_ends_as_a_prolog_prompt_does(entry, cli):
    result = cli("repl", input=f"p(1).\np(2).\nundo.\nlisting.\n{entry}\n?- p(X).\n")
    assert (result.exit_code, result.stdout) == (0, "p(1).\n")
