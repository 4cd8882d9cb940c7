"""Bayesian networks beside pgmpy, pyAgrum and bnlearn, in CPU seconds on one thread.

    python benchmarks/networks.py structure NETWORK.bif... [--peers pyagrum-miic bnlearn-tabu] [--unknown 0.1]
    python benchmarks/networks.py inference NETWORK.bif...

`structure` learns from the Parquet file beside a network, or else from 5,000 rows sampled from it, and gives the
structural Hamming distance between the learned and the true equivalence class. `random-40` stands for a random network
of 40 variables. `inference` times 20 questions with five observations each, and a table of 1,000 such rows. pgmpy reads
kbl's export of the network, so its answers check that too. The peers come from install-peers.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
import warnings
from collections.abc import Iterable, Iterator
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import kbl
from kbl.model.attributes import Attribute, Kind
from kbl.probability.equivalence import find_reversible_edges
from kbl.probability.network import Network
from kbl.probability.tables import ConditionalTable
from kbl.probability.variables import Variable

PEERS = Path(os.environ.get("KBL_PEERS", Path.home() / ".cache" / "kbl-peers"))
DIRECTORY = Path(__file__).parent
QUESTION_COUNT, EVIDENCE_COUNT, TABLE_ROW_COUNT = 20, 5, 1000


def make_random_network(variable_count: int) -> Network:
    """Return a network whose variables have two to four states and up to three parents."""
    random = np.random.default_rng(variable_count)
    state_counts = random.integers(2, 5, variable_count)
    variables, tables = [], []
    for index, state_count in enumerate(state_counts):
        states = tuple(f"s{code}" for code in range(state_count))
        variables.append(Variable(Attribute(f"v{index}", Kind.NOMINAL, states), states))
        parents = random.permutation(index)[: random.choice(4, p=[0.15, 0.35, 0.35, 0.15])]
        entries = random.dirichlet([0.5] * state_count, tuple(state_counts[parents]))
        tables.append(ConditionalTable(tuple(parents.tolist()), entries))
    return Network.from_tables(variables, tables)


def sample_rows(network: Network, row_count: int, random: np.random.Generator) -> pd.DataFrame:
    """Return rows drawn from `network`, with the columns shuffled."""
    codes = {}
    for index in map(network.get_index, nx.topological_sort(network.to_graph())):
        table = network.tables[index]
        thresholds = table.probabilities[*(codes[parent] for parent in table.parents)].cumsum(axis=-1)
        codes[index] = (random.random((row_count, 1)) > thresholds[..., :-1]).sum(axis=1)
    variables = ((network.variables[index], codes[index]) for index in random.permutation(len(codes)))
    return pd.DataFrame({variable.name: np.array(variable.states)[column] for variable, column in variables})


def compute_distance(names: list[str], *graphs: Iterable[list[str]]) -> int:
    """Return the number of pairs of variables that the equivalence classes of two `graphs` link differently."""
    difference = set()
    for graph in graphs:
        edges = {(names.index(parent), names.index(child)) for parent, child in graph}
        parents = [[parent for parent, child in edges if child == index] for index in range(len(names))]
        difference ^= edges | {(child, parent) for parent, child in find_reversible_edges(parents)}
    return len(set(map(frozenset, difference)))


def run_peer(task: str, *paths: Path) -> dict:
    command = [PEERS / "python/bin/python", DIRECTORY / "network_peers.py", task]
    if task == "bnlearn-tabu":
        command = [PEERS / "r/bin/Rscript", DIRECTORY / "bnlearn.R"]
    return json.loads(subprocess.run([*command, *paths], stdout=subprocess.PIPE, check=True).stdout)


def measure_structure(path: Path, options: argparse.Namespace, scratch: Path) -> Iterator[dict]:
    name = path.name.split(".")[0]
    network = kbl.load(path).get_results()[0] if path.exists() else make_random_network(int(name.split("-")[1]))
    random = np.random.default_rng(options.seed)
    table_path = path.with_name(f"{name}.parquet")
    rows = pd.read_parquet(table_path) if table_path.exists() else sample_rows(network, options.rows, random)
    rows = "s" + rows.loc[:, rows.nunique() > 1].astype(str)  # so that no reader takes a state for a number or a blank
    rows.to_csv(scratch / "rows.csv", index=False)
    answers = {peer: run_peer(peer, scratch / "rows.csv") for peer in options.peers}
    kb = kbl.load(rows.mask(random.random(rows.shape) < options.unknown))
    start = time.process_time()
    answers["kbl"] = {"edges": kb.learn(options.learner).edges, "seconds": time.process_time() - start}
    for learner, answer in answers.items():
        distance = compute_distance(list(network.indices), answer["edges"], network.edges)
        yield {"network": name, "program": learner, "distance": distance, "seconds": answer["seconds"]}


def measure_inference(path: Path, options: argparse.Namespace, scratch: Path) -> Iterator[dict]:
    kbl.load(path).export("bif", output=scratch / "network.bif", force=True)
    kb = kbl.load(scratch / "network.bif")
    rows = sample_rows(kb.get_results()[0], TABLE_ROW_COUNT, np.random.default_rng(options.seed))
    samples = (rows.iloc[index].sample(EVIDENCE_COUNT + 1, random_state=index) for index in range(QUESTION_COUNT))
    single = [(sample.index[0], sample.iloc[1:].to_dict()) for sample in samples]
    variable, table = rows.columns[0], rows.iloc[:, 1 : EVIDENCE_COUNT + 1]
    questions = {"single": single, "variable": variable, "rows": table.to_dict("records")}
    (scratch / "questions.json").write_text(json.dumps(questions))
    peer = run_peer("infer", scratch / "network.bif", scratch / "questions.json")

    kb.infer(variable, on=table.head(1))  # imports the modules, which pgmpy's time excludes too
    start = time.process_time()
    posteriors = [list(kb.infer(*question).values()) for question in single]
    middle = time.process_time()
    kb.infer(variable, on=table)
    own = {"single": middle - start, "table": time.process_time() - middle}
    np.testing.assert_allclose(np.concatenate(posteriors), np.concatenate(peer["posteriors"]), atol=1e-9)
    for program, seconds in ("pgmpy", peer), ("kbl", own):
        times = {"question ms": 1000 * seconds["single"] / QUESTION_COUNT, "table ms": 1000 * seconds["table"]}
        yield {"network": path.name.split(".")[0], "program": program, **times}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("task", choices=["structure", "inference"])
    parser.add_argument("networks", nargs="+", type=Path)
    parser.add_argument("--peers", nargs="*", default=["pyagrum-miic"], help="also pyagrum-hc, pgmpy-hc, bnlearn-tabu")
    parser.add_argument("--learner", default="bayesnet")
    parser.add_argument("--rows", type=int, default=5000)
    parser.add_argument("--unknown", type=float, default=0, help="the fraction of the cells that kbl does not see")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    measure = measure_structure if arguments.task == "structure" else measure_inference
    with tempfile.TemporaryDirectory() as directory, warnings.catch_warnings(action="ignore"):
        results = pd.DataFrame([*measure(path, arguments, Path(directory)) for path in arguments.networks])
    summary = results.pivot(index="network", columns="program")
    summary.loc["total"] = summary.sum()
    print(summary.round(2).to_string())
