"""The time that `analogy` takes to predict, beside scikit-learn's brute-force neighbours.

    python benchmarks/neighbours.py DIRECTORY [TABLE...]  # DIRECTORY as for quality.py

Both learn from four fifths of at most 50,000 rows, and predict the rest. scikit-learn gets scaled one-hot columns that
are ready made, and kbl gets the frame. Each time is the best of three, in wall seconds.
"""

import argparse
import timeit
from pathlib import Path

import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from tables import find_tables, read_table

from kbl.estimators import AnalogyClassifier

MAX_ROW_COUNT = 50_000


def measure_table(table: pd.DataFrame) -> dict[str, float]:
    table = table.sample(min(len(table), MAX_ROW_COUNT), random_state=0)
    X, y = table.iloc[:, :-1], table.iloc[:, -1]
    matrix = make_pipeline(SimpleImputer(), MinMaxScaler()).fit_transform(pd.get_dummies(X).to_numpy(float))
    X_train, X_test, matrix_train, matrix_test, y_train, y_test = train_test_split(
        X, matrix, y, test_size=0.2, random_state=0
    )
    model = AnalogyClassifier().fit(X_train, y_train)
    peer = KNeighborsClassifier(algorithm="brute").fit(matrix_train, y_train)
    return {
        "rows": len(table),
        "kbl seconds": min(timeit.repeat(lambda: model.predict(X_test), number=1, repeat=3)),
        "peer seconds": min(timeit.repeat(lambda: peer.predict(matrix_test), number=1, repeat=3)),
        "kbl accuracy": model.score(X_test, y_test),
        "peer accuracy": peer.score(matrix_test, y_test),
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("tables", nargs="*")
    arguments = parser.parse_args()
    paths = find_tables(arguments.directory)
    results = {name: measure_table(read_table(paths[name])) for name in arguments.tables or paths}
    print(pd.DataFrame(results).T.round(4).to_string())
