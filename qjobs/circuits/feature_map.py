"""A feature map: a list of gates whose parameters are functions of a sample's angles."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from qjobs import limits
from qjobs.arrays import Bools, Floats
from qjobs.circuits.expressions import formula, has_limits, inputs_of, substituted
from qjobs.circuits.fusion import fuse, splits, unitary, widen
from qjobs.circuits.gates import KINDS, Gate
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.text import counted

if TYPE_CHECKING:
    from qiskit import QuantumCircuit

_REGISTER = re.compile(r"^qubit\[(\d{1,9})\] q;$", re.MULTILINE)
_GATE_LINE = re.compile(r"^(\w+)(?:\((.*)\))? q\[(\d{1,9})\](?:, q\[(\d{1,9})\])?;$", re.MULTILINE)


@dataclass(frozen=True, repr=False)
class FeatureMap:
    """The circuit U(x) on `qubits` qubits, for samples of `features` angles.

    Attributes:
        input_names: What a user's circuit called its inputs. They are not stored with a run.
    """

    qubits: int
    features: int
    gates: tuple[Gate, ...]
    name: str = "custom"
    input_names: tuple[str, ...] = field(default=(), compare=False)

    def __post_init__(self) -> None:
        require_size(self.qubits, len(self.gates))
        for gate in self.gates:
            self._check_gate(gate)
        for expression in self._expressions():
            formula(expression)
            if any(index >= self.features for index in inputs_of(expression)):
                raise InputError(
                    f"{expression!r} reads past the map's {counted(self.features, 'input')}."
                )

    def __repr__(self) -> str:
        sizes = map(
            counted, (self.qubits, self.features, len(self.gates)), ("qubit", "input", "gate")
        )
        return f"<FeatureMap {self.name!r}: {', '.join(sizes)}>"

    def qasm(self) -> str:
        """The canonical OpenQASM 3 text, one gate a line. Equal maps give equal text."""
        lines = ["OPENQASM 3.0;", 'include "stdgates.inc";']
        used = sorted({gate.name for gate in self.gates})
        lines += [_definition(name) for name in used if KINDS[name].definition]
        lines += [f"input float[64] x{index};" for index in range(self.features)]
        lines.append(f"qubit[{self.qubits}] q;")
        for gate in self.gates:
            params = f"({', '.join(gate.params)})" if gate.params else ""
            lines.append(f"{gate.name}{params} {', '.join(f'q[{q}]' for q in gate.qubits)};")
        return "\n".join(lines) + "\n"

    def short_digest(self) -> str:
        """Tells maps of one name apart."""
        return digest(self.qasm())[:8]

    @classmethod
    def from_canonical(cls, qasm: str, name: str = "custom") -> "FeatureMap":
        """Read back what `qasm` wrote. Any other text is refused: `custom_map` reads that."""
        if register := _REGISTER.search(qasm):
            gates = []
            for gate, params, *operands in _GATE_LINE.findall(qasm):
                qubits = tuple(int(operand) for operand in operands if operand)
                gates.append(Gate(gate, qubits, tuple(params.split(", ")) if params else ()))
            feature_map = cls(int(register[1]), qasm.count("\ninput "), tuple(gates), name)
            if feature_map.qasm() == qasm:
                return feature_map
        raise InputError("The feature map's text is not the OpenQASM that qjobs writes.")

    def checked_angles(self, angles: Any) -> Floats:
        """`angles` as a (samples, features) array on which every gate parameter is finite."""
        checked = np.asarray(angles, dtype=np.float64)
        if checked.ndim != 2 or checked.shape[1] != self.features:
            raise InputError(
                f"The feature map {self.name!r} takes rows of {counted(self.features, 'angle')}, "
                f"but got an array of shape {checked.shape}."
            )
        if not np.isfinite(checked).all():
            raise InputError("The angles hold NaN or infinity. Remove or impute those values.")
        with np.errstate(all="ignore"):
            for expression in self._expressions():
                if not np.isfinite(formula(expression)(checked.T)).all():
                    raise InputError(
                        f"The gate parameter {expression} is undefined for some samples. Scale "
                        "the angles into its domain, or shift them inside the circuit."
                    )
        return checked

    def has_limits(self) -> bool:
        """Whether a gate may be undefined over a whole range of angles."""
        return any(map(has_limits, self._expressions()))

    def undefined(self, angles: Floats) -> Bools:
        """Which of `angles`, shape (samples, features), a gate reads outside its domain."""
        found = np.zeros(angles.shape, bool)
        with np.errstate(all="ignore"):
            for expression in filter(has_limits, self._expressions()):
                outside = ~np.isfinite(formula(expression)(angles.T))
                found[:, sorted(set(inputs_of(expression)))] |= outside[..., None]
        return found

    def require_basis(self, basis: str) -> None:
        """Refuse a basis that does not have one letter for each qubit."""
        if len(basis) != self.qubits:
            raise InputError(
                f"The basis {basis!r} must have {counted(self.qubits, 'letter')}, one a qubit."
            )

    def parameter_values(self, angles: Floats) -> Floats:
        """Every gate parameter in gate order, (samples, parameters), in radians."""
        inputs = self.checked_angles(angles).T
        params = [param for gate in self.gates for param in gate.params]
        values = np.empty((len(params), inputs.shape[1]))
        for row, param in enumerate(params):
            values[row] = formula(param)(inputs)
        return values.T

    def bound(self, values: Mapping[int, float]) -> "FeatureMap":
        """The map of the other inputs, in their order, when these have fixed values."""
        if not values:
            return self
        free = [index for index in range(self.features) if index not in values]
        texts = {index: f"x{at}" for at, index in enumerate(free)}
        texts |= {index: f"({float(value)!r})" for index, value in values.items()}
        return self.with_inputs([texts[index] for index in range(self.features)], len(free))

    def with_inputs(self, inputs: Sequence[str], features: int) -> "FeatureMap":
        """The map with `inputs[i]`, an expression of `features` new inputs, as its input i."""
        gates = tuple(
            replace(gate, params=tuple(substituted(param, inputs) for param in gate.params))
            for gate in self.gates
        )
        return FeatureMap(self.qubits, features, gates, self.name)

    def inverse(self) -> "FeatureMap":
        """U(x)†, gate by gate."""
        return replace(self, gates=tuple(gate.inverse() for gate in reversed(self.gates)))

    def to_qiskit(self) -> "QuantumCircuit":
        """The same gates as a Qiskit circuit over the parameter vector `x`."""
        from qiskit.circuit import ParameterVector, QuantumCircuit
        from qiskit.circuit.library import get_standard_gate_name_mapping

        standard = get_standard_gate_name_mapping()
        inputs = ParameterVector("x", self.features)
        circuit = QuantumCircuit(self.qubits, name=self.name)
        for gate in self.gates:
            params = [formula(param)(inputs) for param in gate.params]
            circuit.append(standard[gate.name].base_class(*params), gate.qubits, copy=False)
        return circuit

    def bonds(self) -> tuple[int, ...]:
        """An upper bound of the state's Schmidt rank at each cut between neighbouring qubits."""
        bonds = [1] * (self.qubits + 1)
        for block, split in splits(fuse(self.gates), unitary, 2):
            widen(bonds, block.qubits, split.rank, 2)
        return tuple(bonds[1:-1])

    def _expressions(self) -> dict[str, None]:
        return dict.fromkeys(param for gate in self.gates for param in gate.params)

    def _check_gate(self, gate: Gate) -> None:
        kind = KINDS.get(gate.name)
        if kind is None:
            raise InputError(f"Unknown gate {gate.name!r}. Use one of {', '.join(sorted(KINDS))}.")
        qubits_fit = len(gate.qubits) == len(set(gate.qubits)) == kind.qubits
        in_range = all(0 <= qubit < self.qubits for qubit in gate.qubits)
        if not (qubits_fit and in_range and len(gate.params) == kind.params):
            raise InputError(
                f"{gate} must have {counted(kind.params, 'parameter')} and "
                f"{counted(kind.qubits, 'distinct qubit')} below {self.qubits}."
            )


def require_size(qubits: int, gates: int) -> None:
    """Refuse a circuit that is past the limits."""
    limits.require_at_most(qubits, limits.QUBITS, "qubits", "Use fewer features.")
    limits.require_at_most(
        gates, limits.GATES, "gates", "Use fewer repetitions or sparser entanglement."
    )


def _definition(name: str) -> str:
    kind = KINDS[name]
    params = f"({', '.join(f'p{index}' for index in range(kind.params))})" if kind.params else ""
    return f"gate {name}{params} {', '.join('ab'[: kind.qubits])} {{ {kind.definition} }}"
