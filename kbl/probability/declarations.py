"""The attributes that a `network` block implies, so that one which stands alone needs no `attribute` lines."""

from collections.abc import Sequence

from kbl.model.attributes import Attribute, Kind
from kbl.model.block_lines import BlockLine
from kbl.probability.syntax import WrittenFamily, parse_network
from kbl.support.errors import KblError


def list_implied_attributes(lines: Sequence[BlockLine]) -> list[Attribute]:
    """Return an attribute for each variable that has its table. One with intervals needs a declared type."""
    try:
        families = parse_network([line for line in lines if line.tokens]).families
    except KblError:  # `Network.parse_body` reports it
        return []
    complete = [family for family in families if family.rows and family.states]
    return [make_attribute(family) for family in complete if not family.states[0].text.startswith("<=")]


def make_attribute(family: WrittenFamily) -> Attribute:
    """Return the nominal attribute whose values are the states of `family`."""
    values = tuple(dict.fromkeys(state.text for state in family.states))
    return Attribute(family.name.text, Kind.NOMINAL, values, position=family.name.position)
