"""Large queries beside SWI-Prolog, and fact tables beside pandas: python benchmarks/datalog.py [NAME...]

A query's figure is the CPU time of the whole process, the least of three runs for kbl. Needs swipl on the PATH.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import kbl

FACT_COUNT = 1_000_000
ACCOUNT_COUNT = 100_000
RUN_COUNT = 3


class Program(NamedTuple):
    tabled: str
    text: str
    goal: str


class Run(NamedTuple):
    seconds: float
    mebibytes: float
    last_line: str


def generate_pairs(name: str, count: int, node_count: int, seed: int) -> str:
    rng = random.Random(seed)
    return "".join(
        sorted({f"{name}(n{rng.randrange(node_count)}, n{rng.randrange(node_count)}).\n" for _ in range(count)})
    )


def generate_tree(node_count: int) -> str:
    rng = random.Random(3)
    return "".join(f"up(n{n}, n{rng.randrange(max(0, n // 3 - 3), n // 3 + 1)}).\n" for n in range(1, node_count))


GRAPH = generate_pairs("edge", 4000, 1500, 1)
DENSE_GRAPH = generate_pairs("edge", 100_000, 1400, 1)
LEFT = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), edge(Y, Z).\n"
RIGHT = "path(X, Y) :- edge(X, Y).\npath(X, Z) :- edge(X, Y), path(Y, Z).\n"
COUSINS = "kin(X, Y) :- up(X, P), up(Y, P).\nkin(X, Y) :- up(X, P), kin(P, Q), up(Y, Q).\n"
PARITY = "odd(X, Y) :- edge(X, Y).\nodd(X, Z) :- even(X, Y), edge(Y, Z).\neven(X, Z) :- odd(X, Y), edge(Y, Z).\n"
ANDERSEN = """pt(X, Y) :- addr(X, Y).
pt(X, Y) :- assign(X, Z), pt(Z, Y).
pt(X, Y) :- load(X, P), pt(P, Q), pt(Q, Y).
pt(X, Y) :- store(P, Z), pt(P, X), pt(Z, Y).
"""
POINTERS = "".join(
    generate_pairs(name, count, 500, seed)
    for seed, (name, count) in enumerate({"addr": 200, "assign": 400, "load": 20, "store": 20}.items())
)
NODES = "".join(f"node(n{n}).\n" for n in range(1400))
PROGRAMS = {
    "closure": Program("path/2", GRAPH + LEFT, "path(X, Y)"),
    "closure-right": Program("path/2", GRAPH + RIGHT, "path(X, Y)"),
    "closure-double": Program(
        "path/2",
        generate_pairs("edge", 700, 400, 1) + "path(X, Y) :- edge(X, Y).\npath(X, Z) :- path(X, Y), path(Y, Z).\n",
        "path(X, Y)",
    ),
    "chain": Program("path/2", "".join(f"edge({n}, {n + 1}).\n" for n in range(2000)) + LEFT, "path(X, Y)"),
    "cousins": Program("kin/2", generate_tree(2000) + COUSINS, "kin(X, Y)"),
    "unreached": Program(
        "path/2, apart/2",
        generate_pairs("edge", 1500, 1400, 2) + NODES + LEFT + "apart(X, Y) :- node(X), node(Y), \\+ path(X, Y).\n",
        "apart(X, Y)",
    ),
    "mutual": Program("odd/2, even/2", GRAPH + PARITY, "even(X, Y)"),
    "points-to": Program("pt/2", POINTERS + ANDERSEN, "pt(X, Y)"),
    "distance": Program(
        "hops/3",
        GRAPH + "hops(X, Y, 1) :- edge(X, Y).\nhops(X, Z, N) :- hops(X, Y, M), M < 7, edge(Y, Z), N is M + 1.\n",
        "hops(X, Y, N)",
    ),
    "triangles": Program("", DENSE_GRAPH + "cycle(X, Y, Z) :- edge(X, Y), edge(Y, Z), edge(Z, X).\n", "cycle(X, Y, Z)"),
    "degrees": Program(
        "",
        DENSE_GRAPH + NODES + "hub(X) :- node(X), aggregate_all(count, (edge(X, Y), edge(Y, _)), N), N > 5000.\n",
        "hub(X)",
    ),
    "bound-source": Program("path/2", GRAPH + RIGHT, "path(n1, Y)"),
    "bound-target": Program("path/2", GRAPH + LEFT, "path(X, n1)"),
}
TEN_MILLION = generate_pairs("edge", 10_000, 3450, 1) + LEFT


def run_process(*command: object) -> Run:
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(max(0, output.tell() - 100))
        last_line = output.read().decode().strip().rpartition("\n")[2]
    return Run(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, last_line)


def compare_with_prolog(name: str, directory: Path) -> None:
    program = PROGRAMS[name]
    directive = f":- table {program.tabled}.\n" if program.tabled else ""
    (path := directory / "program.pl").write_text(directive + program.text)
    goal = f"aggregate_all(count, {program.goal}, N)"
    prolog = run_process("swipl", "--table-space=8g", "-g", f"{goal}, write(N), nl", "-t", "halt", path)
    own = min(run_process("kbl", "query", path, "--goal", goal) for _ in range(RUN_COUNT))
    verdict = f"{prolog.seconds / own.seconds:.1f}x" if own.last_line == f"N = {prolog.last_line}" else own.last_line
    times = f"SWI-Prolog {prolog.seconds:5.2f} s  kbl {own.seconds:5.2f} s"
    print(f"{name:15} {prolog.last_line:>8} answers  {times}  {verdict}")


def measure_memory(directory: Path) -> None:
    (path := directory / "large.kbl").write_text(TEN_MILLION)
    for arguments in (["aggregate_all(count, path(X, Y), N)"], ["path(X, Y)"], ["path(X, Y)", "--json"]):
        run = run_process("kbl", "query", path, "--goal", *arguments)
        print(f"{' '.join(arguments):36} {run.seconds:5.1f} s  {run.mebibytes:5.0f} MiB  {run.last_line[-40:]}")


def measure_seconds(function: Callable[[], object]) -> float:
    durations = []
    for _ in range(RUN_COUNT):
        start = time.process_time()
        function()
        durations.append(time.process_time() - start)
    return min(durations)


def compare_with_pandas(directory: Path, keys: np.ndarray) -> None:
    rng = np.random.default_rng(0)
    payments = pd.DataFrame(
        {"account": rng.choice(keys, FACT_COUNT), "amount": rng.integers(1, 10**5, FACT_COUNT) / 100}
    )
    payments.to_csv(directory / "pay.csv", index=False)
    payments.to_parquet(directory / "pay.parquet")
    pd.DataFrame({"id": keys, "label": rng.choice(["a", "b"], len(keys))}).to_csv(
        directory / "accounts.csv", index=False
    )
    print(f"keys such as {keys[-1]}")
    for path in (directory / "pay.csv", directory / "pay.parquet"):
        as_table = measure_seconds(lambda path=path: kbl.load(path))
        as_facts = measure_seconds(lambda path=path: kbl.loads(f'facts pay from "{path}"'))
        print(f"  {path.name:12} as facts {as_facts:.3f} s  as examples {as_table:.3f} s  {as_facts / as_table:.1f}x")
    payments = pd.read_csv(directory / "pay.csv")
    for aggregate, method in {"count": "size", "sum(X)": "sum", "max(X)": "max", "mean(X)": "mean"}.items():
        kb = kbl.loads(
            f'key id\nexamples from "{directory}/accounts.csv"\nfacts pay from "{directory}/pay.csv"\n'
            f"attribute a: number\na(E, V) :- aggregate_all({aggregate}, pay(E, X), V).\n"
        ).knowledge
        own = measure_seconds(lambda kb=kb: kb.with_table(kb.table).get_column(kb.attributes["a"]))  # with no cache
        other = measure_seconds(lambda method=method: payments.groupby("account")["amount"].agg(method))
        print(f"  {aggregate:12} kbl {own:.3f} s  pandas {other:.3f} s  {own / other:.1f}x")


def measure_derivations(directory: Path) -> None:
    rng = np.random.default_rng(0)
    examples = pd.DataFrame({"x": rng.integers(0, 1000, FACT_COUNT), "label": rng.choice(["a", "b"], FACT_COUNT)})
    examples.to_parquet(directory / "examples.parquet")
    definitions = {
        "mod": "a(E, V) :- x(E, X), V is X mod 7.",
        "findall": "a(E, V) :- x(E, X), findall(D, (between(1, 9, D), X mod D =:= 0), L), length(L, V).",
        "recursion": "a(E, V) :- x(E, X), bits(X, V).\n"
        "bits(0, 0).\nbits(X, N) :- X > 0, H is X // 2, bits(H, M), N is M + 1.",
    }
    for name, clauses in definitions.items():
        kb = kbl.loads(f'examples from "{directory}/examples.parquet"\nattribute a: integer\n{clauses}\n').knowledge
        own = measure_seconds(lambda kb=kb: kb.with_table(kb.table).get_column(kb.attributes["a"]))
        cases = measure_seconds(lambda kb=kb: kb.with_cases(kb.table).get_column(kb.attributes["a"]))
        print(f"{name:10} a million examples {own:.2f} s  a million new cases {cases:.2f} s")


def main(names: list[str]) -> None:
    warnings.simplefilter("ignore", kbl.KblWarning)
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        for name in names or [*PROGRAMS, "memory", "tables", "derivations"]:
            if name == "memory":
                measure_memory(directory)
            elif name == "tables":
                compare_with_pandas(directory, np.arange(ACCOUNT_COUNT))
                compare_with_pandas(directory, np.array([f"a{number}" for number in range(ACCOUNT_COUNT)]))
            elif name == "derivations":
                measure_derivations(directory)
            else:
                compare_with_prolog(name, directory)


if __name__ == "__main__":
    main(sys.argv[1:])
