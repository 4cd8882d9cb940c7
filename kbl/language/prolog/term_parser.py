"""An operator precedence parser for Prolog terms. `op/3` changes the syntax within a file, so no grammar can fix it."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import count

from kbl.language.limits import MAX_DIGITS, MAX_NESTING, make_nesting_error
from kbl.language.prolog.operators import MAX_PRIORITY, OperatorTable
from kbl.language.prolog.tokens import LAYOUT, Token, parse_number, read_token, unquote
from kbl.model.operators import PRIMARY_PRIORITY, Precedence
from kbl.model.terms import (
    ANONYMOUS_PREFIX,
    NIL,
    Struct,
    Term,
    Var,
    make_list,
    make_structure,
    parse_constant,
    parse_numeral,
)
from kbl.support.errors import KblError, LimitError, Position

_SIMPLE_CONSTANT = r"[a-z]\w*+|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]{1,20})?|'[^'\\\n,]*+'"
# One match reads a fact whose arguments are constants, which is most of a large file.
_SIMPLE_FACT = re.compile(
    rf"{LAYOUT}(?!not\()([a-z]\w*+)\(((?:{_SIMPLE_CONSTANT})(?:, *(?:{_SIMPLE_CONSTANT}))*+)\)\.(?=\s|\Z)"
)
_INVALID_TOKEN_MESSAGES = frozendict(
    {"/*": "this comment has no closing */", **dict.fromkeys("'\"`", "the closing quote is missing on this line")}
)
_ARGUMENT_SEPARATORS = (",", "|")


class TermParser:
    """Reads the terms of one source in order. Each ends with a full stop."""

    def __init__(self, text: str, source: str) -> None:
        self.operators = OperatorTable()
        self.start = Position(source)  # of the last term
        self.atom_positions: dict[str, Position] = {}  # of each atom's first occurrence in the last term
        self.strings: set[str] = set()  # the atoms of the last term that are written in double quotes
        self._text = text
        self._source = source
        self._token = read_token(text, 0)  # the next token
        self._line = 1
        self._line_offset = 0  # the offset up to which lines are counted
        self._depth = 0
        self._parse_simple_constant = cache(_parse_simple_constant)  # equal constants become one object
        self._anonymous_variable_ids = count()

    @property
    def is_at_end(self) -> bool:
        return self._token.kind == "eof"

    def read_simple_facts(self) -> list[Struct]:
        """Return the facts that come next and have only constants as arguments."""
        facts = []
        offset = self._token.start
        while match := _SIMPLE_FACT.match(self._text, offset):
            arguments = tuple(map(self._parse_simple_constant, match[2].split(",")))
            facts.append(Struct(match[1], arguments, self._get_position(*match.span(1))))
            offset = match.end()
        self._token = read_token(self._text, offset)
        return facts

    def read_term(self) -> Term:
        """Return the next term. After a syntax error, raise KblError and skip to the end of that term."""
        self.start = self._get_position(self._token.start, self._token.end)
        self.atom_positions = {}
        self.strings = set()
        self._depth = 0
        try:
            term = self._parse_term(MAX_PRIORITY)
            if self._token.kind != "end":
                raise self._make_syntax_error("an operator or '.'")
        finally:
            while self._advance().kind not in ("end", "eof"):
                pass
        return term

    def _advance(self) -> Token:
        """Consume the next token, and return it."""
        token = self._token
        self._token = read_token(self._text, len(self._text) if token.text == "/*" else token.end)
        return token

    def _accept(self, punctuation: str) -> bool:
        """Consume the next token if it is `punctuation`."""
        is_match = self._token.text == punctuation
        if is_match:
            self._advance()
        return is_match

    def _expect(self, punctuation: str) -> None:
        if not self._accept(punctuation):
            raise self._make_syntax_error(f"an operator, ',' or '{punctuation}'")

    def _get_position(self, start: int, end: int) -> Position:
        """Return the position of a span. `start` must not precede that of an earlier call."""
        self._line += self._text.count("\n", self._line_offset, start)
        self._line_offset = start
        return Position(self._source, self._line, start - self._text.rfind("\n", 0, start), end - start, self._text)

    def _make_syntax_error(self, expected: str) -> KblError:
        token = self._token
        actual = "the end of the file" if token.kind == "eof" else repr(token.text[:40])
        message = _INVALID_TOKEN_MESSAGES.get(token.text, f"expected {expected}, not {actual}")
        hint = "the operator's priority needs parentheses here" if token.text in self.operators.infix else None
        return KblError(message, self._get_position(token.start, token.end), hint)

    def _parse_term(self, max_priority: int, is_argument: bool = False) -> Term:
        """Parse operators up to `max_priority`. A chain of infix operators takes no recursion."""
        self._depth += 1
        if self._depth > MAX_NESTING:
            raise make_nesting_error(self.start)
        pending: list[tuple[Term, str, Position, Precedence, int]] = []  # operators that await their right operand
        term, priority = self._parse_operand(max_priority, is_argument)
        while True:
            token = self._token
            operator = self.operators.infix.get(token.text) or self.operators.postfix.get(token.text)
            if is_argument and token.text in _ARGUMENT_SEPARATORS:
                operator = None
            if operator and operator.priority <= max_priority and priority <= operator.max_left:
                position = self._get_position(token.start, token.end)
                self._advance()
                if token.text in self.operators.infix:
                    pending.append((term, token.text, position, operator, max_priority))
                    max_priority = operator.max_right
                    term, priority = self._parse_operand(max_priority, is_argument)
                else:
                    term, priority = make_structure(token.text, (term,), position), operator.priority
            elif pending:
                left, name, position, operator, max_priority = pending.pop()
                term, priority = make_structure(";" if name == "|" else name, (left, term), position), operator.priority
            else:
                self._depth -= 1
                return term

    def _parse_operand(self, max_priority: int, is_argument: bool) -> tuple[Term, int]:
        """Return a primary term or a prefix operation, with its priority."""
        if not self._starts_term(self._token):
            raise self._make_syntax_error("a term")
        token = self._advance()
        position = self._get_position(token.start, token.end)
        if token.kind == "punctuation":
            return self._parse_brackets(token.text, position), PRIMARY_PRIORITY
        if token.kind == "word" and (token.text[0] == "_" or token.text[0].isupper()):
            name = f"{ANONYMOUS_PREFIX}{next(self._anonymous_variable_ids)}" if token.text == "_" else token.text
            return Var(name, position), PRIMARY_PRIORITY
        value = _parse_literal(token, position)
        if not isinstance(value, str):
            return value, PRIMARY_PRIORITY

        is_adjacent = self._token.start == token.end
        if is_adjacent and self._accept("("):
            arguments = self._parse_arguments()
            self._expect(")")
            return _make_compound(value, arguments, position), PRIMARY_PRIORITY
        if is_adjacent and token.kind == "word" and self._accept("{"):
            pairs = self._parse_arguments()
            self._expect("}")
            return _make_named_call(value, pairs, position), PRIMARY_PRIORITY
        if is_adjacent and token.text == "-" and self._token.kind in ("number", "radix", "character"):
            return _make_compound("-", [_parse_literal(self._advance(), position)], position), PRIMARY_PRIORITY
        if (operator := self.operators.prefix.get(token.text)) and self._starts_operand():
            operand = self._parse_term(min(operator.max_right, max_priority), is_argument)
            return _make_compound(value, [operand], position), min(operator.priority, max_priority)
        self.atom_positions.setdefault(value, position)
        if token.kind == "string":
            self.strings.add(value)
        return parse_constant(value), PRIMARY_PRIORITY

    def _starts_term(self, token: Token) -> bool:
        return token.text in "([{" if token.kind == "punctuation" else token.kind not in ("end", "eof", "invalid")

    def _starts_operand(self) -> bool:
        """Return whether the next token starts an operand. If not, the prefix operator before it is an atom."""
        token = self._token
        is_infix = token.text in self.operators.infix and token.text not in self.operators.prefix
        return self._starts_term(token) and (not is_infix or self._text.startswith("(", token.end))

    def _parse_brackets(self, opening: str, position: Position) -> Term:
        if opening == "[":
            if self._accept("]"):
                return NIL
            items = self._parse_arguments()
            tail = self._parse_term(MAX_PRIORITY, is_argument=True) if self._accept("|") else NIL
            self._expect("]")
            return make_list(items, tail)
        if opening == "{" and self._accept("}"):
            return "{}"
        term = self._parse_term(MAX_PRIORITY)
        self._expect(")" if opening == "(" else "}")
        return term if opening == "(" else Struct("{}", (term,), position)

    def _parse_arguments(self) -> list[Term]:
        arguments = [self._parse_term(MAX_PRIORITY, is_argument=True)]
        while self._accept(","):
            arguments.append(self._parse_term(MAX_PRIORITY, is_argument=True))
        return arguments


def _make_named_call(name: str, pairs: Sequence[Term], position: Position) -> Struct:
    column_names, arguments = [], []
    for pair in pairs:
        match pair:
            case Struct(":", (str(column_name), argument)):
                column_names.append(column_name)
                arguments.append(argument)
            case _:
                raise KblError(f"each item in {name}{{...}} must be written column: value", position)
    return Struct(name, tuple(arguments), position, column_names=tuple(column_names))


def _make_compound(name: str, arguments: list[Term], position: Position) -> Term:
    """Return a compound term. As in kbl's own syntax, a minus sign is part of the number that follows it."""
    match name, arguments:
        case "-", [int() | float() as number]:
            return -number
    return make_structure(name, tuple(arguments), position)


def _parse_literal(token: Token, position: Position) -> Term:
    """Return the value of a number, of a list of character codes, or of a name."""
    if token.kind in ("word", "symbol"):
        return token.text
    try:
        if token.kind in ("quoted", "string"):
            return unquote(token.text)
        if token.kind == "codes":
            return make_list(map(ord, unquote(token.text)))
        if len(token.text) <= MAX_DIGITS and len(str(number := parse_number(token))) <= MAX_DIGITS:
            return number
    except ValueError as error:
        raise KblError(f"{token.text[:40]} is not a valid literal: {error}", position) from None
    raise LimitError(f"a number may have {MAX_DIGITS} digits at most", position)


def _parse_simple_constant(text: str) -> Term:
    text = text.lstrip()
    if text[0].isalpha():
        return text
    return parse_constant(text[1:-1]) if text[0] == "'" else parse_numeral(text)
