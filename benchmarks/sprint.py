"""SPRINT on a real Dask scheduler with worker processes on loopback: time, accuracy, traffic, and a killed worker.

    python benchmarks/sprint.py DIRECTORY [--rows 50000000] [--only one tenth kill traffic]

It writes any missing `agrawal` partitions of 500,000 rows into DIRECTORY. Each worker has one thread and 1 GiB.
"""

import argparse
import resource
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet
from tables import generate_agrawal

import kbl
from kbl.learners.trees.sprint import partition_counts
from kbl.model.rules import RuleSet
from kbl.support.dask_backend import connect_cluster

PARTITION_ROW_COUNT = 500_000
TEST_ROW_COUNT = 2_000_000
WARM_UP_PARTITION_COUNT = 4
BYTES_PER_COUNT = 16  # an int64 key and a float64 weight
DICTIONARY_COLUMNS = ["education", "car", "zipcode", "class", "house_years"]
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
WORKER_OPTIONS = ["--nthreads", "1", "--memory-limit", "1GiB", "--no-nanny"]


def write_partitions(directory: Path, row_count: int) -> list[Path]:
    """Write the partitions that `directory` lacks, and return the paths of all."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = [directory / f"{index:04}.parquet" for index in range(max(1, row_count // PARTITION_ROW_COUNT))]
    for index, path in enumerate(paths):
        if not path.exists():
            frame = generate_agrawal(PARTITION_ROW_COUNT + index)  # the row count is the seed, so each must differ
            table = pa.Table.from_pandas(frame.head(PARTITION_ROW_COUNT), preserve_index=False)
            parquet.write_table(table, path, use_dictionary=DICTIONARY_COLUMNS)
    return paths


@contextmanager
def start_cluster(worker_count: int) -> Iterator[tuple[str, list[subprocess.Popen[bytes]]]]:
    """Yield the address of a new scheduler and its worker processes, and kill them all on exit."""
    with socket.create_server(("127.0.0.1", 0)) as port_probe:
        port = port_probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start_dask(*arguments: str) -> subprocess.Popen[bytes]:
            command = [sys.executable, "-m", "dask", *arguments, *LOOPBACK_OPTIONS]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start_dask("scheduler", "--port", str(port))
        yield address, [start_dask("worker", address, *WORKER_OPTIONS) for _ in range(worker_count)]


def format_resource_usage() -> str:
    return f"{time.process_time():.0f} s of CPU, {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MiB"


def learn_on_cluster(
    paths: list[Path], worker_count: int, kill_after_seconds: float | None = None
) -> tuple[RuleSet, float]:
    """Return the rules learned from `paths` and the seconds taken. One worker is killed after `kill_after_seconds`."""
    with start_cluster(worker_count) as (address, workers), connect_cluster(address) as client:
        client.wait_for_workers(worker_count)
        kbl.load(*paths[:WARM_UP_PARTITION_COUNT], stream=True).learn("sprint", max_depth=1)  # loads the kernels
        for path in paths:  # every run starts with the files in the page cache
            path.read_bytes()
        if kill_after_seconds:
            threading.Timer(kill_after_seconds, workers[0].kill).start()
        start = time.perf_counter()
        rules = kbl.load(*paths, stream=True).learn("sprint")
        seconds = time.perf_counter() - start
        usages = list(client.run(format_resource_usage).values())
    print(
        f"{len(paths) * PARTITION_ROW_COUNT:,} rows, {worker_count} workers, {len(usages)} left:",
        f"{seconds:.1f} s, workers used {usages}",
        flush=True,
    )
    return rules, seconds


def report_traffic(paths: list[Path]) -> None:
    """Print the mean bytes of a partition's count tables at each tree level, beside the documented upper bound."""
    count_partition = partition_counts.PartitionCounter.count_partition
    level_sizes: dict[tuple[int, int, int], list[int]] = {}

    def count_and_record(counter, tree, node_ids, partition):
        counts = count_partition(counter, tree, node_ids, partition)
        value_count = sum(feature.value_count for feature in counter.features)
        max_bytes = BYTES_PER_COUNT * len(node_ids) * value_count * len(counter.target.values)
        level = int(node_ids[0]), len(node_ids), max_bytes
        level_sizes.setdefault(level, []).append(counts.keys.nbytes + counts.weights.nbytes)
        return counts

    partition_counts.PartitionCounter.count_partition = count_and_record
    try:
        kbl.load(*paths, stream=True).learn("sprint")
    finally:
        partition_counts.PartitionCounter.count_partition = count_partition
    for depth, ((_, node_count, max_bytes), sizes) in enumerate(level_sizes.items(), 1):
        print(f"level {depth}: {node_count} nodes, {sum(sizes) // len(sizes):,} bytes a partition, bound {max_bytes:,}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--rows", type=int, default=50_000_000)
    parser.add_argument(
        "--only", nargs="*", default=["one", "tenth", "kill", "traffic"], help="runs besides two workers"
    )
    args = parser.parse_args()
    paths = write_partitions(args.directory, args.rows)
    tenth_of_paths = paths[: len(paths) // 10]
    rules, seconds = learn_on_cluster(paths, worker_count=2)
    if "one" in args.only:
        serial_rules, serial_seconds = learn_on_cluster(paths, worker_count=1)
        speedup = serial_seconds / seconds
        print(f"two workers are {speedup:.2f} times faster; same rules: {serial_rules == rules}", flush=True)
    if "tenth" in args.only:
        _, tenth_seconds = learn_on_cluster(tenth_of_paths, worker_count=2)
        print(f"ten times the rows take {seconds / tenth_seconds:.1f} times as long")
    if "kill" in args.only:
        recovered_rules, _ = learn_on_cluster(paths, worker_count=2, kill_after_seconds=seconds / 2)
        print(f"same rules with a worker killed: {recovered_rules == rules}", flush=True)
    if "traffic" in args.only:
        report_traffic(tenth_of_paths)
    # The test set is generated last, since a process started after it would inherit its peak memory.
    test_kb = kbl.load(generate_agrawal(TEST_ROW_COUNT)).knowledge
    accuracy = test_kb.predict(rules).accuracy(test_kb.labels)
    print(f"{len(rules.rules)} rules, accuracy on new rows {accuracy:.2%}", flush=True)


if __name__ == "__main__":
    main()
