"""Lattice devices: their rules and calibration through boto3, and their noise against Aer."""

import json
import math
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from botocore.exceptions import ClientError
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_aer.noise import depolarizing_error, pauli_error, thermal_relaxation_error
from scipy.stats import chisquare

from qjobs.devices import Chip, Qubit, edge, find_device, with_capabilities
from qjobs.emulator import Emulator, Faults, machine
from qjobs.emulator.qasm import angle_values, read_source
from qjobs.errors import InputError

CEPHEUS = "cepheus-1-108q"
SHOTS = 100_000
# A line whose labels are out of order, and whose qubits and edges all differ.
LINE = [7, 2, 9, 4, 12, 1, 5, 3, 11]
CHIP = Chip(
    {q: Qubit(1 - q / 2000, q / 400, 0.06 - q / 400, q * 2e-6, q * 1e-6) for q in LINE},
    {edge(a, b): 1 - (a + b) / 1000 for a, b in pairwise(LINE)},
    frozenset({"prx", "rx", "rz", "cz"}),
)
DEVICE = replace(find_device("garnet"), chip=CHIP)


def verbatim(body, measured):
    reads = "".join(f"b[{bit}] = measure ${label};\n" for bit, label in enumerate(measured))
    box = f"#pragma braket verbatim\nbox{{\n{body}\n}}"
    return f"OPENQASM 3.0;\nbit[{len(measured)}] b;\n{box}\n{reads}"


def run(sources, device, faults="", shots=SHOTS):
    read = map(read_source, sources)
    executables = [(circuit, angle_values(texts, {})[0]) for circuit, texts in read]
    return machine.run(executables, shots, device, Faults.parse(faults), np.random.default_rng(0))


def ladder(labels, seed):
    """Random one-qubit gates around a CZ on each edge in turn, down the line and back."""
    rng, gates = np.random.default_rng(seed), []
    pairs = list(pairwise(labels))
    for pair in [*pairs, *pairs[::-1], ()]:
        for label in pair or labels:
            for name in rng.choice(["prx", "rx", "rz"], rng.integers(1, 4)):
                gates.append((name, (label,), rng.uniform(-3, 3, 1 + (name == "prx")).tolist()))
        gates += [("cz", pair, [])] if pair else []
    return gates


def text(gates):
    return "\n".join(
        f"{name}{str(angles).replace('[', '(').replace(']', ')') if angles else ''} "
        f"{', '.join(f'${label}' for label in labels)};"
        for name, labels, angles in gates
    )


def aer_chances(gates, labels, faults, beside=None):
    """Of a ladder, whose CZs are one a layer. `beside` is its qubit that touches another block."""
    circuit = QuantumCircuit(len(labels))
    pairs = [on for name, on, _ in gates if name == "cz"]
    hidden = {label: faults.bad_error * (label == faults.bad_qubit) for label in labels}
    for name, on, angles in gates:
        at = [labels.index(label) for label in on]
        if name != "cz":
            getattr(circuit, "r" if name == "prx" else name)(*angles, *at)
            error = (1 - CHIP.qubits[on[0]].fidelity) * faults.gate_scale + hidden[on[0]]
            if name != "rz":
                circuit.append(depolarizing_error(2 * error, 1), at)
            continue
        error = (1 - CHIP.edges[edge(*on)]) * faults.gate_scale * faults.two_qubit_scale
        error += faults.crosstalk + faults.neighbour_crosstalk * (beside in on)
        error += faults.bad_error * (faults.bad_edge == "{}-{}".format(*sorted(on)))
        circuit.cp(math.pi + faults.over_rotation, *at)
        circuit.append(depolarizing_error(error * 4 / 3, 2), at)
        pairs.pop(0)
        for label, index in zip(on, at, strict=True):
            if label == faults.bad_ion:
                circuit.append(depolarizing_error(faults.bad_ion_rate * 4 / 3, 1), [index])
            wait = next((n for n, pair in enumerate(pairs) if label in pair), len(pairs))
            if seconds := wait * faults.idling:
                qubit = CHIP.qubits[label]
                circuit.append(thermal_relaxation_error(qubit.t1, qubit.t2, seconds), [index])
            if wait == len(pairs):
                flip = faults.idle_dephasing
                circuit.append(pauli_error([("Z", flip), ("I", 1 - flip)]), [index])
    circuit.save_probabilities(range(len(labels))[::-1])
    aer = AerSimulator(method="density_matrix", max_parallel_threads=1)
    chances, confusion = aer.run(circuit).result().data()["probabilities"], np.eye(1)
    for label in labels:
        zero, one = np.array(CHIP.qubits[label][1:3]) * faults.readout_scale + hidden[label]
        confusion = np.kron(confusion, [[1 - zero, one], [zero, 1 - one]])
    return confusion @ chances


def fit(bits, chances):
    counts = np.bincount(bits @ 2 ** np.arange(bits.shape[1])[::-1], minlength=len(chances))
    return chisquare(counts, chances / chances.sum() * len(bits)).pvalue


EVERY_FAULT = [
    *("gate_scale=2.5", "two_qubit_scale=2", "readout_scale=2", "crosstalk=0.02"),
    *("neighbour_crosstalk=0.08", "idling=4e-7", "idle_dephasing=0.05", "over_rotation=0.1"),
    *("bad_ion=2", "bad_qubit=7", "bad_edge=9-2"),
]


@pytest.mark.parametrize("fault", EVERY_FAULT)
def test_each_block_follows_its_own_noise_and_each_fault(fault):
    here, there = LINE[:4], LINE[4:8]
    gates, others = ladder(here, 0), ladder(there, 1)
    source = verbatim(text(gates + others), here + there)
    [healthy], [faulty] = (run([source], DEVICE, each) for each in ("", fault))
    as_calibrated, faults = aer_chances(gates, here, Faults()), Faults.parse(fault)
    assert fit(healthy[:, :4], as_calibrated) > 1e-3
    assert fit(faulty[:, :4], aer_chances(gates, here, faults, here[-1])) > 1e-3
    assert fit(faulty[:, 4:], aer_chances(others, there, faults, there[0])) > 1e-3
    assert fit(faulty[:, :4], as_calibrated) < 1e-6


@pytest.mark.parametrize("width", [1, 6, 7])
def test_blocks_of_any_width_follow_many_faults_at_once(width):
    faults = "idling=1e-7,idle_dephasing=0.03,over_rotation=0.2,bad_ion=2,gate_scale=0.5"
    labels = LINE[:width]
    blocks = [ladder(labels, seed) for seed in range(2)]
    outcomes = run([verbatim(text(gates), labels) for gates in blocks], DEVICE, faults)
    for gates, bits in zip(blocks, outcomes, strict=True):
        assert fit(bits, aer_chances(gates, labels, Faults.parse(faults))) > 1e-3


def test_what_is_published_as_unusable_is_bad():
    dead = CHIP.qubits[7]._replace(fidelity=None)
    chip = replace(CHIP, qubits=CHIP.qubits | {7: dead}, edges=CHIP.edges | {(2, 9): None})
    source = verbatim("rx(0) $7; cz $2, $9;", [7, 2, 9, 4])
    [bits] = run([source], replace(DEVICE, chip=chip))
    assert bits.mean(axis=0) == pytest.approx([0.5, 1 / 3, 1 / 3, 0.01], abs=0.02)


@pytest.mark.parametrize("name", ["garnet", "emerald", CEPHEUS, "ibex-q1"])
def test_a_program_that_is_not_verbatim_has_the_typical_noise(name):
    device = find_device(name)
    [bits] = run(["qubit[3] q; z q[0]; z q[2];"], device)
    assert bits.mean() == pytest.approx(1 - device.calibration.readout_fidelity, rel=0.2)


def test_a_set_mixes_kinds_of_program_and_keeps_the_order_of_measurements(emulator, connect):
    client = connect(emulator.url, CEPHEUS)
    pinned = verbatim(f"rx({-math.pi}) $107; rz(0.3) $0; barrier $0, $1; cz $1, $0;", [1, 107, 0])
    arn = client.create([pinned, "bit[2] b; qubit[2] q; x q[0]; b = measure q;", pinned], 600)
    for index, (labels, usual) in enumerate([([1, 107, 0], [0, 1, 0]), ([0, 1], [1, 0])]):
        result = client.read(arn, f"programs/{index}/executables/0.json")
        assert (result["measuredQubits"], len(result["measurements"])) == (labels, 200)
        assert np.median(result["measurements"], axis=0).tolist() == usual


@pytest.mark.parametrize(
    ("device", "source", "complaint"),
    [
        ("garnet", verbatim("rz(1) $1;", [1]), "gate rz is not"),
        ("garnet", verbatim("prx(1) $1; prx(1, 2, 3) $1;", [1]), "number of angles"),
        ("garnet", verbatim("prx(1) $1;", [1]), "number of angles"),
        ("garnet", verbatim("prx(1, 0) $0;", [1]), r"no qubit \$0"),
        ("garnet", verbatim("cz $1, $3;", [1]), "not connected"),
        ("garnet", verbatim("cz $1, $2; barrier $21;", [1]), r"no qubit \$21"),
        ("garnet", verbatim("cz $1, $2;", [1]) + "measure $2;", "assigned"),
        ("garnet", verbatim("cz $1, $2; b[0] = measure $2;", [1]), "after the verbatim box"),
        ("garnet", "qubit[3] q; #pragma braket verbatim\nbox{cz q[1], q[2];}", "declares none"),
        (CEPHEUS, verbatim("rz(1) $0;", [8]), r"no qubit \$8"),
        (CEPHEUS, verbatim("rz(1) $0; rx(1.5707963267948968) $0;", [0]), "1.5707963267948968"),
        ("ibex-q1", verbatim("cz $0, $5;", [0]), "gate cz is not"),
        ("ibex-q1", verbatim("xx(1) $0, $5; barrier $0;", [0]), "barriers"),
        ("forte-1", "h $0; barrier;", "barriers"),
    ],
)
def test_the_verbatim_rules_are_enforced(emulator, connect, device, source, complaint):
    client = connect(emulator.url, device)
    for sources in (source, [source]):
        with pytest.raises(ClientError, match=complaint):
            client.create(sources)
    assert emulator.bill() == 0


def test_rewiring_cannot_be_disabled(emulator, connect):
    parameters = json.dumps({"paradigmParameters": {"disableQubitRewiring": True}})
    with pytest.raises(ClientError, match="disableQubitRewiring"):
        connect(emulator.url, "garnet").create(
            verbatim("cz $1, $2;", [1]), deviceParameters=parameters
        )


def published_chip(client):
    answer = client.braket.get_device(deviceArn=client.device.arn)
    return with_capabilities(client.device, json.loads(answer["deviceCapabilities"])).chip


def test_the_calibration_changes_after_some_tasks_even_across_a_restart(tmp_path, connect):
    faults = Faults.parse("recalibration=1,dead_qubit=4,recalibrate_after=1")
    source, chips = verbatim("prx(0, 0) $4;", [4]), []
    for _ in range(2):
        with Emulator(tmp_path, faults=faults) as emulator:
            client = connect(emulator.url, "garnet")
            chips.append(published_chip(client))
            client.create(source, 1000)
            chips.append(published_chip(client))
    before, after = chips[:2]
    assert chips == [client.device.chip, after, after, after]
    assert not after.qubits[4].usable
    assert all(after.edges[pair] != fidelity for pair, fidelity in before.edges.items())
    old, new = (task.counts[0]["1"] for task in emulator.tasks())
    assert old < 50 and 400 < new < 600


def test_faults_of_physics_are_not_published(emulator, connect):
    emulator.faults = Faults.parse(",".join(EVERY_FAULT))
    client = connect(emulator.url, "garnet")
    assert published_chip(client) == client.device.chip


@pytest.mark.parametrize("value", ["4", "4-4", "1-2-3", "a-b"])
def test_a_bad_edge_needs_two_labels(value):
    with pytest.raises(InputError, match="such as 4-9"):
        Faults.parse(f"bad_edge={value}")
