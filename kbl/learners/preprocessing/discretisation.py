"""Discretisation of numeric attributes into intervals (low, high], of which the outer two are unbounded.

The supervised method is that of Fayyad and Irani, "Multi-interval discretization of continuous-valued
attributes for classification learning" (1993).
"""

import math
from dataclasses import replace
from itertools import islice
from typing import Literal

import numpy as np

from kbl.learners.base import Task
from kbl.learners.kernels.class_statistics import compute_entropy
from kbl.learners.kernels.impurity import GAIN_DIGITS, BinarySplit, SortedExamples
from kbl.learners.kernels.thresholds import choose_threshold
from kbl.learners.preprocessing import duplicates
from kbl.learners.preprocessing.intervals import bin_column, encode_intervals, restore_intervals
from kbl.learners.preprocessing.pipeline import StepResult, get_example_weights, replace_columns
from kbl.model.attributes import Attribute
from kbl.model.columns import MARKS, Array, Column, Mask
from kbl.support.diagnostics import report_progress

Discretisation = Literal["width", "frequency", "mdl", "entropy"]  # no `type` alias: options inspect it at run time

type CutPoints = dict[Attribute, list[float]]

# The `entropy` method adds a few cut points if they keep a small table consistent.
_MAX_EXTRA_CUTS = 10
_MAX_EXAMPLES_FOR_EXTRA_CUTS = 5_000

_CUT_TOLERANCE_ULPS = 4  # a value within rounding error of an equal-width cut point is in the lower interval


def discretise_attributes(
    task: Task, method: Discretisation, bin_count: int, prefers_exact: bool = False
) -> StepResult:
    """Replace each numeric attribute by an ordered attribute of intervals.

    An attribute without cut points is dropped, unless it separates known from missing values. With `prefers_exact`,
    `entropy` separates the classes with any number of cut points, unless several numbers are informative.
    """
    cut_points = {
        attribute: find_cut_points(task, attribute, method, bin_count)
        for attribute in task.attributes
        if attribute.numeric
    }
    if not cut_points:
        return StepResult(task)
    if method == "entropy" and len(task.examples) <= _MAX_EXAMPLES_FOR_EXTRA_CUTS:
        has_no_cut_limit = prefers_exact and not _has_several_informative_numbers(task, list(cut_points))
        max_cut_count = len(task.examples) * len(cut_points) if has_no_cut_limit else _MAX_EXTRA_CUTS
        cut_points = _refine_until_consistent(task, cut_points, max_cut_count) or cut_points
    informative_attributes = tuple(
        attribute
        for attribute in task.attributes
        if not attribute.numeric or cut_points[attribute] or _is_partly_known(task.examples[attribute.name])
    )
    binned_task = _apply_cut_points(replace(task, attributes=informative_attributes), cut_points)
    summary = "; ".join(_format_cut_points(attribute, cuts) for attribute, cuts in cut_points.items())
    inverse_transforms = {attribute.name: restore_intervals for attribute in cut_points}
    return StepResult(binned_task, (f"discretised by {method}: {summary}",), inverse_transforms)


def find_cut_points(task: Task, attribute: Attribute, method: Discretisation, bin_count: int) -> list[float]:
    """Return the sorted cut points of `attribute`, each a round number between two adjacent training values."""
    report_progress(f"discretising {attribute.name}")
    examples = SortedExamples.from_arrays(
        task.examples[attribute.name].data, task.labels.data, get_example_weights(task)
    )
    if not len(examples.values) or examples.values[0] == examples.values[-1]:
        return []
    if method == "width":
        boundaries = _find_equal_width_boundaries(examples, bin_count)
    elif method == "frequency":
        boundaries = _find_equal_frequency_boundaries(examples, bin_count)
    else:
        boundaries = _find_mdl_boundaries(examples, at_least_one=method == "entropy")
    values = examples.values
    return [choose_threshold(attribute, values[index - 1], values[index]) for index in sorted(set(boundaries))]


def _find_equal_width_boundaries(examples: SortedExamples, bin_count: int) -> list[int]:
    """Return the index of the first example of each bin but the first, for bins of equal width."""
    low, high = examples.values[0], examples.values[-1]
    fractions = np.arange(1, bin_count) / bin_count
    cuts = low * (1 - fractions) + high * fractions
    tolerance = _CUT_TOLERANCE_ULPS * np.spacing(max(-low, high))
    boundaries = np.searchsorted(examples.values, cuts + tolerance, "right")
    return np.minimum(boundaries, np.searchsorted(examples.values, high)).tolist()


def _find_equal_frequency_boundaries(examples: SortedExamples, bin_count: int) -> list[int]:
    """Return the boundary nearest to each quantile. Equal values stay in one bin."""
    boundaries = examples.find_boundaries()
    weights_below = np.cumsum(examples.weights)[boundaries - 1]
    quantile_weights = np.arange(1, bin_count) * examples.weights.sum() / bin_count
    midpoints = (weights_below[:-1] + weights_below[1:]) / 2
    return boundaries[np.searchsorted(midpoints, quantile_weights)].tolist()


def _find_mdl_boundaries(examples: SortedExamples, at_least_one: bool) -> list[int]:
    """Split recursively while the MDL criterion holds. With `at_least_one`, the first split is kept regardless."""
    boundaries: list[int] = []
    stack = [(0, len(examples.values))]
    while stack:
        start, stop = stack.pop()
        segment = examples.get_slice(start, stop)
        if np.count_nonzero(segment.count_classes()) < 2 or not (split := segment.find_best_split()):
            continue
        boundary = start + split.prefix_length
        if _satisfies_mdl_criterion(segment, split):
            boundaries.append(boundary)
            stack += [(start, boundary), (boundary, stop)]
        elif at_least_one and not boundaries:
            boundaries.append(boundary)
    return boundaries


def _satisfies_mdl_criterion(segment: SortedExamples, split: BinarySplit) -> bool:
    """Return whether `split` saves more bits than its description costs."""
    counts = segment.count_classes()
    counts_below = segment.get_slice(None, split.prefix_length).count_classes()
    counts_above = segment.get_slice(split.prefix_length, None).count_classes()
    total_weight = float(counts.sum())
    class_count = int(np.count_nonzero(counts))
    bits_before, bits_below, bits_above = (
        np.count_nonzero(subset_counts) * compute_entropy(subset_counts)
        for subset_counts in (counts, counts_below, counts_above)
    )
    cost = math.log2(max(total_weight - 1, 1)) + math.log2(3**class_count - 2) - bits_before + bits_below + bits_above
    return bool(split.gain * total_weight > cost)


def _has_several_informative_numbers(task: Task, attributes: list[Attribute]) -> bool:
    """Return whether MDL cuts two of `attributes`. Extra cuts in one would then fragment the rules on the other."""
    informative = (attribute for attribute in attributes if find_cut_points(task, attribute, "mdl", bin_count=0))
    return len(attributes) > 1 and len(list(islice(informative, 2))) == 2


def _refine_until_consistent(task: Task, cut_points: CutPoints, max_cut_count: int) -> CutPoints | None:
    """Add cut points until discretisation introduces no contradiction. Return None if `max_cut_count` are too few."""
    exact_group_ids = duplicates.group_by_features(task)
    for _ in range(max_cut_count + 1):
        group_ids = _group_by_intervals(task, cut_points)
        has_mixed_classes = duplicates.find_mixed_groups(group_ids, task.labels.data)
        is_separable = duplicates.find_mixed_groups(group_ids, exact_group_ids)
        conflict_mask = has_mixed_classes & is_separable
        if not conflict_mask.any():
            return cut_points
        heaviest_group = np.bincount(group_ids[conflict_mask], get_example_weights(task)[conflict_mask]).argmax()
        attribute, cut = _find_extra_cut(task, list(cut_points), group_ids == heaviest_group)
        cut_points = cut_points | {attribute: sorted([*cut_points[attribute], cut])}
    return None


def _group_by_intervals(task: Task, cut_points: CutPoints) -> Array:
    """Return a group id for each example, equal where all intervals and symbolic values are."""
    columns = (task.examples[attribute.name] for attribute in task.attributes)
    codes_by_attribute = (
        encode_intervals(column, cut_points[attribute]) if attribute.numeric else column.data
        for attribute, column in zip(task.attributes, columns)
    )
    keys = (np.add(codes, len(MARKS), dtype=np.int64) for codes in codes_by_attribute)
    return duplicates.compute_group_ids(keys, len(task.examples))


def _find_extra_cut(task: Task, attributes: list[Attribute], rows: Mask) -> tuple[Attribute, float]:
    """Return the attribute and cut point of highest gain on `rows`."""
    labels = task.labels.data[rows]
    weights = get_example_weights(task)[rows]
    candidates = []
    for attribute in attributes:
        examples = SortedExamples.from_arrays(task.examples[attribute.name].data[rows], labels, weights)
        if split := examples.find_best_split():
            candidates.append((split, attribute, examples.values))
    split, attribute, values = max(candidates, key=lambda candidate: round(candidate[0].gain, GAIN_DIGITS))
    # Other rows may have values inside the gap, so cut at the median of those.
    all_values = np.unique(task.examples[attribute.name].data)
    lower_index = np.searchsorted(all_values, values[split.prefix_length - 1])
    upper_index = np.searchsorted(all_values, values[split.prefix_length])
    index = (lower_index + upper_index + 1) // 2
    return attribute, choose_threshold(attribute, all_values[index - 1], all_values[index])


def _is_partly_known(column: Column) -> bool:
    return 0 < int(column.known.sum()) < len(column)


def _format_cut_points(attribute: Attribute, cuts: list[float]) -> str:
    if not cuts:
        return f"{attribute.name}: no cut"
    return f"{attribute.name}: cut at {', '.join(map(attribute.format_value, cuts))}"


def _apply_cut_points(task: Task, cut_points: CutPoints) -> Task:
    columns = (bin_column(task.examples[attribute.name], cuts) for attribute, cuts in cut_points.items())
    return replace_columns(task, columns)
