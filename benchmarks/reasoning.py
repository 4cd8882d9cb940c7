"""Time `kbl query` against SWI-Prolog with tabling, on long chains, and on a derived attribute of a million rows.

Run: python benchmarks/reasoning.py
It needs `swipl` on the path. Times are CPU seconds, the minimum of three runs; commands include loading and printing.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import kbl

RUN_COUNT = 3
NODE_COUNT = 700
EDGE_COUNT = 1800
CHAIN_LENGTH = 100_000
ROW_COUNT = 1_000_000
RECURSIVE_BODIES = {"left": "path(X, Z), edge(Z, Y)", "right": "edge(X, Z), path(Z, Y)"}
RISK_THEORY = """
attribute risky: boolean
risky(E) :- age(E, A), A > 65, not outlook(E, sunny).
risky(E) :- debt(E, D), income(E, I), D / I > 0.6, (outlook(E, rain) ; not settled(E)).
settled(E) :- age(E, A), between(30, 60, A).
"""


def get_child_cpu_seconds():
    times = os.times()
    return times.children_user + times.children_system


def time_command(*command):
    """Return the command's minimum CPU time in seconds, and the number of lines that it prints."""
    durations = []
    for _ in range(RUN_COUNT):
        start_seconds = get_child_cpu_seconds()
        output = subprocess.run(command, capture_output=True, check=True).stdout
        durations.append(get_child_cpu_seconds() - start_seconds)
    return min(durations), output.count(b"\n")


def time_kbl_query(source_path, goal):
    return time_command(sys.executable, "-m", "kbl", "query", source_path, "--goal", goal)


def time_prolog_query(source_path, goal):
    return time_command("swipl", "-q", "-g", goal, "-t", "halt", source_path)


def format_path_rules(recursive_body):
    return f"path(X, Y) :- edge(X, Y).\npath(X, Y) :- {recursive_body}.\n"


def benchmark_transitive_closure(directory):
    node_pairs = [(source, target) for source in range(NODE_COUNT) for target in range(NODE_COUNT) if source != target]
    edges = random.Random(0).sample(node_pairs, EDGE_COUNT)
    facts = "".join(f"edge(n{source}, n{target}).\n" for source, target in edges)
    kbl_path = directory / "graph.kbl"
    prolog_path = directory / "graph.pl"
    for direction, recursive_body in RECURSIVE_BODIES.items():
        theory = facts + format_path_rules(recursive_body)
        kbl_path.write_text(theory)
        prolog_path.write_text(":- table path/2.\n" + theory)
        kbl_seconds, answer_count = time_kbl_query(kbl_path, "path(X, Y)")
        print_goal = "forall(path(X, Y), format('X = ~w, Y = ~w~n', [X, Y]))"
        print_seconds, expected_count = time_prolog_query(prolog_path, print_goal)
        count_seconds, _ = time_prolog_query(prolog_path, "aggregate_all(count, path(_, _), _)")
        assert answer_count == expected_count
        print(f"{direction}-recursive path(X, Y), {answer_count:,} answers: kbl {kbl_seconds:.2f} s")
        print(
            f"  SWI-Prolog {print_seconds:.2f} s ({kbl_seconds / print_seconds:.1f}x), "
            f"or {count_seconds:.2f} s counting ({kbl_seconds / count_seconds:.1f}x)"
        )


def benchmark_chain(directory):
    edge_lines = "".join(f"{node},{node + 1}\n" for node in range(CHAIN_LENGTH))
    (directory / "edges.csv").write_text("from,to\n" + edge_lines)
    kbl_path = directory / "chain.kbl"
    for direction, recursive_body in RECURSIVE_BODIES.items():
        kbl_path.write_text('facts edge from "edges.csv"\n' + format_path_rules(recursive_body))
        seconds, answer_count = time_kbl_query(kbl_path, "path(0, Y)")
        print(f"{direction}-recursive path(0, Y) along a chain, {answer_count:,} answers: {seconds:.2f} s")


def benchmark_derived_attribute(directory):
    rng = np.random.default_rng(0)
    columns = {
        "age": rng.integers(18, 90, ROW_COUNT),
        "outlook": rng.choice(["sunny", "overcast", "rain"], ROW_COUNT),
        "debt": rng.integers(0, 50_000, ROW_COUNT),
        "income": rng.integers(1, 100_000, ROW_COUNT),
        "class": rng.choice(["yes", "no"], ROW_COUNT),
    }
    csv_path = directory / "rows.csv"
    pyarrow.csv.write_csv(pa.table(columns), csv_path)
    read_durations = []
    derive_durations = []
    for _ in range(RUN_COUNT):
        start_seconds = time.process_time()
        workbench = kbl.load(csv_path)
        read_durations.append(time.process_time() - start_seconds)
        workbench.tell(RISK_THEORY)
        start_seconds = time.process_time()
        workbench.knowledge.get_column(workbench.knowledge.attributes["risky"])
        derive_durations.append(time.process_time() - start_seconds)
    print(
        f"{ROW_COUNT:,} rows: reading {min(read_durations):.3f} s, "
        f"deriving an attribute by clauses {min(derive_durations):.3f} s"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        for run_benchmark in (benchmark_transitive_closure, benchmark_chain, benchmark_derived_attribute):
            run_benchmark(Path(temporary_directory))
