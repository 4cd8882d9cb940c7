"""Small jobs that between them call every kernel. `.ci/check_precompiled.py` fails if one is missing."""

import csv
import random
import tempfile
from pathlib import Path
from typing import NamedTuple

import kbl

UNKNOWN_FRACTION = 0.05
LABEL_NOISE = 0.15


class Workload(NamedTuple):
    learner: str
    target: str = "label"
    row_count: int = 80  # enough for a tree of several levels, and interpreted in a fraction of a second


WORKLOADS = [
    Workload("aq"),
    Workload("aq:only=yes,min_recall=0.7", row_count=30),
    Workload("c45"),
    Workload("c45:only=yes,min_recall=0.7"),
    Workload("c45:validation=0.3"),
    Workload("cart"),
    Workload("id3"),
    Workload("sprint:candidates=8"),
    Workload("ae"),
    Workload("hcv"),
    Workload("gs"),
    Workload("analogy"),
    Workload("m5", target="amount", row_count=200),
    Workload("cart", target="amount", row_count=40),
    Workload("analogy", target="amount"),
]


def write_table(path: Path, row_count: int) -> None:
    """Write a CSV file of noisy examples with numbers, symbols and unknowns."""
    rng = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["x", "y", "colour", "amount", "label"])
        for _ in range(row_count):
            x, y, colour = rng.gauss(), rng.gauss(), rng.choice(["red", "green", "blue"])
            amount = abs(x) + 5 * (x > 0.5) + y * (colour == "red") + rng.gauss(sigma=0.1)
            is_positive = (x > 0 and colour != "red") != (rng.random() < LABEL_NOISE)
            masked_cells = ["" if rng.random() < UNKNOWN_FRACTION else cell for cell in (y, colour)]
            writer.writerow([x, *masked_cells, amount, "yes" if is_positive else "no"])


def run_workload(workload: Workload) -> None:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "table.csv"
        write_table(path, workload.row_count)
        kbl.load(path, target=workload.target).learn(workload.learner)
