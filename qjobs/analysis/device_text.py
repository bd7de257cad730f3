"""The rows and warnings that `fit` prints about the device, from `Fit.diagnostics`.

A model that an older version saved lacks most of the figures.
"""

from qjobs.arrays import State
from qjobs.money import dollars
from qjobs.text import counted


def kernel_label(found: State) -> str:
    """What the run's own kernel is called beside others."""
    return "Mitigated" if found.get("mitigated") else "Measured"


def device_rows(found: State) -> list[tuple[str, str]]:
    rows = {
        "Injected faults": "; ".join(found.get("faults", ())),
        "Against noiseless": _against(found) if "alignment" in found else "",
        "Unmitigated": _unmitigated(found),
        "Calibration" if "calibration" in found else "Expected": _expected(found),
        "Shot error": _shots(found) if "shot_error" in found else "",
        "Checked pairs": _checked(found["check_pairs"]) if found.get("check_pairs") else "",
    }
    return [(label, text) for label, text in rows.items() if text]


def device_warnings(found: State) -> list[str]:
    expected, warnings = found.get("expected", {}), []
    if found.get("noisier_than_expected"):
        warnings.append(
            f"The device was noisier than its calibration: noise took {found['noise']:.0%} of the "
            f"signal, where {expected['noise']:.0%} was expected. Mitigation hides most of that."
        )
    if found.get("worse_than_expected"):
        cause = "its calibration" if "calibration" in found else "its fitted noise"
        text = (
            f"The device did worse than {cause} explains: the kernel's error is "
            f"{found['rmse']:.3f}, where {expected['rmse']:.3f} was expected."
        )
        if found["infidelity"] is not None:
            text += (
                f" The fitted states' infidelity with the intended ones is "
                f"{found['infidelity']:.3f}, where {expected['infidelity']:.3f} was expected."
            )
        if found.get("lasting_error"):
            text += f" More shots will not help with {found['lasting_error']:.3f} of the error."
        warnings.append(text)
    if stray := found.get("stray_rows"):
        warnings.append(
            f"The kernel is far off for {counted(len(stray), 'training row')} (`stray_rows` in "
            "JSON), which the shot error leaves out. A state can be fitted wrongly from few bases "
            "or shots, and more of either make that rarer."
        )
    return warnings


def _against(figures: State) -> str:
    return f"alignment {figures['alignment']:.4f}, RMSE {figures['rmse']:.4f}"


def _unmitigated(found: State) -> str:
    parts = [_against(found["unmitigated"])] if "unmitigated" in found else []
    if "noise" in found:
        parts.append(f"noise took {found['noise']:.1%} of the signal")
    return "; ".join(parts)


def _expected(found: State) -> str:
    parts = []
    if calibration := found.get("calibration"):
        parts.append(
            f"{calibration['date']}: two-qubit error {1 - calibration['two_qubit_fidelity']:.2%}, "
            f"readout {1 - calibration['readout_fidelity']:.2%}"
        )
    if expected := found.get("expected"):
        noise = "" if expected["noise"] is None else f" and noise {expected['noise']:.1%}"
        source = "expects" if calibration else "the shots and the fitted noise explain"
        parts.append(f"{source} RMSE {expected['rmse']:.4f}{noise}")
    return "; ".join(parts)


def _shots(found: State) -> str:
    text = f"{found['shot_error']:.4f} RMSE"
    if "target_error" not in found:
        return text
    target = f"the target of {found['target_error']:.3g}"
    if "more_shots" not in found:
        return f"{text}; enough shots for {target}"
    if (more := found["more_shots"]) is None:
        return f"{text}; more shots will not reach {target}"
    text += f"; about {more['shots']:,} shots a circuit would reach {target}"
    if more["cost_usd"]:
        text += f", for {dollars(more['cost_usd'])} more"
    return f"{text}: {more['command']}" if more["command"] else text


def _checked(check: State) -> str:
    return (
        f"{check['pairs']} measured directly differ by {check['rmse']:.3f} RMSE; by "
        f"{check['rescaled_rmse']:.3f} after gate noise, against shot noise of "
        f"{check['shot_noise']:.3f}"
    )
