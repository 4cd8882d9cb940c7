"""A cluster that loses its last worker or its scheduler ends the work with an error that says so."""

import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import dask
import pytest
from distributed import Client

from kbl.support.dask_backend import connect_cluster, map_on_cluster
from kbl.support.diagnostics import KblWarning
from kbl.support.errors import KblError

LOOPBACK_FLAGS = "--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0"


@pytest.fixture
def cluster():
    """The address, the scheduler process and the only worker process of a cluster on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:
        processes = []
        for command in (f"scheduler --port {port}", f"worker {address} --nthreads 1 --no-nanny"):
            arguments = [sys.executable, "-m", "dask", *f"{command} {LOOPBACK_FLAGS}".split()]
            processes.append(stack.enter_context(subprocess.Popen(arguments, stderr=subprocess.DEVNULL)))
            stack.callback(processes[-1].kill)
        with Client(address, timeout=90) as client:
            client.wait_for_workers(1, timeout=90)
        yield address, *processes


def kill_during_work(address, process):
    with connect_cluster(address):
        threading.Timer(1, process.kill).start()
        map_on_cluster(time.sleep, [600])


def test_loss_of_the_last_worker_is_reported_and_times_out(cluster):
    address, _, worker = cluster
    with (
        dask.config.set({"distributed.scheduler.no-workers-timeout": "1s"}),
        pytest.warns(KblWarning, match="there is no worker"),
        pytest.raises(KblError, match="has had no worker for 1 s"),
    ):
        kill_during_work(address, worker)


def test_work_does_not_run_locally_after_the_scheduler_is_lost(cluster):
    address, scheduler, _ = cluster
    with connect_cluster(address) as client:
        scheduler.kill()
        client.close()
        with pytest.raises(KblError, match="lost the connection"):
            map_on_cluster(abs, [1])


def test_loss_of_the_scheduler_is_one_error(cluster, caplog):
    address, scheduler, _ = cluster
    with pytest.raises(KblError, match="lost the connection to the Dask scheduler"):
        kill_during_work(address, scheduler)
    assert not [record for record in caplog.records if record.exc_info]
