"""Agreement of `clustering` with a hidden class, beside k-means, and its time on many rows.

    python benchmarks/clustering.py DIRECTORY [--method cobweb]  # DIRECTORY as for quality.py
    python benchmarks/clustering.py --rows 1000000

Each table gives at most 1,000 rows, and each method gets the number of classes. The printed rules are applied without
kbl. k-means gets one-hot columns scaled to 0..1, with the mean for an unknown. Times are CPU seconds.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from rule_oracle import compute_rule_set_size, predict_classes
from sklearn.cluster import KMeans
from sklearn.impute import SimpleImputer
from sklearn.metrics import adjusted_rand_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from tables import find_tables, read_table

import kbl

MAX_ROW_COUNT = 1000


def measure_table(table: pd.DataFrame, method: str) -> dict[str, float]:
    table = table.sample(min(len(table), MAX_ROW_COUNT), random_state=0)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    workbench = kbl.load(X)
    start = time.process_time()
    rules = workbench.learn("clustering", n_clusters=y.nunique(), method=method).to_dict()
    seconds = time.process_time() - start
    peer = make_pipeline(SimpleImputer(), MinMaxScaler(), KMeans(y.nunique(), n_init=10, random_state=0))
    return {
        "kbl": adjusted_rand_score(y, predict_classes(rules, X)),
        "k-means": adjusted_rand_score(y, peer.fit_predict(pd.get_dummies(X).to_numpy(float))),
        "size": compute_rule_set_size(rules, X),
        "seconds": seconds,
    }


def time_many_rows(row_count: int, method: str) -> None:
    random = np.random.default_rng(0)
    labels = random.integers(5, size=row_count)
    frame = pd.DataFrame(random.normal(size=(row_count, 10)) + 4 * random.normal(size=(5, 10))[labels]).add_prefix("x")
    frame["kind"] = pd.Categorical.from_codes(labels % 3, ["a", "b", "c"])
    start = time.process_time()
    workbench = kbl.load(frame)
    rules = workbench.learn("clustering", method=method)
    agreement = adjusted_rand_score(labels, workbench.predict().classes)
    print(f"{len(rules.target.values)} clusters of 5, index {agreement:.3f}, {time.process_time() - start:.1f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path, nargs="?")
    parser.add_argument("--method", default="kmeans")
    parser.add_argument("--rows", type=int)
    arguments = parser.parse_args()
    if arguments.rows:
        time_many_rows(arguments.rows, arguments.method)
    else:
        paths = find_tables(arguments.directory)
        results = pd.DataFrame(
            {name: measure_table(read_table(path), arguments.method) for name, path in paths.items()}
        ).T
        print(results.round(3).to_string())
        size = np.exp(np.log(results["size"].clip(lower=1)).mean())
        means = results[["kbl", "k-means"]].mean().round(3).to_dict()
        print(f"{means}, size {size:.1f}, {results.seconds.sum():.1f} s in all")
