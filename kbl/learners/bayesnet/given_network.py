"""The part of a network that the user gives to the learner: its variables, parents, tables and edge constraints."""

from collections.abc import Sequence
from dataclasses import replace

from kbl.knowledge.base import KnowledgeBase
from kbl.learners.bayesnet.search import Constraints
from kbl.learners.bayesnet.variable_sets import make_set
from kbl.model.attributes import Attribute
from kbl.probability.network import Network
from kbl.probability.protocols import find_networks, require_network
from kbl.probability.variables import Variable
from kbl.support.errors import KblError

_EMPTY_NETWORK = Network((), frozendict(), frozendict())


def find_incomplete_network(kb: KnowledgeBase) -> str | None:
    """Return the name of the stored network that lacks tables, if there is one. Raise if there are several."""
    names = [name for name, network in find_networks(kb.results).items() if not network.is_complete]
    if len(names) > 1:
        hint = f"choose one, as in bayesnet:network={names[0]}"
        raise KblError(f"several networks lack tables: {', '.join(names)}", hint=hint)
    return names[0] if names else None


def get_given_network(kb: KnowledgeBase, name: str | None, attributes: Sequence[Attribute]) -> Network:
    """Return the stored network `name`, or else an empty one, with a variable for each of `attributes` that it covers.

    One with only `variable` lines is a whole graph: it covers no other attribute, and an unlisted parent is a root.
    """
    given = _EMPTY_NETWORK if name is None else require_network(kb.get_result(name.removeprefix("@")))
    if given.variables and (given.is_complete or not (given.required or given.forbidden)):
        parents = frozendict({index: given.parents.get(index, ()) for index in range(len(given.variables))})
        tables = _EMPTY_NETWORK.given_tables if given.is_complete else given.given_tables  # nothing else is to learn
        return replace(given, parents=parents, given_tables=tables)
    others = (Variable(attribute, attribute.values) for attribute in attributes if attribute.name not in given.indices)
    return replace(given, variables=(*given.variables, *others))


def make_constraints(given: Network, max_parents: int | None) -> Constraints:
    indices = range(len(given.variables))
    required = [0] * len(indices)
    allowed = [make_set(indices)] * len(indices)
    for parent, child in given.required:
        required[child] |= 1 << parent
    for forbidden_parent, forbidden_child in given.forbidden:
        for child in indices if forbidden_child is None else [forbidden_child]:
            allowed[child] &= 0 if forbidden_parent is None else ~(1 << forbidden_parent)
    for child, parents in given.parents.items():
        required[child] = allowed[child] = make_set(parents)
    return Constraints(required, allowed, len(indices) if max_parents is None else max_parents)
