"""Reading of the Bayesian Interchange Format (Cozman, version 0.15).

A file becomes attributes and the lines of a `network` block. The tokens keep their positions in the file, so that the
checks of that block apply to it.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product

from kbl.model.attributes import Attribute, Kind
from kbl.model.block_lines import BlockLine, BlockToken
from kbl.probability.syntax import GIVEN, VARIABLE, split_list
from kbl.support.errors import KblError, LimitError, Position, make_unknown_name_error

_MAX_CHARACTER_COUNT = 20_000_000  # ten times the largest network of the bnlearn repository
_MAX_DEFAULT_ENTRY_COUNT = 1_000_000  # that `default` may fill, in all tables
_STATE_COUNT = re.compile("[0-9]{1,9}")
_TOKEN = re.compile(
    r"""(?P<skipped> \s+ | //[^\n]* | /\*.*?\*/ )
      | (?P<unclosed> /\* )
      | "(?P<quoted> [^"\n]* )"
      | (?P<word> (?: [^\s{}()\[\];,|"/] | /(?![/*]) )+ )
      | .""",
    re.VERBOSE | re.DOTALL,
)

type Words = list[BlockToken]
type Row = tuple[Sequence[BlockToken], Sequence[BlockToken]]  # the parents' states, and the probabilities


@dataclass(frozen=True)
class BifNetwork:
    name: BlockToken | None
    attributes: list[Attribute]
    lines: list[BlockLine]


@dataclass
class _Distribution:
    family: Words  # the variable, and then its parents
    rows: list[Row]
    table: Words | None = None
    default: Words | None = None


def parse_bif(text: str, source: str) -> BifNetwork:
    if len(text) > _MAX_CHARACTER_COUNT:
        raise LimitError(f"a BIF file may have at most {_MAX_CHARACTER_COUNT:,} characters", Position(source))
    parser = _Parser(text, source)
    parser.parse_file()
    attributes = [
        Attribute(name.text, Kind.NOMINAL, tuple(state.text for state in states), position=name.position)
        for name, states in parser.variables.values()
    ]
    return BifNetwork(parser.name, attributes, list(parser.iter_lines()))


def _iter_tokens(text: str, source: str) -> Iterator[BlockToken]:
    """Yield the words and signs, and then an empty sign for the end."""
    line_number, line_start = 1, 0
    for match in _TOKEN.finditer(text):
        if not match["skipped"]:
            position = Position(source, line_number, match.start() - line_start + 1, len(match[0]), text)
            if match["unclosed"]:
                raise KblError("this comment has no closing */", position)
            yield BlockToken(match[match.lastgroup or 0], match.lastgroup is not None, position)
        elif "\n" in match[0]:
            line_number += match[0].count("\n")
            line_start = match.start() + match[0].rindex("\n") + 1
    yield BlockToken("", False, Position(source, line_number))


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._tokens = _iter_tokens(text, source)
        self._token = next(self._tokens)
        self._distributions: dict[str, _Distribution] = {}
        self._default_entry_count = 0
        self.name: BlockToken | None = None
        self.variables: dict[str, tuple[BlockToken, Words]] = {}  # the name and the states

    def _advance(self) -> BlockToken:
        token = self._token
        self._token = next(self._tokens, token)
        return token

    def _accept(self, text: str) -> bool:
        if is_match := self._token.text.lower() == text and self._token.is_word == text.isalpha():
            self._advance()
        return is_match

    def _make_error(self, expected: str) -> KblError:
        actual = repr(self._token.text) if self._token.text else "the end of the file"
        return KblError(f"expected {expected}, got {actual}", self._token.position)

    def _expect(self, *texts: str) -> None:
        for text in texts:
            if not self._accept(text):
                raise self._make_error(repr(text))

    def _read_words(self, expected: str, terminator: str, count: int | None = None) -> Words:
        """Read a list, in which commas are optional. If it has more than `count` words, only commas separate items."""
        tokens = []
        while self._token.is_word or self._token.is_sign(","):
            tokens.append(self._advance())
        words = [token for token in tokens if token.is_word]
        if not words:
            raise self._make_error(expected)
        self._expect(terminator)
        return words if count is None or len(words) <= count else split_list(tokens)

    def _iter_block_entries(self) -> Iterator[None]:
        """Yield at the start of each entry that is not a property, until the block is closed."""
        while not self._accept("}"):
            if self._accept("property"):
                while self._token.text and not self._token.is_sign(";"):
                    self._advance()
                self._expect(";")
            else:
                yield

    def parse_file(self) -> None:
        while self._token.text or not self.variables:
            if self._accept("network"):
                self.name = None if self._accept("{") else self._read_words("a name", "{")[0]
                for _ in self._iter_block_entries():
                    raise self._make_error("property or '}'")
            elif self._accept("variable"):
                self._parse_variable()
            elif self._accept("probability"):
                self._parse_distribution()
            else:
                raise self._make_error("network, variable or probability")

    def _parse_variable(self) -> None:
        name, *extra_words = self._read_words("the name of a variable", "{")
        if extra_words:
            raise KblError("a name with spaces needs double quotes", name.position)
        if name.text in self.variables:
            raise KblError(f"the variable {name.text!r} is declared twice", name.position)
        for _ in self._iter_block_entries():
            self._expect("type", "discrete", "[")
            count = self._read_words("the number of states", "]")[0]
            self._expect("{")
            states = self._read_words("a state", "}", int(count.text) if _STATE_COUNT.fullmatch(count.text) else None)
            self._accept(";")
            if count.text != str(len(states)):
                raise KblError(f"{name.text} declares {count.text} states, but lists {len(states)}", count.position)
            self.variables[name.text] = name, states
        if name.text not in self.variables:
            raise KblError(f"the variable {name.text!r} has no type", name.position)

    def _parse_distribution(self) -> None:
        self._expect("(")
        if not self._token.is_word:
            raise self._make_error("the name of a variable")
        name = self._advance()
        self._accept("|")
        distribution = _Distribution([name, *([] if self._accept(")") else self._read_words("a parent", ")"))], [])
        if self._distributions.setdefault(name.text, distribution) is not distribution:
            raise KblError(f"{name.text} has a second probability block", name.position)
        self._expect("{")
        for _ in self._iter_block_entries():
            if self._accept("("):
                parent_states = self._read_words("a state", ")", len(distribution.family) - 1)
                distribution.rows.append((parent_states, self._read_words("a probability", ";")))
            elif distribution.table is None and self._accept("table"):
                distribution.table = self._read_words("a probability", ";")
            elif distribution.default is None and self._accept("default"):
                distribution.default = self._read_words("a probability", ";")
            else:
                raise self._make_error("a row in parentheses, one table, one default or '}'")

    def iter_lines(self) -> Iterator[BlockLine]:
        for word in (*distribution.family for distribution in self._distributions.values()):
            if word.text not in self.variables:
                raise make_unknown_name_error("variable", word.text, self.variables, word.position)
        for name, states in self.variables.values():
            distribution = self._distributions.get(name.text)
            if distribution is None or not (rows := self._list_rows(distribution)):
                raise KblError(f"the variable {name.text!r} has no probabilities", name.position)
            child, *parents = distribution.family
            heading = [replace(child, text=VARIABLE), child]
            if parents:
                heading += [replace(child, text=GIVEN), *_join_words(parents)]
            yield BlockLine(0, (*heading, BlockToken(":", False, child.position), *_join_words(states)))
            for parent_states, entries in rows:
                arrow = BlockToken("->", False, entries[0].position)
                yield BlockLine(0, (*_join_words(parent_states), arrow, *_join_words(entries)))

    def _list_rows(self, distribution: _Distribution) -> list[Row]:
        """Return the written rows, and those for which `table` and `default` stand."""
        states, *parent_states = (self.variables[word.text][1] for word in distribution.family)
        row_count = math.prod(map(len, parent_states))
        rows = list(distribution.rows)
        if table := distribution.table:  # the variable's own state varies slowest, and that of its last parent fastest
            if len(table) != row_count * len(states):
                name = distribution.family[0].text
                message = f"the table of {name} has {len(table):,} entries, expected {row_count * len(states):,}"
                raise KblError(message, table[0].position)
            rows += (_locate_row(key, table[index::row_count]) for index, key in enumerate(product(*parent_states)))
        if default := distribution.default:
            self._default_entry_count += row_count * len(default)
            if self._default_entry_count > _MAX_DEFAULT_ENTRY_COUNT:
                raise LimitError(f"default may fill at most {_MAX_DEFAULT_ENTRY_COUNT:,} entries", default[0].position)
            written_keys = {tuple(key) for key, _ in rows}
            rows += (_locate_row(key, default) for key in product(*parent_states) if key not in written_keys)
        return rows


def _locate_row(parent_states: Sequence[BlockToken], entries: Words) -> Row:
    """Return a row whose errors are reported at `entries`, and not where `parent_states` are declared."""
    return [replace(state, position=entries[0].position) for state in parent_states], entries


def _join_words(words: Sequence[BlockToken]) -> Words:
    return [*(word, BlockToken(",", False, word.position)) for word in words][:-1]
