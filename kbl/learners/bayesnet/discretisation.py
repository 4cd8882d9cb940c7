"""The choice of intervals for a numeric attribute, without a target."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.preprocessing.discretisation import find_cut_points
from kbl.model.attributes import Attribute
from kbl.probability.variables import Variable

MAX_DEFAULT_BIN_COUNT = 5  # a table grows with the product of its variables' state counts


def discretise_attribute(task: Task, attribute: Attribute, bin_count: int | None) -> Variable:
    """Return a variable with `bin_count` intervals of equal frequency, or with one for each value if those are few.

    The default count is half the cube root of the number of known cells, from 2 to `MAX_DEFAULT_BIN_COUNT`.
    """
    column = task.examples[attribute.name]
    values = column.data[column.known]
    distinct_values = np.unique(values)
    if len(distinct_values) <= (bin_count or MAX_DEFAULT_BIN_COUNT):
        return Variable.from_cuts(attribute, [choose_threshold(attribute, *gap) for gap in pairwise(distinct_values)])
    bin_count = bin_count or int(np.clip(round(np.cbrt(len(values)) / 2), 2, MAX_DEFAULT_BIN_COUNT))
    self_labelled_task = replace(task, target=attribute)  # a task must have labels, although this method reads none
    return Variable.from_cuts(attribute, find_cut_points(self_labelled_task, attribute, "frequency", bin_count))
