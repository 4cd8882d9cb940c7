"""The false alarms and the power of `validate` on numeric rules.

    python benchmarks/numeric_validation_errors.py [DATA/numeric] [--trials 5] [--first-seed 0]

A trial learns from a random part of a population, and validates on other rows of it, so that any alarm is false. Then
it multiplies the residuals of the new rows of the rule with most examples by `ERROR_GROWTH`, and counts whether that
rule is reported.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from tables import find_tables, read_table
from validation_errors import print_rates

import kbl

LEARNERS = ("m5", "cart")
TRAINING_SIZES = (200, 1000)
NEW_SIZES = (200, 4000)
POPULATION_SIZE = 20_000
ERROR_GROWTH = 1.5


def generate_populations() -> dict[str, pd.DataFrame]:
    """Return Friedman's first function with three kinds of noise, and a target that is mostly 0."""
    rng = np.random.default_rng(0)
    cells = rng.uniform(size=(POPULATION_SIZE, 10)).round(3)
    x = cells.T
    signal = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4]
    targets = {
        "normal": signal + rng.normal(size=POPULATION_SIZE),
        "student-3": signal + 2 * rng.standard_t(3, POPULATION_SIZE),
        "lognormal": signal * rng.lognormal(0, 0.5, POPULATION_SIZE),
        "mostly-zero": signal * (rng.random(POPULATION_SIZE) < 0.5 * x[3] ** 3),
    }
    return {name: pd.DataFrame(cells).add_prefix("x").assign(y=target) for name, target in targets.items()}


def run_trial(population: pd.DataFrame, learner: str, training_size: int, seed: int) -> Iterator[tuple[int, dict]]:
    """Yield each number of new rows that the population allows, with whether each test raised an alarm."""
    rows = population.sample(frac=1, random_state=seed)
    target = rows.columns[-1]
    training, remaining = rows[:training_size], rows[training_size:]
    if len(remaining) < min(NEW_SIZES):
        return
    workbench = kbl.loads(f'attribute "{target}": number')  # a column of few integers would be read as classes
    workbench.load(training, target=target)
    rules = workbench.learn(learner)
    index = int(np.argmax([rule.example_count or 0 for rule in rules.rules_with_default]))
    for new_size in (size for size in NEW_SIZES if size <= len(remaining)):
        new = remaining[:new_size]
        predictions = workbench.predict(rules, new)
        residuals = np.nan_to_num(new[target].to_numpy(float) - predictions.values)
        worse = new.assign(
            **{target: new[target] + (ERROR_GROWTH - 1) * residuals * (predictions.rule_indices == index)}
        )
        alarms = {
            "false alarms": not workbench.validate(rules, new).passed,
            "power": workbench.validate(rules, worse).rules[index].is_worse,
        }
        yield new_size, alarms


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", help="a directory of tables, the numeric target last")
    parser.add_argument("--trials", type=int, default=5, help="for each population, learner and training size")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--learners", nargs="+", default=LEARNERS)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", kbl.KblWarning)
    populations = generate_populations()
    if arguments.data:
        populations |= {name: read_table(path) for name, path in find_tables(arguments.data).items()}
    populations = {name: table.astype({table.columns[-1]: float}) for name, table in populations.items()}
    by_setting, by_population = defaultdict(list), defaultdict(list)
    settings = product(range(arguments.trials), populations, arguments.learners, TRAINING_SIZES)
    for seed, (_, name, learner, training_size) in enumerate(settings, arguments.first_seed):
        for new_size, alarms in run_trial(populations[name], learner, training_size, seed):
            for key in (f"{learner:5}{training_size:6} examples{new_size:7} new", learner, "all"):
                by_setting[key].append(alarms)
            by_population[name].append(alarms)
    for records in (by_setting, by_population):
        print_rates(records)


if __name__ == "__main__":
    main()
