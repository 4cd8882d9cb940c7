"""The false alarms and the power of `validate`, on rules that were learned from noisy examples.

    python benchmarks/validation_errors.py [DATA/large] [--trials 10]

A trial learns from a random part of a population, and validates on other rows of it, so that any alarm is false. Then
it mislabels new rows of the rule with most examples, so that its precision falls by `PRECISION_FALL`, and counts
whether that rule is reported. "naive" is the same test without the allowance for the learner's selection.
"""

import argparse
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from tables import find_tables, generate_agrawal, read_table

import kbl

LEARNERS = ("aq", "c45", "cart")
TRAINING_SIZES = (200, 2000)
NEW_SIZES = (200, 10_000)
POPULATION_SIZE = 40_000
PRECISION_FALL = 0.2
FIRST_SEED = 1000


def generate_logistic(attribute_count: int, intercept: float) -> pd.DataFrame:
    """Return normal attributes, of which four affect the odds of the class."""
    rng = np.random.default_rng(attribute_count)
    cells = rng.normal(size=(POPULATION_SIZE, attribute_count)).round(2)
    log_odds = intercept + 1.5 * cells[:, 0] + cells[:, 1] * (cells[:, 2] > 0) + 0.5 * cells[:, 3]
    labels = np.where(rng.logistic(size=POPULATION_SIZE) < log_odds, "yes", "no")
    return pd.DataFrame(cells).add_prefix("x").assign(label=labels)


def generate_nominal() -> pd.DataFrame:
    """Return attributes of 3 to 30 values, and a concept of three of them with a fifth of its labels flipped."""
    rng = np.random.default_rng(0)
    codes = rng.integers([3, 4, 4, 6, 10, 20, 30], size=(POPULATION_SIZE, 7))
    is_positive = ((codes[:, 0] == 0) & (codes[:, 1] < 2) | (codes[:, 2] == 3)) ^ (rng.random(POPULATION_SIZE) < 0.2)
    table = pd.DataFrame(np.char.add("v", codes.astype(str))).add_prefix("x")
    return table.assign(label=np.where(is_positive, "yes", "no")).astype("category")


def mislabel_rule(workbench: kbl.Workbench, rules: kbl.RuleSet, rows: pd.DataFrame) -> tuple[int, pd.DataFrame]:
    """Return the index of the rule with most examples, and `rows` with its precision lowered."""
    index, rule = max(enumerate(rules.rules_with_default), key=lambda item: sum(item[1].counts.values()))
    target = rows.columns[-1]
    labels = rows[target].astype(str).to_numpy(object, copy=True)
    is_decided = workbench.predict(rules, rows).rule_indices == index
    mislabelled = np.flatnonzero(is_decided & (labels == rule.label))[: round(PRECISION_FALL * is_decided.sum())]
    labels[mislabelled] = next(label for label in rules.target.values if label != rule.label)
    return index, rows.assign(**{target: labels})


def run_trial(population: pd.DataFrame, learner: str, training_size: int, seed: int) -> Iterator[tuple[int, dict]]:
    """Yield each number of new rows, with whether each test raised an alarm."""
    rows = population.sample(training_size * 2 + max(NEW_SIZES), random_state=seed)
    training, reference, remaining = (
        rows[:training_size],
        rows[training_size : 2 * training_size],
        rows[2 * training_size :],
    )
    workbench = kbl.load(training)
    rules = workbench.learn(learner)
    # Without counts and provenance the rules pass for hand-written ones, which get no allowance.
    bare_rules = kbl.RuleSet(
        rules.target, tuple(kbl.Rule(rule.selectors, rule.label) for rule in rules.rules), rules.default
    )
    for new_size in NEW_SIZES:
        new = remaining[:new_size]
        index, worse = mislabel_rule(workbench, rules, new)
        yield (
            new_size,
            {
                "naive alarms": not workbench.validate(bare_rules, new).passed,
                "false alarms": not workbench.validate(rules, new).passed,
                "power": workbench.validate(rules, worse).rules[index].is_worse,
                "reference alarms": not workbench.validate(rules, new, reference=reference).passed,
                "reference power": workbench.validate(rules, worse, reference=reference).rules[index].is_worse,
            },
        )


def print_rates(records: dict[str, list[dict]]) -> None:
    """Print how often each test raised an alarm in the trials of each key."""
    table = {
        key: {"trials": len(trials)} | {test: f"{fmean(trial[test] for trial in trials):.1%}" for test in trials[0]}
        for key, trials in sorted(records.items())
    }
    print(pd.DataFrame(table).T.to_string(), end="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?", help="a directory of large tables, the class last")
    parser.add_argument("--trials", type=int, default=10, help="for each population, learner and training size")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", kbl.KblWarning)
    populations = {
        "agrawal": generate_agrawal(POPULATION_SIZE),
        "logistic-6": generate_logistic(6, 0),
        "logistic-40": generate_logistic(40, 0),
        "rare-class": generate_logistic(8, -3.5),
        "nominal": generate_nominal(),
    }
    if arguments.data:
        populations |= {name: read_table(path) for name, path in find_tables(arguments.data).items()}
    by_setting, by_population = defaultdict(list), defaultdict(list)
    settings = product(range(arguments.trials), populations, LEARNERS, TRAINING_SIZES)
    for seed, (_, name, learner, training_size) in enumerate(settings, FIRST_SEED):
        for new_size, alarms in run_trial(populations[name], learner, training_size, seed):
            for key in (learner, "all"):
                by_setting[f"{key:5}{training_size:6} examples{new_size:7} new"].append(alarms)
            by_population[name].append(alarms)
    for records in (by_setting, by_population):
        print_rates(records)


if __name__ == "__main__":
    main()
