import json
import pickle

import numpy as np
import pytest
from qiskit.circuit import Delay
from qiskit.circuit.library import XGate
from qiskit_aer import noise as aer

from qjobs.circuits import named_map
from qjobs.errors import InputError
from qjobs.simulate import Noise, kernel_matrix


def test_state_is_json_and_restores_exactly(reference):
    noise = reference.noise
    assert Noise.from_state(json.loads(json.dumps(noise.state(), allow_nan=False))) == noise
    assert pickle.loads(pickle.dumps(noise)) == noise


def test_a_round_trip_through_aer_keeps_the_kernel(reference):
    feature_map, X = named_map("suzuki", 3), np.random.default_rng(0).uniform(-1, 1, (4, 3))
    again = Noise.from_aer(reference.noise.to_aer())
    assert again.noiseless == reference.noise.noiseless
    kernels = [kernel_matrix(feature_map, noise, X) for noise in (reference.noise, again)]
    np.testing.assert_allclose(*kernels, rtol=0, atol=1e-10)


def test_equal_noise_has_equal_state():
    assert json.dumps(Noise(0, np.float32(0.5)).state()) == json.dumps(Noise(0.0, 0.5).state())
    models = [aer.NoiseModel(), aer.NoiseModel()]
    models[0].add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 1), ["h", "rz"])
    models[1].add_all_qubit_quantum_error(aer.depolarizing_error(0.1, 1), ["rz", "h"])
    assert Noise.from_aer(models[0]).state() == Noise.from_aer(models[1]).state()


@pytest.mark.parametrize(
    "arguments",
    [
        {"one_qubit": -0.1},
        {"one_qubit": None},
        {"two_qubit": 1.5},
        {"two_qubit": "0.1"},
        {"readout": float("nan")},
        {"t1": 0},
        {"t1": float("inf")},
        {"t1": 1, "t2": 3},
        {"one_qubit_seconds": -1},
        {"one_qubit": 0.1, "model": "[]"},
    ],
)
def test_bad_parameters_are_refused(arguments):
    with pytest.raises(InputError):
        Noise(**arguments)


def test_only_passes_that_a_map_never_meets_are_accepted():
    model = aer.NoiseModel()
    model._custom_noise_passes.append(aer.RelaxationNoisePass([1], [1], op_types=Delay))
    assert Noise.from_aer(model).noiseless
    model._custom_noise_passes.append(aer.RelaxationNoisePass([1], [1], op_types=XGate))
    with pytest.raises(InputError, match="transpiler pass"):
        Noise.from_aer(model)
    with pytest.raises(InputError, match="Expected an Aer NoiseModel"):
        Noise.from_aer("forte-1")
