"""Feature maps that go through Qiskit, which is imported only when it is needed."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from qjobs.circuits.expressions import inputs_of
from qjobs.circuits.feature_map import FeatureMap
from qjobs.circuits.gates import KINDS
from qjobs.circuits.named import named_map
from qjobs.errors import InputError
from qjobs.files import user_path

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_CALL = re.compile(r"\w\(")


def custom_map(source: "Path | str | QuantumCircuit") -> FeatureMap:
    """A user's own map, from an OpenQASM file or a Qiskit circuit.

    The columns go to `circuit.parameters` in order, or to the file's inputs as they are declared.
    In a file from the Braket SDK they go by name, x2 before x10.
    """
    from qiskit import QuantumCircuit

    from qjobs.circuits.from_qiskit import from_qiskit

    if isinstance(source, QuantumCircuit):
        if _is_raw_feature_vector(source):
            return named_map("amplitude", source.num_parameters)
        # Qiskit numbers unnamed circuits afresh in each process, so their names are not used.
        circuit, inputs, name = source, list(source.parameters), "custom"
    elif isinstance(source, str | Path):
        from qjobs.circuits.from_qasm import read_qasm

        (circuit, inputs), name = read_qasm(user_path(source)), Path(source).name
    else:
        raise InputError(
            "A feature map is a built-in name, a .qasm file or a parameterised Qiskit circuit, "
            f"not {type(source).__name__}."
        )
    columns = {parameter: column for column, parameter in enumerate(inputs)}
    feature_map = from_qiskit(circuit, columns, len(inputs), name)
    if not any(inputs_of(param) for gate in feature_map.gates for param in gate.params):
        raise InputError(
            "The feature map has no parameters in its gates, so every sample would give the same "
            "state. Give it a parameter for each feature, and use each in a gate."
        )
    return replace(feature_map, input_names=tuple(parameter.name for parameter in inputs))


def _is_raw_feature_vector(circuit: "QuantumCircuit") -> bool:
    """Whether this is qiskit-machine-learning's amplitude encoding, which has no gates to read."""
    from qjobs.circuits.from_qiskit import RAW_FEATURE_VECTOR

    if [step.name for step in circuit.data] != [RAW_FEATURE_VECTOR]:
        return False
    (step,) = circuit.data
    return list(step.params) == list(circuit.parameters) and list(step.qubits) == circuit.qubits


def translate(feature_map: FeatureMap, gate_names: Collection[str]) -> FeatureMap:
    """The same map, up to a global phase, in the gates `gate_names`. Nothing is optimised away."""
    if all(gate.name in gate_names for gate in feature_map.gates):
        return feature_map

    from qiskit import transpile
    from qiskit.exceptions import QiskitError

    from qjobs.circuits.from_qiskit import from_qiskit

    # Without any names, Qiskit would take every gate to be allowed.
    basis = sorted({"id", *gate_names} & KINDS.keys())
    plain, meanings = _without_functions(feature_map)
    source = plain.to_qiskit()
    try:
        circuit = transpile(source, basis_gates=basis, optimization_level=0)
    except QiskitError:
        raise InputError(
            f"The feature map {feature_map.name!r} cannot be built from the gates "
            f"{', '.join(sorted(gate_names))}. Choose another map or device."
        ) from None
    if "id" not in gate_names:
        circuit.data = [step for step in circuit.data if step.name != "id"]
    columns = {parameter: parameter.index for parameter in source.parameters}
    translated = from_qiskit(circuit, columns, plain.features, feature_map.name)
    return translated.with_inputs(meanings, feature_map.features)


def _without_functions(feature_map: FeatureMap) -> tuple[FeatureMap, list[str]]:
    """The map with a new input for each parameter that calls a function, and what each input means.

    Qiskit then has no long formula to rearrange, which it does slowly and not always rightly.
    """
    inputs = {f"x{index}": f"x{index}" for index in range(feature_map.features)}
    gates = []
    for gate in feature_map.gates:
        params = tuple(
            inputs.setdefault(f"({param})", f"x{len(inputs)}") if _CALL.search(param) else param
            for param in gate.params
        )
        gates.append(replace(gate, params=params))
    return FeatureMap(feature_map.qubits, len(inputs), tuple(gates)), list(inputs)
