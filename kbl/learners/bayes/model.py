"""The model type of Bayes classifiers: a network whose first variable is the class."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy import networkx as nx

from kbl.learners.bayes.evidence import describe_evidence
from kbl.model.attributes import Attribute, Kind
from kbl.model.block_lines import iter_block_lines
from kbl.model.columns import UNKNOWN, Array
from kbl.model.custom_models import Model
from kbl.model.predictions import Decision, Predictions
from kbl.model.tables import Table
from kbl.probability.inference import compute_posteriors
from kbl.probability.network import Network
from kbl.support.errors import Position, make_unknown_name_error
from kbl.support.text_layout import format_count

CLASS_INDEX = 0  # of the class among the variables


@dataclass(frozen=True, repr=False)
class BayesModel(Model):
    """It answers with the most probable class. A cell that is unknown, or is not a listed state, is summed out."""

    kind = "bayes"

    network: Network

    @property
    def classes(self) -> tuple[str, ...]:
        return self.network.variables[CLASS_INDEX].states

    @property
    def size(self) -> int:
        return self.network.size

    def describe_size(self) -> str:
        return f"{format_count(len(self.tested_attributes), 'attribute')}, size {self.size}"

    def encode(self, table: Table) -> Array:
        """Return the state of each variable in each row. That of the class is unknown."""
        features = self.network.variables[CLASS_INDEX + 1 :]
        cells = [variable.encode(table.get_column(variable.attribute)) for variable in features]
        return np.array([np.full(len(table), UNKNOWN, np.int8), *cells])

    def predict_probabilities(self, table: Table) -> Array:
        """Return the posterior of each row, or the prior if its cells are impossible in every class."""
        posteriors = compute_posteriors(self.network.tables, self.encode(table), CLASS_INDEX)
        prior = compute_posteriors(self.network.tables, np.full((len(self.network.tables), 1), UNKNOWN), CLASS_INDEX)
        return np.where(posteriors.any(axis=1, keepdims=True), posteriors, prior)

    def predict(self, table: Table) -> Predictions:
        return Predictions.from_probabilities(self.predict_probabilities(table), self.classes)

    def explain_row(self, table: Table, row: int) -> Decision:
        case = table.take(np.array([row]))
        lines = describe_evidence(self.network, self.encode(case)[:, 0], self.predict_probabilities(case)[0])
        return Decision("\n".join(lines), self.tested_attributes)

    def to_network(self) -> Network:
        return replace(self.network, name=self.name)

    def to_graph(self) -> nx.DiGraph[str]:
        return self.to_network().to_graph()

    def format_body(self) -> Sequence[str]:
        return self.network.format_body()

    def _get_model_entries(self) -> dict[str, Any]:
        return super()._get_model_entries() | {"edges": list(map(list, self.network.edges))}

    @classmethod
    def parse_body(cls, lines: Sequence[str], target: Attribute, tested_attributes: tuple[Attribute, ...]) -> Self:
        attributes = {
            attribute.name: attribute for attribute in (convert_to_class_attribute(target), *tested_attributes)
        }
        position = Position("", line=1)
        text = "".join(f"{line}\n" for line in lines)
        block_lines = [line for line in iter_block_lines(text, position) if line.tokens]
        for token in Network.list_attribute_tokens(block_lines):
            if token.text not in attributes:
                raise make_unknown_name_error("attribute", token.text, attributes, token.position)
        network = Network.parse_body(block_lines, attributes, position)
        if not network.is_complete or network.variables[CLASS_INDEX].name != target.name:
            raise ValueError(f"the first variable must be {target.name}, and every variable needs its table")
        return cls(target, tested_attributes, network)


def convert_to_class_attribute(target: Attribute) -> Attribute:
    """Return `target` as a symbolic attribute, whose values are numerals if it is an integer."""
    return Attribute(target.name, Kind.NOMINAL, open=True) if target.numeric else target
