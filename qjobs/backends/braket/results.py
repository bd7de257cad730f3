"""Reading Braket's result documents, from the service or from a run's saved replies."""

import posixpath
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from qjobs.arrays import Array
from qjobs.backends.protocol import MissingResultsError, Reply
from qjobs.backends.readings import Draw, readings
from qjobs.orders.batches import Batch
from qjobs.orders.plan import Plan

Document: TypeAlias = dict[str, Any]
# Gives the document at a path under the task's folder, or None if there is none.
Load: TypeAlias = Callable[[str], Document | None]

STATES = {"COMPLETED": "done", "FAILED": "failed", "CANCELLED": "cancelled"}


def circuit_documents(load: Load) -> list[Document]:
    """Each circuit's result or failure, in order. A missing one is empty."""
    top = load("results.json")
    if top is None or "programResults" not in top:
        return [top] if top else []
    if isinstance(top["taskMetadata"], str):
        load(top["taskMetadata"])  # Only so that it is kept with the rest.
    documents = []
    for entry in top["programResults"]:
        folder = posixpath.dirname(entry) if isinstance(entry, str) else ""
        program = load(entry) if isinstance(entry, str) else entry
        # We send each program once, without inputs, so it has one executable.
        result = next(iter(program["executableResults"]), None) if program else None
        found = load(posixpath.join(folder, result)) if isinstance(result, str) else result
        documents.append(found or {})
    return documents


def has_counts(document: Document) -> bool:
    return bool(document.get("measurements") or document.get("measurementProbabilities"))


def histogram(document: Document, shots: int) -> tuple[Array, Array]:
    """Outcomes, shape (outcomes, qubits) in ascending qubit order, and how often each came."""
    qubits = document["measuredQubits"]
    if document.get("measurements"):
        bits = np.array(document["measurements"], np.uint8)
        counts = np.ones(len(bits), np.int64)
    else:
        chances = document["measurementProbabilities"]
        bits = np.array([list(outcome.encode()) for outcome in chances], np.uint8) - ord("0")
        # IonQ rounds its probabilities, so truncating would lose shots.
        counts = np.rint(np.array(list(chances.values())) * shots).astype(np.int64)
    if bits.shape[1] != len(qubits) or bits.max() > 1 or counts.min() < 0 or not counts.any():
        raise ValueError("its outcomes do not match its qubits")
    return bits[:, np.argsort(qubits)], counts


def read_reply(saved: Document, batch: Batch, plan: Plan, qubits: int) -> Reply:
    """Turn `{"task": GetQuantumTask's answer, "files": documents by path}` into counts."""
    task = saved["task"]
    try:
        documents = circuit_documents(saved["files"].get)
        measured = np.flatnonzero([has_counts(document) for document in documents])
        if len(documents) not in (0, batch.circuits):
            raise ValueError(f"it has {len(documents)} results for {batch.circuits} circuits")
        part = batch.only(measured)
        draws = _draws([documents[index] for index in measured], part, qubits)
        counts = readings(part, draws, plan) if len(measured) else None
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise MissingResultsError(
            f"The result of {task['quantumTaskArn']} cannot be read: {error}. "
            "The reply is saved in the run's results folder."
        ) from error
    failures = [each["failureMetadata"] for each in documents if "failureMetadata" in each]
    reason = failures[0]["failureReason"] if failures else task.get("failureReason")
    state = "failed" if failures and task["status"] == "COMPLETED" else STATES[task["status"]]
    return Reply(state, measured, counts, reason, all(each["retryable"] for each in failures))


def _draws(documents: list[Document], batch: Batch, qubits: int) -> Iterator[Draw]:
    for circuit, document in enumerate(documents):
        cells = np.arange(circuit * batch.pack, min((circuit + 1) * batch.pack, len(batch.first)))
        width = len(cells) * qubits
        if sorted(document["measuredQubits"])[:width] != list(range(width)):
            raise ValueError("it lacks some of the qubits that were measured")
        bits, counts = histogram(document, batch.shots)
        blocks = bits[:, :width].reshape(len(bits), len(cells), qubits).swapaxes(0, 1)
        yield Draw(cells, blocks, np.broadcast_to(counts, blocks.shape[:2]))


def task_of(saved: Document) -> str:
    return str(saved["task"]["quantumTaskArn"])
