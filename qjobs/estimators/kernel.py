"""A quantum kernel that scikit-learn and qiskit-machine-learning can call."""

import inspect
from copy import deepcopy
from dataclasses import field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils import check_array

from qjobs import limits
from qjobs.arrays import Floats
from qjobs.circuits import FeatureMap
from qjobs.digest import digest
from qjobs.errors import InputError, NotMeasuredError, RunBusyError, file_errors
from qjobs.estimators.entries import Entries
from qjobs.estimators.locations import Locations
from qjobs.kernels import kernel_kind
from qjobs.kernels.repair import repair_method
from qjobs.keywords import declarations, describe, read_options, self_takes, subset
from qjobs.options import JobOptions, KernelOptions, MeasureOptions, QuantumKernelOptions
from qjobs.plan.exact import SimulatedStates
from qjobs.plan.setup import FREE_BACKENDS, Setup
from qjobs.sklearn_input import checking, dense
from qjobs.strategies import open_strategies
from qjobs.text import counted

if TYPE_CHECKING:
    from qjobs.estimators.memory import Memory
    from qjobs.estimators.requests import KernelRequest
    from qjobs.store.run import StoredRun

_settings_of = attrgetter(*declarations(QuantumKernelOptions))


class QuantumKernel(BaseEstimator, QuantumKernelOptions):
    """The fidelity or projected kernel of a feature map, on any backend.

    On a paid backend only `measure` spends. `evaluate`, and so every estimator, clone and
    unpickled model, reads stored counts, and raises `NotMeasuredError` with the price on a miss.

    `feature_map` may also be a parameterised Qiskit circuit, and `noise` an Aer `NoiseModel`.
    Without `shots` or `error`, a free backend is exact.

    >>> kernel = QuantumKernel(feature_map="z")
    >>> kernel.evaluate([[0.0], [0.5]]).round(3)
    array([[1.  , 0.77],
           [0.77, 1.  ]])
    """

    feature_map: Any = field(default=QuantumKernelOptions.feature_map, kw_only=False)
    _entries = cast(Entries | None, None)  # Without an annotation, which would make it an option.

    def __post_init__(self) -> None:
        """As scikit-learn expects, the parameters are checked only when the kernel is used."""

    @file_errors()
    def evaluate(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Floats:
        """The kernel of each row of `x_vec` against each of `y_vec`, or of `x_vec` itself.

        Args:
            x_vec, y_vec: Angles, shape (samples, features). A 1-D vector is one sample.
        """
        options, setup, rows, columns = self._parse(x_vec, y_vec)
        if not (len(rows) and len(columns)):
            return np.empty((len(rows), len(columns)))
        is_kept = options.name is not None or options.store is not None
        if _is_plainly_exact(options, setup) and not is_kept:
            states = SimulatedStates(setup.circuit(rows.shape[1]), setup.noise)
            values = states.values(options.kernel, rows, None if columns is rows else columns)
        else:
            request = _request(options, setup, rows, columns)
            if setup.device:
                run = request.open_run(*self._place(options, request))
            else:
                run = (
                    self._measure_free(options, request)
                    if is_kept
                    else self._memory.measure(request)
                )
            values = request.answer(run)
        return kernel_kind(options.kernel).similarity(values, options.gamma)

    def __call__(self, x_vec: ArrayLike, y_vec: ArrayLike | None = None) -> Any:
        """As `evaluate`, but one number for two 1-D samples, as scikit-learn's metrics give."""
        row, column = _single(x_vec), _single(y_vec)
        if row is None or column is None or len(row) != len(column):
            return self.evaluate(x_vec, y_vec)
        entries = self._entries
        if entries is None or not entries.are_for(_settings_of(self)):
            if not self._gives_entries(row, column):
                return self.evaluate(row, column)
            entries = self._entries = Entries(_settings_of(self))
        try:
            return entries.entry(row, column, self.evaluate)
        except NotMeasuredError as error:
            raise NotMeasuredError(
                f"{error} That is for one entry: this caller asks for one at a time, so measure "
                "all its rows first."
            ) from None

    @self_takes(MeasureOptions)
    def measure(self, call: MeasureOptions) -> Floats:
        """Measure whatever `evaluate(X, Y)` needs, spending up to the budget, and return it."""
        options, setup, rows, columns = self._parse(call.X, call.Y)
        if setup.device and len(rows) and len(columns):
            self._entries = None  # They may gain shots.
            own = {
                "yes": True,
                **subset(options, JobOptions).given,
            }  # Calling this is the approval.
            allowed = read_options(JobOptions, own | dict(subset(call, JobOptions).given))
            if allowed.budget is None or allowed.detach:
                raise InputError(
                    f"Measuring on {setup.backend} needs budget=, the most dollars that the run "
                    "may ever spend, and waits for its results."
                )
            request = _request(options, setup, rows, columns)
            request.measure(*self._place(options, request), allowed)
        return self.evaluate(call.X, call.Y)

    def __getstate__(self) -> dict[str, Any]:
        locations = deepcopy(self._locations)  # Pickling leaves this kernel as it is.
        locations.pack(self.feature_map, self.store, self.name)
        return {**super().__getstate__(), "_locations": locations, "_entries": None}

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

    def _parse(
        self, X: ArrayLike, Y: ArrayLike | None
    ) -> tuple[QuantumKernelOptions, Setup, Floats, Floats]:
        # A parameter at its default leaves the choice to a config file.
        given = {
            name: value
            for name, (_, default) in declarations(QuantumKernelOptions).items()
            if type(value := getattr(self, name)) is not type(default) or value != default
        }
        options = read_options(QuantumKernelOptions, given)
        resolved = {"feature_map": self._locations.feature_map(options.feature_map)}
        if options.backend.lower() in FREE_BACKENDS and not (options.shots or options.error):
            resolved["shots"] = "exact"
        setup = Setup.of({**options.given, **resolved}, defaults={})
        rows = _angles(X, setup)
        columns = rows if Y is None else _angles(Y, setup)
        copies = 1 if setup.options.shots == "exact" else limits.WORKING_COPIES + 1
        limits.require_memory(len(rows), len(columns), copies)
        if rows.shape[1] != columns.shape[1]:
            raise InputError(
                f"One set has {counted(rows.shape[1], 'angle')} a sample, "
                f"the other {columns.shape[1]}."
            )
        return options, setup, rows, rows if np.array_equal(rows, columns) else columns

    def _gives_entries(self, row: Floats, column: Floats) -> bool:
        """Whether these are two samples. Refuses a kernel that means nothing entry by entry."""
        options, setup, rows, _ = self._parse(row, column)
        if len(rows) > 1:  # Samples for a map of one input.
            return False
        strategy = open_strategies(options)[0]
        is_separable = strategy.measures_entries or strategy.measures_alone
        # A paid kernel was planned by `measure`, and a free one would be planned on this one pair.
        plans_on_rows = not setup.device and (options.error or not is_separable)
        is_repaired = repair_method(options.repair).changes_entries
        if (plans_on_rows or is_repaired) and not _is_plainly_exact(options, setup):
            raise InputError(
                "This caller asks for one entry at a time, but landmarks, error= and a repair need "
                "all the rows at once. Leave them out, or give it kernel='precomputed' and the "
                "matrices evaluate(X) and evaluate(X_new, X)."
            )
        return True

    def _place(self, options: QuantumKernelOptions, request: "KernelRequest") -> tuple[str, Path]:
        """The name and the store of the kernel's run."""
        if options.name is None and request.setup.device:
            raise InputError(
                f"A kernel on {options.backend} needs name=, the run that keeps its counts."
            )
        name = options.name or f"kernel-{digest(request.identity())[:8]}"
        return name, self._locations.store(options.store, options.name)

    def _measure_free(self, options: QuantumKernelOptions, request: "KernelRequest") -> "StoredRun":
        arguments = (
            *self._place(options, request),
            JobOptions(cluster=options.cluster, quiet=True),
        )
        try:
            return request.measure(*arguments)
        except RunBusyError:  # Another worker made the run at the same moment.
            return request.measure(*arguments)


QuantumKernel.__doc__ = f"{inspect.getdoc(QuantumKernel)}\n\n{describe(QuantumKernelOptions)}"


def _is_plainly_exact(options: QuantumKernelOptions, setup: Setup) -> bool:
    """Whether estimating from exact counts would only give back the simulator's own values."""
    is_direct = open_strategies(options)[0].measures_entries
    is_exact = setup.options.shots == "exact" and setup.backend == "local"
    return is_exact and is_direct and repair_method(options.repair).for_any_strategy


def _request(
    options: QuantumKernelOptions, setup: Setup, rows: Floats, columns: Floats
) -> "KernelRequest":
    # Imported here, since an exact kernel needs no store or scheduler.
    from qjobs.estimators.requests import KernelRequest

    return KernelRequest(setup, subset(options, KernelOptions), rows, columns)


def _single(values: Any) -> Floats | None:
    """`values` as one sample, if scikit-learn would pass one so: 1-D, or a sparse row."""
    if issparse(values) and values.shape[0] == 1:
        values = values.toarray().ravel()
    with checking("the angles"):
        return np.asarray(dense(values), np.float64) if np.ndim(values) == 1 else None


def _angles(values: ArrayLike, setup: Setup) -> Floats:
    with checking("the angles"):
        array = check_array(dense(values), ensure_2d=False, ensure_min_samples=0, dtype=np.float64)
    if array.ndim == 0 or array.shape[-1] == 0:
        raise InputError(f"Give angles of shape (samples, features), not {array.shape}.")
    if array.ndim == 1:
        one_input = isinstance(setup.feature_map, FeatureMap) and setup.feature_map.features == 1
        array = array[:, None] if one_input else array[None, :]
    limits.require_at_most(len(array), limits.SAMPLES, "rows", "Evaluate them in pieces.")
    angles: Floats = array * setup.options.angle_factor
    return angles
