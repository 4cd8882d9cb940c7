"""Out-of-bag risk estimates from a random forest (Breiman, 2001).

A rare class has too few examples to show where its boundary lies. The forest's estimate for an example pools the labels
of many similar ones, so rules that are fitted to it vary less. The forest is discarded: it is no part of the model.
"""

import math
from itertools import batched
from typing import NamedTuple

import numpy as np

from kbl.learners.base import Task
from kbl.learners.decisions.reductions import POSITIVE_CODE
from kbl.learners.kernels.example_bitsets import DistinctExamples
from kbl.learners.kernels.ordinal_encoding import encode_column
from kbl.model.columns import Array, Column, Mask
from kbl.support.diagnostics import report_progress
from kbl.support.jit import kernel, select_kernel
from kbl.support.threads import map_in_threads

_TREE_COUNT = 100
_TREES_PER_BATCH = 20  # bounds the memory of their votes, and the latency of Ctrl-C
_SAMPLED_FRACTION = 0.6  # of the positives, for each tree
_NEGATIVES_PER_POSITIVE = 3  # at most, in a tree's sample
_MIN_LEAF_WEIGHT = 3
_BIN_COUNT = 32  # for known values; bin 0 holds the missing ones
_STEPS_PER_EXAMPLE = 30  # in one tree
_DRAWN_PERMUTATIONS = 64  # of the attributes, which a tree's nodes use in turn
_VOTE_MARGIN = 0.01  # keeps the log odds of a unanimous vote finite
_CALIBRATION_STEPS = 25
_MAX_NEWTON_STEP = 1.0  # bounds the coefficients where the votes separate the classes
_CONVERGED_STEP = 1e-12
_EPSILON = 1e-9


class RiskEstimates(NamedTuple):
    risks: Array  # the probability of the positive class, for each distinct example
    saved_bits: float  # in encoding the labels with `risks` instead of the base rate
    explained_fraction: float  # of the labels' entropy


def estimate_risks(task: Task, examples: DistinctExamples) -> RiskEstimates:
    """Return calibrated estimates, each from the trees whose samples omit the example."""
    is_positive = task.labels.data[examples.row_indices] == POSITIVE_CODE
    votes = _compute_out_of_bag_votes(task, examples, is_positive)
    risks = _calibrate_votes(votes, is_positive, examples.weights)

    def compute_label_bits(probabilities: Array | float) -> float:
        return float(-examples.weights @ np.log2(np.where(is_positive, probabilities, 1 - probabilities) + _EPSILON))

    base_bits = compute_label_bits(float(np.average(is_positive, weights=examples.weights)))
    saved_bits = base_bits - compute_label_bits(risks)
    return RiskEstimates(risks, saved_bits, saved_bits / base_bits)


def _compute_out_of_bag_votes(task: Task, examples: DistinctExamples, is_positive: Mask) -> Array:
    weights = examples.weights
    negative_weight, positive_weight = np.bincount(is_positive, weights)
    balanced_weights = weights / np.where(is_positive, positive_weight, negative_weight)
    columns = [task.examples[attribute.name].take(examples.row_indices) for attribute in task.attributes]
    bins = np.array([_assign_bins(column, balanced_weights) for column in columns])
    is_ordered = np.array([attribute.has_order for attribute in task.attributes])
    negative_fraction = min(1, _NEGATIVES_PER_POSITIVE * positive_weight / negative_weight)
    sampling_rates = _SAMPLED_FRACTION * np.where(is_positive, 1, negative_fraction)
    step_count = _TREE_COUNT * _STEPS_PER_EXAMPLE * len(weights)
    predict_with_tree = select_kernel(_predict_with_random_tree, step_count)

    # A weight of k is k copies of an example, each of which is sampled by itself.
    copy_counts = np.ceil(weights).astype(np.int64)
    copy_weights = weights / copy_counts

    def vote_with_tree(seed: int) -> Array:
        """Return the tree's weighted votes, and their weights."""
        random = np.random.default_rng(seed)
        sampled_weights = random.binomial(copy_counts, sampling_rates) * copy_weights
        attribute_order = random.random((_DRAWN_PERMUTATIONS, len(columns))).argsort(axis=1).ravel()
        predictions = predict_with_tree(bins, is_ordered, is_positive, sampled_weights, attribute_order)
        unsampled_weights = weights - sampled_weights
        return np.array([predictions * unsampled_weights, unsampled_weights], np.float32)

    totals = np.zeros((2, len(weights)))
    for seeds in batched(range(_TREE_COUNT), _TREES_PER_BATCH, strict=True):
        report_progress("estimating each example's risk", seeds[0], _TREE_COUNT)
        for tree_votes in map_in_threads(vote_with_tree, seeds, step_count):
            totals += tree_votes
    votes: Array = totals[0] / np.maximum(totals[1], _EPSILON)
    return votes


def _assign_bins(column: Column, weights: Array) -> Array:
    """Return a bin for each cell. The least frequent values of a nominal attribute share the last bin."""
    encoded = encode_column(column, _BIN_COUNT, weights)
    codes = encoded.codes.astype(np.intp).clip(min=0)
    if column.attribute.has_order:
        bins = codes * _BIN_COUNT // max(_BIN_COUNT, encoded.code_count)
    else:
        frequency_ranks = np.argsort(-np.bincount(codes, weights), kind="stable").argsort()
        bins = frequency_ranks[codes].clip(max=_BIN_COUNT - 1)
    return np.where(column.known, bins + 1, 0).astype(np.uint8)


def _calibrate_votes(votes: Array, is_positive: Mask, weights: Array) -> Array:
    """Return the probabilities of a logistic regression on the log odds of `votes` (Platt, 1999).

    Votes that rank the classes the wrong way round are chance, and give the base rate.
    """
    base_rate = np.average(is_positive, weights=weights)
    design = np.array([np.ones(len(votes)), np.log((votes + _VOTE_MARGIN) / (1 - votes + _VOTE_MARGIN))])
    coefficients = np.array([math.log(base_rate / (1 - base_rate)), 0])
    for _ in range(_CALIBRATION_STEPS):
        risks: Array = 1 / (1 + np.exp(-coefficients @ design))
        hessian = (design * (weights * risks * (1 - risks))) @ design.T
        step = np.linalg.lstsq(hessian, design @ (weights * (is_positive - risks)))[0]
        if (step_size := np.abs(step).max()) < _CONVERGED_STEP:
            break
        coefficients += step * _MAX_NEWTON_STEP / max(_MAX_NEWTON_STEP, step_size)
    return risks if coefficients[1] > 0 else np.full(len(votes), base_rate)


def _predict_with_random_tree(
    bins: Array, is_ordered: Mask, is_positive: Mask, weights: Array, attribute_order: Array
) -> Array:
    """Grow a tree on the examples of positive weight, and return the positive fraction in every example's leaf."""
    attribute_count, example_count = bins.shape
    drawn_count = max(1, int(math.sqrt(attribute_count) + 0.5))
    predictions = np.zeros(example_count)
    histogram = np.zeros((_BIN_COUNT + 1, 2))  # by bin and class
    sampled_rows, rows = np.flatnonzero(weights), np.arange(example_count)
    open_nodes = [(0, len(sampled_rows), 0, example_count)]  # each is a range of `sampled_rows` and one of `rows`
    first_draw = 0
    while len(open_nodes):
        sample_start, sample_stop, start, stop = open_nodes.pop()
        first_draw = (first_draw + drawn_count) % (len(attribute_order) - drawn_count)
        sample = sampled_rows[sample_start:sample_stop]
        total = positives = 0.0
        for row in sample:
            total += weights[row]
            positives += weights[row] * is_positive[row]
        risk = positives / max(total, _EPSILON)

        best_purity, best_attribute, best_low, best_high = positives * risk + _EPSILON, -1, 0, 0
        if 0 < positives < total and total >= 2 * _MIN_LEAF_WEIGHT:
            for attribute in attribute_order[first_draw : first_draw + drawn_count]:
                histogram.fill(0)
                for row in sample:
                    histogram[bins[attribute, row], int(is_positive[row])] += weights[row]
                purity, low, high = _find_best_split(histogram, is_ordered[attribute], total, positives)
                if purity > best_purity:
                    best_purity, best_attribute, best_low, best_high = purity, attribute, low, high
        if best_attribute < 0:
            for row in rows[start:stop]:
                predictions[row] = risk
            continue
        sample_middle = sample_start + _partition_rows(sample, bins[best_attribute], best_low, best_high)
        middle = start + _partition_rows(rows[start:stop], bins[best_attribute], best_low, best_high)
        open_nodes.append((sample_start, sample_middle, start, middle))
        open_nodes.append((sample_middle, sample_stop, middle, stop))
    return predictions


@kernel
def _find_best_split(histogram: Array, is_ordered: bool, total: float, positives: float) -> tuple[float, int, int]:
    """Return the range of bins whose separation leaves the least Gini impurity, after a purity that falls with that."""
    best_purity, best_high = 0.0, 0
    inside_positives = inside_total = 0.0
    for high in range(len(histogram)):
        bin_total = histogram[high, 0] + histogram[high, 1]
        if not bin_total:
            continue
        if not is_ordered:
            inside_positives = inside_total = 0.0
        inside_positives += histogram[high, 1]
        inside_total += bin_total
        outside_total = total - inside_total
        if min(inside_total, outside_total) >= _MIN_LEAF_WEIGHT:
            purity = inside_positives**2 / inside_total + (positives - inside_positives) ** 2 / outside_total
            if purity > best_purity:
                best_purity, best_high = purity, high
    return best_purity, 0 if is_ordered else best_high, best_high


@kernel
def _partition_rows(rows: Array, bins: Array, low: int, high: int) -> int:
    """Move the `rows` whose bin is from `low` to `high` to the front, and return their count."""
    count = 0
    for index, row in enumerate(rows):  # without a branch, which the processor could not predict
        rows[index] = rows[count]
        rows[count] = row
        count += int((low <= bins[row]) & (bins[row] <= high))
    return count
