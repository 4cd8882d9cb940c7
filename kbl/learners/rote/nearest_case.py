"""The stored case that is most like a new one, by the distance that `analogy` learns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from kbl.learners.analogy.learner import Analogy
from kbl.learners.analogy.similar_cases import SimilarCase
from kbl.learners.base import Task
from kbl.learners.rote.cases import Case, CaseSchema
from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import UNKNOWN, Column
from kbl.model.tables import Table
from kbl.tasks.regression.target import is_continuous


def find_nearest_case(schema: CaseSchema, case: Case, remembered: Sequence[Mapping[str, Any]]) -> SimilarCase | None:
    """Search the examples and the `remembered` cases, each of which has its answer. Return None if there are none."""
    entries = schema.build_table(remembered, [schema.target])
    columns = {}
    for name in (*schema.required_names, schema.target.name):
        cells = np.concatenate([schema.get_example_column(name).data, entries[name].data])
        columns[name] = Column(entries[name].attribute, cells)  # its domain extends that of the examples
    labels = columns[schema.target.name]
    if not labels.known.any():
        return None
    if not is_continuous(labels):  # dates and identifiers are answers too, although `analogy` refuses to predict them
        labels = columns[schema.target.name] = _convert_to_symbols(labels)
    attributes = tuple(columns[name].attribute for name in schema.required_names)
    task = Task(Table(columns, len(labels)).take(labels.known), attributes, labels.attribute, schema.kb)
    model = Analogy().store_cases(task, labels.attribute)
    return model.find_similar_cases(schema.build_table([case], attributes), row=0, count=1)[0]


def _convert_to_symbols(column: Column) -> Column:
    cells = column.format_cells()
    values = tuple(sorted({cell for cell, is_known in zip(cells, column.known) if is_known}))
    attribute = Attribute(column.attribute.name, Kind.NOMINAL, values)
    return Column(attribute, np.array([attribute.codes.get(cell, UNKNOWN) for cell in cells]))
