"""The range of each probability over which the policy stays optimal. The rest of its row changes in proportion.

The value of a fixed policy is linear in that probability, so the range ends where another policy's line crosses.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from kbl.probability.decision_analysis.rollback import Rollback, Solution
from kbl.probability.tables import ConditionalTable
from kbl.support.diagnostics import report_progress

_MARGIN = 1e-9  # from 0 and 1, at which some situations become impossible and have no policy


@dataclass(frozen=True)
class ProbabilityRange:
    variable: str
    state: str
    given: dict[str, str]  # the state of each parent
    probability: float
    low: float
    high: float


def iter_probability_ranges(rollback: Rollback, solution: Solution) -> Iterator[ProbabilityRange]:
    """Yield the range of each entry of each table. Of a row with two entries, only the first is yielded."""
    for index, (variable, table) in enumerate(zip(rollback.variables, rollback.tables)):
        report_progress("varying the probabilities", index, len(rollback.tables))
        parents = [rollback.variables[parent] for parent in table.parents]
        entry_count = table.state_count if table.state_count > 2 else table.state_count - 1
        for entry in np.ndindex(*table.entries.shape[:-1], entry_count):
            given = {parent.name: parent.states[code] for parent, code in zip(parents, entry)}
            low, high = (_find_limit(rollback, solution, index, entry, end) for end in (0, 1))
            probability = float(table.probabilities[entry])
            yield ProbabilityRange(variable.name, variable.states[entry[-1]], given, probability, low, high)


def _find_limit(rollback: Rollback, solution: Solution, variable: int, entry: tuple[int, ...], end: float) -> float:
    """Return the probability nearest to `end` at which the policy of `solution` is still optimal."""
    table = rollback.tables[variable]

    def vary(probability: float) -> Rollback:
        return rollback.with_table(variable, _set_entry(table, entry, probability))

    start, limit = (float(np.clip(value, _MARGIN, 1 - _MARGIN)) for value in (table.probabilities[entry], end))
    at_start = rollback
    if table.probabilities[entry[:-1]].min() < _MARGIN:  # some impossible situations need a choice too
        at_start = vary(start)
        solution = at_start.solve(policy=solution.policy)
    policy, start_value = solution.policy, solution.value
    is_crossed = False
    while True:
        at_limit = vary(limit)
        rival = at_limit.solve()
        lead_at_limit = 0 if rival.policy == policy else rival.value - at_limit.solve(policy=policy).value
        if lead_at_limit <= rollback.tolerance:
            return limit if is_crossed else end
        deficit_at_start = start_value - at_start.solve(policy=rival.policy).value
        if deficit_at_start <= rollback.tolerance:
            return float(table.probabilities[entry])
        limit = start + (limit - start) * deficit_at_start / (deficit_at_start + lead_at_limit)
        is_crossed = True


def _set_entry(table: ConditionalTable, entry: tuple[int, ...], probability: float) -> ConditionalTable:
    entries = table.probabilities.copy()
    row = entries[entry[:-1]]
    row[entry[-1]] = 0
    if not row.any():  # the other states were impossible, so they have no proportions
        row[np.arange(len(row)) != entry[-1]] = 1
    row *= (1 - probability) / row.sum()
    row[entry[-1]] = probability
    return ConditionalTable(table.parents, entries)
