"""A Pygments lexer for the language, which the terminal, the REPL and documentation tools share."""

from typing import Any, ClassVar

from pygments import highlight
from pygments.formatters.terminal import TerminalFormatter
from pygments.lexer import RegexLexer, bygroups
from pygments.token import Comment, Keyword, Name, Number, Operator, Punctuation, String, Text, Whitespace

from kbl.language.domains import TYPE_NAMES
from kbl.language.keywords import BODY_KEYWORDS, KEYWORDS

_STRING = r'"(?:[^"\\\n]|\\.)*"'
_TIME_OR_DURATION = r"(\d{4}-\d\d-\d\dT)?\d\d?:\d\d(:\d\d(\.\d+)?)?|-?(\d+(\.\d+)?[dhms])+\b"
_NUMBER = r"-?\d+(\.\d+)?([eE][-+]?\d+)?(-\d\d-\d\d)?(?![\w-]|\.\w)"
_NOT_A_GOAL = r"(?!\((?!\s*[\w\"]+\s*:)|\{|\s*([;,)=<>\\]|is\b))"  # what follows the first word of a then-branch
_BLOCK_WORDS = sorted({"for", "from", *{*words for words in BODY_KEYWORDS.values()}})
_BLOCK_END = (r"^([ \t]*)(\})([ \t]*)$", bygroups(Whitespace, Punctuation, Whitespace), "#pop")


class KblLexer(RegexLexer):
    """A lexer based on regular expressions instead of the grammar, so that it also highlights incomplete text."""

    name = "kbl"
    aliases: ClassVar[list[str]] = ["kbl"]
    filenames: ClassVar[list[str]] = ["*.kbl"]
    tokens: ClassVar[dict[str, list[Any]]] = {
        "root": [
            (r"#.*", Comment.Single),
            (r"^(examples|payoffs)([ \t]*)(\{)", bygroups(Keyword, Whitespace, Punctuation), "table"),
            (rf"^({'|'.join([*BODY_KEYWORDS, 'model'])})(?=[ \t].*\{{[ \t]*(#.*)?$)", Keyword, "block"),
            (rf'^({"|".join(KEYWORDS)})(?=[ \t]+[\w"\[]|[ \t]*$)', Keyword),
            (
                r"\b(else(?=\s*->)|(for|from|sheet|encoding|header|not|in|is|or|mod)(?=\s+[^\s=<>!])|(un)?known(?=\]))",
                Keyword,
            ),
            (r'\bnote(?=\s*")|\bno[ \t]+header\b', Keyword),
            (
                rf"(:)([ \t]*)({'|'.join(TYPE_NAMES)})\b",
                bygroups(Punctuation, Whitespace, Keyword.Type),
            ),
            (rf"(->)([ \t]*)({_STRING}|[\w.-]++){_NOT_A_GOAL}", bygroups(Operator.Word, Whitespace, Name.Class)),
            (r"^(:-)([ \t]*)(table|dynamic)\b", bygroups(Operator, Whitespace, Keyword)),
            (r"\w+(?=\{)", Name.Function),
            (rf"(\[)({_STRING}|[^\W\d][\w.-]*)(?=\s*[=<>!]|\s+(?:in|is|not)\b)", bygroups(Punctuation, Name.Attribute)),
            (rf"({_STRING}|\w[\w.-]*)(?=[ \t]*:[ \t]*(\[|else\b))", Name.Label),
            (_STRING, String),
            (_TIME_OR_DURATION, Number),
            (_NUMBER, Number),
            (r"\w+(?=\()", Name.Function),
            (r"[A-Z_]\w*", Name.Variable),
            (r"\w+", Name),
            (r":-|\?-|=\.\.|[-+*/<>=!\\@^]+", Operator),
            (r"\s+?", Whitespace),
            (r".", Punctuation),
        ],
        "block": [
            _BLOCK_END,
            (r"#.*", Comment.Single),
            (rf"({'|'.join(_BLOCK_WORDS)})(?=[ \t]+[\w\"*]|(?<=else))(?![\w.-])", Keyword),
            (_STRING, String),
            (_NUMBER, Number),
            (r"->|[<>]=?", Operator),
            (r"\w[\w.]*(-(?!>)[\w.]*)*", Name),
            (r"\s", Whitespace),
            (r".", Punctuation),
        ],
        "table": [
            _BLOCK_END,
            (r",", Punctuation),
            (r"[^,\n]+|\n", Text),
        ],
    }


def highlight_source(text: str) -> str:
    """Return `text` with ANSI colour codes."""
    return str(highlight(text, KblLexer(), TerminalFormatter())).removesuffix("\n")
