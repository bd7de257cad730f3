"""A quantum kernel that scikit-learn and qiskit-machine-learning can call."""

from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.digest import digest
from qjobs.errors import InputError, RunBusyError
from qjobs.estimators.locations import Locations
from qjobs.keywords import read_number
from qjobs.plan.setup import Setup
from qjobs.simulate import kernel_matrix

if TYPE_CHECKING:
    from qjobs.estimators.memory import Memory
    from qjobs.estimators.requests import KernelRequest
    from qjobs.jobs.terms import JobOptions

_NOT_PLAN_OPTIONS = ("gamma", "repair", "store", "name", "budget", "s3", "cluster")


class QuantumKernel(BaseEstimator):
    """The fidelity or projected kernel of a feature map, on any backend.

    On a paid backend only `measure` spends. `evaluate`, and so every estimator, clone and
    unpickled model, reads stored counts, and raises `NotMeasuredError` with the price on a miss.

    Args:
        feature_map: A built-in map's name, an OpenQASM 3 file, or a parameterised Qiskit circuit.
        shots: None is exact on a free backend, and planned on a paid one.
        noise: `"P1,P2"`, a pair, a device's name, or an Aer `NoiseModel`.
        bandwidth: A factor on every angle.
        gamma: The projected kernel's scale.
        repair: A repair for `pairs` or `landmarks`. It is fitted on the columns, so those are
            measured among themselves too.
        store, name: Where the counts are kept. A free kernel with neither writes nothing.
        budget: The most dollars that the named run may spend in its whole life.

    The other arguments are the plan options of `qjobs submit`.

    >>> kernel = QuantumKernel(feature_map="z")
    >>> kernel.evaluate([[0.0], [0.5]]).round(3)
    array([[1.  , 0.77],
           [0.77, 1.  ]])
    """

    def __init__(
        self,
        feature_map: Any = "suzuki",
        *,
        shots: int | str | None = None,
        backend: str = "local",
        noise: Any = None,
        readout_error: float | None = None,
        relaxation: tuple[float, ...] | None = None,
        kernel: str = "fidelity",
        gamma: float = 1.0,
        bandwidth: float = 1.0,
        qubits: int | None = None,
        reps: int | None = None,
        entanglement: str | None = None,
        strategy: str = "auto",
        error: float | None = None,
        pack: int | str | None = None,
        landmarks: int | None = None,
        bases: int | None = None,
        diagonal: bool | None = None,
        controls: bool | None = None,
        repair: str = "none",
        seed: int = 0,
        store: str | Path | None = None,
        name: str | None = None,
        budget: float | str | None = None,
        s3: str | None = None,
        cluster: str | None = None,
    ) -> None:
        self.feature_map = feature_map
        self.shots = shots
        self.backend = backend
        self.noise = noise
        self.readout_error = readout_error
        self.relaxation = relaxation
        self.kernel = kernel
        self.gamma = gamma
        self.bandwidth = bandwidth
        self.qubits = qubits
        self.reps = reps
        self.entanglement = entanglement
        self.strategy = strategy
        self.error = error
        self.pack = pack
        self.landmarks = landmarks
        self.bases = bases
        self.diagonal = diagonal
        self.controls = controls
        self.repair = repair
        self.seed = seed
        self.store = store
        self.name = name
        self.budget = budget
        self.s3 = s3
        self.cluster = cluster

    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Floats:
        """The kernel of each row of `x_vec` against each of `y_vec`, or of `x_vec` itself.

        Args:
            x_vec, y_vec: Angles, shape (samples, features). A 1-D vector is one sample.
        """
        options, rows, columns = self._parse(x_vec, y_vec)
        plain = options.wishes.strategies[0] == "pairs" and self.repair in ("none", "auto")
        kept = self.name is not None or self.store is not None
        if options.wishes.shots == "exact" and options.backend == "local" and plain and not kept:
            feature_map = options.circuit(rows.shape[1])
            return kernel_matrix(
                feature_map, options.noise, rows, None if columns is rows else columns
            )
        question = self._question(options, rows, columns)
        if options.device:
            run = question.open_run(self._run_name(question), self._store())
        elif kept:
            run = self._measure_free(question)
        else:
            run = self._memory.measure(question)
        return self._finished(question.answer(run))

    __call__ = evaluate

    def measure(self, X: ArrayLike, Y: ArrayLike | None = None, **terms: Any) -> Floats:
        """Measure whatever `evaluate(X, Y)` needs, spending up to the budget, and return it.

        Args:
            **terms: `partial`, `repeat`, `quiet` and the other keywords of `qjobs.resume`.
        """
        options, rows, columns = self._parse(X, Y)
        if options.device:
            question = self._question(options, rows, columns)
            allowed = self._terms({"yes": True} | terms)  # Calling this is the approval.
            if allowed.budget is None or allowed.detach:
                raise InputError(
                    f"Measuring on {options.backend} needs budget=, the most dollars that the run "
                    "may ever spend, and waits for its results."
                )
            question.measure(self._run_name(question), self._store(), allowed)
        return self.evaluate(X, Y)

    def __getstate__(self) -> dict[str, Any]:
        locations = deepcopy(self._locations)  # Pickling leaves this kernel as it is.
        locations.pack(self.feature_map, self.store, self.name)
        return {**super().__getstate__(), "_locations": locations}

    def __sklearn_clone__(self) -> Self:
        """A clone finds the same files, but has no counts in memory: they may be of test rows."""
        twin: Self = super().__sklearn_clone__()
        twin._locations = deepcopy(self._locations)
        return twin

    @cached_property
    def _locations(self) -> Locations:
        return Locations()

    @cached_property
    def _memory(self) -> "Memory":
        from qjobs.estimators.memory import Memory

        return Memory()

    def _store(self) -> Path:
        return self._locations.store(self.store, self.name)

    def _parse(self, X: ArrayLike, Y: ArrayLike | None) -> tuple[Setup, Floats, Floats]:
        keywords = self.get_params(deep=False)
        plan_options = {
            key: value for key, value in keywords.items() if key not in _NOT_PLAN_OPTIONS
        }
        plan_options["feature_map"] = self._locations.feature_map(self.feature_map)
        if (
            self.shots is None
            and self.error is None
            and str(self.backend).lower() in ("local", "aer")
        ):
            plan_options["shots"] = "exact"
        options = Setup.parse(plan_options)
        if options.tune_bandwidth:
            raise InputError("A kernel sees no targets: choose its bandwidth with GridSearchCV.")
        rows = _angles(X, options)
        columns = rows if Y is None else _angles(Y, options)
        limits.require_memory(
            len(rows), len(columns), copies=1 if options.wishes.shots == "exact" else 6
        )
        if rows.shape[1] != columns.shape[1]:
            raise InputError(
                f"One set has {rows.shape[1]} angles a sample, the other {columns.shape[1]}."
            )
        return options, rows, rows if np.array_equal(rows, columns) else columns

    def _question(self, options: Setup, rows: Floats, columns: Floats) -> "KernelRequest":
        # Imported here, since an exact kernel needs no store, scheduler or repair.
        from qjobs.estimators.requests import KernelRequest
        from qjobs.strategies.fitted import KernelOptions

        return KernelRequest(options, KernelOptions(self.kernel, self.repair), rows, columns)

    def _terms(self, terms: dict[str, Any]) -> "JobOptions":
        from qjobs.jobs.terms import JobOptions

        return JobOptions.only(
            {"budget": self.budget, "s3": self.s3, "cluster": self.cluster} | terms
        )

    def _run_name(self, question: "KernelRequest") -> str:
        if self.name is None and question.options.device:
            raise InputError(
                f"A kernel on {self.backend} needs name=, the run that keeps its counts."
            )
        return self.name or f"kernel-{digest(question.identity())[:8]}"

    def _measure_free(self, question: "KernelRequest") -> Any:
        arguments = (self._run_name(question), self._store(), self._terms({"quiet": True}))
        try:
            return question.measure(*arguments)
        except RunBusyError:  # Another worker made the run at the same moment.
            return question.measure(*arguments)

    def _finished(self, matrix: Floats) -> Floats:
        if self.kernel != "projected":
            return matrix
        if read_number("gamma", self.gamma) <= 0:
            raise InputError(f"gamma must be above 0, not {self.gamma}.")
        return np.exp(-self.gamma * matrix)


def _angles(values: ArrayLike, options: Setup) -> Floats:
    try:
        array = check_array(values, ensure_2d=False, dtype=np.float64, input_name="angles")
    except ValueError as error:
        raise InputError(str(error)) from error
    if array.ndim == 1:
        one_input = (
            isinstance(options.feature_map, FeatureMap) and options.feature_map.features == 1
        )
        array = array[:, None] if one_input else array[None, :]
    limits.require_at_most(len(array), limits.SAMPLES, "rows", "Evaluate them in pieces.")
    angles: Floats = array * options.data.bandwidth
    return angles
