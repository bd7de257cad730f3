"""A Qiskit circuit as a feature map. Standard gates stay as they are, since noise follows them."""

import ast
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from qiskit import QuantumCircuit, circuit, transpile
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qjobs.circuits.expressions import formula
from qjobs.circuits.feature_map import FeatureMap, require_size
from qjobs.circuits.gates import KINDS, Gate
from qjobs.errors import InputError

_STANDARD = get_standard_gate_name_mapping()
_WITHOUT_EFFECT = ("barrier", "global_phase")
_NOT_GATES = ("reset", "initialize", "delay", "store")
RAW_FEATURE_VECTOR = "ParameterizedInitialize"  # The one instruction of `raw_feature_vector`.
_LONGEST_PRODUCT = 8  # Arbitrary: higher powers stay powers, to keep the text short.


def from_qiskit(
    source: QuantumCircuit, inputs: Mapping[circuit.Parameter, int], features: int, name: str
) -> FeatureMap:
    """Convert `source`, whose parameter p is column `inputs[p]` of `features`."""
    require_size(source.num_qubits, 0)
    gates: list[Gate] = []
    pending = _instructions(source, range(source.num_qubits))
    opened, measured = 0, set[int]()
    while pending:
        operation, qubits = pending.pop()
        if isinstance(operation, circuit.Measure):
            measured.update(qubits)  # A last one is dropped, since qjobs adds its own.
        elif _is_standard(operation):
            if again := measured.intersection(qubits):
                raise InputError(
                    f"The feature map has the gate {operation.name!r} after a measurement of qubit "
                    f"{min(again)}. Remove the measurement: qjobs adds its own."
                )
            params = tuple(_expression(param, inputs) for param in operation.params)
            gates.append(Gate(operation.name, qubits, params))
        elif operation.name not in _WITHOUT_EFFECT:
            pending += _instructions(_definition(operation), qubits)
            opened += 1
        # Nested definitions can grow exponentially, even when they are empty.
        require_size(source.num_qubits, max(len(gates), opened))
    return FeatureMap(source.num_qubits, features, tuple(gates), name)


def _instructions(source: QuantumCircuit, wires: Sequence[int]) -> list[tuple[Any, Any]]:
    """Each operation with the wires that it acts on, last first."""
    wire = dict(zip(source.qubits, wires, strict=True))
    return [(step.operation, tuple(wire[q] for q in step.qubits)) for step in source.data][::-1]


def _alone(operation: circuit.Operation) -> QuantumCircuit:
    alone = QuantumCircuit(operation.num_qubits)
    alone.append(operation, alone.qubits)
    return alone


def _is_standard(operation: Any) -> bool:
    kind = KINDS.get(operation.name)
    if kind is None or (operation.num_qubits, len(operation.params)) != (kind.qubits, kind.params):
        return False
    standard = _STANDARD[operation.name].base_class
    if isinstance(operation, standard):
        return True
    # OpenQASM files define gates such as rzz for themselves, so the name proves nothing.
    ours, theirs = _alone(standard(*operation.params)), _alone(operation)
    point = dict(zip(theirs.parameters, _probe(theirs.num_parameters), strict=True))
    try:
        first, second = (Operator(each.assign_parameters(point)) for each in (ours, theirs))
    except (QiskitError, TypeError):
        return False
    return bool(first.equiv(second, rtol=0, atol=1e-12))  # Equal but for rounding.


def _definition(operation: Any) -> QuantumCircuit:
    if operation.name == RAW_FEATURE_VECTOR:
        raise InputError(
            "raw_feature_vector can be used only by itself, as the built-in map 'amplitude'. "
            "Leave out the other gates, or load the columns with rotations."
        )
    if operation.name in _NOT_GATES or isinstance(operation, circuit.ControlFlowOp):
        raise InputError(
            f"The feature map contains {operation.name!r}. It must be made of gates alone, "
            "without resets, delays or control flow."
        )
    if (definition := getattr(operation, "definition", None)) is not None:
        return definition
    try:
        return transpile(
            _alone(operation),
            basis_gates=["u", "cx"],
            optimization_level=0,
            qubits_initially_zero=False,
        )
    except QiskitError:
        raise InputError(
            f"The gate {operation.name!r} has no definition. Build it from standard gates."
        ) from None


def _probe(count: int) -> list[float]:
    """Values with no special relation, inside the domain of arcsin and log."""
    return list(np.random.default_rng(0).uniform(0.2, 0.8, count))


def _expression(param: Any, inputs: Mapping[circuit.Parameter, int]) -> str:
    if not isinstance(param, circuit.ParameterExpression) or not param.parameters:
        return repr(float(param))
    if isinstance(param, circuit.Parameter):
        return f"x{inputs[param]}"
    used = sorted(param.parameters, key=inputs.__getitem__)
    # The prefix keeps the new names apart from the user's own x0, x1, ...
    renamed = param.subs({each: circuit.Parameter(f"qjobs_x{inputs[each]}") for each in used})
    text = re.sub(r"\ba(sin|cos|tan)\(", r"arc\1(", str(renamed).replace("qjobs_", ""))
    point = _probe(len(used))
    with np.errstate(all="ignore"):
        ours = formula(text)({inputs[each]: x for each, x in zip(used, point, strict=True)})
    # Qiskit's text is meant for people, and has been seen to lose terms. Allow only rounding.
    if np.isfinite(ours) and not np.isclose(
        ours, complex(param.bind_all(dict(zip(used, point, strict=True)))), rtol=1e-11, atol=1e-13
    ):
        raise InputError(f"Cannot convert the gate parameter {param}. Write it more simply.")
    return ast.unparse(_Products().visit(ast.parse(text))) if "**" in text else text


class _Products(ast.NodeTransformer):
    """Writes small powers of an input as products, which Qiskit's OpenQASM reader accepts."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        match node:
            case ast.BinOp(left=base, op=ast.Pow(), right=ast.Constant(value=power)) if (
                power in range(1, _LONGEST_PRODUCT + 1) and "**" not in ast.unparse(base)
            ):
                product = base
                for _ in range(1, int(power)):  # type: ignore[arg-type]
                    product = ast.BinOp(product, ast.Mult(), base)
                return product
        return self.generic_visit(node)
