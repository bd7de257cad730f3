"""The simulator and the store, beside Aer and the exact-kernel libraries."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
from qiskit import qpy
from qiskit.circuit import ParameterVector
from qiskit.circuit.library import efficient_su2, pauli_feature_map, real_amplitudes, zz_feature_map
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error
from qiskit_aer.primitives import SamplerV2
from qiskit_machine_learning.kernels import FidelityQuantumKernel
from qiskit_machine_learning.state_fidelities import ComputeUncompute
from timing import best_of, command, row, table

import qjobs
from qjobs.circuits import named_map

NOISY = "--target y --feature-map suzuki --noise 0.001,0.005 --shots 500 --json"


def circuit(name, qubits, label="x"):
    built = named_map(name, qubits).to_qiskit()
    return built.assign_parameters(ParameterVector(label, qubits))


def noise_model():
    model = NoiseModel()
    model.add_all_qubit_quantum_error(depolarizing_error(0.001, 1), ["h", "ry", "rz"])
    model.add_all_qubit_quantum_error(depolarizing_error(0.005, 2), ["cx"])
    return model


def aer_rate(qubits, entries):
    """Entries a second of one batched Aer call, with or without parallel experiments."""
    both = circuit("suzuki", qubits).compose(circuit("suzuki", qubits, "z").inverse())
    both.measure_all()
    rng, simulator = np.random.default_rng(0), AerSimulator(noise_model=noise_model())
    binds = [{parameter: rng.uniform(-1, 1, entries).tolist() for parameter in both.parameters}]

    def seconds(parallel):
        options = {"parameter_binds": binds, "shots": 500, "max_parallel_experiments": parallel}
        return best_of(1, lambda: simulator.run(both, **options).result())[0]

    return entries / min(seconds(1), seconds(0))


def noisy():
    for qubits, samples, entries, target in (
        (4, 4000, 4000, 1000),
        (8, 1000, 300, 1000),
        (12, 1000, 12, 30_000),
    ):
        line = (
            f"submit {table(samples, qubits)} --qubits {qubits} --name noisy{qubits}-{{n}} {NOISY}"
        )
        ours, theirs = command(line, 3), aer_rate(qubits, entries)
        rate = ours.json["total"] / ours.seconds
        row(
            f"Noisy `submit`, {qubits} qubits, {samples:,} samples",
            f"{ours.seconds:.2f} s, {rate:,.0f} entries/s",
            f"batched Aer, {theirs:,.1f}/s",
            f"{rate / theirs:,.0f}×",
            f"{target:,}×",
        )


def wide():
    for qubits, noise in ((36, "0.001,0.005"), (784, "none")):
        options = (
            f"--reduce none --bandwidth {qubits**-0.5:.2f} --noise {noise} --name w{qubits}-{{n}}"
        )
        ours = command(f"submit {table(1000, qubits)} --target y --test 0 {options}", 3)
        kind = "Noiseless" if noise == "none" else "Noisy"
        row(
            f"{kind} `submit`, {qubits} qubits, 1,000 samples",
            f"{ours.seconds:.2f} s",
            target="6 s",
        )


def ask_peers(script, feature_map, angles):
    """What a script prints in the peers' environment, for a Qiskit circuit and its angles."""
    np.save("angles.npy", angles)
    with Path("circuit.qpy").open("wb") as file:
        qpy.dump(feature_map, file)
    program = [os.environ["PEERS_PYTHON"], Path(__file__).with_name(script)]
    files = ["circuit.qpy", "angles.npy"]
    return json.loads(subprocess.check_output([*program, *files], stderr=subprocess.DEVNULL))


def exact():
    for qubits in (4, 8, 12):
        angles = np.random.default_rng(qubits).uniform(-1, 1, (2000, qubits))
        for name in ("suzuki", "zz", "reupload"):
            kernel = qjobs.QuantumKernel(name)
            seconds, matrix = best_of(
                5 if qubits < 12 else 2, lambda k=kernel, x=angles: k.evaluate(x)
            )
            peers = ask_peers("peers.py", circuit(name, qubits), angles)
            assert all(abs(peer["entry"] - matrix[3, 7]) < 1e-8 for peer in peers.values()), peers
            by_hand = peers.pop("PennyLane")["rate"]
            library, rate = max(peers, key=lambda each: peers[each]["rate"]), matrix.size / seconds
            row(
                f"Exact `{name}`, {qubits} qubits, 2,000 samples",
                f"{seconds:.3f} s",
                f"{library}; PennyLane",
                f"{rate / peers[library]['rate']:,.0f}×; {rate / by_hand:.1f}×",
                f"20×; {2 if qubits == 12 else 1}×",
            )


def deep():
    for qubits, samples, reps in ((14, 200, 2), (14, 200, 3), (18, 30, 2), (20, 12, 2)):
        kernel = qjobs.QuantumKernel("zz", reps=reps)
        same = named_map("zz", qubits, reps=reps).to_qiskit()
        deep_row(f"`zz`, {reps} repetitions", kernel, same, samples, 8)
    for work, built, samples in (
        ("`efficient_su2`", efficient_su2(14), 200),
        ("`efficient_su2`", efficient_su2(20), 12),
        ("`efficient_su2`, circular", efficient_su2(18, entanglement="circular"), 30),
        ("`real_amplitudes`, full", real_amplitudes(18, entanglement="full"), 30),
        ("`zz_feature_map`", zz_feature_map(16), 60),
        ("`pauli_feature_map` of X, Y, ZZ", pauli_feature_map(14, paulis=["X", "Y", "ZZ"]), 200),
        ("`pauli_feature_map` of Z, XY", pauli_feature_map(18, paulis=["Z", "XY"]), 12),
    ):
        deep_row(work, qjobs.QuantumKernel(built), built, samples, 4)


def deep_row(work, kernel, built, samples, target):
    angles = np.random.default_rng(samples).uniform(-1, 1, (samples, built.num_parameters))
    angles[1] = angles[0] + 0.003  # Other entries are too near zero to check anything.
    seconds, matrix = best_of(3, lambda: kernel.evaluate(angles))
    peers = ask_peers("peers_deep.py", built, angles)
    assert np.allclose(peers["entries"], matrix[0, 1], rtol=0, atol=1e-10), peers
    row(
        f"Exact {work}, {built.num_qubits} qubits, {samples} samples",
        f"{seconds:.2f} s",
        f"{peers['fastest']}: {peers['seconds']:.2f} s",
        f"{peers['seconds'] / seconds:.1f}×",
        f"{target}×",
    )


def aer():
    ours = command(f"submit {table(300, 4)} --backend aer --name aer-{{n}} {NOISY}", 2)
    sampler = SamplerV2(
        default_shots=500, options={"backend_options": {"noise_model": noise_model()}}
    )
    peer = FidelityQuantumKernel(
        feature_map=circuit("suzuki", 4), fidelity=ComputeUncompute(sampler)
    )
    seconds, _ = best_of(1, lambda: peer.evaluate(np.random.default_rng(0).uniform(-1, 1, (60, 4))))
    rate, theirs = ours.json["total"] / ours.seconds, 60 * 59 / 2 / seconds
    against = f"`FidelityQuantumKernel`, {theirs:,.0f}/s"
    row(
        "`submit --backend aer`, 300 samples",
        f"{rate:,.0f} entries/s",
        against,
        f"{rate / theirs:.1f}×",
        "4×",
    )
