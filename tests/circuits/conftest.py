import pytest

from qjobs.circuits import custom_map


@pytest.fixture
def read(tmp_path):
    def read_text(text):
        (tmp_path / "map.qasm").write_text(text, encoding="utf-8")
        return custom_map(tmp_path / "map.qasm")

    return read_text
