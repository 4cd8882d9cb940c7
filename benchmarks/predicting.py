"""The time to apply learned rules to a million rows, beside scikit-learn's tree on the same table.

    python benchmarks/predicting.py DATA/large

Both start from a data frame; the tree's is one-hot encoded beforehand, which is not timed.
The minimum CPU time of three runs counts.
"""

import argparse
import time
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.tree import DecisionTreeClassifier
from tables import find_tables, generate_agrawal, read_table

from kbl.estimators import AQClassifier

ROW_COUNT = 1_000_000


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    return min(timeit.repeat(function, number=1, repeat=3, timer=time.process_time))


def measure_prediction(table: pd.DataFrame) -> tuple[int, float, float]:
    """Return kbl's rule count, and the seconds that kbl and scikit-learn take to predict `ROW_COUNT` sampled rows."""
    features = table.iloc[:, :-1]
    labels = table.iloc[:, -1]
    one_hot_features = pd.get_dummies(features)
    rows = np.random.default_rng(0).integers(len(table), size=ROW_COUNT)
    kbl_model = AQClassifier().fit(features, labels)
    sklearn_model = DecisionTreeClassifier(random_state=0).fit(one_hot_features, labels)
    kbl_seconds = measure_cpu_seconds(partial(kbl_model.predict, features.iloc[rows]))
    sklearn_seconds = measure_cpu_seconds(partial(sklearn_model.predict, one_hot_features.iloc[rows]))
    return len(kbl_model.rules_.rules), kbl_seconds, sklearn_seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="a directory of tables, the class last")
    tables = {name: read_table(path) for name, path in find_tables(parser.parse_args().data).items()}
    print(f"{'data':16} {'rules':>6} {'kbl-aq':>8} {'sklearn-tree':>12}")
    for name, table in (tables | {"agrawal-50000": generate_agrawal(50_000)}).items():
        rule_count, kbl_seconds, sklearn_seconds = measure_prediction(table)
        print(f"{name:16} {rule_count:6} {kbl_seconds:8.3f} {sklearn_seconds:12.3f}", flush=True)


if __name__ == "__main__":
    main()
