"""The model type of `network` blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

lazy import networkx as nx

from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockLine, BlockToken
from kbl.model.custom_models import BlockModel
from kbl.model.rules import include_operands
from kbl.model.selectors import Among
from kbl.probability import syntax
from kbl.probability.equivalence import Edge, find_reversible_edges
from kbl.probability.tables import ConditionalTable
from kbl.probability.variables import Variable
from kbl.support.diagnostics import format_parameter
from kbl.support.errors import KblError, NotApplicable, Position, Problem, collect_problems, make_unknown_name_error
from kbl.support.text_layout import format_count
lazy from kbl.probability.resolution import check_graph, resolve_entries, resolve_variable


@dataclass(frozen=True, repr=False)
class Network(BlockModel):
    """A Bayesian network, or the part of one that is given to `bayesnet`. The other fields index `variables`."""

    kind = "network"

    variables: tuple[Variable, ...]
    parents: frozendict[int, tuple[int, ...]]  # of the variables whose parents are given
    given_tables: frozendict[int, ConditionalTable]
    required: tuple[Edge, ...] = ()
    forbidden: tuple[tuple[int | None, int | None], ...] = ()  # None stands for every variable

    @classmethod
    def from_tables(
        cls, variables: Sequence[Variable], tables: Sequence[ConditionalTable], required: Sequence[Edge] = ()
    ) -> Self:
        parents = frozendict(enumerate(table.parents for table in tables))
        return cls(tuple(variables), parents, frozendict(enumerate(tables)), tuple(required))

    @property
    def is_complete(self) -> bool:
        return len(self.given_tables) == len(self.variables) > 0

    @cached_property
    def tables(self) -> list[ConditionalTable]:
        """The table of each variable. Raises `NotApplicable` if one is not given."""
        if not self.is_complete:
            names = [variable.name for index, variable in enumerate(self.variables) if index not in self.given_tables]
            hint = f"write it, or load examples and complete the network with {format_parameter('result', 'bayesnet')}"
            raise NotApplicable(f"{self.name} has no table for {names[0]}", self.position, hint)
        return [self.given_tables[index] for index in range(len(self.variables))]

    @cached_property
    def indices(self) -> Mapping[str, int]:
        return {variable.name: index for index, variable in enumerate(self.variables)}

    def get_index(self, name: str) -> int:
        if name not in self.indices:
            raise make_unknown_name_error("variable", name, self.indices)
        return self.indices[name]

    @cached_property
    def _index_edges(self) -> list[Edge]:
        given_edges = [(parent, child) for child, parents in self.parents.items() for parent in parents]
        return list(dict.fromkeys([*given_edges, *self.required]))

    @property
    def edges(self) -> list[tuple[str, str]]:
        """Each parent with its child."""
        return self._name_edges(self._index_edges)

    @cached_property
    def reversible_edges(self) -> list[tuple[str, str]]:
        """The edges that no data could orient, given those that are required."""
        parents: list[list[int]] = [[] for _ in self.variables]
        for parent, child in self._index_edges:
            parents[child].append(parent)
        return self._name_edges(find_reversible_edges(parents, self.required))

    def _name_edges(self, edges: Sequence[Edge]) -> list[tuple[str, str]]:
        return [(self.variables[parent].name, self.variables[child].name) for parent, child in edges]

    def to_network(self) -> Self:
        return self

    def to_graph(self) -> nx.DiGraph[str]:
        """Return the graph. A node has its `states`, and an edge says whether it is `reversible`."""
        graph: nx.DiGraph[str] = nx.DiGraph(name=self.name)
        graph.add_nodes_from((variable.name, {"states": variable.states}) for variable in self.variables)
        graph.add_edges_from(self.edges, reversible=False)
        graph.add_edges_from(self.reversible_edges, reversible=True)
        return graph

    @property
    def size(self) -> int:
        """The number of free probabilities."""
        return sum(table.parameter_count for table in self.given_tables.values())

    def describe_size(self) -> str:
        counts = {"variable": len(self.variables), "edge": len(self._index_edges), "parameter": self.size}
        return ", ".join(format_count(count, noun) for noun, count in counts.items())

    @cached_property
    def attributes(self) -> tuple[Attribute, ...]:
        return tuple(include_operands([*self.background, *(variable.attribute for variable in self.variables)]))

    @property
    def input_attributes(self) -> tuple[Attribute, ...]:
        return self.attributes

    def iter_selectors(self) -> Iterator[Among]:
        """Yield a selector of the states of each symbolic variable, so that a saved file declares them all."""
        symbolic = (variable for variable in self.variables if not variable.attribute.numeric)
        return (Among(variable.attribute, frozenset(variable.states)) for variable in symbolic)

    def format_body(self) -> list[str]:
        lines = [
            syntax.format_constraint(keyword, *(None if end is None else self.variables[end] for end in edge))
            for keyword, edges in ((syntax.REQUIRE, self.required), (syntax.FORBID, self.forbidden))
            for edge in edges
        ]
        for index, parents in self.parents.items():
            parent_variables = [self.variables[parent] for parent in parents]
            lines += syntax.iter_family_lines(self.variables[index], parent_variables, self.given_tables.get(index))
        return lines

    def _get_model_entries(self) -> dict[str, Any]:
        edge_lists = {"edges": self.edges, "reversible_edges": self.reversible_edges}
        return super()._get_model_entries() | {key: list(map(list, edges)) for key, edges in edge_lists.items()}

    @classmethod
    def list_attribute_tokens(cls, lines: Sequence[BlockLine]) -> Sequence[BlockToken]:
        try:
            return syntax.parse_network(lines).list_names()
        except KblError:
            return ()

    @classmethod
    def parse_body(cls, lines: Sequence[BlockLine], attributes: Mapping[str, Attribute], position: Position) -> Self:
        written = syntax.parse_network(lines)
        check_graph(written)
        states = {family.name.text: family.states for family in written.families}
        names = dict.fromkeys(token.text for token in written.list_names())
        if not names:
            raise KblError("the network has no variable", position)
        variables = {name: resolve_variable(attributes[name], states.get(name, ())) for name in names}
        indices = {name: index for index, name in enumerate(names)}

        parents, tables = {}, {}
        problems: list[Problem] = []
        for index, family in enumerate(written.families):
            parents[index] = tuple(indices[parent.text] for parent in family.parents)
            if family.rows:
                with collect_problems(problems):
                    tables[index] = ConditionalTable(parents[index], resolve_entries(family, variables))
        if problems:
            raise KblError.from_problems(problems)

        edges: dict[str, list[Any]] = {syntax.REQUIRE: [], syntax.FORBID: []}
        for constraint in written.constraints:
            ends = constraint.parent, constraint.child
            edges[constraint.keyword].append(tuple(indices[end.text] if end.is_word else None for end in ends))
        required, forbidden = map(tuple, edges.values())
        return cls(tuple(variables.values()), frozendict(parents), frozendict(tables), required, forbidden)
