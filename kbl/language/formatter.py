"""The source formatter. It changes only white space: tokens, comments and line breaks are preserved."""

import re
from dataclasses import dataclass, replace
from itertools import groupby, product

from lark import Token

from kbl.language.ast_builder import AstBuilder
from kbl.language.block_layout import INDENT, format_block_body
from kbl.language.parser import BLOCK_KEYWORDS, DEPTH_CHANGES, ParseError, StatementTree, iter_statement_trees
from kbl.language.prolog.paths import is_prolog_path
from kbl.readers.blocks import align_block
from kbl.support.errors import KblError, Position
from kbl.support.text_layout import align_columns

_NO_SPACE_BEFORE = {"COMMA", "RPAR", "RSQB", "STOP", "COLON", "SLASH"}
_NO_SPACE_AFTER = {"LPAR", "_STATISTICS", "LSQB", "SLASH", "_TO"}
_NO_SPACE_BETWEEN = {
    ("NAME", "LPAR"),
    ("NAME", "LBRACE"),
    ("BOUND", "_TO"),
    *product(("RSQB", "SELECTORS"), ("LSQB", "SELECTORS")),
}
_OPERAND_ENDS = {"NAME", "NUMBER", "DATE", "TIME", "DURATION", "RPAR", "RSQB"}
_MULTIWORD_TERMINALS = {"IN", "IS_KNOWN", "OR_UNKNOWN", "NO_HEADER"}
_CONTINUATION_INDENT = "    "


@dataclass
class _Line:
    code: str = ""
    comment: str = ""


def format_source(text: str, source: str) -> str:
    """Return `text` in the standard layout. Raise `KblError` if it has a syntax error."""
    if is_prolog_path(source):
        raise KblError("only kbl's own syntax can be formatted", Position(source), "save the theory as a .kbl file")
    parsed = list(iter_statement_trees(text, source))
    if problems := [*item.problems for item in parsed if isinstance(item, ParseError)]:
        raise KblError.from_problems(problems)
    lines = [_Line()]
    offset = 0
    for statement in (item for item in parsed if isinstance(item, StatementTree)):
        if statement.tokens[0].type == "_KBL":
            AstBuilder(source, text).transform(statement.tree)  # raises for an unsupported format version
        tokens = [token for token in statement.tokens if token.type != "_END"]
        offset = _add_statement(lines, tokens, Position(source, text=text), offset)
    _add_gap(lines, text[offset:], "")
    return _join_lines(lines)


def _add_statement(lines: list[_Line], tokens: list[Token], source: Position, offset: int) -> int:
    """Append `tokens` and the comments that follow `offset` to `lines`. Return the offset after the last token."""
    keyword = tokens[0].type
    is_block = keyword in BLOCK_KEYWORDS
    clause_depth = 1 if is_block else 0
    has_power = any(token.type == "POWER" for token in tokens)
    depth = 0
    for index, token in enumerate(tokens):
        preceding = tokens[max(0, index - 2) : index]
        depth_change = DEPTH_CHANGES.get(token.type, 0)
        is_in_clause = (
            index > 0
            and preceding[-1].type not in ("STOP", "FACT", "LBRACE")
            and keyword not in ("_RULES", "_PROVENANCE")
        )
        indent = INDENT * depth
        if is_in_clause and depth == clause_depth:
            indent += _CONTINUATION_INDENT
        gap = source.text[offset : token.start_pos]
        _add_gap(lines, " " if token.type == "TABLE" and "#" not in gap else gap, indent)
        if not lines[-1].code:
            lines[-1].code = indent.removeprefix(INDENT) if depth_change < 0 else indent
        elif not preceding or _needs_space(preceding, token, is_block and depth == 1, has_power):
            lines[-1].code += " "
        lines[-1].code += _format_table(token, keyword, source) if token.type == "TABLE" else _format_token(token)
        depth += depth_change
        offset = token.end_pos or 0
    return offset


def _add_gap(lines: list[_Line], gap: str, indent: str) -> None:
    """Keep the line breaks and comments between two tokens."""
    for index, gap_line in enumerate(gap.split("\n")):
        if index:
            lines.append(_Line())
        if comment := gap_line.strip():
            lines[-1] = _Line(lines[-1].code, comment) if lines[-1].code else _Line(indent + comment)


def _needs_space(preceding: list[Token], token: Token, directly_in_block: bool, has_power: bool) -> bool:
    """Return whether a space separates `token` from the one or two `preceding` tokens."""
    previous_type = preceding[-1].type
    if previous_type == "LBRACE" or token.type == "RBRACE":
        return directly_in_block
    if previous_type == "MINUS" and preceding[0].type not in _OPERAND_ENDS:  # unary minus
        if has_power and token.type in ("NUMBER", "LPAR"):  # `-2 ** 2` is 4, and `- 2 ** 2` is -4
            return preceding[-1].end_pos != token.start_pos
        return token.type == "DATE"
    return not (
        token.type in _NO_SPACE_BEFORE
        or previous_type in _NO_SPACE_AFTER
        or (previous_type, token.type) in _NO_SPACE_BETWEEN
    )


def _format_table(token: Token, keyword: str, source: Position) -> str:
    """Return a TABLE token of a statement that starts with the terminal `keyword`."""
    opening, *rows, _ = token.split("\n")
    if rows and keyword == "BLOCK_KEYWORD":
        rows = format_block_body("\n".join([*rows, ""]), replace(source, line=(token.line or 0) + 1))
    elif rows and keyword != "_MODEL":  # only its model type knows which spaces matter in a `model` block
        rows = align_block("\n".join(rows)).rstrip("\n").split("\n")
    return "\n".join([("{  " + opening[1:].strip()).rstrip(), *rows, "}"])


def _format_token(token: Token) -> str:
    if token.type == "FACT":
        return re.sub(", ?", ", ", token)
    return " ".join(token.split()) if token.type in _MULTIWORD_TERMINALS else str(token)


def _join_lines(lines: list[_Line]) -> str:
    """Return the text of `lines`, with consecutive empty lines collapsed and adjacent comments aligned."""
    formatted_lines: list[str] = []
    for (is_empty, has_comment), group in groupby(lines, lambda line: (not line.code, bool(line.comment))):
        if has_comment:
            formatted_lines += align_columns([line.code, line.comment] for line in group)
        else:
            formatted_lines += [""] if is_empty else [line.code for line in group]
    text = "\n".join(formatted_lines).strip("\n")
    return f"{text}\n" if text else ""
