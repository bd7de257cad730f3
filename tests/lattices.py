"""Small capability documents in the shape that IQM and Rigetti publish."""

from qjobs.devices import PROGRAM, find_device, with_capabilities

NATIVE = {"iqm": ["cz", "prx", "barrier"], "rigetti": ["rx", "rz", "cz", "barrier"]}
GATES = ["h", "rx", "ry", "rz", "cnot", "cz"]
LISTED = {"iqm": "garnet", "rigetti": "cepheus"}
# Three rows of four. Labels skip, as real ones do.
ROWS = [[1, 2, 3, 4], [11, 12, 13, 14], [21, 22, 23, 24]]
GRID = [(row[at], row[at + 1]) for row in ROWS for at in range(3)]
GRID += [(label, label + 10) for label in ROWS[0] + ROWS[1]]
FIGURES = {"SIMULTANEOUS_RANDOMIZED_BENCHMARKING": 0.999, "READOUT": 0.98}


def capabilities(maker="iqm", edges=GRID, cz=None, qubits=None):
    """`cz` changes the fidelity of some edges, and `qubits` some figures of some labels."""
    labels = sorted({label for pair in edges for label in pair})

    def entry(name, fidelity, **more):
        return {"fidelityType": {"name": name}, "fidelity": fidelity} | more

    def qubit(label):
        figures = FIGURES | (qubits or {}).get(label, {})
        times = {name: {"value": figures.pop(name, 2e-5), "unit": "S"} for name in ("T1", "T2")}
        return times | {"oneQubitFidelity": [entry(*each) for each in figures.items()]}

    def pair(*labels):
        gates = {"Two_Qubit_Clifford": 0.9, "CZ": (cz or {}).get(labels, 0.995)}
        entries = [entry("INTERLEAVED", value, gateName=name) for name, value in gates.items()]
        return {"twoQubitGateFidelity": entries}

    graph = {str(a): [str(b) for b in labels if {(a, b), (b, a)} & {*edges}] for a in labels}
    header = {"name": f"braket.device_schema.{maker}.{maker}_device_capabilities", "version": "1"}
    program = {"version": ["1"], "actionType": PROGRAM, "supportedOperations": GATES}
    return {
        "braketSchemaHeader": header,
        "service": {
            "executionWindows": [],
            "shotsRange": [1, 9000],
            "updatedAt": "2027-01-02T03:04",
        },
        "action": {PROGRAM: program | {"supportedResultTypes": [{"name": "Probability"}]}},
        "deviceParameters": {},
        "paradigm": {
            "qubitCount": len(labels),
            "nativeGateSet": NATIVE[maker],
            "connectivity": {"fullyConnected": False, "connectivityGraph": graph},
        },
        "standardized": {
            "oneQubitProperties": {str(label): qubit(label) for label in labels},
            "twoQubitProperties": {f"{a}-{b}": pair(a, b) for a, b in edges},
        },
    }


def lattice(maker="iqm", **changes):
    return with_capabilities(find_device(LISTED[maker]), capabilities(maker, **changes))
