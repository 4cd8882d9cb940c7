"""Measure the time to read and type a large table, relative to the library that parses it.

    python benchmarks/reading.py DATA [--rows 1000000]

DATA is the directory that contains large/adult.parquet. Times are the minimum of three runs, in CPU seconds.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import xlsxwriter
from pyarrow import csv, json, parquet
from python_calamine import CalamineWorkbook

from kbl.model.attributes import Roles
from kbl.readers.examples import assemble_examples
from kbl.readers.files import read_table

BASELINE_READERS = {
    ".csv": csv.read_csv,
    ".parquet": parquet.read_table,
    ".jsonl": json.read_json,
    ".xlsx": lambda path: CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=True).to_python(),
}
ROW_COUNT_DIVISORS = {".xlsx": 50, ".jsonl": 4}  # slower formats get fewer rows
REPEAT_COUNT = 3


def generate_tables(data_directory, row_count):
    rng = np.random.default_rng(0)
    adult = parquet.read_table(data_directory / "large" / "adult.parquet")
    yield "adult", adult.take(rng.integers(len(adult), size=row_count))
    numbers = {f"x{n}": rng.normal(size=row_count).round(6) for n in range(10)}
    floats = pa.table({**numbers, "class": rng.choice(["yes", "no"], row_count)})
    yield "floats", floats
    yield "ids", floats.add_column(0, "id", pa.array(f"customer{n}" for n in range(row_count)))


def write_table(table, path):
    if path.suffix == ".parquet":
        parquet.write_table(table, path)
    elif path.suffix == ".csv":
        table.to_pandas().to_csv(path, index=False)
    elif path.suffix == ".jsonl":
        table.to_pandas().to_json(path, orient="records", lines=True)
    else:
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for column_index, name in enumerate(table.column_names):
                sheet.write_column(0, column_index, [name, *table[name].to_pylist()])


def load_examples(path):
    return assemble_examples([read_table(path)], {}, Roles())


def measure_cpu_seconds(read, path):
    durations = []
    for _ in range(REPEAT_COUNT):
        start = time.process_time()
        read(path)
        durations.append(time.process_time() - start)
    return min(durations)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    arguments = parser.parse_args()
    print(f"{'file':16}{'rows':>10}{'library':>9}{'kbl':>7}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as directory:
        for name, table in generate_tables(arguments.data, arguments.rows):
            for suffix, read_baseline in BASELINE_READERS.items():
                sample = table[: len(table) // ROW_COUNT_DIVISORS.get(suffix, 1)]
                path = Path(directory, name + suffix)
                write_table(sample, path)
                baseline_seconds = measure_cpu_seconds(read_baseline, path)
                kbl_seconds = measure_cpu_seconds(load_examples, path)
                timings = f"{baseline_seconds:9.2f}{kbl_seconds:7.2f}{kbl_seconds / baseline_seconds:7.2f}"
                print(f"{path.name:16}{len(sample):>10,}{timings}", flush=True)


if __name__ == "__main__":
    main()
