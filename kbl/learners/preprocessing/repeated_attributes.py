"""Removal of attributes that repeat an earlier one, in the same unit or another.

A copy adds no information, but it changes whatever counts attributes or hashes rows: description lengths, the average
gain, the width of a star, and the assignment of examples to folds.
"""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.ordinal_encoding import encode_column
from kbl.learners.preprocessing.pipeline import StepResult
from kbl.model.columns import Array, Column
from kbl.model.literals import format_word
from kbl.model.traces import Step

_SIGNATURE_ROW_COUNT = 64  # enough to tell almost all columns apart without comparing them in full
_UNIT_TOLERANCE = 1e-5  # of a column's range: the rounding error of a change of unit in float32


def drop_repeated_attributes(task: Task) -> StepResult:
    """Keep only the first of each set of attributes whose columns are equal up to a change of unit."""
    columns_by_signature: dict[Hashable, list[Column]] = defaultdict(list)
    original_names: dict[str, str] = {}  # by the name of a copy
    for attribute in task.attributes:
        column = task.examples[attribute.name]
        similar_columns = columns_by_signature[_compute_signature(column)]
        for earlier in similar_columns:
            if _is_copy(column, earlier):
                original_names[attribute.name] = earlier.attribute.name
                break
        else:
            similar_columns.append(column)
    if not original_names:
        return StepResult(task)
    attributes = tuple(attribute for attribute in task.attributes if attribute.name not in original_names)
    trace_steps = tuple(
        Step(
            "repeated_attribute",
            f"{format_word(name)} repeats {format_word(original_name)}, so it is not tested",
            {"attribute": name, "original": original_name},
        )
        for name, original_name in original_names.items()
    )
    return StepResult(replace(task, attributes=attributes), trace_steps=trace_steps)


def _compute_signature(column: Column) -> Hashable:
    """Return a key that a column shares with its copies. The rows of the extremes tell sparse columns apart."""
    attribute = column.attribute
    cells = column.data
    sample = cells[:: max(1, len(cells) // _SIGNATURE_ROW_COUNT)]
    if not attribute.numeric:
        return attribute.kind, attribute.values, attribute.nodes, int(cells.argmax()), sample.astype(np.int32).tobytes()
    return int(cells.argmin()), int(cells.argmax()), sample.argsort(kind="stable").tobytes()


def _is_copy(column: Column, earlier: Column) -> bool:
    """Return whether two columns of equal signature have equal codes or, if numeric, differ only in unit."""
    if not column.attribute.numeric:
        return np.array_equal(column.data, earlier.data)
    if not np.array_equal(column.known, earlier.known):
        return False
    encoded, earlier_encoded = encode_column(column), encode_column(earlier)
    if not np.array_equal(encoded.codes, earlier_encoded.codes):
        return False
    return encoded.code_count < 2 or np.allclose(
        _normalise(encoded.minimums), _normalise(earlier_encoded.minimums), rtol=0, atol=_UNIT_TOLERANCE
    )


def _normalise(sorted_values: Array) -> Array:
    """Return the distinct `sorted_values` mapped linearly to the range from 0 to 1."""
    scaled = sorted_values / max(-sorted_values[0], sorted_values[-1])  # so that the range cannot overflow
    return (scaled - scaled[0]) / (scaled[-1] - scaled[0])
