"""Links, and the two networks that consist of them: the description of an example, and the evolving model."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

lazy import networkx as nx

from kbl.model.terms import Struct, Term, Var, format_term


class Node(NamedTuple):
    """An object of a description, or a variable of the model. `ANY_NODE` matches every object."""

    name: Term

    def __str__(self) -> str:
        return format_term(self.name)


ANY_NODE = Node(Var("_"))


@dataclass(frozen=True, slots=True)
class ValueGroup:
    """A class of values in a taxonomy of facts, such as `prism` in `isa(brick, prism)`."""

    name: str
    members: tuple[Term, ...]
    fact: Struct | None  # one of the facts that name every member in their first argument, if there are such facts

    def __str__(self) -> str:
        return f"any {self.name}"


type Argument = Node | ValueGroup | Term


@dataclass(frozen=True)
class Link:
    """A fact whose objects are nodes."""

    predicate: str
    args: tuple[Argument, ...]

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(dict.fromkeys(arg for arg in self.args if isinstance(arg, Node) and arg != ANY_NODE))

    @cached_property
    def has_wildcard(self) -> bool:
        return ANY_NODE in self.args

    def rename_nodes(self, mapping: Mapping[Node, Node]) -> Link:
        """Return the link with each node replaced by its image in `mapping`, or by `ANY_NODE` if it has none."""
        return Link(self.predicate, self.rename_args(mapping))

    def rename_args(self, mapping: Mapping[Node, Node]) -> tuple[Argument, ...]:
        return tuple([mapping.get(arg, ANY_NODE) if isinstance(arg, Node) else arg for arg in self.args])

    def __str__(self) -> str:
        texts = (str(arg) if isinstance(arg, Node | ValueGroup) else format_term(arg) for arg in self.args)
        return f"{format_term(self.predicate)}({', '.join(texts)})"


@dataclass(frozen=True, eq=False)
class Description:
    """The facts about one example and its objects."""

    goal: Struct
    is_positive: bool
    nodes: tuple[Node, ...]
    links: tuple[Link, ...]  # the stated facts
    implied_links: tuple[Link, ...]  # what clauses and taxonomies add to `links`

    @cached_property
    def _args_by_predicate(self) -> Mapping[str, set[tuple[Argument, ...]]]:
        index = defaultdict(set)
        for link in (*self.links, *self.implied_links):
            index[link.predicate].add(link.args)
        return index

    def has_link(self, link: Link, mapping: Mapping[Node, Node]) -> bool:
        """Return whether the model's `link` holds here. It does not if `mapping` lacks one of its nodes."""
        candidates = self._args_by_predicate.get(link.predicate)
        if not candidates or not all(map(mapping.__contains__, link.nodes)):
            return False
        image = link.rename_args(mapping)
        if not link.has_wildcard:
            return image in candidates
        return any(
            len(args) == len(image) and all(expected in (ANY_NODE, actual) for expected, actual in zip(image, args))
            for args in candidates
        )


@dataclass(frozen=True)
class StructuralModel:
    """The links that all positive examples share. Some of them are `required`, and other links are `forbidden`."""

    head: Link
    links: tuple[Link, ...]
    required: frozenset[Link] = frozenset()
    forbidden: tuple[Link, ...] = ()

    @cached_property
    def _paths(self) -> Mapping[Node | Link, list[Node | Link]]:
        """A shortest path from `head` to each node and link that is connected to it."""
        graph: nx.Graph[Node | Link] = nx.Graph()
        graph.add_node(self.head)
        graph.add_edges_from((link, node) for link in (self.head, *self.links) for node in link.nodes)
        return nx.single_source_shortest_path(graph, self.head)

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        """The nodes that are connected to `head`, nearest first."""
        return tuple(node for node in self._paths if isinstance(node, Node))

    @cached_property
    def tested_links(self) -> tuple[Link, ...]:
        """The required links, and those that lead from `head` to the nodes of required and forbidden links."""
        nodes = {*link.nodes for link in (*self.required, *self.forbidden)}
        tested = {*self.required, *(*self._paths[node] for node in nodes)}
        return tuple(link for link in self.links if link in tested)

    def get_subjects(self, link: Link) -> tuple[Node, ...]:
        """Return the objects that `link` is about: one for a property, and several for a relation."""
        return tuple(node for node in link.nodes if node not in self.head.nodes) or link.nodes

    def drop_links(self, dropped: Iterable[Link]) -> StructuralModel:
        """Return the model without the `dropped` links, and without what only they connect to `head`."""
        dropped = set(dropped)
        model = replace(self, links=tuple(link for link in self.links if link not in dropped))
        links = tuple(link for link in model.links if link in model._paths)
        forbidden = (link for link in self.forbidden if link not in dropped and set(link.nodes) <= set(model.nodes))
        return StructuralModel(self.head, links, self.required.intersection(links), tuple(forbidden))
