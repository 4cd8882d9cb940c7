"""Accuracy, time and memory of `relations=true` on generated customers, cards, merchants and transactions.

python benchmarks/linked_tables.py concepts [--seeds 0 1]     # accuracy on held-out customers, with noisy labels
python benchmarks/linked_tables.py scale ROWS                 # CPU seconds and peak memory of one `kbl learn`
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd

import kbl

TRANSACTIONS_PER_CUSTOMER = 20
NOISE = 0.05  # the fraction of labels that are flipped
LEARNERS = ("aq", "c45", "cart")
FIRST_DAY = pd.Timestamp("2024-01-01")
SOURCE = "".join(f'facts {name} from "{name}.csv"\n' for name in ("customers", "cards", "merchants", "transactions"))

# Each gives a number for some customers, from their transactions before the review. A high one is the positive class.
CONCEPTS: dict[str, Callable[[pd.DataFrame], pd.Series]] = {
    "sum": lambda rows: rows.groupby("customer_id").amount.sum(),
    "max at atm": lambda rows: rows.query("channel == 'atm'").groupby("customer_id").amount.max(),
    "count over 120": lambda rows: rows.query("amount > 120").groupby("customer_id").size(),
    "count in 30 days": lambda rows: rows.query("age_days <= 30").groupby("customer_id").size(),
    "sum at casinos": lambda rows: rows.query("category == 'casino'").groupby("customer_id").amount.sum(),
    "web on gold cards": lambda rows: rows.query("channel == 'web' and tier == 'gold'").groupby("customer_id").size(),
    "none": lambda rows: rows.groupby("customer_id").size() * 0,
}


def write_tables(directory: Path, row_count: int, concept: str, seed: int) -> pd.DataFrame:
    """Write the tables of facts, and return a labelled review of each customer."""
    random = np.random.default_rng(seed)
    customer_count = row_count // TRANSACTIONS_PER_CUSTOMER
    card_count, merchant_count = 2 * customer_count, 300
    tables = {
        "customers": {
            "id": np.arange(1, customer_count + 1),
            "age": random.integers(18, 90, customer_count),
            "segment": random.choice(["retail", "student", "private"], customer_count),
        },
        "cards": {
            "id": np.arange(1, card_count + 1),
            "customer_id": random.integers(1, customer_count + 1, card_count),
            "tier": random.choice(["basic", "gold"], card_count),
        },
        "merchants": {
            "id": np.arange(1, merchant_count + 1),
            "category": random.choice(["food", "fuel", "casino", "travel", "books"], merchant_count),
        },
        "transactions": {
            "id": np.arange(1, row_count + 1),
            "card_id": random.integers(1, card_count + 1, row_count),
            "merchant_id": random.integers(1, merchant_count + 1, row_count),
            "day": FIRST_DAY + pd.to_timedelta(random.integers(0, 365, row_count), "D"),
            "channel": random.choice(["web", "shop", "atm"], row_count),
            "amount": random.lognormal(4, 1, row_count).round(2),
        },
    }
    customers, cards, merchants, transactions = frames = list(map(pd.DataFrame, tables.values()))
    for name, frame in zip(tables, frames):
        frame.to_csv(directory / f"{name}.csv", index=False)
    reviews = pd.DataFrame({"customer_id": customers.id, "score": random.integers(0, 100, customer_count)})
    reviews["reviewed"] = FIRST_DAY + pd.to_timedelta(random.integers(150, 365, customer_count), "D")
    rows = transactions.merge(cards.add_prefix("card_"), on="card_id").merge(merchants.add_prefix("merchant_"))
    rows = rows.rename(
        columns={"card_customer_id": "customer_id", "card_tier": "tier", "merchant_category": "category"}
    )
    rows = rows.merge(reviews).assign(age_days=lambda rows: (rows.reviewed - rows.day).dt.days).query("age_days > 0")
    numbers = reviews.customer_id.map(CONCEPTS[concept](rows)).fillna(0)
    is_positive = (numbers > numbers.quantile(0.7)) ^ (random.random(customer_count) < NOISE)
    return reviews.assign(outcome=np.where(is_positive, "fraud", "honest"))


def measure_accuracy(directory: Path, concept: str, seed: int) -> list[dict[str, object]]:
    reviews = write_tables(directory, 30_000, concept, seed)
    reviews[::2].to_csv(directory / "train.csv", index=False)
    reviews[1::2].to_csv(directory / "test.csv", index=False)
    (directory / "linked.kbl").write_text(f'{SOURCE}examples from "train.csv"\n')
    specs = [f"{name}_relations={name}:relations=true" for name in LEARNERS]
    comparison = kbl.load(directory / "linked.kbl").compare("aq", *specs, on=directory / "test.csv")
    return [
        {"concept": concept, "learner": score.name, "accuracy": 100 * score.accuracy} for score in comparison.scores
    ]


def measure_scale(directory: Path, row_count: int) -> None:
    write_tables(directory, row_count, "sum at casinos", seed=0).to_csv(directory / "train.csv", index=False)
    (directory / "linked.kbl").write_text(f'{SOURCE}examples from "train.csv"\n')
    process = subprocess.Popen(
        [sys.executable, "-m", "kbl", "learn", directory / "linked.kbl", "--with", "c45:relations=true"]
    )
    usage = os.wait4(process.pid, 0)[2]
    print(
        f"{row_count:,} transactions: {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 2**20:.2f} GiB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=["concepts", "scale"])
    parser.add_argument("rows", type=int, nargs="?", default=1_000_000)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        if args.measure == "scale":
            measure_scale(Path(directory), args.rows)
            return
        rows = [*measure_accuracy(Path(directory), concept, seed) for concept, seed in product(CONCEPTS, args.seeds)]
    print(pd.DataFrame(rows).pivot_table("accuracy", "concept", "learner", sort=False).round(1).to_string())


if __name__ == "__main__":
    main()
