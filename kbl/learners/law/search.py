"""The search for a law: best-first search over refinements, by description length.

    try a constant, a power law and the standard curves of one variable (`curves`)
    frontier = products and sums from linear regressions (`starts`)
    while work remains, and the residuals of the best law are neither zero nor noise:
        take the most promising expression from the frontier
        prune it and round its numbers; keep it as a law (`pruning`, `rounding`)
        fit its most promising refinements, and add them to the frontier (`refinement`, `fitting`)

Exponents are real numbers while an expression is fitted, so a refinement need only point in the right direction.
"""

from collections.abc import Iterable
from functools import cached_property
from heapq import nsmallest
from itertools import cycle

import numpy as np

from kbl.learners.law.curves import iter_curves
from kbl.learners.law.expressions import make_constant_term
from kbl.learners.law.features import FeatureLibrary, build_feature_library
from kbl.learners.law.fitting import Fit, Fitter
from kbl.learners.law.pareto_front import list_pareto_front
from kbl.learners.law.pruning import prune
from kbl.learners.law.refinement import Refiner, select_refinements
from kbl.learners.law.rounding import iter_simple_powers, round_exponents_to_grid, round_parameters
from kbl.learners.law.sample import Sample
from kbl.learners.law.scoring import MIN_LAW_R2, can_interpolate, count_long_numbers
from kbl.learners.law.starts import fit_product, iter_starts
from kbl.support.diagnostics import report_progress

_SEARCH_ROWS = 500
_MAX_SMALLER_LAWS = 7
_MAX_EXACT_LAWS = 4
# How many nats of residuals one nat of complexity is worth. The rates take turns, since no single one suits every law.
_EXCHANGE_RATES = (40, 20, 80, 10)
_TRIAL_EXCHANGE_RATE = 20
_TRIAL_ITERATIONS = 8
_FINALIST_ITERATIONS = 20
_FINALIST_COUNT = 5
_MAX_COMPLEXITY = 75.0
_MAX_LONG_NUMBERS = 3
_MIN_GAIN = 5.0  # in nats, of a refinement over its parent
_MIN_REFINEMENT_LENGTH = 6.0
_MAX_IDLE_STEPS = 8  # without a better law, before the residuals are tested for noise
_SIGNIFICANT_GAIN = 10.0  # in nats, beyond the length of a feature
_ROUNDING_WORK_SHARE = 0.2
_POOR_FIT_WORK_SHARE = 0.3  # if no expression fits well by then, the table is unlikely to hold a law


def find_laws(sample: Sample, max_work: float, seed: int) -> list[Fit]:
    """Return laws of several sizes. They are found on some rows of `sample`, and their numbers are fitted to all."""
    search_sample = sample.take_rows(_SEARCH_ROWS, seed)
    laws = _select_laws(LawSearch(search_sample, max_work).find_laws())
    if search_sample is sample:
        return laws
    fitter = Fitter(sample)
    fits = (fitter.converge(fitter.relax(law.expression, keep_zeros=True)) for law in laws)
    return [law for fit in fits if (law := round_parameters(fit, fitter)).is_defined]


def _select_laws(laws: list[Fit]) -> list[Fit]:
    """Return the exact laws, the best, and an even selection from the trade-off between length and error."""
    best = min(laws, key=lambda law: law.length)
    front = list_pareto_front(laws, lambda law: (law.length - law.noise.residual_length, law.noise.residual_length))
    smaller = front[: front.index(best)]
    indices = np.linspace(0, len(smaller) - 1, min(len(smaller), _MAX_SMALLER_LAWS)).round().astype(int)
    exact_laws = nsmallest(_MAX_EXACT_LAWS, (law for law in laws if law.is_exact), key=lambda law: law.length)
    return list(dict.fromkeys([*(smaller[index] for index in indices), best, *exact_laws]))


def fit_constant(fitter: Fitter) -> Fit:
    sample = fitter.sample
    mean = np.average(sample.target, weights=sample.weights)
    return fitter.relax((make_constant_term(mean, sample.variable_count),), keep_zeros=True)


class LawSearch:
    """One search on `sample`. It is deterministic, because `max_work` counts array elements and not time."""

    def __init__(self, sample: Sample, max_work: float) -> None:
        self._sample = sample
        self._max_work = max_work
        self._fitter = Fitter(sample)
        self._frontier: list[Fit] = []
        self._candidates: list[Fit] = []  # all that have been in the frontier
        self._signatures: set[tuple[object, int]] = set()
        self._idle_steps = 0
        self._best_law = round_parameters(fit_constant(self._fitter), self._fitter)
        self._laws = [self._best_law]

    def find_laws(self) -> list[Fit]:
        """Return expressions with rounded numbers, in the order of their discovery."""
        if self._best_law.is_exact or not self._sample.variable_count:
            return self._laws
        logarithmic_fit = self._fitter.relax((fit_product(self._sample),))
        power_law = self._fitter.converge(self._fitter.converge(logarithmic_fit))  # the second adapts the noise model
        self._record_law(power_law)
        if self._best_law.is_exact or not self._max_work:
            return self._laws

        self._add_curves()
        self._add_starts(power_law)
        # Least squares distorts a power law if the target changes sign.
        changes_sign = self._sample.target.min() < 0 < self._sample.target.max()
        for root in power_law, logarithmic_fit if changes_sign else fit_constant(self._fitter):
            if root.is_defined and not self._is_solved and self._fitter.work < self._max_work:
                self._expand(root)
        for rate in cycle(_EXCHANGE_RATES):
            if self._is_finished():
                break
            report_progress("searching for a law", self._fitter.work, self._max_work)
            self._expand(self._pop_best(rate))
        if not self._best_law.is_exact:
            self._round_best_candidates()
        return self._laws

    @cached_property
    def _library(self) -> FeatureLibrary:
        return build_feature_library(self._sample)

    @property
    def _is_plausible(self) -> bool:
        """Whether the best law has few long numbers. A series has many, and can fit a smooth function exactly."""
        return count_long_numbers(self._best_law.expression) <= _MAX_LONG_NUMBERS

    @property
    def _is_solved(self) -> bool:
        return self._best_law.is_exact and self._is_plausible

    def _add_curves(self) -> None:
        """Record the best standard curves. Their exponents stay fixed, since noise would move them."""
        fitter = self._fitter
        fits = [fitter.converge(fitter.free_coefficients(curve)) for curve in iter_curves(self._sample)]
        for fit in nsmallest(_FINALIST_COUNT, filter(_is_usable, fits), key=lambda fit: fit.length):
            self._record_law(fitter.converge(fit))
            self._add_to_frontier([fit])

    def _add_starts(self, power_law: Fit) -> None:
        row_scales = (power_law if power_law.is_defined else self._best_law).noise.row_scales
        for expression in iter_starts(self._sample, self._library, row_scales):
            start = self._fitter.converge(self._fitter.relax(expression, keep_zeros=True), _TRIAL_ITERATIONS)
            self._add_to_frontier([start])
            if self._is_solved:
                return

    def _pop_best(self, rate: float) -> Fit:
        fit = min(self._frontier, key=lambda fit: _rank_fit(fit, rate))
        self._frontier.remove(fit)
        return fit

    def _expand(self, fit: Fit) -> None:
        fitter = self._fitter
        self._idle_steps += 1
        parent = fitter.relax(fit.expression)
        if parent.length < self._best_law.length:
            self._record_law(prune(fitter.converge(parent), fitter))

        expressions = select_refinements(list(Refiner(parent, self._library, fitter).iter_refinements()))
        trials = [
            fitter.optimise(fitter.relax(item), parent.noise.row_scales, _TRIAL_ITERATIONS) for item in expressions
        ]
        trials = sorted((trial for trial in trials if trial.is_defined), key=_rank_fit)
        finalists = [fitter.converge(trial, _FINALIST_ITERATIONS) for trial in trials[:_FINALIST_COUNT]]
        on_grid = [
            round_exponents_to_grid(finalist, fitter) for finalist in finalists if finalist.length < parent.length
        ]
        max_length = parent.noise.residual_length - _MIN_GAIN
        children = [*finalists, *on_grid, *trials[_FINALIST_COUNT:]]
        self._add_to_frontier(child for child in children if child.noise.residual_length < max_length)

    def _add_to_frontier(self, fits: Iterable[Fit]) -> None:
        for fit in sorted(filter(_is_usable, fits), key=lambda fit: fit.complexity):
            if fit.is_exact:
                self._record_law(prune(fit, self._fitter))
            elif self._register_signature(fit):
                self._candidates.append(fit)
                if fit.complexity < _MAX_COMPLEXITY:
                    self._frontier.append(fit)

    def _register_signature(self, fit: Fit) -> bool:
        """Return whether no earlier fit had the same functions, number of terms and error."""
        structure = len(fit.model.terms), *sorted(factor.function for factor in fit.model.factors)
        length = round(fit.noise.residual_length)
        is_new = self._signatures.isdisjoint((structure, length + offset) for offset in (-1, 0, 1))
        self._signatures.add((structure, length))
        return is_new

    def _record_law(self, fit: Fit) -> None:
        law = round_parameters(fit, self._fitter)
        if not law.is_defined or can_interpolate(law.expression, len(self._sample)):
            return
        self._laws.append(law)
        if law.length < self._best_law.length - 1:
            self._idle_steps = 0
        was_solved = self._is_solved
        self._best_law = min(self._best_law, law, key=lambda fit: fit.length)
        if self._is_solved and not was_solved:  # search as long again for a simpler form
            self._max_work = min(self._max_work, 2 * self._fitter.work)

    def _is_finished(self) -> bool:
        best_law, work_share = self._best_law, self._fitter.work / self._max_work
        if self._is_solved:
            max_complexity = best_law.complexity - 2 * _MIN_REFINEMENT_LENGTH
            self._frontier = [fit for fit in self._frontier if fit.complexity < max_complexity]
        if not self._frontier or work_share > 1:
            return True
        if work_share > _POOR_FIT_WORK_SHARE and all(fit.r2 < MIN_LAW_R2 for fit in self._candidates):
            return True
        if self._idle_steps < _MAX_IDLE_STEPS or best_law.is_exact or not self._is_plausible:
            return False
        self._idle_steps = 0
        refinements = Refiner(self._fitter.relax(best_law.expression), self._library, self._fitter).iter_refinements()
        return all(item.gain - item.feature_length < _SIGNIFICANT_GAIN for item in refinements)

    def _round_best_candidates(self) -> None:
        """Round the expressions that noise leaves in contention, since only rounding shows which is shortest."""
        max_work = self._fitter.work + _ROUNDING_WORK_SHARE * self._max_work
        for candidate in nsmallest(_FINALIST_COUNT, self._candidates, key=lambda fit: _rank_fit(fit, rate=1)):
            fit = prune(self._fitter.converge(self._fitter.relax(candidate.expression)), self._fitter)
            for variant in fit, *iter_simple_powers(fit, self._fitter):
                if self._fitter.work > max_work:
                    return
                if variant.length < self._best_law.length:
                    self._record_law(variant)


def _rank_fit(fit: Fit, rate: float = _TRIAL_EXCHANGE_RATE) -> float:
    return fit.noise.residual_length / rate + fit.complexity


def _is_usable(fit: Fit) -> bool:
    """Return whether `fit` is defined, and has no factor that a power of 0 removes."""
    _, _, powers = fit.model.split_parameters(fit.parameters)
    return fit.is_defined and bool(powers.all())
