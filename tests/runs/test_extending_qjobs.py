"""A strategy or a model is one file and one line in the registry."""

import numpy as np
import pytest
from qiskit.quantum_info import Statevector

import qjobs
from qjobs.registry import MODELS, STRATEGIES
from tests.support import angle_table, rmse, suzuki_circuit
from tests.toys import model, strategy


@pytest.mark.parametrize("backend", ["local", "forte-1"])
def test_a_toy_strategy_and_model_go_through_every_command(braket, cli, monkeypatch, backend):
    monkeypatch.setitem(STRATEGIES, "populations", strategy.ENTRY)
    monkeypatch.setitem(MODELS, "neighbours", model.ENTRY)
    table = angle_table(70, qubits=2)
    table[:60].to_csv("t.csv", index=False)
    table[60:].to_csv("new.csv", index=False)
    options = "t.csv --target y --feature-map suzuki --strategy populations --shots 2000"
    options += f" --backend {backend}"

    estimate = cli(f"estimate {options} --json").json
    assert estimate["strategy"] == "populations"
    status = cli(f"submit {options} --name toy --budget 9000 --yes --json").json
    assert (status["total"], status["spent_usd"]) == (estimate["circuits"], estimate["cost_usd"])
    arrays = qjobs.export("toy")
    roots = np.abs([Statevector(suzuki_circuit(x)).data for x in arrays["X_train"]])
    assert rmse(arrays["K_train"], (roots @ roots.T) ** 2) < 0.03

    fitted = cli("fit toy --model neighbours --json").json
    assert (fitted["repair"], fitted["test"]["r2"] > 0.7) == ("overlaps of magnitudes", True)
    assert cli("predict toy new.csv --out p.csv --yes --json").json["scores"]["r2"] > 0.7
    page = qjobs.report("toy", out="toy.html").read_text()
    assert "phases are ignored" in page
    assert "nearest neighbours" in page
