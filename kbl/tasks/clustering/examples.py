"""The examples of a clustering task. A declared target is not among their attributes."""

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.attributes import Attribute
from kbl.model.columns import Array
from kbl.model.tables import Table
from kbl.tasks.unsupervised.examples import drop_default_target, list_example_rows


def build_example_table(kb: KnowledgeBase) -> Table:
    """Return the rows of positive weight, with a column for each attribute that learners may use."""
    attributes = drop_default_target(kb).feature_attributes
    table = Table(
        {attribute.name: kb.get_column(attribute) for attribute in attributes},
        len(kb.table),
        kb.table.keys,
        kb.table.weights,
    )
    rows = list_example_rows(kb)
    return table if len(rows) == len(table) else table.take(rows)


def list_varying_attributes(examples: Table) -> list[Attribute]:
    known_cells = ((column.attribute, column.data[column.known]) for column in examples.columns.values())
    return [attribute for attribute, cells in known_cells if len(cells) and cells.min() < cells.max()]


def sample_rows(row_count: int, max_count: int, seed: int) -> Array:
    return np.sort(np.random.default_rng(seed).choice(row_count, min(row_count, max_count), replace=False))
