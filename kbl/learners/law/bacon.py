"""BACON.1 (Langley 1978): find a product of powers that is constant, by following trends in the data.

For each pair of terms, the newest first:

1. If a term is constant, that is a law.
2. If two terms are linearly related, that is a law.
3. If two terms rise together, define their ratio.
4. If one falls as the other rises, define their product.

A term is a vector of exponents, of the variables and then of the target, so that no term is defined twice.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kbl.learners.law.expressions import IDENTITY, Factor, Sum, make_monomial
from kbl.learners.law.fitting import Fit, Fitter
from kbl.learners.law.rounding import round_parameters
from kbl.learners.law.sample import Sample
from kbl.model.traces import Step, StepRow, StepTable
from kbl.support.ranks import compute_relative_ranks

_MAX_DEFINITIONS = 40
_MIN_TREND = 0.5  # a rank correlation; it is below 1 because other variables are not held constant
_MIN_LINEAR_ROWS = 4
_TABLE_ROWS = 8
_TABLE_TERMS = 5  # the newest


class _Term(NamedTuple):
    exponents: np.ndarray
    values: np.ndarray
    text: str

    @property
    def has_target(self) -> bool:
        return bool(self.exponents[-1])


class Bacon:
    """One run on `sample`. `names` are those of the variables and then of the target."""

    def __init__(self, sample: Sample, names: Sequence[str], tolerance: float) -> None:
        self._sample = sample
        self._names = names
        self._tolerance = tolerance
        self._columns = np.vstack([sample.columns, sample.target])
        self._terms = [self._make_term(exponents) for exponents in np.eye(len(names), dtype=int)]
        self.steps: list[Step] = []

    def find_law(self) -> Fit | None:
        law = None
        for _ in range(_MAX_DEFINITIONS):
            newest = self._terms[-1]
            law = self._test_constant(newest) or self._test_linear(newest)
            if law or not self._define_term():
                break
        if not law:
            self.steps.append(Step("failure", f"no term is constant or linear in another within {self._tolerance:.2%}"))
        self.steps.append(self._tabulate_terms())
        return law

    def _test_constant(self, term: _Term) -> Fit | None:
        mean = np.average(term.values, weights=self._sample.weights)
        deviation = np.abs(term.values - mean).max()
        if not deviation <= self._tolerance * abs(mean):
            return None
        text = f"{term.text} is constant: {mean:#.4g} ± {deviation:.1g}"
        right_side = (make_monomial(np.zeros(self._sample.variable_count), mean),)
        return self._solve(term, right_side, Step("constant", text, {"term": term.text, "value": float(mean)}))

    def _test_linear(self, term: _Term) -> Fit | None:
        for other in self._terms if len(self._sample) >= _MIN_LINEAR_ROWS else ():
            if other.has_target:
                continue
            design = np.column_stack([other.values, np.ones(len(self._sample))])
            slope, intercept = solution = np.linalg.lstsq(design, term.values)[0]
            scales = np.maximum(np.abs(term.values), abs(intercept))
            errors = np.abs(design @ solution - term.values)
            if (errors <= self._tolerance * np.minimum(scales, np.ptp(term.values))).all():
                text = f"{term.text} is linear in {other.text}: slope {slope:.4g}, intercept {intercept:.4g}"
                right_side = (
                    make_monomial(other.exponents[:-1], slope),
                    make_monomial(0 * other.exponents[:-1], intercept),
                )
                if abs(intercept) > self._tolerance * np.abs(term.values).min():  # otherwise the ratio is constant
                    return self._solve(term, right_side, Step("linear", text, {"term": term.text, "other": other.text}))
        return None

    def _solve(self, term: _Term, right_side: Sum, step: Step) -> Fit | None:
        """Return the target that makes `term` equal `right_side`, if that is a real number in every row."""
        power = 1 / term.exponents[-1]
        monomial = make_monomial(-power * term.exponents[:-1])
        if len(right_side) == 1:
            expression: Sum = (
                monomial * np.copysign(np.abs(right_side[0].coefficient) ** power, self._sample.target[0]),
            )
        else:
            expression = (replace(monomial, is_fixed=True) * Factor(IDENTITY, right_side, power),)
        fitter = Fitter(self._sample)
        law = round_parameters(fitter.converge(fitter.free_coefficients(expression)), fitter)
        if not law.is_defined:
            return None
        self.steps.append(step)
        return law

    def _define_term(self) -> bool:
        """Define the first new ratio or product that a trend suggests. Return whether there was one."""
        for newer, older in self._iter_pairs():
            trend = np.corrcoef(compute_relative_ranks(newer.values), compute_relative_ranks(older.values))[0, 1]
            if not abs(trend) >= _MIN_TREND:
                continue
            term = self._make_term(
                older.exponents - newer.exponents if trend > 0 else older.exponents + newer.exponents
            )
            if term.has_target and np.isfinite(term.values).all() and not self._is_defined(term):
                relation, kind = ("rises", "ratio") if trend > 0 else ("falls", "product")
                text = f"{newer.text} {relation} as {older.text} rises: define their {kind}, {term.text}"
                self.steps.append(Step(kind, text, {"term": term.text}))
                self._terms.append(term)
                return True
        return False

    def _iter_pairs(self) -> Iterator[tuple[_Term, _Term]]:
        for index in reversed(range(len(self._terms))):
            for older in reversed(self._terms[:index]):
                if np.ptp(older.values) and np.ptp(self._terms[index].values):
                    yield self._terms[index], older

    def _is_defined(self, term: _Term) -> bool:
        """Return whether an existing term is a power of `term`."""
        return any(np.linalg.matrix_rank([term.exponents, other.exponents]) < 2 for other in self._terms)

    def _make_term(self, exponents: np.ndarray) -> _Term:
        def format_powers(powers: np.ndarray) -> list[str]:
            return [
                name if power == 1 else f"{name} ** {power}" for name, power in zip(self._names, powers) if power > 0
            ]

        text = " / ".join([" * ".join(format_powers(exponents)) or "1", *format_powers(-exponents)])
        return _Term(exponents, np.prod(self._columns ** exponents[:, None], axis=0), text)

    def _tabulate_terms(self) -> Step:
        def make_row(row: int) -> StepRow:
            return StepRow(tuple(f"{term.values[row]:.4g}" for term in terms))

        terms = self._terms[-_TABLE_TERMS:]
        table = StepTable.from_items([term.text for term in terms], range(len(self._sample)), make_row, _TABLE_ROWS)
        return Step("terms", "the values of the terms", table=table)
