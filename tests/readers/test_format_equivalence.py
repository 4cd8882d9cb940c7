"""The same table gives the same model and predictions as CSV, as a workbook, as Parquet and as a frame."""

import csv
import random
import warnings
from datetime import date, datetime, time, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import kbl

ROW_COUNT = 40
CELL_GENERATORS = {
    "count": lambda rng: rng.randrange(-5, 50),
    "size": lambda rng: rng.randrange(1, 999) / 100,
    "job": lambda rng: rng.choice(["clerk", "clerk", "Clerk", " cook", "cook", "pilot"]),
    "zip": lambda rng: rng.choice(["02134", "01002", "94110"]),
    "rate": lambda rng: f"{rng.randrange(1, 20)}%",
    "cost": lambda rng: f"${rng.randrange(1, 9)},{rng.randrange(100, 999)}.50",
    "member": lambda rng: rng.random() < 0.5,
    "day": lambda rng: date(2024, 1, 1) + timedelta(days=rng.randrange(300)),
    "alarm": lambda rng: time(rng.randrange(24), rng.randrange(60)),
    "at": lambda rng: datetime(2024, 3, 4) + timedelta(minutes=rng.randrange(5000)),
    "wait": lambda rng: timedelta(days=rng.randrange(1, 80), hours=rng.randrange(24)),
}
DECLARATIONS = "attribute day: date\nattribute at: timestamp\n"


def generate_columns(seed):
    rng = random.Random(seed)
    columns = {
        name: [None if rng.random() < 0.05 else generate_cell(rng) for _ in range(ROW_COUNT)]
        for name, generate_cell in CELL_GENERATORS.items()
    }
    return columns | {"y": [rng.choice("pq") for _ in range(ROW_COUNT)]}


def write_sources(columns, directory):
    rows = [list(columns), *zip(*columns.values())]
    with (directory / "t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    workbook.save(directory / "t.xlsx")
    parquet.write_table(pa.table(columns), directory / "t.parquet")
    return [directory / "t.csv", directory / "t.xlsx", directory / "t.parquet", pd.DataFrame(columns)]


@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_the_same_model_and_predictions(seed, tmp_path, write_file):
    sources = write_sources(generate_columns(seed), tmp_path)
    schema_path = write_file(DECLARATIONS, "schema.kbl")
    outcomes = []
    with warnings.catch_warnings(action="ignore"):
        for source in sources:
            workbench = kbl.load(schema_path, source)
            result = workbench.learn("cart:prune=none")
            declarations = [str(attribute) for attribute in workbench.knowledge.attributes.values()]
            predictions = [workbench.predict(on=cases).to_dict()["predictions"] for cases in sources]
            assert predictions == predictions[:1] * len(sources)
            outcomes.append((declarations, list(map(str, result.rules)), predictions))
    for outcome in outcomes[1:]:
        assert outcome == outcomes[0]
