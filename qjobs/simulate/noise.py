"""Noise that follows each gate and each measurement.

A channel is given as its Pauli transfer matrix: real, over I, X, Y, Z, with a gate's first qubit
the most significant. A confusion matrix holds P(reported | true) at [reported, true].
"""

import json
import math
from dataclasses import asdict, dataclass
from functools import cached_property, reduce
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from qjobs.arrays import Floats, State
from qjobs.errors import InputError

if TYPE_CHECKING:
    from qiskit_aer.noise import NoiseModel

_LARGEST = {"one_qubit": 1.0, "two_qubit": 1.0, "readout": 0.5}
_TIMES = ("t1", "t2", "one_qubit_seconds", "two_qubit_seconds")


@dataclass(frozen=True)
class Noise:
    """Depolarising, then thermal relaxation, after every gate; bit flips at readout.

    Attributes:
        one_qubit: The parameter of Aer's `depolarizing_error` after each one-qubit gate.
        two_qubit: The same after each two-qubit gate.
        readout: The probability that a measured bit is flipped.
        t1: The relaxation time in seconds, or None for no relaxation.
        t2: The dephasing time in seconds, at most 2 × t1; None for no dephasing beyond t1's.
        one_qubit_seconds: How long a one-qubit gate's qubit relaxes.
        two_qubit_seconds: How long a two-qubit gate's qubits relax.
        model: An Aer noise model as JSON, in place of all the above. `from_aer` fills it in.

    >>> Noise().noiseless, Noise(0.001, 0.005).noiseless
    (True, False)
    """

    one_qubit: float = 0.0
    two_qubit: float = 0.0
    readout: float = 0.0
    t1: float | None = None
    t2: float | None = None
    one_qubit_seconds: float = 130e-6  # Both durations are Forte-1's, as in devices.toml.
    two_qubit_seconds: float = 970e-6
    model: str | None = None

    def __post_init__(self) -> None:
        for name in (*_LARGEST, *_TIMES):
            value = getattr(self, name)
            if value is not None or name not in ("t1", "t2"):
                # As floats, so that 0 and 0.0 have one fingerprint.
                object.__setattr__(self, name, _checked(name, value))
        if self.t1 and self.t2 and self.t2 > 2 * self.t1:
            raise InputError(f"t2 can be at most twice t1, but they are {self.t2} and {self.t1}.")
        if self.model and self._has_rates():
            raise InputError("Give either an Aer noise model or error rates, not both.")

    @property
    def noiseless(self) -> bool:
        return not (self.model or self._has_rates())

    @property
    def relaxation_times(self) -> tuple[float, float]:
        """T1 and T2 in seconds, infinite where there is no decay."""
        t1 = self.t1 or math.inf
        return t1, self.t2 or 2 * t1

    @property
    def uniform(self) -> bool:
        """Whether every qubit has the same noise."""
        return not any(qubits for _, qubits in self.model_errors)

    @cached_property
    def model_errors(self) -> dict[tuple[str, tuple[int, ...]], Floats]:
        """The Aer model's matrices by operation and qubits; no qubits stands for all.

        The operation is a gate's name, "measure" (a channel) or "readout" (a confusion matrix).
        """
        entries = json.loads(self.model or "[]")
        return {(name, tuple(qubits)): np.array(matrix) for name, qubits, matrix in entries}

    @property
    def correlated_readouts(self) -> dict[tuple[int, ...], Floats]:
        """The Aer model's confusion matrices on more than one qubit."""
        errors = self.model_errors.items()
        return {on: matrix for (name, on), matrix in errors if name == "readout" and len(on) > 1}

    def channel(self, gate: str, qubits: tuple[int, ...]) -> Floats:
        """The Pauli transfer matrix of the noise after `gate` on `qubits`."""
        if self.model:
            return self._from_model(gate, qubits, np.eye(4 ** len(qubits)))
        return self._channels[len(qubits)]

    def confusion(self, qubit: int) -> Floats:
        """The confusion matrix of reading `qubit`."""
        flip = np.array([[1 - self.readout, self.readout], [self.readout, 1 - self.readout]])
        return self._from_model("readout", (qubit,), flip)

    def detector(self, qubit: int) -> Floats:
        """(2, 4): the probabilities of reading 0 and 1, from a qubit's Pauli coefficients."""
        ideal = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
        before = self._from_model("measure", (qubit,), np.eye(4))
        return np.asarray(self.confusion(qubit) @ ideal @ before)

    @classmethod
    def from_aer(cls, model: "NoiseModel") -> "Noise":
        """Any Aer noise model. Its errors follow the gates of the same name, as in Aer."""
        from qjobs.simulate.aer_noise import model_entries

        entries = model_entries(model)
        return cls(model=json.dumps(entries)) if entries else cls()

    def to_aer(self) -> "NoiseModel":
        """The same noise as an Aer noise model."""
        from qjobs.simulate.aer_noise import model_of_errors, model_of_rates

        if self.model:
            return model_of_errors(self.model_errors)
        return model_of_rates(self._rates(), self.relaxation_times, self.readout)

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Noise":
        return cls(**state)

    def _has_rates(self) -> bool:
        return any((self.one_qubit, self.two_qubit, self.readout, self.t1, self.t2))

    def _from_model(self, name: str, qubits: tuple[int, ...], otherwise: Floats) -> Floats:
        errors = self.model_errors
        return errors.get((name, qubits), errors.get((name, ()), otherwise))

    def _rates(self) -> dict[int, tuple[float, float]]:
        return {
            1: (self.one_qubit, self.one_qubit_seconds),
            2: (self.two_qubit, self.two_qubit_seconds),
        }

    @cached_property
    def _channels(self) -> dict[int, Floats]:
        return {width: self._gate_channel(width, *rate) for width, rate in self._rates().items()}

    def _gate_channel(self, qubits: int, depolarising: float, seconds: float) -> Floats:
        energy, phase = (math.exp(-seconds / time) for time in self.relaxation_times)
        relaxation = np.diag([1, phase, phase, energy])
        relaxation[3, 0] = 1 - energy
        shrink = np.diag([1] + [1 - depolarising] * (4**qubits - 1))
        return np.asarray(reduce(np.kron, [relaxation] * qubits) @ shrink)


def _checked(name: str, value: Any) -> float:
    number = float(value) if isinstance(value, Real) else math.nan
    if name in _LARGEST:
        valid, allowed = 0 <= number <= _LARGEST[name], f"from 0 to {_LARGEST[name]:g}"
    elif name in ("t1", "t2"):
        valid, allowed = 0 < number < math.inf, "of seconds above 0"
    else:
        valid, allowed = 0 <= number < math.inf, "of seconds from 0"
    if not valid:
        raise InputError(f"The noise parameter {name} must be a number {allowed}, not {value!r}.")
    return number
