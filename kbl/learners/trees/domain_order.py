"""A canonical order for the values of open domains, whose order of first appearance depends on that of the rows."""

from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.preprocessing.pipeline import replace_columns
from kbl.model.attributes import Attribute
from kbl.model.columns import MARKS, Column, get_code_dtype
from kbl.support.errors import KblError


def sort_open_domain(attribute: Attribute) -> Attribute:
    """Return `attribute` with its values sorted, if its domain is open."""
    return replace(attribute, values=tuple(sorted(attribute.values))) if attribute.open else attribute


def sort_open_domains(task: Task) -> Task:
    """Return `task` with every open domain sorted."""
    columns = [recode_column(column, sort_open_domain(column.attribute)) for column in task.examples.columns.values()]
    return replace_columns(task, columns)


def recode_column(column: Column, attribute: Attribute) -> Column:
    """Return `column` coded by the domain of `attribute`, which must contain all its values."""
    if attribute.numeric:
        return column
    codes, values = column.factorize()
    if not attribute.codes.keys() >= set(values):
        raise KblError(
            f"column {attribute.name!r} has values that were absent from the first pass over the files",
            hint="do not change the files while learning",
        )
    # The marks of missing values are negative, so they index the end of this table.
    new_codes = np.array([*map(attribute.codes.get, values), *sorted(MARKS)], get_code_dtype(len(attribute.values)))
    return Column(attribute, codes if values == attribute.values else new_codes[codes])
