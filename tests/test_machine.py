"""The cores and memory that a process is allowed, and the threads that share them."""

import threading

import pytest
import threadpoolctl

import qjobs
from qjobs import machine, threads
from tests.support import angle_table

GIB = 2**30


@pytest.fixture
def confined(tmp_path, monkeypatch):
    """Puts the process into made-up control groups, on a machine of 64 cores."""
    monkeypatch.setattr(machine, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)

    def confine(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")
        return machine.cores.__wrapped__(), machine.memory()

    return confine


def test_a_batch_jobs_limits_are_found_above_its_own_group(confined):
    files = {
        "membership": "0::/job/step",
        "job/step/cpu.max": "max 100000",
        "job/step/memory.max": "max",
        "job/cpu.max": "250000 100000",
        "job/memory.max": GIB,
    }
    assert confined(files) == (3, GIB)


def test_an_older_containers_limits_are_found_at_the_root(confined):
    files = {
        "membership": "4:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc",
        "cpu/cpu.cfs_quota_us": 400000,
        "cpu/cpu.cfs_period_us": 100000,
        "memory/memory.limit_in_bytes": GIB,
    }
    assert confined(files) == (4, GIB)


def test_the_users_own_limits_count(confined, monkeypatch):
    assert confined({})[0] == 64
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    monkeypatch.setattr("psutil.Process.rlimit", lambda *_: (GIB, GIB))
    assert confined({}) == (5, GIB)


def blas_threads():
    found = threadpoolctl.threadpool_info()
    return {library["num_threads"] for library in found if library["user_api"] == "blas"}


def test_our_threads_get_one_blas_thread_each_and_give_the_rest_back(monkeypatch):
    import scipy.linalg  # noqa: F401  It has a BLAS of its own.

    monkeypatch.setattr(threads, "cores", lambda: 3)

    def outer(_):
        inner = threads.in_parallel(lambda _: threading.get_ident(), range(4))
        return set(inner) == {threading.get_ident()} and blas_threads()

    with threadpoolctl.threadpool_limits(2):
        before = blas_threads()
        assert threads.in_parallel(outer, range(6)) == [{1}] * 6
        assert blas_threads() == before >= {2}


def test_results_do_not_depend_on_the_cores(monkeypatch, tmp_path):
    table, found = angle_table(260, qubits=2), []
    options = {"target": "y", "qubits": 2, "test": 20, "bases": 6, "shots": 100}
    for cores in (1, 3):
        monkeypatch.setattr(threads, "cores", lambda cores=cores: cores)
        monkeypatch.setenv("QJOBS_STORE", str(tmp_path / str(cores)))
        run = qjobs.submit(table, **options, noise="forte-1", quiet=True)
        found.append(run.fit().to_dict() | qjobs.estimate(table, **options).to_dict())
    assert found[0] == found[1]
