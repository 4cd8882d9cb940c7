"""Folds that run on a Dask cluster give the same comparison as folds that run in this process."""

import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import kbl

LOOPBACK_FLAGS = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
STARTUP_TIMEOUT_SECONDS = 90
FOLD_COUNT = 2


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """A client of a scheduler and a worker on loopback. They run in an empty directory, so they find no source file."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    directory = tmp_path_factory.mktemp("cluster")
    with ExitStack() as stack:
        for command in (f"scheduler --port {port}", f"worker {address} --nthreads 2 --no-nanny"):
            arguments = [sys.executable, "-m", "dask", *f"{command} {LOOPBACK_FLAGS}".split()]
            process = stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.DEVNULL, cwd=directory))
            stack.callback(process.kill)
        client = stack.enter_context(Client(address, timeout=STARTUP_TIMEOUT_SECONDS, set_as_default=False))
        client.wait_for_workers(1, timeout=STARTUP_TIMEOUT_SECONDS)
        yield client


def count_finished_tasks(client):
    [count] = client.run(lambda dask_worker: dask_worker.state.executed_count).values()
    return count


def assert_same_on_cluster(client, workbench, *learners, **settings):
    def compare_without_timings(cluster):
        document = workbench.compare(*learners, folds=FOLD_COUNT, cluster=cluster, **settings).to_dict()
        return document | {"results": [entry | {"seconds": 0} for entry in document["results"]]}

    expected = compare_without_timings(None)
    assert len(expected["results"]) == len(learners)
    initial_count = count_finished_tasks(client)
    assert compare_without_timings(client.scheduler.address) == expected
    assert count_finished_tasks(client) - initial_count >= FOLD_COUNT * len(learners)


@pytest.mark.parametrize(
    ("source", "learners"),
    [
        ("lenses", ["aq", "rote", "bayes:structure=tan", "analogy"]),
        ("claims", ["bayes"]),  # with payoffs
        ("deliveries", ["m5", "analogy"]),
        ("planets", ["law:effort=0"]),
        ("arch", ["ilp", "winston"]),
        ("animals", ["clustering", "clustering:method=cobweb"]),
        ("lenses", ["bayesnet"]),
    ],
)
def test_each_task_type_and_learner_runs_on_the_cluster(client, source, learners):
    assert_same_on_cluster(client, kbl.load(source), *learners)


def test_a_stored_law_is_learned_again_on_the_cluster(client):
    workbench = kbl.load("planets")
    workbench.learn("law", attribute="kepler", effort=0)
    assert_same_on_cluster(client, workbench, "m5")


def test_fact_files_reach_workers_that_cannot_read_them(client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    random = np.random.default_rng(0)
    payments = pd.DataFrame({"account": [f"a{index % 40}" for index in range(160)], "amount": random.normal(size=160)})
    payments.to_csv("pay.csv", index=False)
    totals = payments.groupby("account").amount.sum()
    accounts = pd.DataFrame({"branch": np.arange(len(totals)) % 4, "status": np.where(totals > 0, "good", "bad")})
    accounts.set_index(totals.index).to_csv("accounts.csv")
    (tmp_path / "bank.kbl").write_text('key account\nexamples from "accounts.csv"\nfacts pay from "pay.csv"\n')
    workbench = kbl.load("bank.kbl")
    assert workbench.compare("c45:relations=true", folds=FOLD_COUNT).best.accuracy > 0.8
    (tmp_path / "pay.csv").unlink()
    assert_same_on_cluster(client, workbench, "c45:relations=true", "aq:relations=true", group_by="branch")
