"""The peers' side of networks.py, which runs it in a Python that has pgmpy and pyAgrum. It prints JSON.

python network_peers.py pyagrum-miic | pyagrum-hc | pgmpy-hc TABLE.csv
python network_peers.py infer NETWORK.bif QUESTIONS.json
"""

import json
import logging
import sys
import time
import warnings
from pathlib import Path

import pandas as pd


def learn_with_pyagrum(table: pd.DataFrame, method: str) -> dict:
    import pyagrum

    pyagrum.setNumberOfThreads(1)
    learner = pyagrum.BNLearner(table)
    if method == "miic":
        learner.useMIIC()
    else:
        learner.useGreedyHillClimbing()
        learner.useScoreBIC()
    start = time.process_time()
    graph = learner.learnDAG()
    seconds = time.process_time() - start
    return {"edges": [list(map(learner.nameFromId, arc)) for arc in graph.arcs()], "seconds": seconds}


def learn_with_pgmpy(table: pd.DataFrame) -> dict:
    from pgmpy.estimators import HillClimbSearch

    start = time.process_time()
    graph = HillClimbSearch(table.astype("category")).estimate(scoring_method="bic-d", show_progress=False)
    return {"edges": list(graph.edges()), "seconds": time.process_time() - start}


def infer_with_pgmpy(network_path: str, questions: dict) -> dict:
    """Answer each of `questions["single"]` with a new engine, and then the table `questions["rows"]`."""
    from pgmpy.inference import VariableElimination
    from pgmpy.readwrite import BIFReader

    model = BIFReader(network_path).get_model()
    start = time.process_time()
    factors = [
        VariableElimination(model).query([variable], evidence, show_progress=False)
        for variable, evidence in questions["single"]
    ]
    middle = time.process_time()
    engine = VariableElimination(model)
    for evidence in questions["rows"]:
        engine.query([questions["variable"]], evidence, show_progress=False)
    posteriors = [factor.values.tolist() for factor in factors]
    return {"posteriors": posteriors, "single": middle - start, "table": time.process_time() - middle}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable()
    task, path, *rest = sys.argv[1:]
    if task == "infer":
        answer = infer_with_pgmpy(path, json.loads(Path(rest[0]).read_text()))
    else:
        rows = pd.read_csv(path, dtype=str, keep_default_na=False)
        library, method = task.split("-")
        answer = learn_with_pyagrum(rows, method) if library == "pyagrum" else learn_with_pgmpy(rows)
    print(json.dumps(answer))
