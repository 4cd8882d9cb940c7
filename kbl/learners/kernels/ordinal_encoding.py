"""Ordinal encoding: a column as small integer codes that preserve the order of its values."""

from dataclasses import dataclass

import numpy as np

from kbl.learners.kernels.dense_ranks import rank_numbers
from kbl.model.attributes import Attribute
from kbl.model.columns import UNKNOWN, Array, Column, get_code_dtype


@dataclass(frozen=True, eq=False)
class EncodedColumn:
    """An encoded column. Codes run from 0 to `code_count - 1`, and a missing value keeps its negative mark."""

    attribute: Attribute
    codes: Array
    code_count: int
    minimums: Array  # the minimum training value of each code; empty for a symbolic column
    maximums: Array  # the maximum training value of each code; empty for a symbolic column


def encode_column(column: Column, bins: int | None = None, weights: Array | None = None) -> EncodedColumn:
    """Encode a symbolic column by its existing codes, and a numeric one by dense rank.

    With more than `bins` distinct numbers, adjacent ones share a code, in bins of about equal total `weights`.
    """
    attribute = column.attribute
    if not attribute.numeric:
        return EncodedColumn(attribute, column.data, len(attribute.values), np.empty(0), np.empty(0))
    values, codes = rank_numbers(column.data)
    minimums = maximums = values
    if bins is not None and len(values) > bins:
        bin_indices = _assign_equal_weight_bins(np.bincount(codes - UNKNOWN, weights)[1:], bins)
        bin_starts = np.flatnonzero(np.diff(bin_indices, prepend=-1))
        minimums = values[bin_starts]
        maximums = values[np.append(bin_starts[1:], len(values)) - 1]
        codes = np.append(bin_indices, UNKNOWN)[codes]
    if column.marks is not None:
        codes = np.where(codes == UNKNOWN, column.marks, codes)
    codes = codes.astype(get_code_dtype(len(minimums)), copy=False)
    return EncodedColumn(attribute, codes, len(minimums), minimums, maximums)


def _assign_equal_weight_bins(value_weights: Array, bin_count: int) -> Array:
    """Return the bin index of each distinct value. A value with the weight of a whole bin gets its own bin."""
    capped_weights = np.minimum(value_weights, value_weights.sum() / bin_count)
    midpoints = np.cumsum(capped_weights) - capped_weights / 2
    sparse_indices = (midpoints * (bin_count / capped_weights.sum())).astype(np.intp).clip(max=bin_count - 1)
    return (np.cumsum(np.diff(sparse_indices, prepend=-1) > 0) - 1).astype(get_code_dtype(bin_count))
