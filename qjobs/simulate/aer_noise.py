"""Noise to and from Aer's noise models. Qiskit's first qubit is the least significant."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from qiskit.circuit import Delay
from qiskit.quantum_info import PTM, Choi, Kraus
from qiskit_aer import noise as aer

from qjobs.arrays import Floats
from qjobs.circuits.gates import KINDS
from qjobs.errors import InputError

_WIDTHS = {name: kind.qubits for name, kind in KINDS.items()} | {"measure": 1}


def model_entries(model: aer.NoiseModel) -> list[tuple[str, list[int], list[list[float]]]]:
    """Operation, qubits and matrix of each error that a feature map can meet, in a fixed order."""
    if not isinstance(model, aer.NoiseModel):
        raise InputError(f"Expected an Aer NoiseModel, not {type(model).__name__}.")
    # Aer has no public way to list a model's errors as objects.
    for extra in model._custom_noise_passes:
        if tuple(getattr(extra, "_ops", ())) != (Delay,):
            raise InputError(
                "The noise model holds a transpiler pass, which is code and cannot be stored "
                "with a run. Express it as errors on gates."
            )
    errors = {(name, ()): error for name, error in model._default_quantum_errors.items()}
    for name, by_qubits in model._local_quantum_errors.items():
        errors |= {(name, qubits): error for qubits, error in by_qubits.items()}
    errors = {key: error for key, error in errors.items() if key[0] in _WIDTHS}
    # Many gates share one error, and converting it is slow.
    distinct = {id(error): error for error in errors.values()}
    transfers = {key: _transfer(error) for key, error in distinct.items()}
    matrices = {}
    for (name, qubits), error in errors.items():
        if error.num_qubits != _WIDTHS[name]:
            raise InputError(
                f"The noise model has a {error.num_qubits}-qubit error on {name!r}, which acts on "
                f"{_WIDTHS[name]}. Give each gate an error of its own width."
            )
        matrices[name, qubits] = transfers[id(error)]
    readouts = {(): model._default_readout_error, **model._local_readout_errors}
    for qubits, error in readouts.items():
        if error is not None:
            matrices["readout", qubits] = _other_order(np.asarray(error.probabilities).T, 2)
    return sorted((name, list(map(int, on)), m.tolist()) for (name, on), m in matrices.items())


def model_of_errors(errors: Mapping[tuple[str, tuple[int, ...]], Floats]) -> aer.NoiseModel:
    """The model whose entries `model_entries` listed."""
    model = aer.NoiseModel()
    for (name, qubits), matrix in errors.items():
        if name == "readout" and qubits:
            model.add_readout_error(_other_order(matrix, 2).T, qubits, warnings=False)
        elif name == "readout":
            model.add_all_qubit_readout_error(matrix.T, warnings=False)
        elif qubits:
            model.add_quantum_error(_kraus_error(matrix), name, qubits, warnings=False)
        else:
            model.add_all_qubit_quantum_error(_kraus_error(matrix), name, warnings=False)
    return model


def model_of_rates(
    rates: Mapping[int, tuple[float, float]], times: tuple[float, float], readout: float
) -> aer.NoiseModel:
    """A model from each gate width's depolarising and seconds, T1 and T2, and the flip rate."""
    model = aer.NoiseModel()
    for width, (depolarising, seconds) in rates.items():
        error = aer.depolarizing_error(depolarising, width)
        if np.isfinite(times).any():
            relaxation = aer.thermal_relaxation_error(*times, seconds)
            each = _transfer(relaxation)
            relaxing = each if width == 1 else np.kron(each, each)
            # As one channel: Aer drops the rarest terms of a mixture.
            error = _kraus_error(relaxing @ _transfer(error))
        names = [name for name, kind in KINDS.items() if kind.qubits == width]
        model.add_all_qubit_quantum_error(error, names)
    if readout:
        model.add_all_qubit_readout_error([[1 - readout, readout], [readout, 1 - readout]])
    return model


def _transfer(error: Any) -> Floats:
    return _other_order(PTM(error.to_quantumchannel()).data.real, 4)


def _other_order(matrix: Floats, dimension: int) -> Floats:
    """The matrix with the significance of its qubits reversed."""
    qubits = round(np.log(len(matrix)) / np.log(dimension))
    order = np.arange(len(matrix)).reshape((dimension,) * qubits).T.ravel()
    return matrix[np.ix_(order, order)]


def _kraus_error(transfer: Floats) -> aer.QuantumError:
    # Qiskit's own conversion drops every part that is weaker than 1e-8; 1e-14 drops only rounding.
    weights, vectors = np.linalg.eigh(Choi(PTM(_other_order(transfer, 4))).data)
    side = round(len(transfer) ** 0.5)
    parts = zip(weights, vectors.T, strict=True)
    return aer.QuantumError(
        Kraus([np.sqrt(w) * vector.reshape(side, side).T for w, vector in parts if w > 1e-14])
    )
