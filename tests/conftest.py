import json
import shlex

import pytest
from click.testing import CliRunner

from qjobs.cli import main
from qjobs.emulator import Emulator
from tests.support import QUICK_PACE, faults


@pytest.fixture
def braket(monkeypatch):
    """An emulator that `--backend forte-1` reaches as it would reach AWS."""
    monkeypatch.setattr("qjobs.backends.braket.backend.AWS_PACE", QUICK_PACE)
    with Emulator(faults=faults()) as emulator:
        monkeypatch.setenv("AWS_ENDPOINT_URL", emulator.url)
        yield emulator


@pytest.fixture
def cli(tmp_path, monkeypatch):
    """Run a command line in an empty folder, and require its exit status."""
    monkeypatch.chdir(tmp_path)

    def run(line, status=0, answer=None):
        result = CliRunner().invoke(main, shlex.split(line), input=answer, catch_exceptions=False)
        assert result.exit_code == status, result.output
        if "--json" in line:
            result.json = json.loads(result.stdout)
        return result

    return run
