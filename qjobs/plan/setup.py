"""The plan options, read the same way from the command line, a TOML file and Python."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from qjobs.circuits import MAP_NAMES, FeatureMap, custom_map, inputs_per_qubit, named_map
from qjobs.data.options import DataOptions
from qjobs.devices import Device, find_device
from qjobs.errors import InputError
from qjobs.keywords import read_number, read_values, require_known, split_list, with_config
from qjobs.plan.wishes import PlanOptions
from qjobs.simulate import Noise

DEFAULT_QUBITS = 4
FREE_BACKENDS = ("local", "aer")
EMULATED = "emulator:"
# An option's own default never changes, and is how runs behaved before the option existed. A
# better default goes here. Each run stores these, so repeating its command keeps its settings.
LATER_DEFAULTS: dict[str, Any] = {}
# Fingerprints of format version 1 cover these, given or not. Never add to them.
_FIRST_OPTIONS = """
    strategy kernel shots landmarks bases error diagonal check_pairs target features drop
    categorical classes task train test split split_seed seed reduce scale bandwidth impute
    drop_duplicates drop_outliers outlier_columns balance
""".split()  # noqa: SIM905
_OWN = (
    *("qubits", "feature_map", "reps", "entanglement", "backend", "pack", "controls"),
    *("noise", "readout_error", "relaxation"),
)


@dataclass(frozen=True)
class Setup:
    """Checked plan options.

    Attributes:
        given: The keywords as the user gave them, with those of the config file.
        defaults: The later defaults that stand behind them.
        feature_map: The name of a built-in map, which fits any width, or a user's own.
        pack: None packs as many blocks as fit.
    """

    given: dict[str, Any]
    defaults: dict[str, Any]
    data: DataOptions
    wishes: PlanOptions
    tune_bandwidth: bool
    qubits: int | None
    feature_map: str | FeatureMap
    backend: str
    device: Device | None
    noise: Noise
    pack: int | None
    controls: bool

    @classmethod
    def parse(cls, keywords: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Self:
        """Check `keywords`, over today's later defaults or over a stored run's `defaults`."""
        given = with_config(keywords)
        defaults = dict(LATER_DEFAULTS if defaults is None else defaults)
        data_names, wish_names = (
            [f.name for f in fields(each)] for each in (DataOptions, PlanOptions)
        )
        require_known(given, [*data_names, *wish_names, *_OWN])
        values = read_values(defaults | given)
        backend, device = _backend(str(values.get("backend", "local")))
        values.setdefault("split_seed", values.get("seed", 0))
        values.setdefault("diagonal", device is None)  # It says little, but here it is free.
        tune_bandwidth = values.get("bandwidth") == "auto"
        values |= {"bandwidth": 1.0} if tune_bandwidth else {}
        options = cls(
            given=given,
            defaults=defaults,
            data=DataOptions(**{name: values[name] for name in data_names if name in values}),
            wishes=PlanOptions(**{name: values[name] for name in wish_names if name in values}),
            tune_bandwidth=tune_bandwidth,
            qubits=values.get("qubits"),
            feature_map=_feature_map(values.get("feature_map", "suzuki")),
            backend=backend,
            device=device,
            noise=_noise(values),
            pack=None if values.get("pack", "auto") == "auto" else values["pack"],
            controls=values.get("controls", True),
        )
        options._require_consistent()
        return options

    def width(self) -> tuple[int, bool]:
        """How many angles the map takes, and whether it takes exactly that many."""
        if isinstance(self.feature_map, FeatureMap):
            return self.feature_map.features, True
        per_qubit = inputs_per_qubit(self.feature_map)
        return (self.qubits or DEFAULT_QUBITS) * per_qubit, self.qubits is not None

    def circuit(self, features: int) -> FeatureMap:
        """The feature map for rows of this many angles."""
        built = self.feature_map
        if isinstance(built, str):
            shape = {name: self.given.get(name) for name in ("reps", "entanglement")}
            built = named_map(built, features, **shape)
        if built.features != features:
            raise InputError(
                f"The feature map takes {built.features} angles a sample, and got {features}."
            )
        if self.qubits not in (None, built.qubits):
            raise InputError(f"qubits is {self.qubits}, but the feature map has {built.qubits}.")
        return built

    def fixed(self) -> dict[str, Any]:
        """The measuring options that a run's fingerprint covers."""
        wishes = identifying(self.wishes)
        wishes["exact"] = wishes.pop("shots") == "exact"
        return wishes | {"seed": self.data.seed, "pack": self.pack, "controls": self.controls}

    def _require_consistent(self) -> None:
        if self.device and not self.noise.noiseless:
            raise InputError(f"{self.backend} has noise of its own; noise is for local and aer.")
        if self.device and self.wishes.shots == "exact":
            raise InputError(f"{self.backend} takes shots; exact values are for local and aer.")
        if isinstance(self.feature_map, FeatureMap) and {"reps", "entanglement"} & set(self.given):
            raise InputError("reps and entanglement shape the built-in feature maps only.")


def identifying(options: DataOptions | PlanOptions) -> dict[str, Any]:
    """The values that a fingerprint covers. A later option counts only once it is used."""
    return {
        field.name: getattr(options, field.name)
        for field in fields(options)
        if field.name in _FIRST_OPTIONS or getattr(options, field.name) != field.default
    }


def _backend(text: str) -> tuple[str, Device | None]:
    if text.lower() in FREE_BACKENDS:
        return text.lower(), None
    prefix = EMULATED if text.lower().startswith(EMULATED) else ""
    try:
        device = find_device(text[len(prefix) :])
    except InputError as error:
        raise InputError(f"{error} The free backends are local and aer.") from None
    return prefix + device.name, device


def _feature_map(value: Any) -> str | FeatureMap:
    if isinstance(value, FeatureMap):
        return value
    if isinstance(value, str) and value.lower() in MAP_NAMES:
        return value.lower()
    if isinstance(value, str) and not Path(value).suffix and not Path(value).exists():
        raise InputError(
            f"There is no feature map {value!r}. Give one of {', '.join(MAP_NAMES)}, "
            "or an OpenQASM 3 file."
        )
    return custom_map(value)


def _noise(values: Mapping[str, Any]) -> Noise:
    value = values.get("noise", "none")
    extra = {"readout": values["readout_error"]} if "readout_error" in values else {}
    if "relaxation" in values:
        times = [read_number("relaxation", time) for time in split_list(values["relaxation"])]
        if len(times) not in (2, 4):
            raise InputError(
                "relaxation is T1,T2 or T1,T2,ONE_QUBIT_GATE,TWO_QUBIT_GATE, in seconds."
            )
        extra |= zip(("t1", "t2", "one_qubit_seconds", "two_qubit_seconds"), times, strict=False)
    if isinstance(value, Noise) or hasattr(value, "noise_instructions"):
        if extra:
            raise InputError("Put readout error and relaxation into the noise model itself.")
        return value if isinstance(value, Noise) else Noise.from_aer(value)
    parameters: dict[str, Any] = _noise_parameters(split_list(value)) | extra
    return Noise(**parameters)


def _noise_parameters(items: list[Any]) -> dict[str, float]:
    if len(items) == 2:
        one_qubit, two_qubit = (read_number("noise", rate) for rate in items)
        return {"one_qubit": one_qubit, "two_qubit": two_qubit}
    if len(items) != 1 or not str(items[0])[:1].isalpha():
        raise InputError("noise is none, two error rates such as 0.001,0.005, or a device's name.")
    if str(items[0]).lower() == "none":
        return {}
    device = find_device(str(items[0]))
    if device.calibration is None:
        raise InputError(f"The device table has no calibration for {device.name}.")
    return device.calibration.noise_parameters()
