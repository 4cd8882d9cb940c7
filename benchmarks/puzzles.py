"""Puzzles as Prolog programmers write them, and the loading of a large `.pl` file: python benchmarks/puzzles.py

Each figure is the CPU time of one query or one load within this process.
"""

import random
import tempfile
import time
from pathlib import Path

import kbl

PROGRAM_DIRECTORY = Path(__file__).parent.parent / "tests" / "logic" / "programs"
FACT_COUNT = 200_000
QUERIES = [
    ("zebra_member", "zebra(Owner, Drinker)"),
    ("zebra_own_member", "owner(Owner)"),
    ("zebra_append", "houses(Houses)"),
    ("zebra_positions", "by_index(Owner)"),
    ("queens", "by_selection(8, Qs)"),
    ("queens", "by_template([1/A, 2/B, 3/C, 4/D, 5/E, 6/F, 7/G, 8/H])"),
    ("queens", "by_diagonals(8, Qs)"),
    ("queens", "by_columns(8, Qs)"),
    ("queens", "by_permutation(8, Qs)"),
    ("queens", "by_forall(8, Qs)"),
]


def time_queries() -> None:
    for name, goal in QUERIES:
        workbench = kbl.load(PROGRAM_DIRECTORY / f"{name}.pl")
        start_seconds = time.process_time()
        answer_count = len(list(workbench.query(goal)))
        print(f"{name:17} {goal[:24]:25} {answer_count:3} answers {time.process_time() - start_seconds:5.2f} s")


def time_loading() -> None:
    rng = random.Random(0)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "edges.pl")
        edges = (rng.sample(range(FACT_COUNT // 4), 2) for _ in range(FACT_COUNT))
        path.write_text("".join(f"edge(n{start}, n{end}).\n" for start, end in edges))
        start_seconds = time.process_time()
        kbl.load(path)
        print(f"loading {FACT_COUNT:,} facts: {time.process_time() - start_seconds:.2f} s")


if __name__ == "__main__":
    time_queries()
    time_loading()
