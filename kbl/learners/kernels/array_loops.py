"""Array operations for kernels, as plain loops. numba's own take seconds to compile, and some run slower."""

from typing import Any

import numpy as np

from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, interpret_as, kernel

_INDEX_BITS = 32
_INDEX_MASK = 2**_INDEX_BITS - 1


def _copy_with_numpy(source: Array, target: Array) -> None:
    target[:] = source


@interpret_as(_copy_with_numpy)
def copy_array(source: Array, target: Array) -> None:
    for index in range(len(source)):
        target[index] = source[index]


def _fill_with_numpy(target: Array, value: float | np.uint64) -> None:
    target[:] = value


@interpret_as(_fill_with_numpy)
def fill_array(target: Array, value: float | np.uint64) -> None:
    for index in range(len(target)):
        target[index] = value


@kernel
def rank_scores(scores: Array, threshold: float, max_count: int) -> Array:
    """Return the indices of the `max_count` highest `scores` above `threshold`, highest first and earliest on a tie."""
    ranking = np.empty(max_count + 1, np.intp)
    count = 0
    for index in range(len(scores)):
        if scores[index] > threshold:
            rank = count
            while rank and scores[ranking[rank - 1]] < scores[index]:
                ranking[rank] = ranking[rank - 1]
                rank -= 1
            ranking[rank] = index
            count = min(count + 1, max_count)
    return ranking[:count]


@inline_kernel
def encode_score(score: Any, index: Any) -> Any:
    """Return an integer key, elementwise, that orders positive scores as float32, and equal ones by falling `index`.

    The key is negative unless `score` is positive or `index` is 0. Unlike an argmax, a maximum of keys vectorises.
    """
    return (np.int64(np.float32(score).view(np.int32)) << _INDEX_BITS) - index


@inline_kernel
def decode_index(key: int) -> int:
    """Return the `index` that was given to `encode_score`."""
    return -key & _INDEX_MASK
