"""The gates that an OpenQASM file may use without defining them: Qiskit's, and Braket's."""

from qiskit.circuit import Gate
from qiskit.circuit.library import get_standard_gate_name_mapping

_QISKIT = {
    name: gate for name, gate in get_standard_gate_name_mapping().items() if isinstance(gate, Gate)
}
_OTHER_NAMES = {
    "U": "u",
    "CX": "cx",
    "phase": "p",
    "cphase": "cp",
    "i": "id",
    "si": "sdg",
    "ti": "tdg",
    "v": "sx",
    "vi": "sxdg",
    "phaseshift": "p",
    "prx": "r",
    "cnot": "cx",
    "ccnot": "ccx",
    "cv": "csx",
    "cphaseshift": "cp",
    "xx": "rxx",
    "yy": "ryy",
    "zz": "rzz",
}
# An example of each gate, by every name that it has.
STANDARD = _QISKIT | {name: _QISKIT[same] for name, same in _OTHER_NAMES.items()}

# Braket's gates that Qiskit lacks. Phases are exact, since a file may put controls on them.
DEFINITIONS = {
    "gpi": "(t) a { U(pi, t, pi - t) a; }",
    "gpi2": "(t) a { r(pi/2, t) a; }",
    "xy": "(t) a, b { xx_plus_yy(-t, 0) a, b; }",
    "pswap": "(t) a, b { cx a, b; p(t) b; cx b, a; cx a, b; }",
    "cphaseshift00": "(t) a, b { x a; x b; cp(t) a, b; x a; x b; }",
    "cphaseshift01": "(t) a, b { x a; cp(t) a, b; x a; }",
    "cphaseshift10": "(t) a, b { x b; cp(t) a, b; x b; }",
    "ms": "(f, g, t) a, b { rz(-f) a; rz(-g) b; rxx(t) a, b; rz(f) a; rz(g) b; }",
}
