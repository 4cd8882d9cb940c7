"""The intervals, tests and measures of association that a validation uses."""

import math
from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
lazy from scipy.special import chdtrc

from kbl.model.columns import Array
from kbl.tasks.significance import SIGNIFICANCE_LEVEL

_INTERVAL_Z_SCORE = NormalDist().inv_cdf(1 - SIGNIFICANCE_LEVEL / 2)
_EMPTY_BIN_COUNT = 0.5  # stands for a count of 0, whose logarithm is infinite


def compute_wilson_interval(rate: float, sample_size: float, z_score: float = _INTERVAL_Z_SCORE) -> tuple[float, float]:
    """Return the score interval (Wilson, 1927) of a proportion, by default at 95%.

    >>> [round(bound, 3) for bound in compute_wilson_interval(0.8, 10)]
    [0.49, 0.943]
    """
    pseudo_count = z_score**2
    centre = sample_size * rate + pseudo_count / 2
    margin = z_score * math.sqrt(max(0, sample_size * rate * (1 - rate)) + pseudo_count / 4)
    low, high = ((centre + sign * margin) / (sample_size + pseudo_count) for sign in (-1, 1))
    return max(0.0, min(low, rate)), min(1.0, max(high, rate))  # rounding error must not exclude `rate`


def compute_fisher_p_value(old_rate: float, old_size: float, new_rate: float, new_size: float) -> float:
    """Return the one-sided p-value of Fisher's exact test for a fall in a proportion. The counts are rounded.

    The tail is summed here, because importing `scipy.stats` takes longer than a whole validation.
    """
    old_count, new_count = max(1, round(old_size)), max(1, round(new_size))
    new_successes = round(new_rate * new_count)
    successes = round(old_rate * old_count) + new_successes
    min_successes = max(0, successes - old_count)
    support = np.arange(min_successes, min(successes, new_count), dtype=float)
    # The ratio of the hypergeometric probability of `support + 1` new successes to that of `support`.
    ratios = (new_count - support) * (successes - support) / ((support + 1) * (old_count - successes + support + 1))
    log_probabilities = np.concatenate([[0], np.log(ratios).cumsum()])
    probabilities = np.exp(log_probabilities - log_probabilities.max())
    return min(1.0, float(probabilities[: new_successes - min_successes + 1].sum() / probabilities.sum()))


def adjust_p_values(p_values: Sequence[float]) -> list[float]:
    """Return `p_values` adjusted for their number by Holm's method (1979).

    >>> adjust_p_values([0.5, 0.01, 0.125])
    [0.5, 0.03, 0.25]
    """
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(np.take(p_values, order) * np.arange(len(p_values), 0, -1))
    return [min(1.0, p_value) for p_value in adjusted.tolist()]


def adjust_optional_p_values(p_values: Sequence[float | None]) -> list[float | None]:
    """As `adjust_p_values`, where None stands for no test."""
    adjusted = iter(adjust_p_values([p_value for p_value in p_values if p_value is not None]))
    return [None if p_value is None else next(adjusted) for p_value in p_values]


def compute_psi(old_counts: Array, new_counts: Array) -> float:
    """Return the population stability index of two histograms.

    A bin that is empty in one counts there as half a row, or as its fraction in the other if that is less.
    """
    is_used = (old_counts > 0) | (new_counts > 0)
    old, new = (counts[is_used] / counts.sum() for counts in (old_counts, new_counts))
    old = np.where(old > 0, old, np.minimum(_EMPTY_BIN_COUNT / old_counts.sum(), new))
    new = np.where(new > 0, new, np.minimum(_EMPTY_BIN_COUNT / new_counts.sum(), old))
    return float(np.sum((new - old) * np.log(new / old)))


def compute_chi_squared(counts: Array) -> tuple[float, int, int]:
    """Return Pearson's statistic of a contingency table, and its numbers of non-empty rows and columns."""
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if not counts.size:
        return 0.0, 0, 0
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    return float(np.sum((counts - expected) ** 2 / expected)), counts.shape[0], counts.shape[1]


def compute_independence_p_value(counts: Array) -> float:
    """Return the p-value of Pearson's test that the rows and columns of a contingency table are independent."""
    statistic, row_count, column_count = compute_chi_squared(counts)
    if min(row_count, column_count) < 2:
        return 1.0
    return float(chdtrc((row_count - 1) * (column_count - 1), statistic))


def compute_cramers_v(counts: Array) -> float:
    """Return Cramér's V of a contingency table, from 0 to 1, with the bias correction of Bergsma (2013)."""
    statistic, row_count, column_count = compute_chi_squared(counts)
    total = float(counts.sum())
    if min(row_count, column_count) < 2 or total <= max(row_count, column_count):
        return 0.0
    phi_squared = max(0, statistic / total - (row_count - 1) * (column_count - 1) / (total - 1))
    dimension = min(size - 1 - (size - 1) ** 2 / (total - 1) for size in (row_count, column_count))
    return min(1.0, math.sqrt(phi_squared / dimension))
