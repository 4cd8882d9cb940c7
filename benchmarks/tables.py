"""Benchmark inputs: tables read from a directory, and the synthetic `agrawal` table."""

from pathlib import Path

import numpy as np
import pandas as pd

import kbl

LABEL_NOISE = 0.05


def find_tables(directory: Path) -> dict[str, Path]:
    """Return the path of each table in `directory` by name. `peers.csv` holds results, and is skipped."""
    paths = sorted(path for path in directory.iterdir() if path.suffix in (".parquet", ".arff", ".csv"))
    return {path.stem: path for path in paths if not path.name.endswith("peers.csv")}


def read_table(path: Path) -> pd.DataFrame:
    """Return a frame with the class last, nominal columns as categoricals, and no identifier column."""
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    task = kbl.Task.from_knowledge(kbl.load(path).knowledge)
    columns = {
        name: column.data if column.attribute.numeric else pd.Categorical(column.format_cells())
        for name, column in task.examples.columns.items()
    }
    return pd.DataFrame(columns)


def generate_agrawal(row_count: int) -> pd.DataFrame:
    """Return loan applicants labelled by function 2 of Agrawal, Imielinski and Swami, with `LABEL_NOISE` flipped.

    Group A has a salary in a band of 50,000 that depends on age. `row_count` is also the random seed.
    """
    rng = np.random.default_rng(row_count)
    age = rng.uniform(20, 80, row_count)
    salary = rng.uniform(20e3, 150e3, row_count)
    min_salary = np.select([age < 40, age < 60], [50e3, 75e3], default=25e3)
    is_in_band = (min_salary <= salary) & (salary <= min_salary + 50e3)
    is_flipped = rng.random(row_count) < LABEL_NOISE
    is_group_a = is_in_band ^ is_flipped
    zipcode = rng.integers(1, 10, row_count)
    table = pd.DataFrame(
        {
            "salary": salary,
            "commission": np.where(salary >= 75e3, 0, rng.uniform(10e3, 75e3, row_count)),
            "age": age,
            "education": rng.integers(0, 5, row_count).astype(str),
            "car": rng.integers(1, 21, row_count).astype(str),
            "zipcode": zipcode.astype(str),
            "house_value": rng.uniform(0.5, 1.5, row_count) * zipcode * 1e5,
            "house_years": rng.integers(1, 31, row_count).astype(float),
            "loan": rng.uniform(0, 5e5, row_count),
            "class": np.where(is_group_a, "A", "B"),
        }
    )
    return table.astype(dict.fromkeys(["education", "car", "zipcode", "class"], "category"))
