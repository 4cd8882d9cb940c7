"""COBWEB (Fisher, 1987): a hierarchy of concepts that takes one example at a time, guided by category utility.

An example is a vector with a 1 for each of its values. A concept's score is its weight times the sum of the squared
probabilities of the values within it, so a partition's utility is (sum of scores / weight - that of the parent) / size.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from kbl.model.columns import Array
from kbl.model.traces import Step, StepColumn, StepRecorder, StepRow, StepTable
from kbl.support.diagnostics import report_progress

JOIN, CREATE, MERGE, SPLIT = "join", "create", "merge", "split"

_TOLERANCE = 1e-12  # an operator must beat an earlier one by more than rounding error
_MAX_CHILD_COUNT = 50  # beyond it no child is created, which bounds the time for one example


@dataclass(eq=False)
class Concept:
    counts: Array  # the total weight of each value
    weight: float = 0.0
    square_sum: float = 0.0  # of `counts`
    score: float = 0.0
    children: list[Concept] = field(default_factory=list)
    rows: list[int] = field(default_factory=list)  # of a leaf

    def add_counts(self, counts: Array, weight: float) -> None:
        self.counts = self.counts + counts
        self.weight += weight
        self.square_sum = float(self.counts.dot(self.counts))
        self.score = self.square_sum / self.weight

    def iter_rows(self) -> Iterator[int]:
        yield from self.rows
        for child in self.children:
            yield from child.iter_rows()


def compute_category_utility(scores: Sequence[float], parent: Concept) -> float:
    """Return the utility of dividing `parent` into concepts with these `scores`."""
    return (sum(scores) - parent.score) / parent.weight / len(scores)


def merge_concepts(first: Concept, second: Concept) -> Concept:
    merged = Concept(first.counts, first.weight, children=[first, second])
    merged.add_counts(second.counts, second.weight)
    return merged


def build_hierarchy(
    vectors: Array, weights: Array, names: Sequence[str], max_depth: int, recorder: StepRecorder
) -> Concept:
    """Return the root. `recorder` gets the choices at the root."""
    no_counts = np.zeros(vectors.shape[1])
    root = Concept(no_counts)
    for row, weight in enumerate(weights.tolist()):
        report_progress("sorting the examples into concepts", row, len(weights))
        example = Concept(no_counts, rows=[row])
        example.add_counts(vectors[row] * weight, weight)
        concept: Concept | None = root
        for depth in range(max_depth + 1):
            if concept is None:
                break
            concept, utilities = _insert_example(concept, example, is_at_depth_limit=depth == max_depth)
            if depth == 0 and utilities:
                recorder.record_step(_make_step, names[row], utilities)
    return root


def _insert_example(
    concept: Concept, example: Concept, is_at_depth_limit: bool
) -> tuple[Concept | None, dict[str, float]]:
    """Count `example` in `concept`. Return the child to go on with, if any, and the utility of each operator."""
    if concept.rows and not is_at_depth_limit and not _is_same_case(concept, example):
        concept.children = [replace(concept), example]
        concept.rows = []
        concept.add_counts(example.counts, example.weight)
        return None, {}
    concept.add_counts(example.counts, example.weight)
    if is_at_depth_limit or not concept.children:
        if concept.children:  # a merge has moved it down to the limit
            concept.rows, concept.children = list(concept.iter_rows()), []
        concept.rows += example.rows
        return None, {}

    while True:
        best, second, utilities = _rate_operators(concept, example)
        operator = _choose_operator(utilities)
        if operator != SPLIT:
            break
        concept.children.remove(best)
        concept.children += best.children
    if operator == CREATE:
        concept.children.append(example)
        return None, utilities
    if operator == MERGE:
        merged = merge_concepts(best, second)
        concept.children = [*(child for child in concept.children if child not in merged.children), merged]
        return merged, utilities
    return best, utilities


def _is_same_case(leaf: Concept, example: Concept) -> bool:
    difference = leaf.counts / leaf.weight - example.counts / example.weight
    return bool(difference @ difference < _TOLERANCE)


def _rate_operators(parent: Concept, example: Concept) -> tuple[Concept, Concept, dict[str, float]]:
    """Return the two children that `example` fits best, and the utility after each operator. `parent` counts it."""
    gains = _compute_gains(parent.children, example)
    first_index, second_index, *other_indices = sorted(range(len(gains)), key=gains.__getitem__, reverse=True)
    best, second = parent.children[first_index], parent.children[second_index]
    score_sum, size = _sum_scores(parent.children) - parent.score, len(gains)
    utilities = {JOIN: (score_sum + gains[first_index]) / size / parent.weight}
    if size < _MAX_CHILD_COUNT:
        utilities[CREATE] = (score_sum + example.score) / (size + 1) / parent.weight
    if other_indices:
        counts = best.counts + second.counts + example.counts
        merged_score = float(counts.dot(counts)) / (best.weight + second.weight + example.weight)
        utilities[MERGE] = (score_sum - best.score - second.score + merged_score) / (size - 1) / parent.weight
    if best.children:
        gain = max(gains[second_index], *_compute_gains(best.children, example))
        split_sum = score_sum - best.score + _sum_scores(best.children) + gain
        utilities[SPLIT] = split_sum / (size - 1 + len(best.children)) / parent.weight
    return best, second, utilities


def _compute_gains(concepts: Sequence[Concept], example: Concept) -> list[float]:
    """Return the rise in the score of each of `concepts` if `example` joined it."""
    multiply, square_sum, weight = example.counts.dot, example.square_sum, example.weight
    return [
        (concept.square_sum + 2 * float(multiply(concept.counts)) + square_sum) / (concept.weight + weight)
        - concept.score
        for concept in concepts
    ]


def _sum_scores(concepts: Sequence[Concept]) -> float:
    return sum([concept.score for concept in concepts])


def _choose_operator(utilities: dict[str, float]) -> str:
    chosen = JOIN
    for operator, utility in utilities.items():
        if utility > utilities[chosen] + _TOLERANCE:
            chosen = operator
    return chosen


def _make_step(name: str, utilities: dict[str, float]) -> Step:
    chosen = _choose_operator(utilities)
    rows = tuple(
        StepRow((operator, utility), "chosen" if operator == chosen else None)
        for operator, utility in utilities.items()
    )
    table = StepTable((StepColumn("operator"), StepColumn("category utility", 4)), rows)
    return Step(
        "example", f"{name}: {chosen}", {"example": name, "operator": chosen, "utilities": utilities}, table=table
    )
