"""One step of training the angles, beside the peers' ways to train a kernel."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
from qiskit.circuit import ParameterVector
from qiskit_machine_learning.kernels import TrainableFidelityStatevectorKernel
from qiskit_machine_learning.kernels.algorithms import QuantumKernelTrainer
from qiskit_machine_learning.optimizers import SPSA
from timing import best_of, row

from qjobs.circuits import named_map
from qjobs.data.learned import Curves
from qjobs.encoding.angles import AngleFunction
from qjobs.encoding.losses import marginal_likelihood
from qjobs.encoding.targets import target_columns
from qjobs.encoding.training import Objective, Posterior
from qjobs.kernels import kernel_kind
from qjobs.threads import one_blas_thread

ROWS, QUBITS, COLUMNS, NOISE = 200, 4, 12, 0.27
UNTIED = named_map("untied", 3 * QUBITS)
SPSA_STEPS = 3


def training():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(ROWS, COLUMNS))
    labels = (scores[:, 0] + scores[:, 1] ** 2 > 1).astype(int)
    start = rng.normal(size=(COLUMNS, UNTIED.features)) / COLUMNS
    targets = target_columns(labels, "classify")
    objective = Objective(UNTIED, kernel_kind("fidelity").of_states, marginal_likelihood, targets)
    function = AngleFunction(scores, Curves.fit(scores).apply(scores), np.ones(COLUMNS), start)
    posterior = Posterior(objective, function, np.ones(UNTIED.features), 0.07)
    point = np.append(0, function.zeros())
    with one_blas_thread():  # As in training. The peers get one thread too.
        ours, _ = best_of(50, lambda: posterior(point))
        qiskit = qiskit_step(scores @ start, labels)
    pennylane = pennylane_step(objective, scores, start)
    for peer, seconds, target in (
        ("`QuantumKernelTrainer`, SPSA", qiskit, 200),
        ("PennyLane's backpropagation", pennylane, 5),
    ):
        row(
            f"A training step, {QUBITS} qubits, {ROWS} rows",
            f"{1000 * ours:.1f} ms",
            f"{peer}, {1000 * seconds:,.0f} ms",
            f"{seconds / ours:,.1f}×",
            f"{target}×",
        )


def qiskit_step(angles, labels):
    """Seconds for one SPSA step, which is two losses, with a trained factor on each angle."""
    inputs, factors = ParameterVector("a", UNTIED.features), ParameterVector("w", UNTIED.features)
    scaled = [value * factor for value, factor in zip(inputs, factors, strict=True)]
    circuit = UNTIED.to_qiskit().assign_parameters(scaled)
    kernel = TrainableFidelityStatevectorKernel(feature_map=circuit, training_parameters=factors)
    optimizer = SPSA(maxiter=SPSA_STEPS, learning_rate=0.05, perturbation=0.05)
    trainer = QuantumKernelTrainer(kernel, "svc_loss", optimizer, np.ones(len(factors)))
    seconds, _ = best_of(2, lambda: trainer.fit(angles, labels))
    return seconds * 2 / (2 * SPSA_STEPS + 1)  # It ends with one more loss, which is no step.


def pennylane_step(objective, scores, weights):
    """Seconds for the same loss and its gradient, once both are seen to agree with ours."""
    np.savez("step.npz", scores=scores, weights=weights, targets=objective.targets, noise=NOISE)
    script = Path(__file__).with_name("peers_training.py")
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    arguments = [os.environ["PEERS_PYTHON"], script, "step.npz"]
    theirs = json.loads(subprocess.check_output(arguments, env=one_thread))
    loss, by_angle, _ = objective(scores @ weights, NOISE)
    np.testing.assert_allclose(theirs["loss"], loss)
    np.testing.assert_allclose(theirs["gradient"], scores.T @ by_angle, atol=1e-8)
    return theirs["seconds"]
