"""A model of how often each case would occur if the rows were drawn independently.

The probability of a case is a product over the columns, each conditioned on the earlier columns that predict it best.
So dependent columns, such as a one-hot encoding or a town and its country, are not taken for a large domain.
Every frequency is counted over the other cases, so that the copies of a case cannot make it look probable.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from kbl.model.columns import Array, Column
from kbl.tasks.duplicates.row_ids import combine_ids, count_pairs, encode_cells

_MAX_CONTEXT_DISTANCE = 16  # the preceding columns that a column may depend on; it bounds the time on a wide table
_MAX_SELECTION_CASES = 1_000  # the cases on which a context is chosen
_MIN_LOG_LIKELIHOOD_GAIN = 3.0  # a context must predict a column 20 times better than chance to be used
_NEGLIGIBLE_ROW_COUNT = 1e-9  # an expected count that further columns need not lower

# By context, a range of columns: for each case, the number of cases with its context, and with its own code too.
type ContextCounts = dict[range, tuple[Array, Array]]


def estimate_row_counts(case_columns: Sequence[Column], row_counts: Array) -> Array:
    """Return the expected number of rows of each case. `case_columns` hold each case once, and it has `row_counts`."""
    column_codes = [encode_cells(column) for column in case_columns]
    sample = np.random.default_rng(0).permutation(len(row_counts))[:_MAX_SELECTION_CASES]
    context_counts = _iter_context_counts([codes[sample] for codes in column_codes])
    row_count = row_counts.sum()
    expected_counts = np.full(len(row_counts), float(row_count))
    for column, codes, counts_by_context in zip(case_columns, column_codes, context_counts):
        other_row_counts = np.bincount(codes, row_counts)[codes] - row_counts
        probabilities = np.maximum(other_row_counts / (row_count - row_counts), 1 / _estimate_domain_size(column))
        context_ids = np.zeros(len(row_counts), np.int64)
        if context := _choose_context(counts_by_context, probabilities[sample]):
            for context_index in context:
                context_ids = combine_ids(context_ids, column_codes[context_index])
            conditional = _estimate_conditional(codes, context_ids, row_counts, probabilities)
            probabilities = np.maximum(probabilities, conditional)  # in doubt, a repeat is attributed to chance
        expected_counts *= probabilities
        if expected_counts.max() < _NEGLIGIBLE_ROW_COUNT:
            break
    return np.maximum(expected_counts, _NEGLIGIBLE_ROW_COUNT)


def _choose_context(counts_by_context: ContextCounts, marginal: Array) -> range | None:
    """Return the context that best predicts a column, or None if none is clearly better than the empty one.

    Each case counts once, since copies are no evidence of a dependence.
    """
    offsets = marginal - 1  # a case does not count itself
    log_likelihoods = np.array(
        [np.log((joint + offsets) / context).sum() for context, joint in counts_by_context.values()]
    )
    log_likelihoods[0] += _MIN_LOG_LIKELIHOOD_GAIN
    return list(counts_by_context)[log_likelihoods.argmax()] or None


def _iter_context_counts(column_codes: Sequence[Array]) -> Iterator[ContextCounts]:
    """Yield the counts for each column. Its contexts are none, each earlier column, and each range that ends at it."""
    column_counts = [np.bincount(codes)[codes] for codes in column_codes]
    case_count = len(column_codes[0])
    ranges: dict[int, tuple[Array, Array]] = {}  # by start: the ids of the columns from there on, and their counts
    for index, codes in enumerate(column_codes):
        counts_by_context = {range(0): (np.full(case_count, case_count), column_counts[index])}
        for start in reversed(range(max(0, index - _MAX_CONTEXT_DISTANCE), index)):
            if start < index - 1:
                counts_by_context[range(start, start + 1)] = (
                    column_counts[start],
                    count_pairs(column_codes[start], codes),
                )
            ids, counts = ranges[start]
            if counts.max() > 1:  # otherwise the range separates all cases, and so does any longer one
                ids = combine_ids(ids, codes)
                ranges[start] = ids, np.bincount(ids)[ids]
            counts_by_context[range(start, index)] = counts, ranges[start][1]
        ranges[index] = codes, column_counts[index]
        yield counts_by_context


def _estimate_conditional(codes: Array, context_ids: Array, row_counts: Array, marginal: Array) -> Array:
    """Return the frequency of each case's code among the other cases of its context, smoothed toward `marginal`."""
    joint_ids = combine_ids(context_ids, codes)
    context_counts = np.bincount(context_ids, row_counts)[context_ids] - row_counts
    joint_counts = np.bincount(joint_ids, row_counts)[joint_ids] - row_counts
    return (joint_counts + marginal) / (context_counts + 1)


def _estimate_domain_size(column: Column) -> float:
    """Return the number of distinct values or, for numbers, of steps of the smallest gap within their range."""
    values = np.unique(column.data[column.known])
    if not column.attribute.numeric or len(values) < 2:
        return max(1, len(values))
    return float((values[-1] - values[0]) / np.diff(values).min() + 1)
