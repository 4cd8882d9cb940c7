"""Warnings about the values of new cases that no example has."""

import difflib
from collections.abc import Callable, Container, Sequence
from itertools import islice

from kbl.model.attributes import Attribute
from kbl.model.columns import Column
from kbl.readers.raw import RawColumn
from kbl.readers.type_inference.nominal_conversion import MAX_COMPARED_LENGTH
from kbl.support.diagnostics import log_info
from kbl.support.errors import Problem

type TrainingValueFinder = Callable[[str], Container[str]]  # takes an attribute's name

_MAX_REPORTED_VALUES = 5  # per column
_MAX_COMPARED_VALUES = 200  # of the unseen values, and of the known ones: each pair is compared
_MIN_MISSPELLING_SIMILARITY = 0.75  # one wrong letter in four


def find_unseen_values(
    attribute: Attribute, raw_column: RawColumn, column: Column, find_training_values: TrainingValueFinder
) -> list[Problem]:
    """Return a warning for each value by which `column` extends the open domain of `attribute`, up to a limit.

    A saved model lists only the values that it tests. Without its examples, a value that it does not list, and that
    `find_training_values` does not return, gets a warning if it resembles a listed one. The others are logged.
    """
    known_count = len(attribute.values)
    if not 0 < known_count < len(column.attribute.values):
        return []
    training_values = () if attribute.is_observed else find_training_values(attribute.name)
    unseen_values = {
        code: value
        for code, value in enumerate(column.attribute.values[known_count:], known_count)
        if value not in training_values
    }
    known_by_key = {_get_key(value): value for value in attribute.values[:_MAX_COMPARED_VALUES]}
    cutoff = 0 if attribute.is_observed else _MIN_MISSPELLING_SIMILARITY
    matches = (
        (code, known_by_key[key])
        for code, value in islice(unseen_values.items(), _MAX_COMPARED_VALUES)
        for key in difflib.get_close_matches(_get_key(value), known_by_key, n=1, cutoff=cutoff)
    )
    reason = "is in no example" if attribute.is_observed else "is not a value that the model knows"
    problems = []
    for code, nearest_value in islice(matches, _MAX_REPORTED_VALUES):
        is_value = column.data == code
        count_text = f" ({cell_count:,} rows have it)" if (cell_count := int(is_value.sum())) > 1 else ""
        message = f"{reason}{count_text}; the nearest known value is {nearest_value!r}"
        problems.append(raw_column.make_problem(int(is_value.argmax()), message, severity="warning"))
    if attribute.is_observed and (unreported_count := len(unseen_values) - len(problems)):
        message = f"column {raw_column.name!r} has {unreported_count:,} more values that are in no example"
        problems.append(Problem(message, problems[-1].position, severity="warning"))
    elif len(problems) < len(unseen_values):
        _log_unlisted_values(raw_column.name, list(unseen_values.values()))
    return problems


def _log_unlisted_values(column_name: str, values: Sequence[str]) -> None:
    listing = ", ".join(repr(value[:MAX_COMPARED_LENGTH]) for value in values[:_MAX_REPORTED_VALUES])
    if len(values) > _MAX_REPORTED_VALUES:
        listing += f" and {len(values) - _MAX_REPORTED_VALUES:,} more"
    log_info(f"in column {column_name!r}, the model does not name {listing}; it treats all such values alike")


def _get_key(value: str) -> str:
    return value[:MAX_COMPARED_LENGTH].casefold()
