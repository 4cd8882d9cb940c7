"""The hash behind sampling that does not depend on the order of the rows."""

import numpy as np

from kbl.model.columns import Array


def hash_words(words: Array) -> Array:
    """Return a bijective hash of each uint64 in `words`. The constants and shifts are those of SplitMix64."""
    words = words + np.uint64(0x9E3779B97F4A7C15)
    words = (words ^ (words >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    words = (words ^ (words >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return words ^ (words >> np.uint64(31))
