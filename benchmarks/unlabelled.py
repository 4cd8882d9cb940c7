"""Accuracy of `bayes` with few labels, with and without EM on the unlabelled rows.

    python benchmarks/unlabelled.py DIRECTORY [TABLE...]  # DIRECTORY as for quality.py

Half of each table is the test set. Of the other half, `LABELS_PER_CLASS` rows of each class keep their labels.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from tables import find_tables, read_table

from kbl.estimators import BayesClassifier

LABELS_PER_CLASS = 10
REPETITION_COUNT = 10


def measure_accuracies(table: pd.DataFrame, seed: int) -> dict[str, float]:
    train, test = train_test_split(table, test_size=0.5, random_state=seed)
    labels = train.iloc[:, -1]
    few_labels = labels.where(labels.groupby(labels, observed=True).cumcount() < LABELS_PER_CLASS)
    settings = {"few labels": (few_labels, False), "with EM": (few_labels, True), "all labels": (labels, False)}
    return {
        name: BayesClassifier(unlabelled=unlabelled)
        .fit(train.iloc[:, :-1], y)
        .score(test.iloc[:, :-1], test.iloc[:, -1])
        for name, (y, unlabelled) in settings.items()
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    paths = find_tables(arguments.directory)
    means = {
        name: pd.DataFrame(measure_accuracies(read_table(paths[name]), seed) for seed in range(REPETITION_COUNT)).mean()
        for name in arguments.tables or paths
    }
    print(np.round(100 * pd.DataFrame(means).T, 1).to_string())
