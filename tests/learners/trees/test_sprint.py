"""SPRINT gives the rules of CART in memory, for any partitioning and on a local cluster."""

import json
import socket
import subprocess
import sys
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from distributed import Client

import kbl
from kbl.readers import partitions
from kbl.support.dask_backend import connect_cluster
from kbl.support.diagnostics import PROGRESS_LOGGER
from kbl.support.errors import KblError

EQUIVALENT_CART = "cart:patience=2,prune=pessimistic,raising=false,candidates=16"


def make_frame(row_count=300):
    """Return a table with missing values, a weight column `w`, and one fraction in the last row of `n`."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=row_count).round(3)
    n = rng.integers(9, size=row_count)
    town = rng.choice(list("pqrst"), row_count)
    label = np.where((x > 0.2) ^ np.isin(town, ["q", "t"]), "yes", np.where(n > 6, "maybe", "no"))
    frame = pd.DataFrame({"x": x, "n": n.astype(float), "town": town, "w": n % 3, "label": label})
    frame.loc[row_count - 1, "n"] += 0.5
    return frame.mask((rng.random(frame.shape) < 0.05) & (frame.columns != "w"))


def write_partitions(frame, directory, partition_count, suffix="parquet"):
    """Write `frame` as `partition_count` files, and return their glob pattern."""
    directory.mkdir()
    for index, rows in enumerate(np.array_split(np.arange(len(frame)), partition_count)):
        getattr(frame.iloc[rows], f"to_{suffix}")(directory / f"{index:02}.{suffix}", index=False)
    return str(directory / f"*.{suffix}")


def learn_streamed(*sources, weights=None, **options):
    return kbl.load(*sources, stream=True, weights=weights).learn("sprint", name="r", candidates=16, **options)


@pytest.fixture(autouse=True)
def limit_head_rows(monkeypatch):
    """Infer the schema from few rows, so that only the workers read most partitions."""
    monkeypatch.setattr(partitions, "_INFERENCE_ROWS", 20)


@pytest.fixture
def cluster():
    """A scheduler and two worker processes on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    loopback_flags = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"
    commands = [
        f"scheduler --port {port} {loopback_flags}",
        *[f"worker {address} --nthreads 1 --no-nanny {loopback_flags}"] * 2,
    ]
    with ExitStack() as stack:
        processes = []
        for command in commands:
            processes.append(
                subprocess.Popen([sys.executable, "-m", "dask", *command.split()], stderr=subprocess.DEVNULL)
            )
            stack.enter_context(processes[-1])
            stack.callback(processes[-1].kill)
        with Client(address, timeout=90) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]


@pytest.mark.parametrize(
    ("partition_count", "suffix", "weights"), [(1, "parquet", None), (7, "parquet", "w"), (12, "csv", None)]
)
def test_any_partitioning_gives_the_rules_of_cart_in_memory(tmp_path, partition_count, suffix, weights):
    shuffled = make_frame().sample(frac=1, random_state=partition_count)
    expected = kbl.load(make_frame(), weights=weights).learn(EQUIVALENT_CART, name="r", trace=True)
    learned = learn_streamed(
        write_partitions(shuffled, tmp_path / "data", partition_count, suffix), weights=weights, trace=True
    )
    assert len(learned.rules) > 4 and learned.format_block() == expected.format_block()
    assert learned.trace == expected.trace


def test_fractional_weights_give_the_rules_of_cart_in_memory(tmp_path):
    frame = make_frame().assign(w=lambda rows: rows.w / 256)
    learned = learn_streamed(write_partitions(frame, tmp_path / "data", 7), weights="w")
    expected = kbl.load(frame, weights="w").learn(EQUIVALENT_CART, name="r")
    assert len(learned.rules) > 4
    for actual_rule, expected_rule in zip(learned.rules, expected.rules, strict=True):
        assert (actual_rule.selectors, actual_rule.label) == (expected_rule.selectors, expected_rule.label)
        assert actual_rule.counts == pytest.approx(expected_rule.counts)


def test_saved_rules_declare_the_values_of_all_partitions(cli, tmp_path):
    pattern = write_partitions(make_frame().sort_values(["town", "label"]), tmp_path / "data", 9)
    printed = json.loads(cli("learn", pattern, "--with", "sprint", "--save", "r.kbl", "--json").stdout)["results"][0]
    saved = kbl.load("r.kbl").result("sprint").to_dict()
    assert (saved["rules"], saved["attributes"]) == (printed["rules"], printed["attributes"])
    prediction = json.loads(cli("predict", "r.kbl", "--on", pattern, "--json").stdout)
    assert prediction["accuracy"] == pytest.approx(printed["accuracy"])


def test_large_file_is_partitioned_by_row_groups(tmp_path, monkeypatch):
    monkeypatch.setattr(partitions, "_ROWS_PER_PARTITION", 70)
    make_frame().to_parquet(tmp_path / "all.parquet", row_group_size=30)
    assert len(kbl.load(tmp_path / "all.parquet", stream=True).knowledge.source.partitions) == 5
    assert (
        learn_streamed(tmp_path / "all.parquet").format_block()
        == kbl.load(make_frame()).learn(EQUIVALENT_CART, name="r").format_block()
    )


def test_derived_attributes_are_computed_in_each_partition(tmp_path):
    (tmp_path / "more.kbl").write_text("attribute odd: boolean\nodd(E) :- town(E, q); town(E, t).\nattribute y = x * 2")
    learned = learn_streamed(tmp_path / "more.kbl", write_partitions(make_frame(), tmp_path / "data", 3))
    assert (
        learned.format_block()
        == kbl.load(tmp_path / "more.kbl", make_frame()).learn(EQUIVALENT_CART, name="r").format_block()
    )


@pytest.mark.parametrize(
    ("name", "fault"), [("00", "columns"), ("05", "columns"), ("00", "bytes"), ("05", "bytes"), ("05", "text")]
)
def test_error_names_the_invalid_partition(cli, tmp_path, name, fault):
    pattern = write_partitions(make_frame(), tmp_path / "data", 6)
    bad_path = tmp_path / "data" / f"{name}.parquet"
    if fault == "bytes":
        bad_path.write_bytes(bad_path.read_bytes()[:200])
    elif fault == "columns":
        make_frame(50).rename(columns={"x": "z"}).to_parquet(bad_path)
    else:
        make_frame(50).assign(x="tall").to_parquet(bad_path)
    result = cli("learn", pattern, "--with", "sprint")
    assert result.exit_code == 2 and bad_path.name in result.stderr


@pytest.mark.parametrize("option", [{"simplify": True}, {"prune": "cost-complexity"}, {"unknown": "fractional"}])
def test_in_memory_options_are_rejected(tmp_path, option):
    with pytest.raises(KblError, match="needs all the examples in memory"):
        learn_streamed(write_partitions(make_frame(), tmp_path / "data", 2), **option)


def test_cluster_results_match_local_results_even_if_a_worker_is_killed(cli, tmp_path, cluster, caplog, monkeypatch):
    address, workers = cluster
    pattern = write_partitions(make_frame(), tmp_path / "data", 8)
    for command in (
        ["learn", pattern, "--with", "sprint"],
        ["compare", "loans", "--with", "c45", "--with", "ebg", "--folds", "3"],
    ):
        remote = json.loads(cli(*command, "--cluster", address, "--json").stdout)["results"]
        local = json.loads(cli(*command, "--json").stdout)["results"]
        assert [entry | {"seconds": 0} for entry in remote] == [entry | {"seconds": 0} for entry in local]

    def kill_at_level_two(record):
        if record.getMessage().startswith("counting level 2"):
            workers[0].kill()

    monkeypatch.setattr(PROGRESS_LOGGER, "filters", [kill_at_level_two])
    with connect_cluster(address), caplog.at_level("DEBUG", PROGRESS_LOGGER.name):
        recovered = learn_streamed(pattern)
    assert workers[0].wait(10) and recovered.format_block() == learn_streamed(pattern).format_block()
