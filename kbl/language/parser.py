"""Parsing of source text into statements, with error recovery so that one run reports every syntax error."""

import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any
lazy from importlib.resources import files

lazy from lark import Lark, Token, Tree, UnexpectedInput
lazy from lark import __version__ as lark_version
lazy from lark.utils import TextSlice

from kbl.language.limits import MAX_NESTING, MAX_SYNTAX_ERRORS, make_nesting_error
from kbl.language.statements import (
    CommentRecord,
    InvalidStatement,
    ProvenanceBlock,
    Statement,
    WrittenResult,
    WrittenRule,
    get_declared_name,
)
from kbl.model.attributes import Attribute
from kbl.model.literals import unquote
from kbl.model.results import Result
from kbl.model.selectors import Complex
from kbl.model.terms import Struct, split_conjunction
from kbl.support.digests import compute_digest
from kbl.support.disk_cache import read_entry, write_entry
from kbl.support.errors import KblError, LimitError, Position, Problem
lazy from kbl.language.ast_builder import AstBuilder, UnsupportedFormatError
lazy from kbl.language.comment_extraction import CommentExtractor
lazy from kbl.language.migration import migrate_format_1_notes, migrate_format_1_statement
lazy from kbl.language.name_resolution import NameResolver
lazy from kbl.language.prolog.operators import OperatorTable
lazy from kbl.language.prolog.source import parse_prolog_goal
lazy from kbl.language.prolog.term_parser import TermParser
lazy from kbl.language.provenance_blocks import SourceSpan, read_metadata
lazy from kbl.language.syntax_errors import get_offending_text, make_syntax_problem

# Calls with only names, variables, integers and other calls as arguments.
_PLAIN_ITEM = r"(?:[a-z]\w*\()*(?:[A-Za-z]\w*|_|0|[1-9][0-9]{0,14})\)*"
_PLAIN_GOAL = re.compile(rf"(?=[a-z]\w*\(){_PLAIN_ITEM}(?:, ?{_PLAIN_ITEM})*", re.ASCII)

_LARK_OPTIONS: dict[str, Any] = {"parser": "lalr", "start": ["statement", "query", "complex", "rule"]}

DEPTH_CHANGES = {"LPAR": 1, "_STATISTICS": 1, "LSQB": 1, "LBRACE": 1, "RPAR": -1, "RSQB": -1, "RBRACE": -1}
BLOCK_KEYWORDS = ("_RULES", "_CLAUSES", "_CASE", "_PROVENANCE")
_STATEMENT_TERMINATORS = ("_END", "STOP", "FACT", "TABLE")
_ANNOTATION_TERMINALS = ("RULE_NAME", "_NOTE")  # each is followed by one more token: a colon, or the note
_NEXT_STATEMENT = re.compile(r"^(?=[^\s})\]#\[])", re.MULTILINE)
_BLOCK_END = re.compile(r"^[ \t]*[}｝].*", re.MULTILINE)


type _Tree = Tree[Token]  # in a field's annotation, an alias defers the import of Lark
type _Tokens = list[Token]


@dataclass(frozen=True)
class StatementTree:
    """One statement's tree and tokens."""

    tree: _Tree
    tokens: _Tokens


class ParseError(KblError):
    """A syntax error at `offset`. `tokens` are those of its statement that precede it."""

    def __init__(self, problem: Problem, offset: int, tokens: list[Token]) -> None:
        super().__init__(problem.message, problem.position, problem.hint)
        self.offset = offset
        self.tokens = tokens
        self.is_at_end_of_input = False  # further input could complete the statement
        self.is_unclosed_block = False  # a block lacks only its closing brace


@cache
def get_parser() -> Lark:
    """Return the parser. Its tables are cached on disk, since building them takes a third of a short command's time."""
    grammar = (files("kbl.grammars") / "kbl.lark").read_text("utf-8")
    entry_name = f"parser-{compute_digest([grammar, _LARK_OPTIONS, lark_version, sys.implementation.cache_tag])}.tables"
    if payload := read_entry(entry_name, Path(__file__)):
        return Lark.load(BytesIO(payload))
    parser = Lark(grammar, **_LARK_OPTIONS)
    parser.save(buffer := BytesIO())
    write_entry(entry_name, Path(__file__), buffer.getvalue())
    return parser


def parse_statements(text: str, source: str, comments: list[CommentRecord] | None = None) -> list[Statement]:
    """Return the statements of a source, with a `Problem` for each syntax error.

    If `comments` is given, the records of the user's comments are appended to it, and each rule gets its own.
    """
    builder = AstBuilder(source, text)
    extractor = CommentExtractor(text) if comments is not None and "#" in text else None
    statements: list[Statement] = []
    provenance_blocks: dict[str, tuple[ProvenanceBlock, SourceSpan]] = {}
    format_version = None
    for parsed in iter_statement_trees(text, source):
        try:
            if isinstance(parsed, ParseError):
                raise parsed
            node = builder.transform(parsed.tree)
        except UnsupportedFormatError as error:
            return list(error.problems)
        except KblError as error:
            statements += [*error.problems, InvalidStatement(_get_defined_names(parsed.tokens))]
            extractor = None  # the text between the remaining tokens is no longer only comments
            continue
        if parsed.tree.data == "version":
            format_version = int(parsed.tokens[1])
        elif isinstance(node, ProvenanceBlock):
            provenance_blocks[node.result_name] = node, _get_span(text, parsed)
            node = []
        elif isinstance(node, Result | WrittenResult):
            span = _get_span(text, parsed)
            if block := provenance_blocks.pop(get_declared_name(node), None):
                node = read_metadata(*block, span, _join_model_tokens(parsed.tokens)).attach_to(node)
            elif format_version in (None, 1):
                node = migrate_format_1_notes(span.get_comments_above()).attach_to(node)
        if format_version == 1:
            node = migrate_format_1_statement(node)
        nodes = node if isinstance(node, list) else [node]
        statements += extractor.add_statements(nodes, parsed.tokens) if extractor else nodes
    if extractor and comments is not None:
        comments += extractor.finish()
    return statements


def _join_model_tokens(tokens: list[Token]) -> str:
    """Return the text of a result's block without the names and notes of its rules."""
    annotation_indices = {
        *(index, index + 1) for index, token in enumerate(tokens) if token.type in _ANNOTATION_TERMINALS
    }
    return " ".join(token for index, token in enumerate(tokens) if index not in annotation_indices)


def _get_span(text: str, parsed: StatementTree) -> SourceSpan:
    return SourceSpan(text, parsed.tokens[0].start_pos or 0, parsed.tokens[-1].end_pos or 0)


def parse_goal(text: str) -> tuple[Struct, ...]:
    """Return the conjuncts of a query. One that is not in kbl's syntax may be in Prolog's, as with `'New York'`."""
    if _is_plain_goal(text):
        with suppress(KblError):
            conjuncts = split_conjunction(TermParser(f"{text}.", "goal").read_term())
            goals = tuple(term for term in conjuncts if isinstance(term, Struct))
            if len(goals) == len(conjuncts):
                return goals
    try:
        return _parse_one(text, "query", "goal")
    except ParseError:
        with suppress(KblError):
            return parse_prolog_goal(text, "goal")
        raise


def _is_plain_goal(text: str) -> bool:
    """Return whether Prolog's parser reads `text` as the grammar does. That saves building the grammar's tables."""
    operators = OperatorTable()
    words = re.findall(r"\w+", text)
    return bool(_PLAIN_GOAL.fullmatch(text)) and {*operators.prefix, *operators.infix}.isdisjoint(words)


def parse_complex(text: str, attributes: Mapping[str, Attribute]) -> Complex:
    """Return the selectors of a conjunction such as `[a = x][b > 1]`, resolved against `attributes`."""
    return tuple(map(NameResolver(attributes).resolve_selector, _parse_one(text, "complex", "selector")))


def parse_rule(text: str, source: str = "rule") -> WrittenRule:
    """Return one line of a `rules` block."""
    rule: WrittenRule = _parse_one(text, "rule", source)
    return rule


def is_unfinished(text: str) -> bool:
    """Return whether `text` ends in the middle of a statement."""
    return any(
        isinstance(parsed, ParseError) and parsed.is_at_end_of_input for parsed in iter_statement_trees(text, "")
    )


def list_expected_terminals(text: str) -> set[str]:
    """Return the terminals that can continue `text`, which is the start of one statement and ends before a new word."""
    parsed = next(iter_statement_trees(f"{text}x", ""), None)  # a keyword is recognised only before another word
    tokens = [token for token in (parsed.tokens if parsed else ()) if (token.end_pos or 0) <= len(text)]
    is_valid = tokens and not text[tokens[-1].end_pos :].strip()
    return _get_expected_terminals(tokens, "statement") if is_valid else set()


def iter_statement_trees(text: str, source: str) -> Iterator[StatementTree | ParseError]:
    """Yield the parse tree or the syntax error of each statement, up to `MAX_SYNTAX_ERRORS` errors."""
    recovered_text = text + "\n"
    offset = 0
    for _ in range(MAX_SYNTAX_ERRORS):
        try:
            yield from _iter_trees(recovered_text, offset, "statement", Position(source, text=text))
            return
        except ParseError as error:
            yield error
            recovered_text, offset = _recover_from_error(recovered_text, error)
    yield ParseError(Problem(f"stopped parsing after {MAX_SYNTAX_ERRORS} syntax errors", Position(source)), 0, [])


def _parse_one(text: str, start_rule: str, source: str) -> Any:
    (parsed,) = _iter_trees(text, 0, start_rule, Position(source, text=text))
    return AstBuilder(source, text).transform(parsed.tree)


def _iter_trees(text: str, offset: int, start_rule: str, source: Position) -> Iterator[StatementTree]:
    """Yield a parse tree at the end of each statement from `offset`. Line ends inside brackets are ignored."""
    parser = get_parser().parse_interactive(TextSlice(text, offset, len(text)), start=start_rule)
    state = parser.parser_state
    tokens: list[Token] = []
    depth = 0
    try:
        for token in parser.lexer_thread.lex(state):
            offset = token.start_pos
            if token.type == "_END" and depth:
                continue
            parser.feed_token(token)
            tokens.append(token)
            depth += DEPTH_CHANGES.get(token.type, 0)
            if depth > MAX_NESTING:
                raise make_nesting_error(_get_position(text, offset, 1, source))
            ends_statement = token.type in _STATEMENT_TERMINATORS or (
                token.type == "RBRACE" and tokens[0].type in BLOCK_KEYWORDS
            )
            if ends_statement and not depth and start_rule == "statement":
                yield StatementTree(parser.feed_eof(token), tokens)
                tokens = []
                del state.state_stack[1:]  # reset the parser to its start state
                state.value_stack.clear()
        offset = len(text)
        if tokens or start_rule != "statement":
            yield StatementTree(parser.feed_eof(), tokens)
    except LimitError as error:
        raise ParseError(error.problems[0], offset, tokens) from None
    except UnexpectedInput as error:
        offset = offset if offset == len(text) else error.pos_in_stream or 0
        raise _make_parse_error(text, offset, tokens, _get_expected_terminals(tokens, start_rule), source) from None


def _get_expected_terminals(tokens: list[Token], start_rule: str) -> set[str]:
    """Return the terminals that can follow `tokens`. A new parser is needed: the failed one has reduced too far."""
    parser = get_parser().parse_interactive("", start=start_rule)
    for token in tokens:
        parser.feed_token(token)
    return parser.accepts()


def _make_parse_error(text: str, offset: int, tokens: list[Token], expected: set[str], source: Position) -> ParseError:
    """Return an error at `offset`, or after the last token if a new statement seems to start at `offset`."""
    offending_text = get_offending_text(text, offset)
    last_token_end = (tokens[-1].end_pos or 0) if tokens else offset
    is_between_items = bool(tokens and expected & {"ELSE", "FACT"})
    if is_between_items:
        starts_statement = not _get_indent(text, offset) and offending_text != "["
    else:
        starts_statement = _get_indent(text, offset) <= _get_indent(text, last_token_end)
    if starts_statement and "\n" in text[last_token_end:offset] and offending_text.isascii():
        offending_text = ""
    error_offset = offset if offending_text else last_token_end
    position = _get_position(text, error_offset, len(offending_text), source)
    error = ParseError(make_syntax_problem(position, offending_text, expected, tokens), error_offset, tokens)
    is_open_table = "TABLE" in expected and offending_text == "{" and not _BLOCK_END.search(text, offset)
    error.is_at_end_of_input = offset == len(text) or is_open_table
    error.is_unclosed_block = is_between_items and not offending_text
    return error


def _recover_from_error(text: str, error: ParseError) -> tuple[str, int]:
    """Return the text and offset to resume at: the block with its invalid line blanked, or the next statement."""
    statement_start = (error.tokens[0].start_pos or 0) if error.tokens else error.offset
    line_start = text.rfind("\n", 0, error.offset) + 1
    line_end = text.find("\n", error.offset)
    is_in_block = error.tokens and error.tokens[0].type in BLOCK_KEYWORDS and line_start > statement_start
    if is_in_block and not (error.is_at_end_of_input or error.is_unclosed_block):
        return text[:line_start] + " " * (line_end - line_start) + text[line_end:], statement_start
    first_line = text[statement_start : text.find("\n", statement_start)]
    opens_block = first_line.partition("#")[0].rstrip().endswith(("{", "｛")) and not is_in_block
    boundary = (_BLOCK_END if opens_block else _NEXT_STATEMENT).search(text, line_end + 1)
    return text, boundary.end() if boundary else len(text)


def _get_position(text: str, offset: int, width: int, source: Position) -> Position:
    line = text.count("\n", 0, offset) + 1
    column = offset - text.rfind("\n", 0, offset)
    return Position(source.source, line, column, width, source.text)


def _get_indent(text: str, offset: int) -> int:
    line = text[text.rfind("\n", 0, offset) + 1 : offset]
    return len(line) - len(line.lstrip())


def _get_defined_names(tokens: list[Token]) -> tuple[str, ...]:
    """Return the names before the first `:`, `=` or `(` of a declaration or clause."""
    if not tokens or tokens[0].type not in ("_ATTRIBUTE", "_FACTS", "NAME"):
        return ()
    end = next((index for index, token in enumerate(tokens) if token.type in ("COLON", "EQUAL", "LPAR")), len(tokens))
    return tuple(unquote(token) for token in tokens[:end] if token.type in ("WORD", "NAME"))
