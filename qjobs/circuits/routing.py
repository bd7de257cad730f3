"""Rewriting a map for qubits that reach only their neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from qjobs.circuits.feature_map import FeatureMap
from qjobs.circuits.gates import Gate

Pair = tuple[int, int]

# Of each of Sabre's two searches. Left to itself it tries one for each core, so that machines
# would route differently.
SABRE_TRIALS = 16


@dataclass(frozen=True)
class Route:
    """A circuit that prepares a map's state, and the qubits that must be neighbours for it.

    Each qubit is numbered for the map's qubit that it holds at the end, after any swaps. So the
    circuit stands in for the map: it is measured, rotated and inverted in the same way.

    Attributes:
        chain: All the qubits, in an order in which each is a neighbour of the next.
    """

    circuit: FeatureMap
    chain: tuple[int, ...]

    @property
    def gate_pairs(self) -> list[Pair]:
        """The qubits of each two-qubit gate."""
        pairs = (gate.qubits for gate in self.circuit.gates if len(gate.qubits) == 2)
        return [(first, second) for first, second in pairs]


def shapes(qubits: int) -> list[list[Pair]]:
    """Pieces of a square lattice to route on: a line, and that line folded into two rows."""
    line = list(pairwise(range(qubits)))
    rungs = [(qubit, qubits - 1 - qubit) for qubit in range(qubits // 2 - 1)]
    return [line, line + rungs] if rungs and qubits % 2 == 0 else [line]


def route(feature_map: FeatureMap, shape: Sequence[Pair]) -> Route:
    """The map on one of `shapes`, with no further qubits. Each swap is made of `cx` gates."""
    from qiskit import circuit as qiskit_circuit
    from qiskit.transpiler import CouplingMap, PassManager
    from qiskit.transpiler.passes import SabreLayout

    # Qiskit sees only where each gate acts, so angles never pass through its algebra.
    outline = qiskit_circuit.QuantumCircuit(feature_map.qubits)
    for number, gate in enumerate(feature_map.gates):
        outline.append(qiskit_circuit.Gate("gate", len(gate.qubits), [], str(number)), gate.qubits)
    coupling = CouplingMap(shape)
    coupling.make_symmetric()
    sabre = SabreLayout(coupling, seed=0, swap_trials=SABRE_TRIALS, layout_trials=SABRE_TRIALS)
    routed = PassManager([sabre]).run(outline)
    ends = routed.layout.final_index_layout()
    chain = tuple(ends.index(position) for position in range(feature_map.qubits))
    gates: list[Gate] = []
    for step in routed.data:
        qubits = tuple(chain[routed.find_bit(qubit).index] for qubit in step.qubits)
        if step.name == "swap":
            _add_swap(gates, qubits)
        else:
            gates.append(replace(feature_map.gates[int(step.label)], qubits=qubits))
    return Route(replace(feature_map, gates=tuple(gates)), chain)


def _add_swap(gates: list[Gate], pair: tuple[int, ...]) -> None:
    """Three `cx` gates, of which the first cancels one that has just acted on the pair."""
    touching = (at for at in reversed(range(len(gates))) if set(gates[at].qubits) & set(pair))
    last = next(touching, None)
    if last is not None and gates[last] in (Gate("cx", pair), Gate("cx", pair[::-1])):
        before = gates.pop(last)
        gates += [Gate("cx", before.qubits[::-1]), before]
    else:
        gates += [Gate("cx", pair), Gate("cx", pair[::-1]), Gate("cx", pair)]
