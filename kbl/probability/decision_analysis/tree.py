"""The model type of `decision` blocks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

lazy import networkx as nx

from kbl.model.attributes import Attribute
from kbl.model.block_lines import BlockLine
from kbl.model.custom_models import BlockModel
from kbl.probability import syntax as network_syntax
from kbl.probability.decision_analysis.analysis import DecisionAnalysis, analyse_decision
from kbl.probability.decision_analysis.nodes import Node
from kbl.probability.decision_analysis.picture import build_picture_graph
from kbl.probability.decision_analysis.rollback import Rollback
from kbl.probability.decision_analysis.syntax import iter_tree_lines, parse_tree, starts_tree
from kbl.probability.declarations import make_attribute
from kbl.probability.network import Network
from kbl.probability.tables import ConditionalTable
from kbl.probability.variables import Variable
from kbl.support.errors import KblError, Position, make_unknown_name_error
from kbl.support.text_layout import format_count

_SAMPLE = "sample"  # in place of `variable`, for a test or survey whose worth is in question


@dataclass(frozen=True, repr=False)
class DecisionTree(BlockModel):
    """Choices, chances and payoffs. Its variables are its own, and are no attributes of the knowledge base."""

    kind = "decision"

    variables: tuple[Variable, ...]
    tables: tuple[ConditionalTable, ...]
    samples: frozenset[int]  # indices into `variables`
    nodes: tuple[Node, ...]  # the root is first

    @property
    def size(self) -> int:
        """The number of branches and of free probabilities."""
        return sum(len(node.branches) for node in self.nodes) + sum(table.parameter_count for table in self.tables)

    def describe_size(self) -> str:
        return f"{format_count(len(self.nodes), 'node')}, {format_count(len(self.variables), 'variable')}"

    def decide(self) -> DecisionAnalysis:
        return analyse_decision(self.name, Rollback(self.nodes, self.variables, self.tables), self.samples)

    def to_graph(self) -> nx.DiGraph[str]:
        return build_picture_graph(Rollback(self.nodes, self.variables, self.tables))

    def format_body(self) -> list[str]:
        lines = []
        for index, (variable, table) in enumerate(zip(self.variables, self.tables)):
            parents = [self.variables[parent] for parent in table.parents]
            heading, *rows = network_syntax.iter_family_lines(variable, parents, table)
            if index in self.samples:
                heading = _SAMPLE + heading.removeprefix(network_syntax.VARIABLE)
            lines += [heading, *rows]
        return [*lines, *iter_tree_lines(self.nodes)]

    @classmethod
    def parse_body(cls, lines: Sequence[BlockLine], attributes: Mapping[str, Attribute], position: Position) -> Self:
        tree_start = next((index for index, line in enumerate(lines) if starts_tree(line)), None)
        if tree_start is None:
            raise KblError("the decision has no tree", position, "after any variables, start it with: choice NAME")
        variable_lines = lines[:tree_start]
        sample_names = {line.tokens[1].text for line in variable_lines if _declares_sample(line)}
        variables, tables = _parse_variables(variable_lines, position) if variable_lines else ((), ())
        samples = frozenset(index for index, variable in enumerate(variables) if variable.name in sample_names)
        nodes = parse_tree(lines[tree_start:], {variable.name: variable.states for variable in variables})
        return cls(variables, tables, samples, nodes)


def _declares_sample(line: BlockLine) -> bool:
    return line.tokens[0].text == _SAMPLE and len(line.tokens) > 1 and line.tokens[1].is_word


def _parse_variables(
    lines: Sequence[BlockLine], position: Position
) -> tuple[tuple[Variable, ...], tuple[ConditionalTable, ...]]:
    """Read `lines` as a network in which each variable has its states and its table."""
    lines = [
        replace(line, tokens=(replace(line.tokens[0], text=network_syntax.VARIABLE), *line.tokens[1:]))
        if _declares_sample(line)
        else line
        for line in lines
    ]
    written = network_syntax.parse_network(lines)
    attributes = {}
    for family in written.families:
        if not family.rows:
            raise KblError(
                f"{family.name.text} has no probabilities", family.name.position, "give them below this line"
            )
        attributes[family.name.text] = make_attribute(family)
    for name in written.list_names():
        if name.text not in attributes:
            raise make_unknown_name_error("variable", name.text, attributes, name.position)
    if written.constraints:
        raise KblError("a decision has no require or forbid", written.constraints[0].parent.position)
    network = Network.parse_body(lines, attributes, position)
    return network.variables, tuple(network.tables)
