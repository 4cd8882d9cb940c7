"""Balanced accuracy, size and processor time of `ilp` on relational tasks, with no types or modes given.

    python benchmarks/induction.py DIRECTORY [--only NAME...]

DIRECTORY has a directory for each task, with `facts/PREDICATE.csv`, `train.csv` and `test.csv`. None has a header, and
the last column of an example is `true` or `false`. Size counts heads and body literals. Time includes loading.
"""

import argparse
import csv
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

import kbl
from kbl.model.terms import Struct, parse_numeral


def read_examples(path: Path) -> list[tuple[tuple[str | float, ...], bool]]:
    with path.open(newline="") as file:
        return [(tuple(map(parse_numeral, row[:-1])), row[-1] == "true") for row in csv.reader(file)]


def score_task(directory: Path) -> dict[str, float]:
    lines = [f'facts {path.stem} from "{path.as_posix()}" no header' for path in sorted(directory.glob("facts/*.csv"))]
    for row, is_positive in read_examples(directory / "train.csv"):
        lines.append(f"{'positive' if is_positive else 'negative'} {Struct('concept', row)}.")
    start = time.process_time()
    kb = kbl.loads("\n".join(lines))
    program = kb.learn("ilp")
    seconds = time.process_time() - start

    rows, labels = zip(*read_examples(directory / "test.csv"))
    kb.tell("\n".join(f"{Struct('test_case', row)}." for row in rows))
    variables = ", ".join(f"X{index}" for index in range(len(rows[0])))
    proved = set(kb.solve(f"test_case({variables}), concept({variables})").rows)
    return {
        "balanced accuracy": 100 * balanced_accuracy_score(labels, [row in proved for row in rows]),
        "size": program.size + program.rule_count,
        "seconds": seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, metavar="DIRECTORY")
    parser.add_argument("--only", nargs="+", metavar="NAME")
    args = parser.parse_args()
    directories = [path for path in sorted(args.data.resolve().glob("*/")) if path.name in (args.only or [path.name])]
    scores = pd.DataFrame({path.name: score_task(path) for path in directories}).T
    print(scores.round(1).to_string(), end="\n\n")
    print(f"mean balanced accuracy {scores['balanced accuracy'].mean():.1f}")
    print(f"geometric mean size {np.exp(np.log(scores['size']).mean()):.1f}")
    print(f"total seconds {scores['seconds'].sum():.1f}")


if __name__ == "__main__":
    main()
