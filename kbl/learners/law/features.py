"""The library of small expressions from which the search takes new terms."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, combinations, combinations_with_replacement, islice, permutations, product

import numpy as np

from kbl.learners.law.constants import SIMPLE_FREQUENCIES
from kbl.learners.law.differentiation import evaluate_expression
from kbl.learners.law.expressions import (
    FUNCTIONS,
    IDENTITY,
    PERIODIC_FUNCTIONS,
    Factor,
    Sum,
    Term,
    make_constant_term,
    make_monomial,
)
from kbl.learners.law.sample import Sample
from kbl.learners.law.scoring import compute_expression_length

_MAX_MONOMIALS = 700
_MAX_DEGREE = 6
_MAX_PRODUCTS = 5000
_MAX_ANGLES = 80
_MAX_ANGLE_DEGREE = 3
_MAX_PHASES = 45  # as many as five variables have
_MAX_EXPONENTIAL_ARGUMENT = 30
_SQUARED_FREQUENCIES = (1.0, 0.5)  # the waves of these are also offered as squares
_MIN_PERIODS = 0.05  # over the range of an angle; a slower wave is a polynomial in effect
_MAX_PERIODS = 12
_PERIOD_GRID = np.arange(0.75, _MAX_PERIODS, 0.25)  # of the waves of one variable, whatever its unit
_MIN_ROWS_PER_PERIOD = 8


@dataclass(frozen=True, eq=False)
class FeatureLibrary:
    """Terms, with their values on a sample. Each array has one entry for each term."""

    terms: list[Term]
    values: np.ndarray  # features × rows, divided by `scales` to a magnitude near 1
    scales: np.ndarray
    lengths: np.ndarray

    @cached_property
    def squares(self) -> np.ndarray:
        return self.values**2

    @cached_property
    def is_monomial(self) -> np.ndarray:
        return np.array([not term.factors for term in self.terms])

    @cached_property
    def positive_factors(self) -> tuple[np.ndarray, np.ndarray]:
        """The indices of the terms that are just one factor and positive in every row, and their logarithms."""
        is_factor = [len(term.factors) == 1 and not any(term.exponents) for term in self.terms]
        (indices,) = np.nonzero(is_factor & (self.values > 0).all(axis=1))
        return indices, np.log(self.values[indices] * self.scales[indices, None])

    @cached_property
    def is_affine(self) -> np.ndarray:
        """Whether each term is a constant or a variable."""
        exponents = np.array([term.exponents for term in self.terms])
        return self.is_monomial & (exponents >= 0).all(axis=1) & (exponents.sum(axis=1) <= 1)

    @cached_property
    def is_factor_base(self) -> np.ndarray:
        """Whether each term is just one factor, to the power 1."""
        return np.array(
            [[factor.power for factor in term.factors] == [1] and not any(term.exponents) for term in self.terms]
        )


def build_feature_library(sample: Sample) -> FeatureLibrary:
    """Return monomials of low degree, differences of two variables, and elementary functions of simple arguments."""
    exponents = np.array(list(islice(_iter_exponents(sample), _MAX_MONOMIALS)))
    monomials = list(map(make_monomial, exponents))
    terms, rows = list(monomials), list(sample.compute_monomials(exponents))
    one = make_constant_term(1, sample.variable_count)
    for term, row in chain(
        ((one * factor, row) for factor, row in _iter_factors(sample, monomials)), _iter_log_products(sample)
    ):
        terms.append(term)
        rows.append(row)
    values = np.array(rows)
    scales = np.sqrt(np.mean(values**2, axis=1))
    (usable,) = np.nonzero(np.isfinite(scales) & (scales > 0))
    terms = [terms[index] for index in usable]
    values = values[usable] / scales[usable, None]
    lengths = np.array([compute_expression_length((term,)) for term in terms])
    return FeatureLibrary(terms, values, scales[usable], lengths)


def build_product_library(library: FeatureLibrary) -> FeatureLibrary:
    """Return the monomials of `library`, and the first of them times each plain sine, cosine and logarithm."""
    functions = [
        int(index) for index in np.flatnonzero(library.is_factor_base) if _is_plain(library.terms[index].factors[0])
    ]
    monomials = np.flatnonzero(library.is_monomial).tolist()
    pairs = [(index, 0) for index in monomials]  # the first feature is the constant 1
    pairs += islice(product(monomials, functions), _MAX_PRODUCTS)
    left, right = np.array(pairs).T
    values = library.values[left] * library.values[right]
    terms = [library.terms[first] * library.terms[second] for first, second in pairs]
    lengths = library.lengths[left] + library.lengths[right] - library.lengths[0]
    return FeatureLibrary(terms, values, library.scales[left] * library.scales[right], lengths)


def _is_plain(factor: Factor) -> bool:
    """Return whether `factor` is the sine or cosine of one variable, or the logarithm of a ratio."""
    term, *others = factor.argument
    exponents = sorted(filter(None, term.exponents))
    if factor.function in PERIODIC_FUNCTIONS:
        return not others and term.coefficient == 1 and exponents == [1]
    return factor.function == "log" and exponents == [-1, 1]


def iter_exponent_vectors(variable_count: int, degree: int) -> Iterator[np.ndarray]:
    """Yield the vectors of non-negative integers that sum to `degree`."""
    for variables in combinations_with_replacement(range(variable_count), degree):
        yield np.bincount(np.array(variables, int), minlength=variable_count).astype(float)


def _iter_exponents(sample: Sample) -> Iterator[np.ndarray]:
    """Yield the exponents of monomials that are defined in every row, by ascending total degree."""
    has_zero = (sample.columns == 0).any(axis=1)
    for degree in range(_MAX_DEGREE + 1):
        for magnitudes in iter_exponent_vectors(sample.variable_count, degree):
            if (magnitudes[sample.is_indicator] <= 1).all():
                choices = (
                    (value,) if zero or not value else (value, -value) for value, zero in zip(magnitudes, has_zero)
                )
                yield from map(np.array, product(*choices))


def _iter_factors(sample: Sample, monomials: list[Term]) -> Iterator[tuple[Factor, np.ndarray]]:
    """Yield factors with their values."""
    numeric_variables = np.flatnonzero(~sample.is_indicator)
    variables = [make_monomial(np.eye(sample.variable_count)[index]) for index in numeric_variables]
    differences = [(left, right * -1) for left, right in combinations(variables, 2)]
    for difference in differences:
        values = evaluate_expression(difference, sample)
        for power in 1.0, 2.0:
            yield (
                Factor(IDENTITY, tuple(replace(term, is_fixed=True) for term in difference), power, True),
                values**power,
            )

    # Of a monomial and its inverse, a logarithm needs only one.
    products = [(term,) for term in monomials if _is_numeric_product(term, sample)]
    for argument in products:
        if sum(map(abs, argument[0].exponents)) <= 2 and argument[0].exponents > (0,) * sample.variable_count:
            yield Factor("log", argument), np.log(evaluate_expression(argument, sample))

    for angle in sorted([*products, *differences], key=_rank_angle)[:_MAX_ANGLES]:
        values = evaluate_expression(angle, sample)
        yield from _iter_waves(angle, values, SIMPLE_FREQUENCIES, has_unit=len(angle) == 1 and angle[0] in variables)
        if len(angle) == 1 and np.abs(values).max() < _MAX_EXPONENTIAL_ARGUMENT:
            yield Factor("exp", angle), np.exp(values)
            yield Factor("exp", (angle[0] * -1,)), np.exp(-values)

    # Differences of two products, such as the phase of a travelling wave.
    pairs = [left * right for left, right in combinations(variables, 2)]
    if math.comb(len(pairs), 2) <= _MAX_PHASES:
        for left, right in combinations(pairs, 2):
            phase = left, right * -1
            yield from _iter_waves(phase, evaluate_expression(phase, sample), _SQUARED_FREQUENCIES, has_unit=False)


def _iter_waves(
    angle: Sum, values: np.ndarray, frequencies: Iterable[float], has_unit: bool
) -> Iterator[tuple[Factor, np.ndarray]]:
    """Yield sines and cosines of multiples of `angle`. If it `has_unit`, its frequency may be any number."""
    max_periods = min(_MAX_PERIODS, len(values) / _MIN_ROWS_PER_PERIOD)
    unit_frequency = 2 * math.pi / np.ptp(values)  # of one period over the range
    frequencies = [value for value in frequencies if _MIN_PERIODS < value / unit_frequency <= max_periods]
    if has_unit:
        frequencies += (_PERIOD_GRID[max_periods >= _PERIOD_GRID] * unit_frequency).tolist()
    for frequency, function in product(frequencies, PERIODIC_FUNCTIONS):
        argument = tuple(term * frequency for term in angle)
        wave = FUNCTIONS[function].evaluate(frequency * values)
        yield Factor(function, argument), wave
        if frequency in _SQUARED_FREQUENCIES:
            yield Factor(function, argument, 2.0), wave**2


def _iter_log_products(sample: Sample) -> Iterator[tuple[Term, np.ndarray]]:
    """Yield each `x * log(z)` with its values. Its exponential is `z ** x`."""
    variables = list(map(make_monomial, np.eye(sample.variable_count)))
    for base, power in permutations(np.flatnonzero(sample.is_positive), 2):
        yield variables[power] * Factor("log", (variables[base],)), sample.columns[power] * sample.logarithms[base]


def _is_numeric_product(term: Term, sample: Sample) -> bool:
    """Return whether `term` is a product or quotient of a few distinct variables, none an indicator."""
    magnitudes = np.abs(term.exponents)
    return (
        magnitudes.max(initial=0) == 1
        and magnitudes.sum() <= _MAX_ANGLE_DEGREE
        and not magnitudes[sample.is_indicator].any()
    )


def _rank_angle(angle: Sum) -> float:
    """Return a sort key that prefers few variables, and few of them in a denominator."""
    exponents = np.array([term.exponents for term in angle])
    return np.count_nonzero(exponents) + np.count_nonzero(exponents < 0) ** 2 / 2
