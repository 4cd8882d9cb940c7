"""Stratified holdout sets and folds. They depend neither on the row order nor on whether copies are merged."""

from collections.abc import Callable

import numpy as np

from kbl.learners.preprocessing.sample_weights import split_weights
from kbl.learners.trees.hashing import hash_words
from kbl.learners.trees.training_set import TrainingSet
from kbl.model.columns import Array
from kbl.support.threads import map_in_threads

# The folds of a larger table run one at a time, each in threads. That saves memory, and Ctrl-C can stop the fold.
_MAX_THREADED_FOLD_CELLS = 2_000_000


def shuffle_by_class(examples: TrainingSet, seed: int) -> Array:
    """Return the row indices sorted by class, and within a class by a seeded hash of the codes."""
    hashes = np.full(len(examples.labels), seed % 2**64, np.uint64)
    for feature_codes in (*examples.codes.narrow, *examples.codes.wide):
        hashes = hash_words(hashes ^ feature_codes)
    return np.lexsort((hashes, examples.labels))


def split_holdout(
    examples: TrainingSet, order: Array, fraction: float, offset: int = 0
) -> tuple[TrainingSet, TrainingSet]:
    """Return a growing set and a validation set with `fraction` of the weight, by systematic sampling in `order`.

    With a fraction of 1/k, the offsets 0 to k - 1 give the folds of a cross-validation.
    """
    kept, held_out = split_weights(examples.row_weights, order, fraction, offset)
    return examples.with_weights(kept), examples.with_weights(held_out)


def map_folds(
    function: Callable[[TrainingSet, TrainingSet], Array], examples: TrainingSet, fold_count: int, seed: int
) -> list[Array]:
    """Apply `function` to the growing set and validation set of each fold in which neither is empty."""
    order = shuffle_by_class(examples, seed)

    def process_fold(fold: int) -> Array | None:
        growing_set, validation_set = split_holdout(examples, order, 1 / fold_count, offset=fold)
        has_examples = growing_set.class_totals.any() and validation_set.class_totals.any()
        return function(growing_set, validation_set) if has_examples else None

    cell_count = len(examples.labels) * len(examples.features)
    step_count = fold_count * cell_count if cell_count <= _MAX_THREADED_FOLD_CELLS else 0
    return [result for result in map_in_threads(process_fold, range(fold_count), step_count) if result is not None]
