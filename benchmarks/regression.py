"""R², size and fitting time of `m5` beside Cubist, on the same folds and in the same run.

    python benchmarks/regression.py DATA/numeric [--cart] [--no-cubist]
    python benchmarks/regression.py --rows 1000000

Cubist's Python package must be installed for the interpreter $KBL_PEERS/python/bin/python. `strict_size` also counts
each knot of a hinge and each further value of a set in a formula, which `size` leaves out.
"""

import argparse
import json
import os
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from regression_scores import FOLD_COUNT, cross_validate
from tables import find_tables

from kbl.estimators import CARTRegressor, M5Regressor, RuleRegressor
from kbl.model.formulas import Formula, Operand
from kbl.model.selectors import Among

PEER_PYTHON = Path(os.environ.get("KBL_PEERS", Path.home() / ".cache/kbl-peers")) / "python/bin/python"


def generate_friedman(row_count: int) -> pd.DataFrame:
    """Return Friedman's first function of ten uniform attributes, with noise."""
    rng = np.random.default_rng(0)
    x = rng.random((10, row_count))
    y = 10 * np.sin(np.pi * x[0] * x[1]) + 20 * (x[2] - 0.5) ** 2 + 10 * x[3] + 5 * x[4] + rng.normal(size=row_count)
    return pd.DataFrame(x.T).add_prefix("x").assign(y=y)


def count_hidden_constants(operand: Operand, is_in_sum: bool = False) -> int:
    if isinstance(operand, Among):
        return operand.size - 1
    if not isinstance(operand, Formula):
        return 0
    is_hinge = is_in_sum and operand.operator in ("min", "max")
    is_in_sum = is_in_sum or operand.operator in ("+", "-", "*")
    return is_hinge + sum(count_hidden_constants(child, is_in_sum) for child in operand.operands)


def measure_size(model: RuleRegressor) -> dict[str, int]:
    hidden_count = sum(count_hidden_constants(rule.formula) for rule in model.rules_.rules_with_default)
    return {"size": model.rules_.size, "strict_size": model.rules_.size + hidden_count}


def score_cubist(path: Path) -> dict[str, float]:
    command = [PEER_PYTHON, "-W", "ignore", Path(__file__).with_name("cubist_scores.py"), path]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def print_scores(paths: dict[str, Path], with_cart: bool, with_cubist: bool) -> None:
    rows = []
    for name, path in paths.items():
        table = pd.read_parquet(path)
        scores = {"m5": cross_validate(table, M5Regressor, measure_size)}
        if with_cart:
            scores["cart"] = cross_validate(table, CARTRegressor, measure_size)
        if with_cubist:
            scores["cubist"] = score_cubist(path)
        rows += [{"table": name, "learner": learner, **score} for learner, score in scores.items()]
    results = pd.DataFrame(rows)
    print(results.pivot(index="table", columns="learner").round(4).to_string(), end="\n\n")
    means = dict.fromkeys(["size", "strict_size"], lambda sizes: np.exp(np.log(sizes).mean()))
    print(results.groupby("learner").agg({"r2": "mean", **means, "seconds": "sum"}).round(4).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path, nargs="?", help="Parquet tables whose last column is the target")
    parser.add_argument("--rows", type=int, default=1_000_000, help="without a directory: generated training rows")
    parser.add_argument("--cart", action="store_true")
    parser.add_argument("--no-cubist", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as temp_directory:
        if not arguments.directory:
            table = generate_friedman(arguments.rows * FOLD_COUNT // (FOLD_COUNT - 1))
            table.to_parquet(Path(temp_directory, "friedman.parquet"))
        paths = find_tables(arguments.directory or Path(temp_directory))
        print_scores(paths, arguments.cart, not arguments.no_cubist)


if __name__ == "__main__":
    main()
