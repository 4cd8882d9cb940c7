"""The attribute that stands for a discretised number, and the conversion of its selectors back to that number."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np

from kbl.model.attributes import Attribute, Kind
from kbl.model.columns import UNKNOWN, Array, Column, get_code_dtype
from kbl.model.literals import format_word
from kbl.model.selectors import Among, Between, Complex, Selector, format_complex


@dataclass(frozen=True, kw_only=True)
class IntervalAttribute(Attribute):
    """An ordered attribute of the intervals of `source`. Each is named by its test, as in `1 < x <= 3`."""

    source: Attribute = field(compare=False)
    cuts: tuple[float, ...] = field(compare=False)


def bin_column(column: Column, cuts: Sequence[float]) -> Column:
    """Return an ordered column with the interval of each value. Missing values keep their marks."""
    source = column.attribute
    if cuts:
        intervals = (Between(source, low, high) for low, high in pairwise([-math.inf, *cuts, math.inf]))
        names = tuple(str(interval).removeprefix("[").removesuffix("]") for interval in intervals)
    else:
        names = (f"{format_word(source.name)} is known",)
    attribute = IntervalAttribute(source.name, Kind.ORDERED, names, source=source, cuts=tuple(cuts))
    return Column(attribute, encode_intervals(column, cuts))


def encode_intervals(column: Column, cuts: Sequence[float]) -> Array:
    """Return the index of the interval of each value, or its negative mark if it is missing."""
    marks = UNKNOWN if column.marks is None else column.marks
    return np.where(column.known, np.searchsorted(cuts, column.data), marks).astype(get_code_dtype(len(cuts) + 1))


def restore_intervals(selector: Selector) -> list[Selector]:
    """Return a selector on the source attribute for each run of intervals that `selector` accepts.

    Only the first accepts unknown values, if `selector` does. A selector on any other attribute is returned as it is.
    """
    attribute = selector.attribute
    if not (isinstance(attribute, IntervalAttribute) and isinstance(selector, Among)):
        return [selector]
    is_accepted = [(name in selector.values) != selector.negated for name in attribute.values]
    if all(is_accepted) or not any(is_accepted):
        return [Among(attribute.source, frozenset(), negated=is_accepted[0], unknown=selector.unknown)]
    bounds = [-math.inf, *attribute.cuts, math.inf]
    intervals: list[Selector] = []
    start = 0
    for is_run_accepted, run in groupby(is_accepted):
        stop = start + len(list(run))
        if is_run_accepted:
            accepts_unknown = selector.unknown and not intervals
            intervals.append(Between(attribute.source, bounds[start], bounds[stop], unknown=accepts_unknown))
        start = stop
    return intervals


def format_traced_complex(selectors: Complex) -> str:
    """Format `selectors` for a trace, with each set of intervals as tests on its number."""

    def format_selector(selector: Selector) -> str:
        first, *others = map(str, restore_intervals(selector))
        return f"({' or '.join([first, *others])})" if others else first

    return "".join(map(format_selector, selectors)) or format_complex(selectors)


def format_traced_value(attribute: Attribute, value: str) -> str:
    """Format a value of `attribute` for a trace. An interval is a test, and so is not quoted."""
    return value if isinstance(attribute, IntervalAttribute) else format_word(value)


def format_traced_cell(attribute: Attribute, cell: str | None) -> str:
    """Return `name = value` for a trace, or the test of an interval. `cell` is None if it has no value."""
    if cell is not None and isinstance(attribute, IntervalAttribute):
        return cell
    return f"{format_word(attribute.name)} = {'?' if cell is None else format_word(cell)}"
