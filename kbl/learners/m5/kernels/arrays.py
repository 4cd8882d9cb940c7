"""The data structures of the `m5` kernels: arrays grouped in named tuples, which numba can read."""

from typing import NamedTuple

from kbl.model.columns import Array

TIE_MARGIN = 1e-7  # scores whose relative difference is smaller are equal, and the first one wins

# Each bin offers two candidate terms. The index of a term is `TERMS_PER_BIN * bin + form`.
TERMS_PER_BIN = 2
MINIMUM, MAXIMUM = range(TERMS_PER_BIN)  # of a numeric feature: min(x, knot) and max(x, knot)
IN_BIN, ABOVE_BIN = range(TERMS_PER_BIN)  # of a symbolic feature: 1 in this bin, and 1 in all later bins


class BinLayout(NamedTuple):
    """The bins of all features, numbered consecutively."""

    starts: Array  # the first bin of each feature, followed by the number of bins
    features: Array  # by bin
    knots: Array  # by bin: its upper bound, scaled like `Examples.values`; 0 for a symbolic feature
    is_numeric: Array  # by feature
    is_nominal: Array  # by feature: whether a split may reorder its bins


class Examples(NamedTuple):
    """Encoded examples. Numbers are centred and scaled, so that no tolerance depends on their units."""

    bins: Array  # uint32, by row and feature
    values: Array  # by row and feature; for a symbolic feature, the rank of the bin
    targets: Array
    weights: Array

    def take(self, rows: Array) -> Examples:
        return Examples(
            self.bins.take(rows, axis=0), self.values.take(rows, axis=0), self.targets[rows], self.weights[rows]
        )


class LeastSquaresFit(NamedTuple):
    """A weighted least-squares fit, in an orthonormal basis of the constant 1 and the columns of `terms`."""

    terms: Array
    basis: Array  # by vector and row; the first vector is constant
    term_coordinates: Array  # by vector, for the constant and then each term
    coordinates: Array  # of the targets in `basis`
    residuals: Array
    squared_error: float
