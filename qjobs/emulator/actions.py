"""Reads a task's action, a program or a program set, and holds it to the device's limits."""

from dataclasses import dataclass
from typing import Any

from qjobs.devices import PROGRAM, PROGRAM_SET, Device
from qjobs.emulator.machine import BoundCircuit, require_simulable
from qjobs.emulator.qasm import Circuit, angle_values, read_source
from qjobs.emulator.verbatim import check_layout, check_provider_rules, native_gates
from qjobs.emulator.wire import Document, ValidationError, member, read_object
from qjobs.errors import InputError
from qjobs.text import counted

_LARGEST_ACTION = 5_000_000  # Bytes: Braket's limit.


@dataclass(frozen=True)
class Action:
    """The schema's name, and each program as it was sent and as it was understood."""

    kind: str
    documents: list[Document]
    programs: list[BoundCircuit]
    executables: int


def check_action(text: str, shots: int, device: Device) -> Action:
    """The action, if `device` would accept it with this total of shots."""
    if len(text.encode(errors="replace")) > _LARGEST_ACTION:
        raise ValidationError(f"The action is larger than {_LARGEST_ACTION} bytes.")
    kind, documents = split_action(text)
    is_set = kind == PROGRAM_SET
    if is_set and device.max_programs == 1:
        raise ValidationError(f"{device.arn} does not support program sets.")
    bindings = [_bindings(document, is_set) for document in documents]
    executables = sum(max(map(len, each.values()), default=1) for each in bindings)
    _check_shots(shots, executables, device)
    programs, failures = [], []
    for index, (document, inputs) in enumerate(zip(documents, bindings, strict=True)):
        try:
            programs.append(_program(member(document, "source", str), inputs, device))
        except InputError as error:
            if not is_set:
                raise ValidationError(str(error)) from error
            failures.append({"programIndex": index, "errors": [str(error)]})
    if failures:
        raise ValidationError(
            f"{counted(len(failures), 'program')} failed validation. "
            f"The first: {failures[0]['errors']}",
            reason="ProgramSetValidationFailed",
            programSetValidationFailures=failures,
        )
    gates = sum(len(program.circuit.steps) * len(program.angles) for program in programs)
    gate_shots = gates * shots // executables
    if device.max_gate_shots is not None and gate_shots > device.max_gate_shots:
        raise ValidationError(
            f"The task has {gate_shots} gates × shots; the limit is {device.max_gate_shots}."
        )
    return Action(kind, documents, programs, executables)


def split_action(text: str) -> tuple[str, list[Document]]:
    """The name of an action's schema, and the document of each of its programs."""
    action = read_object(text, "The action")
    kind = _schema_name(action)
    documents = member(action, "programs", list) if kind == PROGRAM_SET else [action]
    if not documents or any(_schema_name(document) != PROGRAM for document in documents):
        raise ValidationError(f"The action must be a {PROGRAM}, or a set of one or more.")
    return kind, documents


def _schema_name(document: Any) -> str:
    return member(member(document, "braketSchemaHeader", dict), "name", str)


def _bindings(document: Document, is_set: bool) -> dict[str, list[float]]:
    """The values of each input, one for each executable."""
    inputs = member(document, "inputs", dict, {})
    lists = inputs if is_set else {name: [value] for name, value in inputs.items()}
    if not all(map(_is_numbers, lists.values())) or len(set(map(len, lists.values()))) > 1:
        raise ValidationError("Inputs must be numbers: in a program set, lists of equal length.")
    return lists


def _is_numbers(values: Any) -> bool:
    if not (isinstance(values, list) and values):
        return False
    # The bound refuses NaN, infinity and integers too large for a float.
    return all(type(value) in (int, float) and abs(value) < 1e300 for value in values)


def _check_shots(shots: int, executables: int, device: Device) -> None:
    if executables > device.max_programs:
        raise ValidationError(f"A program set holds at most {device.max_programs} executables.")
    if shots % executables:
        raise ValidationError(
            f"{shots} shots do not divide evenly among {executables} executables."
        )
    if not device.min_shots <= shots // executables <= device.max_shots:
        raise ValidationError(
            f"Each circuit needs between {device.min_shots} and {device.max_shots} shots."
        )
    if shots > device.max_total_shots:
        raise ValidationError(f"A task takes at most {device.max_total_shots} shots in total.")


def _program(source: str, inputs: dict[str, list[float]], device: Device) -> BoundCircuit:
    circuit, expressions = read_source(source)
    _check_circuit(circuit, device)
    if mismatched := sorted(circuit.inputs ^ inputs.keys()):
        raise InputError(f"The input {mismatched[0]!r} must be both declared and given a value.")
    program = BoundCircuit(circuit, angle_values(expressions, inputs))
    check_provider_rules(circuit, program.angles, device)
    require_simulable(circuit, device)
    return program


def _check_circuit(circuit: Circuit, device: Device) -> None:
    allowed = native_gates(device) if circuit.is_verbatim else device.gates
    if unsupported := sorted(circuit.gate_names - allowed):
        raise InputError(f"The gate {unsupported[0]} is not one of {', '.join(sorted(allowed))}.")
    check_layout(circuit, device)
    if len(circuit.steps) > device.max_gates:
        raise InputError(
            f"The circuit has {len(circuit.steps)} gates; the limit is {device.max_gates}."
        )
