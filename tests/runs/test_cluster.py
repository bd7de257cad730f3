import os
import signal
import threading
import time

import pytest
from distributed import Client, LocalCluster

import qjobs
from tests.support import RAW, angle_table, files_of

TABLE = angle_table(2100, qubits=3)
OPTIONS = RAW | {"noise": "0.001,0.005", "test": 0}


@pytest.fixture
def cluster(tmp_path):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, local_directory=tmp_path, **settings) as started:
        yield started


@pytest.mark.parametrize("shots", [500, "exact"])
def test_a_cluster_gives_the_same_bits_even_when_a_worker_is_killed(cluster, store, shots):
    alone = qjobs.submit(TABLE, **OPTIONS, shots=shots, name="alone")
    with Client(cluster) as client:
        victim = next(iter(client.run(os.getpid).values()))
    progress_at_kill = []

    def kill_midway():
        while not list(store.glob("shared/data.zarr/counts/p*")):
            time.sleep(0.005)
        os.kill(victim, signal.SIGKILL)
        progress_at_kill.append(qjobs.open_run("shared").status())

    killer = threading.Thread(target=kill_midway, daemon=True)
    killer.start()
    address = cluster.scheduler_address
    shared = qjobs.submit(TABLE, **OPTIONS, shots=shots, name="shared", cluster=address)
    killer.join()
    assert progress_at_kill
    assert files_of(shared.path / "data.zarr") == files_of(alone.path / "data.zarr")
