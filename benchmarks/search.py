"""Measure how learning reduces search: EBG's macros on the lesson `routes`, and Samuel's rote learning on `nim`.

Run: python benchmarks/search.py
"""

from itertools import permutations

import kbl
from kbl.learners.rote.games import play_match
from kbl.model.terms import Struct


def measure_macro_steps():
    """Return the number of unseen route goals, and their mean inference steps without macros and with them."""
    workbench = kbl.load("routes")
    macros = workbench.learn("ebg", macros=True).clauses
    knowledge = workbench.knowledge
    towns = [answer["Town"] for answer in workbench.query("bus(Town, _)")]
    goals = [Struct("route", pair) for pair in permutations(towns, 2)]
    unseen_goals = [goal for goal in goals if goal not in knowledge.positives]

    def measure_mean_steps(clauses):
        initial_steps = knowledge.engine.step_count
        assert all(knowledge.engine.is_provable(goal, clauses) for goal in unseen_goals)
        return (knowledge.engine.step_count - initial_steps) / len(unseen_goals)

    return len(unseen_goals), measure_mean_steps(()), measure_mean_steps(macros)


def main():
    goal_count, baseline_steps, steps_with_macros = measure_macro_steps()
    print(
        f"routes, {goal_count} fresh goals: {baseline_steps:.1f} steps, {steps_with_macros:.1f} with macros, "
        f"ratio {baseline_steps / steps_with_macros:.1f}"
    )
    nim = kbl.load("nim").knowledge
    for depth in (1, 2, 3):
        win_counts = [play_match(nim, depth=depth, games=100, seed=seed).total.won for seed in range(5)]
        print(f"nim, depth {depth}: of 100 games the rote learner won {', '.join(map(str, win_counts))}")


if __name__ == "__main__":
    main()
