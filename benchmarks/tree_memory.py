"""The peak memory of learning a tree from a Parquet file in a fresh process, against the table's size in memory.

python benchmarks/tree_memory.py [--rows 10000000] [--with c45 c45:simplify=false]
"""

import argparse
import tempfile
from pathlib import Path

from processes import call_in_subprocess, measure_python_process
from tables import generate_agrawal

TIMEOUT_SECONDS = 3600


def write_table(row_count: int, path: Path) -> float:
    """Write an `agrawal` table to `path`, and return its size in memory in MiB."""
    table = generate_agrawal(row_count)
    table.to_parquet(path)
    return float(table.memory_usage(deep=True).sum() / 2**20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--with", dest="learners", nargs="+", default=["c45", "c45:simplify=false"])
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "agrawal.parquet"
        table_mib = call_in_subprocess(write_table, args.rows, path)
        for learner in args.learners:
            seconds, peak_mib, exit_status = measure_python_process(
                ["-m", "kbl", "learn", str(path), "--with", learner], TIMEOUT_SECONDS
            )
            print(
                f"{learner}: exit {exit_status}, {seconds:.1f} s, {peak_mib:.0f} MiB,",
                f"{peak_mib / table_mib:.2f} times {table_mib:.0f} MiB",
            )


if __name__ == "__main__":
    main()
