"""An experiment's options, resolved to a feature map, a backend and its noise."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from qjobs import options as declared
from qjobs.circuits import MAP_NAMES, FeatureMap, custom_map, most_inputs, named_map
from qjobs.circuits.domain import Domain
from qjobs.circuits.weights import FIRST_WEIGHT, weight_names, weight_places
from qjobs.devices import Device, find_device
from qjobs.digest import digest
from qjobs.errors import InputError
from qjobs.keywords import declarations, identifying, read_options
from qjobs.options import ExperimentOptions, PlanOptions
from qjobs.simulate import Noise
from qjobs.strategies import free_plan, open_strategies
from qjobs.strategies.strategy import Problem
from qjobs.text import counted, listing
from qjobs.values import split_list

if TYPE_CHECKING:
    from qjobs.data.learned import Trained
    from qjobs.data.prepare import Dataset
    from qjobs.data.table import Table
    from qjobs.encoding.trainer import Trainer

DEFAULT_QUBITS = 4
FREE_BACKENDS = ("local", "aer")
EMULATED = "emulator:"


@dataclass(frozen=True)
class Setup:
    """What the options stand for.

    Attributes:
        defaults: The later defaults that went into `options`.
        feature_map: The name of a built-in map, which fits any width, or a user's own.
        places: Which of its inputs are weights, ascending.
    """

    options: ExperimentOptions
    defaults: dict[str, Any]
    feature_map: str | FeatureMap
    backend: str
    device: Device | None
    noise: Noise
    places: tuple[int, ...] = ()

    @classmethod
    def of(cls, keywords: Mapping[str, Any], defaults: Mapping[str, Any] | None = None) -> Self:
        """Resolve what the user gave, over today's later defaults or a stored run's `defaults`."""
        own = declarations(ExperimentOptions)
        given = {name: v for name, v in keywords.items() if name in own and v is not None}
        if "weights" in given:
            given["weights"] = weight_names(given["weights"])
        if given.get("pinned"):
            defaults = {}
        defaults = dict(declared.later_defaults(given) if defaults is None else defaults)
        options = read_options(ExperimentOptions, defaults | given)
        options.given = given
        backend, device = _backend(options.backend)
        if options.diagonal is None:
            options.diagonal = device is None  # It says little, but here it is free.
        feature_map, noise = _feature_map(options.feature_map), _noise(options)
        if device and not noise.noiseless:
            raise InputError(f"{backend} has noise of its own; noise is for local and aer.")
        if device and options.shots == "exact":
            raise InputError(f"{backend} takes shots; exact values are for local and aer.")
        if isinstance(feature_map, FeatureMap) and (options.reps or options.entanglement):
            raise InputError("reps and entanglement shape the built-in feature maps only.")
        if options.reduce == "learned" and options.scale == given.get("scale") == "minmax":
            raise InputError("Learned angles find their own scale. Leave out --scale.")
        places = _places(feature_map, options)
        return cls(options, defaults, feature_map, backend, device, noise, places)

    def width(self) -> tuple[int, bool]:
        """How many angles a row gives the map at most, and whether the user has fixed that."""
        if isinstance(self.feature_map, FeatureMap):
            return self.feature_map.features - len(self.places), True
        qubits = self.options.qubits
        return most_inputs(self.feature_map, qubits or DEFAULT_QUBITS), qubits is not None

    def prepare(self, table: "Table") -> "Dataset":
        """The table's rows as this experiment's angles, before any bandwidth is tuned."""
        from qjobs.data.prepare import prepare

        width, fixed = self.width()
        dataset = prepare(
            table,
            self.options,
            width=width,
            fixed_width=fixed,
            may_be_fewer=isinstance(self.feature_map, str),
            trainer=self.trainer(),
            domain=self.domain(),
        )
        if weights := self.weights(dataset.preprocessor.trained):
            values = [f"{name} = {value:.4g}" for name, value in weights.items()]
            dataset.notes.append(f"Weights trained on the training rows: {listing(values)}.")
        return dataset

    def domain(self) -> Domain | None:
        """Where the user's own map is defined, before any training. None if everywhere."""
        if isinstance(self.feature_map, str):
            return None
        return Domain.of(self.feature_map, dict.fromkeys(self.places, FIRST_WEIGHT))

    def weights(self, trained: "Trained | None") -> dict[str, float]:
        """The trained value of each of the user's weights, by its name."""
        if trained is None or isinstance(self.feature_map, str):
            return {}
        values = dict(zip(trained.places.tolist(), trained.weights.tolist(), strict=True))
        return {self.feature_map.input_names[place]: values[place] for place in self.places}

    def circuit(self, features: int) -> FeatureMap:
        """The feature map for rows of this many angles."""
        built, options = self.feature_map, self.options
        if isinstance(built, str):
            built = named_map(
                built,
                features,
                qubits=options.qubits,
                reps=options.reps,
                entanglement=options.entanglement,
            )
        if built.features != features:
            raise InputError(
                f"The feature map takes {counted(built.features, 'angle')} a sample, "
                f"and got {features}."
            )
        if options.qubits not in (None, built.qubits):
            raise InputError(f"qubits is {options.qubits}, but the feature map has {built.qubits}.")
        return built

    def trainer(self) -> "Trainer | None":
        """What trains the angles or the weights on the targets, if anything does."""
        options = self.options
        learns_angles = options.reduce == "learned"
        if not (learns_angles or self.places):
            return None
        from qjobs.encoding.trainer import Trainer

        feature_map = self.circuit(self.width()[0] + len(self.places))
        return Trainer(
            feature_map,
            kernel=options.kernel,
            loss=options.loss,
            error=self._expected_error(feature_map),
            seed=options.seed,
            bandwidth=options.angle_factor,
            ordered=options.split == "ordered",
            places=self.places,
            learns_angles=learns_angles,
        )

    def _expected_error(self, feature_map: FeatureMap) -> float:
        """The kernel's error as far as the options tell, since the plan follows the angles."""
        from qjobs.encoding.learner import DEFAULT_ERROR

        options, strategies = self.options, open_strategies(self.options)
        if options.train_error is not None:
            return options.train_error
        if options.shots == "exact":
            return 0.0
        size = strategies[0].given_size(options)
        if options.error or not isinstance(options.shots, int) or (self.device and not size):
            return options.error or DEFAULT_ERROR
        # Any one sample serves, since the formula reads only the plan's sizes.
        problem = Problem(feature_map, np.zeros((1, feature_map.features)), np.arange(1), options)
        plan = free_plan(replace(problem, options=replace(options, check_pairs=0)))
        return strategies[0].shot_noise_error(plan, feature_map.qubits, lambda passes: 1.0)

    def identity(self, feature_map: FeatureMap) -> dict[str, Any]:
        """What a fingerprint covers, apart from any table."""
        return identifying(self.options, PlanOptions) | {
            "check_pairs": self.options.check_pairs or 0,  # The default ones are controls.
            "exact": self.options.shots == "exact",
            "backend": self.backend,
            "qubits": feature_map.qubits,
            "circuit": digest(feature_map.qasm()),
            "noise": digest(self.noise.state()),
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


def _places(feature_map: str | FeatureMap, options: ExperimentOptions) -> tuple[int, ...]:
    if not options.weights:
        return ()
    if isinstance(feature_map, str) or not feature_map.input_names:
        raise InputError(
            "--weights names parameters of your own circuit. Give it as --feature-map."
        )
    if options.bandwidth == "auto" and options.reduce != "learned":
        raise InputError(
            "Weights are trained at one bandwidth, so it cannot be auto. Give a number, or "
            "multiply the circuit's inputs by a weight."
        )
    return weight_places(feature_map, options.weights)


def _noise(options: ExperimentOptions) -> Noise:
    value = "none" if options.noise is None else options.noise
    extra = {} if options.readout_error is None else {"readout": options.readout_error}
    if options.relaxation is not None:
        times = split_list(options.relaxation)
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
        with suppress(ValueError, TypeError):
            return {"one_qubit": float(items[0]), "two_qubit": float(items[1])}
    if len(items) != 1 or not str(items[0])[:1].isalpha():
        raise InputError("noise is none, two error rates such as 0.001,0.005, or a device's name.")
    if str(items[0]).lower() == "none":
        return {}
    device = find_device(str(items[0]))
    if device.calibration is None:
        raise InputError(f"The device table has no calibration for {device.name}.")
    return device.calibration.noise_parameters()
