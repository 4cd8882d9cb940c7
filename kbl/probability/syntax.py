"""The body of a `network` block.

require smoker -> cough
forbid * -> age
variable rain given cloudy: true, false
  true  -> 0.8, 0.2
  false -> 0.2, 0.8
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, product

from kbl.model.block_lines import BlockLine, BlockToken
from kbl.model.literals import format_number, format_word
from kbl.probability.tables import ConditionalTable
from kbl.probability.variables import Variable
from kbl.support.errors import KblError, Position, suggest_name
from kbl.support.text_layout import align_columns

VARIABLE, GIVEN, REQUIRE, FORBID = "variable", "given", "require", "forbid"
ANY_VARIABLE = "*"

_KEYWORDS = (VARIABLE, REQUIRE, FORBID)
_HEADING_HINT = "write it like: variable wet given sprinkler, rain: true, false"


@dataclass(frozen=True)
class WrittenRow:
    position: Position
    parent_states: Sequence[BlockToken]
    entries: Sequence[BlockToken]


@dataclass(frozen=True)
class WrittenFamily:
    name: BlockToken
    parents: Sequence[BlockToken]
    states: Sequence[BlockToken]
    rows: list[WrittenRow] = field(default_factory=list)


@dataclass(frozen=True)
class WrittenConstraint:
    keyword: str
    parent: BlockToken
    child: BlockToken


@dataclass(frozen=True)
class WrittenNetwork:
    families: list[WrittenFamily] = field(default_factory=list)
    constraints: list[WrittenConstraint] = field(default_factory=list)

    def list_names(self) -> list[BlockToken]:
        """Return each mention of a variable, the headings first."""
        ends = [*(constraint.parent, constraint.child) for constraint in self.constraints]
        return [
            *(family.name for family in self.families),
            *(*family.parents for family in self.families),
            *(end for end in ends if end.is_word),
        ]


def parse_network(lines: Sequence[BlockLine]) -> WrittenNetwork:
    network = WrittenNetwork()
    family = None
    for line in lines:
        first, *rest = line.tokens
        if first.text not in _KEYWORDS or (rest and (rest[0].is_sign(",") or rest[0].is_sign("->"))):
            is_misspelt_keyword = len(rest) > 0 and rest[0].is_word and suggest_name(first.text, _KEYWORDS)
            if family is None or is_misspelt_keyword:
                hint = suggest_name(first.text, _KEYWORDS) or _HEADING_HINT
                raise KblError(f"expected variable, require or forbid, got {first.text!r}", first.position, hint)
            family.rows.append(_parse_row(line))
        elif first.text == VARIABLE:
            family = _parse_heading(line)
            network.families.append(family)
        else:
            family = None
            network.constraints.append(_parse_constraint(line))
    return network


def _parse_heading(line: BlockLine) -> WrittenFamily:
    names, states = _partition(line.tokens[1:], ":")
    if not names or not names[0].is_word:
        raise KblError("expected the name of an attribute after variable", line.position, _HEADING_HINT)
    name, *rest = names
    if rest and (rest[0].text != GIVEN or len(rest) == 1):
        raise KblError("expected given and the parents, or a colon and the states", rest[0].position, _HEADING_HINT)
    return WrittenFamily(name, split_list(rest[1:]), split_list(states or ()))


def _parse_row(line: BlockLine) -> WrittenRow:
    before, after = _partition(line.tokens, "->")
    if after is None:
        return WrittenRow(line.position, (), split_list(before))
    return WrittenRow(line.position, split_list(before), split_list(after))


def _parse_constraint(line: BlockLine) -> WrittenConstraint:
    keyword, *rest = line.tokens
    match rest:
        case [parent, arrow, child] if arrow.is_sign("->"):
            for end in parent, child:
                if not (end.is_word or (keyword.text == FORBID and end.is_sign(ANY_VARIABLE))):
                    raise KblError(f"expected the name of an attribute, got {end.text!r}", end.position)
            return WrittenConstraint(keyword.text, parent, child)
    raise KblError("expected one edge", line.position, f"write it like: {keyword.text} parent -> child")


def _partition(tokens: Sequence[BlockToken], sign: str) -> tuple[Sequence[BlockToken], Sequence[BlockToken] | None]:
    """Return the tokens before the first `sign`, and those after it, or None if there is no such sign."""
    index = next((index for index, token in enumerate(tokens) if token.is_sign(sign)), None)
    return (tokens, None) if index is None else (tokens[:index], tokens[index + 1 :])


def split_list(tokens: Sequence[BlockToken]) -> list[BlockToken]:
    """Return the items between commas. One of several tokens, such as an interval, becomes one word."""
    groups: list[list[BlockToken]] = [[]]
    for token in tokens:
        if not token.is_sign(","):
            groups[-1].append(token)
        elif groups[-1] and token is not tokens[-1]:
            groups.append([])
        else:
            raise KblError("expected a value on each side of this comma", token.position)
    return [group[0] if len(group) == 1 else _join_tokens(group) for group in groups if group]


def _join_tokens(tokens: Sequence[BlockToken]) -> BlockToken:
    """Return `tokens` as one word, with one space for each gap between them."""
    parts = [tokens[0].text]
    for previous, token in pairwise(tokens):
        is_adjacent = token.position.column <= previous.position.column + previous.position.width
        parts.append(token.text if is_adjacent else f" {token.text}")
    start, end = tokens[0].position, tokens[-1].position
    return BlockToken("".join(parts), True, replace(start, width=end.column + end.width - start.column))


def format_constraint(keyword: str, parent: Variable | None, child: Variable | None) -> str:
    return f"{keyword} " + " -> ".join(format_word(end.name) if end else ANY_VARIABLE for end in (parent, child))


def iter_family_lines(variable: Variable, parents: Sequence[Variable], table: ConditionalTable | None) -> Iterator[str]:
    """Yield the heading of `variable`, and the rows of any `table`."""
    heading = f"{VARIABLE} {format_word(variable.name)}"
    if parents:
        heading += f" {GIVEN} " + ", ".join(format_word(parent.name) for parent in parents)
    if variable.states and (table or variable.states != variable.attribute.values):
        heading += ": " + ", ".join(_format_states(variable))
    yield heading
    if table is None:
        return
    rows = []
    for states, entries in zip(product(*map(_format_states, parents)), table.list_rows()):
        condition = [*_append_commas(states), "->"] if parents else []
        rows.append([*condition, *_append_commas(list(map(format_number, entries)))])
    yield from (f"  {line}" for line in align_columns(rows, gap=" "))


def _format_states(variable: Variable) -> list[str]:
    return list(map(variable.format_state, range(len(variable.states))))


def _append_commas(cells: Sequence[str]) -> list[str]:
    return [*(f"{cell}," for cell in cells[:-1]), cells[-1]]
