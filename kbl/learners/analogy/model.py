"""The model types of `analogy`: stored cases, with the weights of their distance."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from kbl.learners.analogy.case_base import CaseBase
from kbl.learners.analogy.distance import MeasureWeights, Scale, compute_attribute_distance, make_scales
from kbl.learners.analogy.neighbours import NeighbourIndex, Neighbours
from kbl.learners.analogy.similar_cases import SimilarCase, format_similar_cases
from kbl.learners.analogy.syntax import format_distance_lines, format_model_body, parse_model_body
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.custom_models import TargetModel
from kbl.model.numeric_predictions import NumericPredictions
from kbl.model.predictions import Decision, Predictions
from kbl.model.tables import Table
from kbl.support.text_layout import format_count

_MAX_TIED_COUNT = 20  # cases beyond `neighbour_count` that vote because they are as near as the last
_TIE_TOLERANCE = 1e-5  # relative; distances and votes are summed in float32
_SHOWN_COUNT = 3  # cases in an explanation


@dataclass(frozen=True, repr=False)
class CaseModel(TargetModel):
    """Each of the `neighbour_count` nearest cases votes with its weight times exp(-distance)."""

    kind = "analogy"

    cases: CaseBase = field(hash=False)
    weights: dict[str, MeasureWeights] = field(hash=False)
    neighbour_count: int

    @property
    def record_count(self) -> int:
        return len(self.cases)

    @property
    def size(self) -> int:
        """The number of stored cells, without the answers."""
        return len(self.cases) * len(self.tested_attributes)

    def describe_size(self) -> str:
        attributes = format_count(len(self.tested_attributes), "attribute")
        return f"{format_count(len(self.cases), 'stored case')} of {attributes}"

    def _repr_html_(self) -> None:
        """Make Jupyter use `_repr_pretty_`."""

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Display the model without its cases, since a notebook file keeps its output."""
        heading = f"{self.name} for {self.target.name}: {self.describe_size()}, which print() shows"
        printer.text("\n  ".join([heading, *format_distance_lines(self.weights)]))

    @cached_property
    def _scales(self) -> dict[str, Scale]:
        return make_scales(self.cases)

    @cached_property
    def _index(self) -> NeighbourIndex:
        return NeighbourIndex(self.cases, self._scales, self.weights)

    def _collect_votes(self, table: Table) -> tuple[Neighbours, Array]:
        """Return the neighbours of each row, and the share of each in that row's vote."""
        queries = table.with_columns(map(table.get_column, self.tested_attributes))
        neighbours = self._index.find_neighbours(queries, self.neighbour_count + _MAX_TIED_COUNT)
        distances = neighbours.distances
        limits = distances[:, : self.neighbour_count][:, -1:] * (1 + _TIE_TOLERANCE)
        votes = self.cases.weights[neighbours.indices] * np.exp(distances[:, :1] - distances) * (distances <= limits)
        return neighbours, votes / votes.sum(axis=1, keepdims=True)

    def find_similar_cases(self, table: Table, row: int, count: int = _SHOWN_COUNT) -> list[SimilarCase]:
        """Return the `count` nearest cases of `row`, with the attributes that match and those that differ."""
        query = table.take(np.array([row]))
        neighbours, shares = self._collect_votes(query)
        ranks = np.lexsort((neighbours.indices[0], neighbours.distances[0]))[:count]
        cases = self.cases.table.take(neighbours.indices[0, ranks])
        answers = cases[self.target.name].format_cells()
        similar_cases = list(
            map(SimilarCase, answers, neighbours.distances[0, ranks].tolist(), shares[0, ranks].tolist())
        )
        for attribute in self.tested_attributes:
            cell, stored, scale = query.get_column(attribute), cases[attribute.name], self._scales[attribute.name]
            distances = compute_attribute_distance(
                scale, self.weights[attribute.name], scale.encode(cell), scale.encode(stored)
            )
            for rank, case in enumerate(similar_cases):
                case.add_cell(attribute.name, cell.format_cell(0), stored.format_cell(rank), float(distances[rank]))
        return similar_cases

    def explain_row(self, table: Table, row: int) -> Decision:
        lines = format_similar_cases(self.target.name, self.find_similar_cases(table, row))
        return Decision("\n".join(lines), self.tested_attributes)

    def format_body(self) -> Sequence[str]:
        return format_model_body(self.cases, self.weights, self.neighbour_count)

    @classmethod
    def parse_body(cls, lines: Sequence[str], target: Attribute, tested_attributes: tuple[Attribute, ...]) -> CaseModel:
        return make_case_model(target, *parse_model_body(lines, target, tested_attributes))


class CaseClassifier(CaseModel):
    @property
    def classes(self) -> tuple[str, ...]:
        return self.cases.classes

    def predict_probabilities(self, table: Table) -> Array:
        """Return each class's share of the votes. Shares that differ only by rounding error are made equal."""
        neighbours, shares = self._collect_votes(table)
        cells = np.arange(len(table))[:, None] * len(self.classes) + self.cases.class_indices[neighbours.indices]
        totals = np.bincount(cells.ravel(), shares.ravel(), len(table) * len(self.classes)).reshape(
            -1, len(self.classes)
        )
        highest = totals.max(axis=1, keepdims=True)
        totals = np.where(totals >= highest * (1 - _TIE_TOLERANCE), highest, totals)
        return totals / totals.sum(axis=1, keepdims=True)

    def predict(self, table: Table) -> Predictions:
        return Predictions.from_probabilities(self.predict_probabilities(table), self.classes)


class CaseRegressor(CaseModel):
    def predict_values(self, table: Table) -> NumericPredictions:
        neighbours, shares = self._collect_votes(table)
        values = (shares * self.cases.labels.data[neighbours.indices]).sum(axis=1)
        return NumericPredictions.from_values(values)


def make_case_model(
    target: Attribute, cases: CaseBase, weights: dict[str, MeasureWeights], neighbour_count: int
) -> CaseModel:
    model_class = CaseRegressor if cases.labels.attribute.numeric else CaseClassifier
    return model_class(target, cases.attributes, cases, weights, neighbour_count)
