"""Detection of duplicated records, as opposed to rows that are equal by chance.

A copy of a test row among the training rows makes a score optimistic. A row that is equal by chance does not, because
a new case would have such a match as often. So rows count as copies only if a significance test rejects chance.
A case is a distinct combination of attribute values, and a record is a case with its label.
"""

import math
from collections.abc import Sequence

import numpy as np

from kbl.knowledge.base import KnowledgeBase
from kbl.model.columns import Array, Column, Mask
from kbl.tasks.duplicates.chance_model import estimate_row_counts
from kbl.tasks.duplicates.row_ids import combine_ids, encode_cells, identify_rows

_SIGNIFICANCE_LEVEL = 0.001
# Cases that chance would put in more rows than the first limit are never copies: the table fills that part of its
# domain. The lower limits find a few copies of improbable cases among many chance repeats of probable ones.
# Each limit has the factor by which the model may underestimate the repeats, which is larger in its tail.
_ERROR_FACTOR_BY_ROW_LIMIT = frozendict({4.0: 1.15, 0.1: 5.0, 0.001: 25.0})
_MAX_COPY_FRACTION = 0.2  # a case with a larger share of the rows is a mode of the population, such as all zeros
_SMALL_DOMAIN_CASE_COUNT = 16  # fewer cases, each in several rows, are a small domain whatever their values
_SMALL_DOMAIN_ROWS_PER_CASE = 4
_RUN_LENGTH = 16  # consecutive rows; a power of two, since runs are identified by doubling
_MAX_RUN_OCCURRENCES = 3  # a sequence of cases that recurs more often is the cycle of a designed experiment


def group_record_copies(kb: KnowledgeBase, rows: Array) -> Array | None:
    """Return a group index for each of `rows`, equal for the copies of a record, or None if there are no copies.

    Groups are numbered in the order of their first rows.
    """
    features = [kb.get_column(attribute) for attribute in kb.feature_attributes if not attribute.formula]
    if not features:
        return None
    case_ids = identify_rows(features, rows)
    if case_ids.max() + 1 == len(rows):
        return None

    record_ids = case_ids if kb.labels is None else combine_ids(case_ids, encode_cells(kb.labels.take(rows)))

    # Each test sees one row of each group that the earlier tests have found.
    originals, group_indices = np.unique(_match_whole_table_copies(record_ids), return_inverse=True)

    def merge_groups(matches: Array) -> tuple[Array, Array]:
        remaining, new_indices = np.unique(matches, return_inverse=True)
        return originals[remaining], new_indices[group_indices]

    originals, group_indices = merge_groups(_match_repeated_runs(case_ids[originals], record_ids[originals]))
    originals, group_indices = merge_groups(_match_improbable_repeats(features, rows[originals]))
    # A column that is left out of learning, such as a customer number, can expose copies within a small domain.
    used_names = {kb.roles.target, *(column.attribute.name for column in features)}
    if other_columns := [column for name, column in kb.table.columns.items() if name not in used_names]:
        originals, group_indices = merge_groups(_match_improbable_repeats(features + other_columns, rows[originals]))
    return group_indices if len(originals) < len(rows) else None


def _match_whole_table_copies(record_ids: Array) -> Array:
    """Return the index of each row's original, if the whole table is repeated, and otherwise the row's own index.

    In `k` copies of a table, the row count of every record is a multiple of `k`. By chance, each is so once in `k`.
    """
    row_counts = np.bincount(record_ids)
    copy_count = math.gcd(*np.unique(row_counts).tolist())
    is_significant = len(row_counts) * math.log(copy_count) > -math.log(_SIGNIFICANCE_LEVEL)
    # Many rows for each of few records is a replicated design, or a frequency table with round counts.
    is_replicated_design = copy_count**2 >= len(row_counts)
    originals = np.arange(len(record_ids))
    if is_significant and not is_replicated_design:
        order = np.argsort(record_ids, kind="stable")
        starts = (np.cumsum(row_counts) - row_counts)[record_ids[order]]
        ranks = np.arange(len(order)) - starts
        originals[order] = order[starts + ranks % (row_counts // copy_count)[record_ids[order]]]
    return originals


def _match_repeated_runs(case_ids: Array, record_ids: Array) -> Array:
    """Return the index of each row's original, if it is in a run of rows that occurs earlier, or else its own index.

    Overlapping files share such runs. By chance, the probability of a run is the product of its records' frequencies.
    """
    row_count = len(record_ids)
    originals = np.arange(row_count)
    if row_count < 2 * _RUN_LENGTH:
        return originals
    _, first_starts, run_ids = np.unique(_identify_runs(record_ids), return_index=True, return_inverse=True)
    earlier_starts = first_starts[run_ids]
    is_copy = earlier_starts + _RUN_LENGTH <= np.arange(len(run_ids))
    if not is_copy.any():
        return originals

    surprisals = np.log(row_count / np.bincount(record_ids)[record_ids])
    surprisals[1:][case_ids[1:] == case_ids[:-1]] = 0  # in a sorted table, a row is likely to repeat its predecessor
    is_copy &= np.convolve(surprisals, np.ones(_RUN_LENGTH), "valid") > math.log(row_count**2 / _SIGNIFICANCE_LEVEL)
    case_run_ids = _identify_runs(case_ids)
    is_copy &= np.bincount(case_run_ids)[case_run_ids] <= _MAX_RUN_OCCURRENCES
    starts = np.flatnonzero(is_copy)
    for offset in range(_RUN_LENGTH):
        originals[starts + offset] = earlier_starts[starts] + offset
    while (originals[originals] != originals).any():  # an original may itself be a copy
        originals = originals[originals]
    return originals


def _identify_runs(ids: Array) -> Array:
    """Return an id for each run of `_RUN_LENGTH` consecutive `ids`, by its start."""
    length = 1
    while length < _RUN_LENGTH:
        ids = combine_ids(ids[:-length], ids[length:])
        length *= 2
    return ids


def _match_improbable_repeats(columns: Sequence[Column], rows: Array) -> Array:
    """Return, for each of `rows`, the index of the first equal one if chance does not explain it, or else its own."""
    indices = np.arange(len(rows))
    _, first_indices, case_ids, row_counts = np.unique(
        identify_rows(columns, rows), return_index=True, return_inverse=True, return_counts=True
    )
    case_count = len(row_counts)
    is_small_domain = case_count < _SMALL_DOMAIN_CASE_COUNT and len(rows) >= _SMALL_DOMAIN_ROWS_PER_CASE * case_count
    if case_count == len(rows) or is_small_domain:
        return indices
    expected_counts = estimate_row_counts([column.take(rows[first_indices]) for column in columns], row_counts)
    is_copied = _find_copied_cases(row_counts, expected_counts)
    return np.where(is_copied[case_ids], first_indices[case_ids], indices)


def _find_copied_cases(row_counts: Array, expected_counts: Array) -> Mask:
    """Return the mask of the widest set of improbable cases that repeat significantly more than Poisson counts do."""
    expected_repeats = expected_counts / -np.expm1(-expected_counts) - 1  # given that the case occurs at all
    is_mode = row_counts > max(_MAX_COPY_FRACTION * row_counts.sum(), _SMALL_DOMAIN_ROWS_PER_CASE)
    for limit, error_factor in _ERROR_FACTOR_BY_ROW_LIMIT.items():
        is_tested: Mask = (expected_counts < limit) & ~is_mode
        repeat_count = int((row_counts[is_tested] - 1).sum())
        expected_total = error_factor * expected_repeats[is_tested].sum()
        if _bound_poisson_tail(repeat_count, expected_total) < _SIGNIFICANCE_LEVEL:
            return is_tested
    return np.zeros(len(row_counts), bool)


def _bound_poisson_tail(count: int, mean: float) -> float:
    """Return an upper bound on the probability of at least `count`, by a geometric series. It is tight in the tail."""
    if count <= mean or mean <= 0:
        return 1.0
    probability = math.exp(count * math.log(mean) - mean - math.lgamma(count + 1))
    return probability / (1 - mean / (count + 1))
