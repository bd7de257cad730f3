"""Reading Braket's result documents, from the service or from a run's saved replies."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np

from qjobs.arrays import Array
from qjobs.backends.protocol import MissingResultsError, Reply
from qjobs.backends.readings import Draw, ones_of, readings
from qjobs.orders.batches import Batch
from qjobs.orders.plan import Plan

Document: TypeAlias = dict[str, Any]
# Gives the document at a path under the task's folder, or None if there is none.
Load: TypeAlias = Callable[[str], Document | None]

STATES = {"COMPLETED": "done", "FAILED": "failed", "CANCELLED": "cancelled"}
_PHYSICAL_MEASURE = re.compile(r"= measure \$(\d+);")


def circuit_documents(load: Load) -> list[Document]:
    """Each circuit's result or failure, in order. A missing one is empty."""
    top = load("results.json")
    if top is None or "programResults" not in top:
        return [top] if top else []
    if isinstance(top["taskMetadata"], str):
        load(top["taskMetadata"])  # Only so that it is kept with the rest.
    documents = []
    for folder, program in _programs(load, top):
        # We send each program once, without inputs, so it has one executable.
        result = next(iter(program["executableResults"]), None) if program else None
        documents.append(_resolved(load, folder, result))
    return documents


def circuit_sources(load: Load) -> list[str]:
    """Each circuit's OpenQASM, as the results repeat it. A missing one is empty."""
    top = load("results.json") or {}
    if "programResults" in top:
        sent = [
            _resolved(load, folder, each.get("source")) for folder, each in _programs(load, top)
        ]
    else:
        sent = [(top.get("additionalMetadata") or {}).get("action") or {}]
    return [each.get("source") or "" for each in sent]


def _programs(load: Load, top: Document) -> Iterator[tuple[str, Document]]:
    """The folder and the document of each program of a set."""
    for entry in top["programResults"]:
        yield posixpath.dirname(entry) if isinstance(entry, str) else "", _resolved(load, "", entry)


def _resolved(load: Load, folder: str, entry: Document | str | None) -> Document:
    """A document that is given either inline or by its path."""
    return (load(posixpath.join(folder, entry)) if isinstance(entry, str) else entry) or {}


def has_counts(document: Document) -> bool:
    return bool(document.get("measurements") or document.get("measurementProbabilities"))


def histogram(document: Document, shots: int) -> tuple[Array, Array]:
    """Outcomes, shape (outcomes, qubits) in ascending qubit order, and how often each came."""
    qubits = document["measuredQubits"]
    if document.get("measurements"):
        shown = document["measurements"]
        if set(map(len, shown)) != {len(qubits)}:
            raise ValueError("its outcomes do not match its qubits")
        bits = np.frombuffer(b"".join(map(bytes, shown)), np.uint8).reshape(len(shown), -1)
        counts = np.ones(len(bits), np.int64)
    else:
        chances = document["measurementProbabilities"]
        bits = np.array([list(outcome.encode()) for outcome in chances], np.uint8) - ord("0")
        # IonQ rounds its probabilities, so truncating would lose shots.
        counts = np.rint(np.array(list(chances.values())) * shots).astype(np.int64)
    if bits.shape[1] != len(qubits) or bits.max() > 1 or counts.min() < 0 or not counts.any():
        raise ValueError("its outcomes do not match its qubits")
    return bits[:, np.argsort(qubits)], counts


def reply_text(task: Document, texts: dict[str, str]) -> str:
    """The JSON that `read_reply` takes, with the text of each file as it came."""
    files = ", ".join(f"{json.dumps(path)}: {text}" for path, text in texts.items())
    return f'{{"task": {json.dumps(task, default=str)}, "files": {{{files}}}}}'


def read_reply(saved: Document, batch: Batch, plan: Plan, qubits: int, *, placed: bool) -> Reply:
    """Turn `{"task": GetQuantumTask's answer, "files": documents by path}` into counts.

    Args:
        placed: Whether the run names physical qubits. The counts then hold each cell's.
    """
    task = saved["task"]
    try:
        documents = circuit_documents(saved["files"].get)
        measured = np.flatnonzero([has_counts(document) for document in documents])
        if len(documents) not in (0, batch.circuits):
            raise ValueError(f"it has {len(documents)} results for {batch.circuits} circuits")
        part = batch.only(measured)
        sources = circuit_sources(saved["files"].get) if placed else None
        own = [documents[index] for index in measured]
        labels = [
            _physical_qubits(documents[at], sources[at]) if sources else [] for at in measured
        ]
        counts = readings(part, _draws(own, labels, part, qubits), plan) if own else None
        if counts and all(labels):
            if batch.kind == "controls":  # They measure each qubit's readout.
                ones = list(map(ones_of, _draws(own, labels, part, qubits)))
                counts["ones"] = np.concatenate(ones).astype(np.uint32)
            counts["qubits"] = np.concatenate(labels).astype(np.uint16).reshape(-1, qubits)
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise MissingResultsError(
            f"The result of {task['quantumTaskArn']} cannot be read: {error}. "
            "The reply is saved in the run's results folder."
        ) from error
    failures = [each["failureMetadata"] for each in documents if "failureMetadata" in each]
    reason = failures[0]["failureReason"] if failures else task.get("failureReason")
    state = "failed" if failures and task["status"] == "COMPLETED" else STATES[task["status"]]
    return Reply(state, measured, counts, reason, all(each["retryable"] for each in failures))


def _physical_qubits(document: Document, source: str) -> list[int]:
    """The labels in the order of the measure statements; none for a program on virtual qubits."""
    # Recorded results list their qubits in that order too, but nothing promises it.
    labels = _PHYSICAL_MEASURE.findall(source) if source else document["measuredQubits"]
    return list(map(int, labels))


def _draws(
    documents: list[Document], labels: list[list[int]], batch: Batch, qubits: int
) -> Iterator[Draw]:
    for circuit, (document, physical) in enumerate(zip(documents, labels, strict=True)):
        cells = np.arange(circuit * batch.pack, min((circuit + 1) * batch.pack, len(batch.first)))
        width = len(cells) * qubits
        wanted, present = physical or list(range(width)), sorted(document["measuredQubits"])
        if len(wanted) != width or not set(wanted) <= set(present):
            raise ValueError("it lacks some of the qubits that were measured")
        bits, counts = histogram(document, batch.shots)
        bits = bits[:, np.searchsorted(present, wanted)]
        blocks = bits.reshape(len(bits), len(cells), qubits).swapaxes(0, 1)
        yield Draw(cells, blocks, np.broadcast_to(counts, blocks.shape[:2]))


def task_of(saved: Document) -> str:
    return str(saved["task"]["quantumTaskArn"])
