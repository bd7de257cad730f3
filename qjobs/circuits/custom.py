"""Feature maps that go through Qiskit, which is imported only when it is needed."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING

from qjobs.circuits.expressions import inputs_of
from qjobs.circuits.feature_map import FeatureMap
from qjobs.circuits.gates import KINDS
from qjobs.errors import InputError

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


def custom_map(source: "Path | str | QuantumCircuit") -> FeatureMap:
    """A user's own map, from an OpenQASM 3 file or a Qiskit circuit.

    The columns go to the file's inputs as they are declared, or to `circuit.parameters` in order.
    """
    from qiskit import QuantumCircuit

    from qjobs.circuits.from_qiskit import from_qiskit

    if isinstance(source, QuantumCircuit):
        # Qiskit numbers unnamed circuits afresh in each process, so their names are not used.
        circuit, inputs, name = source, list(source.parameters), "custom"
    elif isinstance(source, str | Path):
        from qjobs.circuits.from_qasm import read_qasm

        (circuit, inputs), name = read_qasm(Path(source)), Path(source).name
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
            "state. Give it a Parameter (in OpenQASM, an `input float`) for each feature."
        )
    return feature_map


def translate(feature_map: FeatureMap, gate_names: Collection[str]) -> FeatureMap:
    """The same map, up to a global phase, in the gates `gate_names`. Nothing is optimised away."""
    if all(gate.name in gate_names for gate in feature_map.gates):
        return feature_map

    from qiskit import transpile
    from qiskit.exceptions import QiskitError

    from qjobs.circuits.from_qiskit import from_qiskit

    # Without any names, Qiskit would take every gate to be allowed.
    basis = sorted({"id", *gate_names} & KINDS.keys())
    source = feature_map.to_qiskit()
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
    return from_qiskit(circuit, columns, feature_map.features, feature_map.name)
