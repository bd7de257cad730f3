"""A device's calibration, in the sections of GetDevice's document where its maker puts it."""

from qjobs.devices import Calibration, Chip, Device, Qubit
from qjobs.emulator.wire import Document, schema

_STANDARDIZED = "braket.device_schema.standardized_gate_model_qpu_device_properties"
_PLACEHOLDER = {"fidelity": 0.5, "standardError": 1.0}  # As Rigetti publishes it.


def document(device: Device, **sections: Document) -> Document:
    """The capabilities in the schema of the device's maker: these sections, and its calibration."""
    return _published(device) | sections


def _published(device: Device) -> Document:
    """The document's header and its `provider` and `standardized` sections."""
    if device.chip and device.provider == "rigetti":
        return _capabilities("rigetti", "2", standardized=_each_qubit(device.chip, "rigetti"))
    if device.chip:
        return _capabilities("iqm", "1", standardized=_each_qubit(device.chip, "iqm"))
    if device.calibration is None:
        return _capabilities("ionq", "1", provider=None)
    if device.provider == "aqt":
        return _capabilities("aqt", "1", **_aqt(device, device.calibration))
    return _capabilities("ionq", "1", provider=_ionq(device.calibration))


def _capabilities(maker: str, version: str, **sections: Document | None) -> Document:
    return schema(f"braket.device_schema.{maker}.{maker}_device_capabilities", version, **sections)


def _each_qubit(chip: Chip, maker: str) -> Document:
    method = "INTERLEAVED_RANDOMIZED_BENCHMARKING"
    method = method if maker == "rigetti" else f"SIMULTANEOUS_{method}"
    return schema(
        _STANDARDIZED,
        oneQubitProperties={str(label): _qubit(each, maker) for label, each in chip.qubits.items()},
        twoQubitProperties={
            f"{a}-{b}": {"twoQubitGateFidelity": [{"gateName": "CZ"} | _entry(method, fidelity)]}
            for (a, b), fidelity in chip.edges.items()
        },
    )


def _qubit(qubit: Qubit, maker: str) -> Document:
    figures = {"RANDOMIZED_BENCHMARKING": qubit.fidelity} if maker == "rigetti" else {}
    figures["SIMULTANEOUS_RANDOMIZED_BENCHMARKING"] = qubit.fidelity
    if maker != "rigetti" or qubit.misread_zero != qubit.misread_one:
        figures["READOUT_ERROR_0_TO_1"] = qubit.misread_zero
        figures["READOUT_ERROR_1_TO_0"] = qubit.misread_one
    figures["READOUT"] = qubit.readout_fidelity
    return {
        "T1": {"value": qubit.t1 or 0.0, "unit": "S"},
        "T2": {"value": qubit.t2 or 0.0, "unit": "S"},
        "oneQubitFidelity": [_entry(name, value) for name, value in figures.items()],
    }


def _entry(method: str, fidelity: float | None) -> Document:
    value = _PLACEHOLDER if fidelity is None else {"fidelity": fidelity}
    return {"fidelityType": {"name": method}} | value


def _ionq(figures: Calibration) -> Document:
    return schema(
        "braket.device_schema.ionq.ionq_provider_properties",
        fidelity={
            "1Q": {"mean": figures.one_qubit_fidelity},
            "2Q": {"mean": figures.two_qubit_fidelity},
            "spam": {"mean": figures.readout_fidelity},
        },
        timing={
            "T1": figures.t1,
            "T2": figures.t2,
            "1Q": figures.one_qubit_seconds,
            "2Q": figures.two_qubit_seconds,
            "readout": figures.readout_seconds,
            "reset": figures.reset_seconds,
        },
    )


def _aqt(device: Device, figures: Calibration) -> dict[str, Document]:
    def exactly(value: float) -> Document:
        return {"value": value, "uncertainty": 0.0}

    def fraction(value: float) -> list[Document]:
        return [{"fidelity": value, "unit": "fraction"}]

    def seconds(value: float) -> Document:
        return {"value": value, "unit": "s"}

    one_qubit = exactly(100 * figures.one_qubit_fidelity)
    properties = {
        "single_qubit_gate_fidelity": dict.fromkeys(map(str, range(device.qubits)), one_qubit),
        "mean_two_qubit_gate_fidelity": exactly(100 * figures.two_qubit_fidelity),
        "spam_fidelity_lower_bound": 100 * figures.readout_fidelity,
        "t1_s": exactly(figures.t1),
        "t2_coherence_time_s": exactly(figures.t2),
        "readout_time_micros": 1e6 * figures.readout_seconds,
        "single_qubit_gate_duration_micros": 1e6 * figures.one_qubit_seconds,
        "two_qubit_gate_duration_micros": 1e6 * figures.two_qubit_seconds,
        "updated_at": updated_at(device),
    }
    standardized = schema(
        _STANDARDIZED,
        "3",
        oneQubitProperties={
            str(label): {"oneQubitFidelity": fraction(figures.one_qubit_fidelity)}
            for label in range(device.qubits)
        },
        T1=seconds(figures.t1),
        T2=seconds(figures.t2),
        singleQubitFidelity=fraction(figures.one_qubit_fidelity),
        twoQubitGateFidelity=fraction(figures.two_qubit_fidelity),
        readoutFidelity=fraction(figures.readout_fidelity),
        singleQubitGateDuration=seconds(figures.one_qubit_seconds),
        twoQubitGateDuration=seconds(figures.two_qubit_seconds),
        readoutDuration=seconds(figures.readout_seconds),
    )
    provider = schema("braket.device_schema.aqt.aqt_provider_properties", properties=properties)
    return {"provider": provider, "standardized": standardized}


def updated_at(device: Device) -> str:
    return f"{device.calibrated_on or device.priced_on}T00:00:00+00:00"
