"""The functions of one term u that the search tries as new factors."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from kbl.learners.law.expressions import IDENTITY, Factor, Term


@dataclass(frozen=True)
class Shape:
    """A function of u, with the sizes of u from which to start fitting it. Its power multiplies another term."""

    name: str
    evaluate: Callable[[np.ndarray], np.ndarray]
    build_factor: Callable[[Term, Term], Factor]  # from u and the fixed constant 1
    medians: tuple[float, ...] = ()  # of the magnitude of u, each with a sign
    extremes: tuple[float, ...] = ()  # its largest magnitudes, each with a sign
    has_any_power: bool = False  # otherwise the power is 1 or -1
    trial_count: int = 1  # how many of the best sites are fitted


def _build_sum(u: Term, one: Term) -> Factor:
    return Factor(IDENTITY, (one, u), has_free_power=True)


def _build_exp_minus_one(u: Term, one: Term) -> Factor:
    sign = math.copysign(1, u.coefficient)
    return Factor(IDENTITY, (one * Factor("exp", (u,)) * sign, one * -sign))


def _build_exp_plus_one(u: Term, one: Term) -> Factor:
    return Factor(IDENTITY, (replace(one, is_fixed=False) * Factor("exp", (u,)), one))


_EXPONENTS = (0.5, 1, 2, 4, -0.5, -1, -2)
_SUM = Shape("1 + u", lambda u: 1 + u, _build_sum, medians=(0.2, 1, 5), has_any_power=True, trial_count=2)
_EXPONENTIAL = Shape("exp(u)", np.exp, lambda u, one: Factor("exp", (u,)), extremes=(1,), has_any_power=True)

# Where u is a monomial.
MONOMIAL_SHAPES = (
    _SUM,
    replace(_SUM, name="1 - u", medians=(), extremes=(-0.5, -0.9, -0.99)),
    _EXPONENTIAL,
    Shape("|exp(u) - 1|", lambda u: np.abs(np.expm1(u)), _build_exp_minus_one, medians=(0.1, 0.25, *_EXPONENTS)),
    Shape("exp(u) + 1", lambda u: np.exp(u) + 1, _build_exp_plus_one, medians=_EXPONENTS),
    Shape("log(1 + u)", np.log1p, lambda u, one: Factor("log", (one, u)), medians=(1, 5)),
    Shape("tanh(u)", np.tanh, lambda u, one: Factor("tanh", (u,)), medians=(0.5, 1, 2)),
    Shape("asin(u)", np.arcsin, lambda u, one: Factor("asin", (u,)), extremes=(0.6, 0.95)),
)
# Where u is any other feature, which may change sign.
FUNCTION_SHAPES = (
    replace(_SUM, name="1 + f", extremes=(-0.9, -0.5, 0.5, 0.9)),
    replace(_EXPONENTIAL, name="exp(f)"),
)
