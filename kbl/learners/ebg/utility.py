"""Utility analysis of learned clauses as macros (Minton, 1990), in inference steps.

A macro saves the theory's search when it matches, and costs its own match on every goal that reaches it.
Minton estimates the saving from one example; here both are measured on all the given goals.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kbl.logic.engine.solver import Engine
from kbl.model.terms import Clause, Struct
from kbl.support.diagnostics import report_progress
from kbl.support.text_layout import format_count


class _MacroAttempt(NamedTuple):
    is_proved: bool
    step_count: int


@dataclass(frozen=True)
class _GoalCosts:
    """The measured cost of one goal by the theory and by each macro."""

    theory_step_count: int
    attempts: dict[Clause, _MacroAttempt]

    def count_steps(self, macros: Sequence[Clause]) -> int:
        """Return the steps needed to try `macros` in order, and then the theory if none proves the goal."""
        total = 0
        for macro in macros:
            is_proved, step_count = self.attempts[macro]
            total += step_count
            if is_proved:
                return total
        return total + self.theory_step_count


@dataclass(frozen=True)
class MacroSelection:
    """The utility of each clause: the mean steps per goal without it, minus the mean with it."""

    kept: dict[Clause, float]  # in the order in which to try them
    rejected: dict[Clause, float]
    goal_count: int
    mean_steps_without_macros: float
    mean_steps_with_macros: float

    def format_lines(self) -> list[str]:
        return [
            f"steps for a goal, over {format_count(self.goal_count, 'goal')}: "
            f"{self.mean_steps_without_macros:,.1f} by the theory, {self.mean_steps_with_macros:,.1f} with the macros",
            *(f"clause {number} has utility {utility:+,.1f}" for number, utility in enumerate(self.kept.values(), 1)),
            *(f"rejected, with utility {utility:+,.1f}: {clause}" for clause, utility in self.rejected.items()),
        ]


def select_macros(engine: Engine, clauses: Sequence[Clause], goals: Sequence[Struct]) -> MacroSelection:
    """Order the clauses by goals proved per step, then remove the least useful until every utility is positive."""
    goal_costs = [_measure_goal(engine, clauses, goal) for goal in goals]

    def compute_mean_steps(macros: Sequence[Clause]) -> float:
        return sum(costs.count_steps(macros) for costs in goal_costs) / len(goal_costs)

    def compute_proofs_per_step(clause: Clause) -> float:
        attempts = [costs.attempts[clause] for costs in goal_costs]
        proved_count = sum(attempt.is_proved for attempt in attempts)
        return proved_count / max(sum(attempt.step_count for attempt in attempts), 1)

    macros = sorted(clauses, key=compute_proofs_per_step, reverse=True)
    rejected: dict[Clause, float] = {}
    while True:
        mean_steps = compute_mean_steps(macros)
        utilities = {
            macro: compute_mean_steps([other for other in macros if other is not macro]) - mean_steps
            for macro in macros
        }
        worst = min(reversed(macros), key=utilities.__getitem__, default=None)  # the last of equals
        if worst is None or utilities[worst] > 0:
            return MacroSelection(
                kept=utilities,
                rejected=rejected,
                goal_count=len(goals),
                mean_steps_without_macros=compute_mean_steps(()),
                mean_steps_with_macros=mean_steps,
            )
        rejected[worst] = utilities[worst]
        macros.remove(worst)


def _measure_goal(engine: Engine, clauses: Sequence[Clause], goal: Struct) -> _GoalCosts:
    report_progress(f"measuring the clauses on {goal}")
    initial_steps = engine.step_count
    engine.is_provable(goal)
    theory_step_count = engine.step_count - initial_steps
    attempts = {}
    for clause in clauses:
        initial_steps = engine.step_count
        is_proved = engine.is_proved_by_clause(goal, clause)
        attempts[clause] = _MacroAttempt(is_proved, engine.step_count - initial_steps)
    return _GoalCosts(theory_step_count, attempts)
