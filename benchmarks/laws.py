"""How many known formulas `law` recovers from 500 rows, and its CPU time.

    python benchmarks/laws.py [FILE] [--noise 0.01] [--seed 0] [--only NAME...]

FILE is a CSV file with the columns name, formula and ranges, and by default `physics_laws.csv` beside this script.
A formula is recovered if it holds on doubled ranges: within 1e-6, or within 0.5% if the target has noise. The noise is
Gaussian, in proportion to the root mean square of the target.
"""

import argparse
import csv
import re
import time
from pathlib import Path

import numpy as np
import pandas as pd

import kbl
from kbl.estimators import SymbolicRegressor
from kbl.model.columns import Column

TRAINING_ROWS = 500
TEST_ROWS = 1000


def draw_rows(
    law: dict[str, str], row_count: int, width: float, random: np.random.Generator
) -> tuple[pd.DataFrame, np.ndarray]:
    """Return uniform rows in which the formula is defined, on ranges `width` times as wide, and its values."""
    names, *bounds = zip(*re.findall(r"(\w+)=(\S+?)\.\.(\S+)", law["ranges"]))
    low, high = np.array(bounds, float)
    rows = pd.DataFrame(random.uniform(low, low + width * (high - low), (row_count, len(names))), columns=names)
    declarations = f"attribute {', '.join(names)}: number\nattribute result = {law['formula']}"
    attribute = kbl.loads(declarations).knowledge.attributes["result"]
    values = attribute.formula.evaluate(lambda operand: Column(operand, rows[operand.name].to_numpy()))
    return rows[np.isfinite(values)], values[np.isfinite(values)]


def run_law(law: dict[str, str], noise: float, seed: int) -> tuple[bool, float]:
    random = np.random.default_rng(seed)
    rows, values = draw_rows(law, TRAINING_ROWS, 1, random)
    wide_rows, expected = draw_rows(law, TEST_ROWS, 2, random)
    values = values + noise * np.sqrt(np.mean(values**2)) * random.normal(size=len(values))
    start = time.process_time()
    model = SymbolicRegressor().fit(rows, values)
    seconds = time.process_time() - start
    error = np.linalg.norm(model.predict(wide_rows) - expected) / np.linalg.norm(expected)
    is_recovered = bool(error < (0.005 if noise else 1e-6))
    outcome = "recovered" if is_recovered else "missed"
    print(f"{law['name']:22} {outcome:9} {seconds:5.2f} s  {model.rules_.default.formula}", flush=True)
    return is_recovered, seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("file", nargs="?", type=Path, default=Path(__file__).with_name("physics_laws.csv"))
    parser.add_argument("--noise", type=float, default=0)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+")
    args = parser.parse_args()
    with args.file.open(newline="", encoding="utf-8") as file:
        laws = [law for law in csv.DictReader(file) if not args.only or law["name"] in args.only]
    outcomes, seconds = zip(*(run_law(law, args.noise, args.seed) for law in laws))
    print(f"{sum(outcomes)} of {len(laws)} recovered in {sum(seconds):.1f} s of CPU time")
