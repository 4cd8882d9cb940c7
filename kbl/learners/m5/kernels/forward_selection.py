"""Forward selection of terms by orthogonal least squares (Chen, Billings and Luo 1989).

Every candidate term is a function of one feature that changes form at a bin. So one pass over the rows gives the
inner products of a vector with all candidates, and each step finds the exact best candidate.
"""

import math

import numpy as np

from kbl.learners.m5.kernels.arrays import (
    ABOVE_BIN,
    IN_BIN,
    MAXIMUM,
    MINIMUM,
    TERMS_PER_BIN,
    TIE_MARGIN,
    BinLayout,
    Examples,
    LeastSquaresFit,
)
from kbl.model.columns import Array
from kbl.support.jit import inline_kernel, kernel

_MIN_HINGE_WEIGHT = 8  # on each side of a knot
_MIN_INDEPENDENT_FRACTION = 1e-9  # of a term's squared norm; with less, it is collinear with the selected terms
_MIN_GAIN_FRACTION = 5e-4  # of the squared error; on large tables, smaller gains are significant but useless
_PENALTY_FRACTION = 0.6  # selection is more lenient than the elimination that follows it
_NEGLIGIBLE_VARIANCE = 1e-24  # of the scaled targets: rounding error


def select_terms(examples: Examples, layout: BinLayout, penalties: Array, max_term_count: int) -> LeastSquaresFit:
    """Kernel: add the term that most reduces the squared error, while that gain exceeds its penalty.

    `penalties` are by term, in units of the residual variance. An infinite penalty excludes a term.
    """
    weights = examples.weights
    total_weight = weights.sum()
    terms = np.empty(max_term_count, np.int64)
    basis = np.empty((max_term_count + 1, len(weights)))
    coordinates = np.empty(max_term_count + 1)
    projections = np.empty((max_term_count + 1, len(penalties)))  # of every candidate on each vector of `basis`
    residuals = examples.targets.copy()

    # By candidate: its inner product with the residuals, and the squared norm of its part outside the basis.
    correlations = _project(examples, layout, residuals, False)
    norms = _project(examples, layout, np.ones(len(weights)), True)
    min_norms = _compute_min_norms(examples, layout, norms)

    term_count = 0
    basis[0] = 1.0
    while True:
        vector = basis[term_count]
        vector /= math.sqrt(_dot(vector, vector, weights))
        coordinates[term_count] = _dot(vector, residuals, weights)
        _subtract_multiple(residuals, coordinates[term_count], vector)
        squared_error = _dot(residuals, residuals, weights)
        products = _project(examples, layout, vector, False)
        for term in range(len(products)):
            projections[term_count, term] = products[term]
            correlations[term] -= coordinates[term_count] * products[term]
            norms[term] -= products[term] ** 2
        if term_count == max_term_count or squared_error <= _NEGLIGIBLE_VARIANCE * total_weight:
            break

        penalty_unit = _PENALTY_FRACTION * squared_error / max(total_weight - term_count - 1, 1.0)
        best_term = -1
        best_gain = _MIN_GAIN_FRACTION * squared_error
        for term in range(len(norms)):
            if norms[term] > min_norms[term]:
                gain = correlations[term] ** 2 / norms[term] - penalties[term] * penalty_unit
                if gain > best_gain * (1 + TIE_MARGIN):
                    best_term, best_gain = term, gain
        if best_term < 0:
            break

        terms[term_count] = best_term
        term_count += 1
        evaluate_term(examples, layout, best_term, basis[term_count])
        for index in range(term_count):
            _subtract_multiple(basis[term_count], projections[index, best_term], basis[index])

    size = term_count + 1
    term_coordinates = np.zeros((size, size))
    term_coordinates[0, 0] = math.sqrt(total_weight)
    for column in range(1, size):
        for index in range(column + 1):
            term_coordinates[index, column] = projections[index, terms[column - 1]]
    _orient_hinges(layout, terms[:term_count], term_coordinates, coordinates)
    return LeastSquaresFit(
        terms[:term_count], basis[:size], term_coordinates, coordinates[:size], residuals, squared_error
    )


@kernel
def _orient_hinges(layout: BinLayout, terms: Array, term_coordinates: Array, coordinates: Array) -> None:
    """Exchange min(x, knot) and max(x, knot) where x is a term too and then needs a smaller coefficient.

    The fit stays the same, since their sum is x + knot. But elimination may then be able to remove x.
    """
    coefficients = coordinates[: len(term_coordinates)].copy()
    for row in range(len(term_coordinates) - 1, 0, -1):
        for column in range(row + 1, len(term_coordinates)):
            coefficients[row] -= term_coordinates[row, column] * coefficients[column]
        coefficients[row] /= term_coordinates[row, row]

    for hinge in range(1, len(term_coordinates)):
        hinge_bin, form = divmod(terms[hinge - 1], TERMS_PER_BIN)
        feature = layout.features[hinge_bin]
        linear_term = TERMS_PER_BIN * (layout.starts[feature + 1] - 1) + MINIMUM
        for linear in range(1, len(term_coordinates)):
            is_pair = layout.is_numeric[feature] and linear != hinge and terms[linear - 1] == linear_term
            if is_pair and abs(coefficients[linear] + coefficients[hinge]) < abs(coefficients[linear]):
                coefficients[linear] += coefficients[hinge]
                terms[hinge - 1] = TERMS_PER_BIN * hinge_bin + (MAXIMUM if form == MINIMUM else MINIMUM)
                for row in range(len(term_coordinates)):
                    term_coordinates[row, hinge] = term_coordinates[row, linear] - term_coordinates[row, hinge]
                term_coordinates[0, hinge] += layout.knots[hinge_bin] * term_coordinates[0, 0]


def evaluate_terms(examples: Examples, layout: BinLayout, terms: Array) -> Array:
    """Kernel: return the values of `terms`, by term and example."""
    columns = np.empty((len(terms), len(examples.targets)))
    for index in range(len(terms)):
        evaluate_term(examples, layout, terms[index], columns[index])
    return columns


@inline_kernel
def evaluate_term(examples: Examples, layout: BinLayout, term: int, output: Array) -> None:
    """Store the value of `term` for each example in `output`."""
    term_bin, form = divmod(term, TERMS_PER_BIN)
    feature, knot = layout.features[term_bin], layout.knots[term_bin]
    for row in range(len(output)):
        if layout.is_numeric[feature]:
            value = examples.values[row, feature]
            output[row] = min(value, knot) if form == MINIMUM else max(value, knot)
        else:
            row_bin = examples.bins[row, feature]
            output[row] = row_bin == term_bin if form == IN_BIN else row_bin > term_bin


@kernel
def _project(examples: Examples, layout: BinLayout, vector: Array, squares_terms: bool) -> Array:
    """Return the weighted inner product of `vector` with every candidate term, or with the square of each."""
    bins, values = examples.bins, examples.values
    sums = np.zeros((len(layout.knots), 2))  # by bin: of the vector, and of the vector times the feature
    for row in range(len(vector)):
        amount = vector[row] * examples.weights[row]
        for feature in range(bins.shape[1]):
            row_bin, value = bins[row, feature], values[row, feature]
            sums[row_bin, 0] += amount
            sums[row_bin, 1] += amount * (value * value if squares_terms else value)

    products = np.empty(TERMS_PER_BIN * len(sums))
    for feature in range(bins.shape[1]):
        lower_sum = lower_moment = upper_sum = upper_moment = 0.0
        for index in range(layout.starts[feature + 1] - 1, layout.starts[feature] - 1, -1):
            # The parts of the two products that come from the bins above this one.
            offset = TERMS_PER_BIN * index
            if layout.is_numeric[feature]:
                knot = layout.knots[index] ** 2 if squares_terms else layout.knots[index]
                products[offset + MINIMUM], products[offset + MAXIMUM] = knot * upper_sum, upper_moment
            else:
                products[offset + IN_BIN], products[offset + ABOVE_BIN] = sums[index, 0], upper_sum
            upper_sum += sums[index, 0]
            upper_moment += sums[index, 1]
        if layout.is_numeric[feature]:
            for index in range(layout.starts[feature], layout.starts[feature + 1]):
                knot = layout.knots[index] ** 2 if squares_terms else layout.knots[index]
                lower_sum += sums[index, 0]
                lower_moment += sums[index, 1]
                products[TERMS_PER_BIN * index + MINIMUM] += lower_moment
                products[TERMS_PER_BIN * index + MAXIMUM] += knot * lower_sum
    return products


@kernel
def _compute_min_norms(examples: Examples, layout: BinLayout, norms: Array) -> Array:
    """Return the squared norm that each candidate must keep outside the basis. It is infinite for a bad knot."""
    bin_weights = np.zeros(len(layout.knots))
    for row in range(len(examples.weights)):
        for row_bin in examples.bins[row]:
            bin_weights[row_bin] += examples.weights[row]
    total_weight = examples.weights.sum()
    min_norms = np.empty(len(norms))
    for feature in range(len(layout.is_numeric)):
        lower_weight = 0.0
        last_bin = layout.starts[feature + 1] - 1  # its knot is the greatest value, so min(x, knot) is x itself
        for index in range(layout.starts[feature], last_bin + 1):
            lower_weight += bin_weights[index]
            is_supported = min(lower_weight, total_weight - lower_weight) >= _MIN_HINGE_WEIGHT
            is_usable = is_supported or index == last_bin or not layout.is_numeric[feature]
            for term in range(TERMS_PER_BIN * index, TERMS_PER_BIN * (index + 1)):
                min_norms[term] = _MIN_INDEPENDENT_FRACTION * norms[term] if is_usable else math.inf
    return min_norms


@inline_kernel
def _dot(first: Array, second: Array, weights: Array) -> float:
    total = 0.0
    for row in range(len(weights)):
        total += first[row] * second[row] * weights[row]
    return total


@inline_kernel
def _subtract_multiple(vector: Array, factor: float, other: Array) -> None:
    for row in range(len(vector)):
        vector[row] -= factor * other[row]
