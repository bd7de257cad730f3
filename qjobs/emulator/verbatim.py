"""The rules for programs that name physical qubits, and for verbatim boxes."""

from functools import lru_cache

import numpy as np

from qjobs.arrays import Bools, Floats
from qjobs.devices import Device, edge
from qjobs.emulator.qasm import Circuit
from qjobs.errors import InputError

# These refuse unassigned measurements, and disableQubitRewiring.
STRICT_MAKERS = ("iqm", "rigetti", "aqt")

_ION_NATIVE_GATES = {
    "ionq": frozenset({"gpi", "gpi2", "zz"}),
    "aqt": frozenset({"prx", "xx", "rz"}),
}
_RIGETTI_RX_ANGLES = (np.pi / 2, np.pi)


def native_gates(device: Device) -> frozenset[str]:
    """The gates that a verbatim box may hold."""
    if device.chip:
        return device.chip.native_gates
    return _ION_NATIVE_GATES.get(device.provider, device.gates)


def check_layout(circuit: Circuit, device: Device) -> None:
    """Raise InputError if the circuit names a qubit or an edge that the device lacks."""
    chip = device.chip
    if chip and circuit.is_verbatim and circuit.declares_qubits:
        raise InputError("A verbatim program names physical qubits, like $4, and declares none.")
    if chip is None or circuit.declares_qubits:
        if circuit.width > device.qubits:
            raise InputError(
                f"The circuit has {circuit.width} qubits; the device has {device.qubits}."
            )
        return
    if missing := sorted(circuit.used - chip.qubits.keys()):
        raise InputError(f"The device has no qubit ${missing[0]}.")
    apart = sorted(link for link in circuit.links if edge(*link) not in chip.edges)
    if apart and circuit.is_verbatim:
        raise InputError(f"The qubits ${apart[0][0]} and ${apart[0][1]} are not connected.")


@lru_cache(maxsize=512)
def _rx_angles(circuit: Circuit) -> Bools:
    """Which of a circuit's angles are those of an rx."""
    is_rx = [step.name == "rx" for step in circuit.steps if step.angles]
    return np.repeat(np.array(is_rx, bool), np.array(circuit.angle_counts, int))


def check_provider_rules(circuit: Circuit, angles: Floats, device: Device) -> None:
    """Raise InputError for what the device's maker refuses. `angles` has a row a binding."""
    if circuit.barriers and "barrier" not in native_gates(device):
        raise InputError("The device does not accept barriers.")
    if device.provider in STRICT_MAKERS and not circuit.assigns_measurements:
        raise InputError("Every measurement must be assigned to a bit, as in b[0] = measure $4.")
    if device.provider == "rigetti" and circuit.is_verbatim:
        turns = angles[:, _rx_angles(circuit)]
        if len(wrong := turns[~np.isin(np.abs(turns), _RIGETTI_RX_ANGLES)]):
            raise InputError(f"A verbatim rx turns by exactly ±π/2 or ±π, not {float(wrong[0])!r}.")
