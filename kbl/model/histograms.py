"""Histograms of columns: the aggregate description of a table against which drift is measured."""

import math
import zlib
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from kbl.model.columns import MARKS, Array, Column
from kbl.model.literals import format_number

INTERVAL_COUNT = 10  # deciles, the customary bins of the population stability index
_MAX_VALUE_BINS = 50  # of a symbolic column; its rarer values share one bin
_MIN_ROWS_PER_INTERVAL = 5  # a shorter column gets fewer intervals
_MAX_QUANTILE_ROWS = 50_000  # the quantiles of a longer column come from evenly spaced rows
_BLOCK_ROWS = 2**15  # so that a block stays in the processor's cache while it is compared with each cut
_COUNT_DIGITS = 12  # significant digits of a stored sum of weights
_OTHER_VALUES, _UNKNOWN = "other", "?"


@dataclass(frozen=True)
class IntervalBins:
    """The bins of a numeric column: one up to and including each cut, one above the last, and one for unknowns."""

    cuts: tuple[float, ...]

    @property
    def names(self) -> list[str]:
        return [*map(format_number, self.cuts), str(math.inf), _UNKNOWN]

    def assign_rows(self, column: Column) -> Array:
        """Return the bin index of each row."""
        indices = np.zeros(len(column), np.uint8)
        for start in range(0, len(column), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            cells = column.data[block]
            for cut in self.cuts:
                indices[block] += (cells > cut).view(np.uint8)
            indices[block][np.isnan(cells)] = len(self.cuts) + 1
        return indices

    def count_rows(self, column: Column, weights: Array | None) -> Array:
        """Return the total weight of the rows in each bin."""
        if weights is not None:
            return np.bincount(self.assign_rows(column), weights, len(self.names))
        cumulative_counts = np.zeros(len(self.cuts) + 1)
        for start in range(0, len(column), _BLOCK_ROWS):
            cells = column.data[start : start + _BLOCK_ROWS]
            cumulative_counts += [np.count_nonzero(cells <= cut) for cut in (*self.cuts, math.inf)]
        return np.diff([0, *cumulative_counts, len(column)])


@dataclass(frozen=True)
class ValueBins:
    """The bins of a symbolic column: one for each of some values, one for all others, and one for unknowns.

    A value is recorded as its checksum, because a saved model names only the values that it tests.
    """

    checksums: tuple[str, ...]

    @property
    def names(self) -> list[str]:
        return [*self.checksums, _OTHER_VALUES, _UNKNOWN]

    @cached_property
    def _index_by_checksum(self) -> dict[str, int]:
        return {checksum: index for index, checksum in enumerate(self.checksums)}

    def __contains__(self, value: object) -> bool:
        return compute_value_checksum(str(value)) in self._index_by_checksum

    def find_bin(self, value: str) -> int:
        return self._index_by_checksum.get(compute_value_checksum(value), len(self.checksums))

    def assign_rows(self, column: Column) -> Array:
        """Return the bin index of each row."""
        unknown_bins = [len(self.checksums) + 1] * len(MARKS)  # the negative codes index the end of the array
        return np.array([*map(self.find_bin, column.attribute.values), *unknown_bins], np.uint8).take(column.data)

    def count_rows(self, column: Column, weights: Array | None) -> Array:
        """Return the total weight of the rows in each bin."""
        return np.bincount(self.assign_rows(column), weights, len(self.names)).astype(float)


type Bins = IntervalBins | ValueBins


@dataclass(frozen=True)
class Histogram:
    """The total weight of the rows in each bin.

    >>> print(Histogram(IntervalBins((18, 65)), (10, 70, 20, 0)))
    18:10 65:70 inf:20 ?:0
    """

    bins: Bins
    counts: tuple[float, ...]

    def __str__(self) -> str:
        return " ".join(f"{name}:{count:.{_COUNT_DIGITS}g}" for name, count in zip(self.bins.names, self.counts))

    @classmethod
    def parse(cls, text: str) -> Self:
        """Invert `str`. Raise `ValueError` if `text` is not a histogram."""
        names, count_texts = zip(*(item.split(":") for item in text.split()), strict=True)
        *leading_names, last_known_name, _ = names
        bins: Bins = ValueBins(tuple(leading_names))
        if last_known_name != _OTHER_VALUES:
            bins = IntervalBins(tuple(map(float, leading_names)))
            if not all(low < high for low, high in pairwise([-math.inf, *bins.cuts, math.inf])):
                raise ValueError(f"the cuts of {text!r} do not increase")
        counts = tuple(map(float, count_texts))
        if len(leading_names) > _MAX_VALUE_BINS or not all(0 <= count < math.inf for count in counts):
            raise ValueError(f"{text!r} has more than {_MAX_VALUE_BINS} bins, or an invalid count")
        return cls(bins, counts)


def compute_value_checksum(value: str) -> str:
    """Return a checksum that ignores letter case, which the readers may merge differently in two tables."""
    return f"{zlib.crc32(value.casefold().encode(errors='surrogatepass')):08x}"


def count_values(column: Column) -> Array:
    """Return the number of rows with each value of a symbolic column."""
    shifted_codes = np.add(column.data, len(MARKS), dtype=np.intp)
    return np.bincount(shifted_codes, minlength=len(MARKS) + len(column.attribute.values))[len(MARKS) :]


def choose_bins(column: Column, min_value_rows: int = 1) -> Bins:
    """Return the deciles of a numeric column, or else its most frequent values that have `min_value_rows`."""
    if column.attribute.numeric:
        return IntervalBins(choose_cuts(column.data, INTERVAL_COUNT))
    row_counts = count_values(column)
    codes = np.argsort(-row_counts, kind="stable")[:_MAX_VALUE_BINS]
    values = (column.attribute.values[code] for code in codes if row_counts[code] >= min_value_rows)
    return ValueBins(tuple(sorted(set(map(compute_value_checksum, values)))))


def choose_cuts(cells: Array, max_interval_count: int) -> tuple[float, ...]:
    """Return increasing cuts near the quantiles of `cells`. They are rounded, so that they quote no precise cell.

    >>> choose_cuts(np.arange(1000) * 1.2345, 4)
    (310.0, 620.0, 920.0)
    """
    sample = cells[:: 1 + len(cells) // _MAX_QUANTILE_ROWS]
    sample = np.sort(sample[np.isfinite(sample)])
    below_maximum = sample[sample < sample[-1]] if len(sample) else sample
    if not len(below_maximum):
        return tuple(sample[:1].tolist())
    interval_count = max(2, min(max_interval_count, len(sample) // _MIN_ROWS_PER_INTERVAL))
    ranks = np.arange(1, interval_count) * len(sample) // interval_count - 1
    quantiles = sorted(
        set(np.minimum(sample[ranks], below_maximum[-1]).tolist())
    )  # a cut at the maximum splits nothing
    bounds = [float(sample[0]), *quantiles, float(sample[-1])]
    return tuple(sorted({_round_cut(*bounds[index : index + 3]) for index in range(len(quantiles))}))


def _round_cut(previous: float, cut: float, following: float) -> float:
    """Round `cut` to the second significant digit of the distance to its nearer neighbour."""
    if cut == previous:  # the minimum, whose rows would change their bin if it were rounded down
        return cut
    distance = min(cut - previous, following - cut)
    return round(cut, 1 - math.floor(math.log10(distance))) if math.isfinite(distance) else cut
