"""The value of information: how much the expected value rises if variables are known before the first choice.

The reference is the problem in which no sample tells anything, so the values are before any price of a sample.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from kbl.probability.decision_analysis.posterior_cache import Evidence
from kbl.probability.decision_analysis.rollback import Rollback
from kbl.probability.tables import ConditionalTable
from kbl.support.diagnostics import report_progress

MAX_INFORMATION_STATE_COUNT = 200_000  # in all the rollbacks for perfect information, which grow exponentially


@dataclass(frozen=True)
class InformationValues:
    reference: float  # the expected value without information
    perfect: float | None  # of knowing all variables that are not samples; None beyond the limit
    by_variable: dict[str, float]  # of knowing one of them
    by_sample: dict[str, float]


def compute_information_values(rollback: Rollback, samples: Collection[int]) -> InformationValues:
    uninformed = _make_uninformative(rollback, samples)
    reference = uninformed.solve()

    def compute_gain(problem: Rollback, variables: Sequence[int]) -> float:
        value = sum(
            probability * problem.solve(evidence).value for evidence, probability in _list_cases(problem, variables)
        )
        return value - reference.value if value - reference.value > rollback.tolerance else 0.0

    by_variable, by_sample = {}, {}
    for index, variable in enumerate(rollback.variables):
        report_progress("computing the value of information", index, len(rollback.variables))
        if index in samples:
            by_sample[variable.name] = compute_gain(_make_uninformative(rollback, set(samples) - {index}), [index])
        else:
            by_variable[variable.name] = compute_gain(uninformed, [index])
    others = [index for index in range(len(rollback.variables)) if index not in samples]
    case_count = math.prod(rollback.tables[index].state_count for index in others)
    is_feasible = case_count * len(reference.values) <= MAX_INFORMATION_STATE_COUNT
    return InformationValues(
        reference.value, compute_gain(uninformed, others) if is_feasible else None, by_variable, by_sample
    )


def _make_uninformative(rollback: Rollback, samples: Collection[int]) -> Rollback:
    """Return the problem in which each of `samples` keeps its distribution, but depends on nothing."""
    marginals = {sample: rollback.get_posterior(sample, frozenset()) for sample in samples}
    for sample, marginal in marginals.items():
        rollback = rollback.with_table(sample, ConditionalTable((), np.array(marginal)))
    return rollback


def _list_cases(rollback: Rollback, variables: Sequence[int]) -> list[tuple[Evidence, float]]:
    """Return each possible combination of states of `variables`, with its probability."""
    cases: list[tuple[Evidence, float]] = [(frozenset(), 1.0)]
    for variable in variables:
        cases = [
            (evidence | {(variable, code)}, probability * conditional)
            for evidence, probability in cases
            for code, conditional in enumerate(rollback.get_posterior(variable, evidence))
            if conditional > 0
        ]
    return cases
