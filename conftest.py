"""Keeps every test, doctest and subprocess away from AWS and from the user's own runs."""

import os
import signal
import socket

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# A shell makes its background jobs ignore Ctrl-C, and subprocesses would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Bound but never listening: a call that no test pointed at an emulator is refused at once.
_dead_end = socket.socket()
_dead_end.bind(("127.0.0.1", 0))

for _name in [name for name in os.environ if name.startswith(("AWS_", "BRAKET_", "QJOBS_"))]:
    del os.environ[_name]
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="dummy-access-key",
    AWS_SECRET_ACCESS_KEY="dummy-secret-key",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_ENDPOINT_URL=f"http://127.0.0.1:{_dead_end.getsockname()[1]}",
    MPLBACKEND="Agg",
)


def pytest_addoption(parser):
    parser.addoption("--stories", type=int, default=8, help="How many mixes of commands to try.")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("QJOBS_STORE", str(tmp_path / "store"))
    return tmp_path / "store"
