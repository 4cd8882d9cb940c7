"""The variables of a law: which attributes may enter it, and the rows on which they are all known."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from kbl.learners.base import Task
from kbl.learners.law.sample import Sample, select_rows
from kbl.learners.law.subset_selection import iter_selections
from kbl.model.attributes import NUMBER_KINDS, Kind
from kbl.model.columns import Column
from kbl.model.formulas import Formula, Operand, TemporalConstant
from kbl.model.selectors import Among
from kbl.support.ranks import compute_relative_ranks

_MAX_SAMPLE_ROWS = 5000  # more would make the numbers of a law more precise, but not its form
_MAX_INDICATORS = 8  # for one symbolic attribute
_MIN_COMPLETE_SHARE = 0.5  # of the rows, that must have a value for every variable


@dataclass(frozen=True, eq=False)
class Variables:
    operands: tuple[Operand, ...]  # one for each column of `sample`
    sample: Sample
    notes: tuple[str, ...]  # on what was left out

    @property
    def names(self) -> list[str]:
        return list(map(_format_operand, self.operands))


def prepare_variables(task: Task, max_count: int, seed: int) -> Variables:
    """Return at most `max_count` variables, on the distinct complete rows of a random sample of the examples."""
    examples = task.examples
    if len(examples) > _MAX_SAMPLE_ROWS:
        numbers = (examples[attribute.name].data for attribute in task.attributes if attribute.numeric)
        examples = examples.take(select_rows(numbers, len(examples), _MAX_SAMPLE_ROWS, seed))
    weights = examples.get_weights()
    operands = [*_iter_operands(examples[attribute.name], weights) for attribute in task.attributes]
    columns = np.empty((len(operands), len(examples)))
    for column, operand in zip(columns, operands):
        column[:] = Formula("", (operand,)).evaluate(examples.get_column)
    target = examples.get_column(task.numeric_labels.attribute).data

    notes = []
    indices = np.flatnonzero(_find_varying_columns(columns))
    if len(indices) > max_count:
        notes.append(f"Searched the {max_count} most promising of {len(indices)} variables.")
        indices = indices[_screen_columns(_merge_rows(columns[indices], target, weights), max_count)]
    while (is_complete := ~np.isnan(columns[indices]).any(axis=0)).mean() < _MIN_COMPLETE_SHARE:
        sparsest = np.isnan(columns[indices]).sum(axis=1).argmax()
        notes.append(f"Left out {_format_operand(operands[indices[sparsest]])}, which is too often unknown.")
        indices = np.delete(indices, sparsest)
    indices = indices[_find_varying_columns(columns[indices][:, is_complete])]
    sample = Sample(columns[indices][:, is_complete], target[is_complete], weights[is_complete]).merge_duplicates()
    return Variables(tuple(operands[index] for index in indices), sample, tuple(notes))


def _format_operand(operand: Operand) -> str:
    return str(Formula("", (operand,)))


def _iter_operands(column: Column, weights: np.ndarray) -> Iterator[Operand]:
    """Yield a number itself, a duration in seconds, or indicators of all but the commonest value of a symbol."""
    attribute = column.attribute
    if attribute.kind in NUMBER_KINDS:
        yield attribute
    elif attribute.kind is Kind.DURATION:
        yield Formula("/", (attribute, TemporalConstant(Kind.DURATION, 1)))
    elif not attribute.numeric:
        frequencies = np.bincount(column.data[column.known], weights[column.known])
        for code in np.argsort(-frequencies, kind="stable")[1 : 1 + _MAX_INDICATORS]:
            yield Among(attribute, frozenset([attribute.values[code]]))


def _find_varying_columns(columns: np.ndarray) -> np.ndarray:
    return np.fmin.reduce(columns, axis=1) < np.fmax.reduce(columns, axis=1)


def _merge_rows(columns: np.ndarray, target: np.ndarray, weights: np.ndarray) -> Sample:
    """Return the distinct rows, with the median in place of an unknown."""
    medians = np.nanmedian(columns, axis=1, keepdims=True)
    return Sample(np.where(np.isnan(columns), medians, columns), target, weights).merge_duplicates()


def _screen_columns(sample: Sample, max_count: int) -> list[int]:
    """Return the columns that a forward selection of quadratics in their ranks takes first.

    It alternates between the target and its magnitude, which shows a factor whose sign is that of another variable.
    """
    row_scales = np.sqrt(sample.relative_weights)
    ranks = np.array(list(map(compute_relative_ranks, sample.columns))) - 0.5
    candidates = np.vstack([ranks, ranks**2]) * row_scales
    selections = [
        islice(
            iter_selections(candidates, compute_relative_ranks(values) * row_scales, row_scales[None]), 2 * max_count
        )
        for values in (sample.target, np.abs(sample.target))
    ]
    columns = dict.fromkeys(index % sample.variable_count for pair in zip(*selections) for index in pair)
    return sorted(islice(columns, max_count))
