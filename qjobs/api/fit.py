"""`fit`: counts to a tuned model, beside the noiseless kernel's and a classical one. Offline."""

from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from qjobs.api.fit_result import Fit
from qjobs.api.kernels import TableKernel
from qjobs.api.options import read_number, split_list
from qjobs.api.screening import exact_kernel
from qjobs.api.status import command
from qjobs.arrays import Array, Floats, State
from qjobs.data.rows import Target
from qjobs.errors import InputError
from qjobs.learn.classical import fit_classical
from qjobs.learn.kernels import Recipe
from qjobs.learn.metrics import alignment, concentration, scores, target_alignment
from qjobs.learn.models import Model, ModelOptions, fit_model
from qjobs.learn.states import States
from qjobs.simulate import Noise
from qjobs.store import contents
from qjobs.store.run import Location, StoredRun, checked_name
from qjobs.store.states import load_state, save_state

DEFAULT_MODEL = "default"
# Diagnostics look at this many training samples at most.
DIAGNOSED_SAMPLES = 2_000


@dataclass(frozen=True)
class Analysis:
    """A fit with the arrays behind it.

    Attributes:
        noiseless: The noiseless training kernel, where the run has a circuit that can be simulated.
        predictions: For the test rows: class indices, or targets in their own units.
    """

    fit: Fit
    kernel: TableKernel
    model: Model
    noiseless: Floats | None
    predictions: Array


def fit(
    name: str, *, store: Location = None, model_name: str = DEFAULT_MODEL, **options: Any
) -> Fit:
    """Repair a run's kernel, tune a model on its training rows, and keep it as `model_name`.

    Args:
        **options: `repair`, `rank`, `kernel`, `model`, `C`, `epsilon`, `gamma`, `box_cox` and
            `partial`, as for `qjobs fit`.
    """
    run = StoredRun.open(name, store)
    path = model_path(run, model_name)
    analysis = analyse(run, model_name, options)
    kernel = analysis.kernel
    saved = {
        "options": {key: value for key, value in options.items() if value is not None},
        "fit": analysis.fit.to_dict(),
        "model": analysis.model.state(),
        "kernel": kernel.fitted.state(),
        "support": kernel.train.samples[analysis.model.support],
        "shots": analysis.fit.shots,
    }
    save_state(path, saved)
    return analysis.fit


def model_path(run: StoredRun, model_name: str) -> Path:
    return run.path / "models" / f"{checked_name(model_name, 'model')}.npz"


def load_model(run: StoredRun, model_name: str) -> State:
    if not model_path(run, model_name).exists():
        held = ", ".join(sorted(path.stem for path in run.path.glob("models/*.npz"))) or "none"
        naming = "" if model_name == DEFAULT_MODEL else f"--name {model_name}"
        raise InputError(
            f"{run.name!r} has no model {model_name!r} (it has: {held}). "
            f"Make it with: {command(run, 'fit', naming)}"
        )
    return load_state(model_path(run, model_name))


def analyse(run: StoredRun, model_name: str, options: dict[str, Any]) -> Analysis:
    recipe, tuning, partial = _parse(run, options)
    kernel, target = TableKernel.of(run, recipe, partial=partial), contents.target(run)
    projected = kernel.fitted.method == "projected"
    model = _tuned(kernel.train_matrix, kernel, target, tuning)
    predictions = model.predict(kernel.test_matrix(model.support))
    noiseless = noiseless_fit = classical = None
    if run.manifest.source != "imported":
        angles = contents.angles(run)
        X_train, X_test = angles[kernel.train.samples], angles[kernel.test.samples]
        guesses, params, cv_score = fit_classical(
            X_train, kernel.train.targets, X_test, target.task, tuning
        )
        classical = _tested(guesses, kernel, target) | {"params": params, "cv_score": cv_score}
        with suppress(InputError):  # Too wide to simulate.
            feature_map = contents.feature_map(run)
            noiseless = exact_kernel(feature_map, Noise(), X_train, None, projected)
        if noiseless is not None:
            same = np.allclose(noiseless, kernel.train_matrix, rtol=0, atol=1e-12)
            ideal = model if same else _tuned(noiseless, kernel, target, tuning)
            guesses = predictions
            if len(X_test) and len(ideal.support):
                guesses = ideal.predict(
                    exact_kernel(feature_map, Noise(), X_test, X_train[ideal.support], projected)
                )
            noiseless_fit = _tested(guesses, kernel, target) | {
                "params": ideal.params,
                "cv_score": ideal.cv_score,
            }
    diagnostics, notes = _diagnose(kernel, model, noiseless, target)
    result = Fit(
        name=run.name,
        model_name=model_name,
        backend=run.manifest.backend,
        source=run.manifest.source,
        strategy=kernel.measured.plan.strategy,
        shots=kernel.measured.shots,
        kernel="projected" if projected else "fidelity",
        repair=kernel.fitted.description,
        model=tuning.model,
        target=target.name,
        task=target.task,
        train_rows=len(kernel.train),
        test_rows=len(kernel.test),
        measured_share=kernel.selection.measured_share,
        params=model.params,
        cv_score=model.cv_score,
        support_vectors=len(model.support),
        test=_tested(predictions, kernel, target) or None,
        noiseless=noiseless_fit,
        classical=classical,
        diagnostics=diagnostics,
        notes=notes,
    )
    return Analysis(result, kernel, model, noiseless, predictions)


def _parse(run: StoredRun, options: dict[str, Any]) -> tuple[Recipe, ModelOptions, bool]:
    given = {name: value for name, value in options.items() if value is not None}
    partial = bool(given.pop("partial", False))
    recipe = Recipe(**{f.name: given.pop(f.name) for f in fields(Recipe) if f.name in given})
    if unknown := set(given) - {"model", "C", "epsilon", "gamma", "box_cox"}:
        raise InputError(f"Unknown option: {', '.join(sorted(unknown))}.")
    for name in given.keys() & {"C", "epsilon", "gamma"}:
        given[name] = tuple(read_number(name, value) for value in split_list(given[name]))
    if "box_cox" in given:
        given["box_cox"] = read_number("box-cox", given["box_cox"], "auto")
    ordered = contents.table(run)["options"].get("split") == "ordered"
    return recipe, ModelOptions(**given, ordered=ordered, seed=run.manifest.seed), partial


def _tuned(matrix: Floats, kernel: TableKernel, target: Target, tuning: ModelOptions) -> Model:
    projected, train = kernel.fitted.method == "projected", kernel.train
    return fit_model(
        matrix, train.targets, target.task, tuning, distances=projected, groups=train.samples
    )


def _tested(predictions: Array, kernel: TableKernel, target: Target) -> dict[str, Any]:
    if not len(kernel.test):
        return {}
    return scores(target.task, kernel.test.targets, predictions, target.classes)


def as_kernel(matrix: Floats, model: Model) -> Floats:
    """The kernel that `model` sees, where `matrix` may hold a projected kernel's distances."""
    gamma = model.params.get("gamma")
    return matrix if gamma is None else np.exp(-gamma * matrix)


def _diagnose(
    kernel: TableKernel, model: Model, noiseless: Floats | None, target: Target
) -> tuple[dict[str, Any], list[str]]:
    some = slice(DIAGNOSED_SAMPLES)
    matrix = as_kernel(kernel.train_matrix[some, some], model)
    found: dict[str, Any] = {
        "target_alignment": target_alignment(matrix, kernel.train.targets[some], target.task)
    }
    notes = []
    if noiseless is not None:
        ideal = as_kernel(noiseless[some, some], model)
        found |= {"alignment": alignment(ideal, matrix), "rmse": _rms(matrix - ideal)}
    fitted, counts = kernel.fitted, kernel.measured.counts
    if fitted.method in ("pairs", "landmarks"):
        samples = np.array(kernel.measured.plan.landmarks or fitted.train[some])
        found["concentrated"], found["verdict"] = concentration(counts.pairs(samples, samples))
        notes += [found["verdict"]] if found["concentrated"] else []
    if isinstance(fitted.fitted, States):
        notes += filter(None, [fitted.fitted.warning()])
        if kernel.measured.plan.check_pairs:
            found["check_pairs"] = _check_pairs(kernel, fitted.fitted)
    selection = kernel.selection
    if selection.measured_share < 1:
        notes.append(
            f"Fitted from {selection.measured_share:.0%} of the measurements: {len(kernel.train)} "
            f"of {len(selection.train)} training rows, {len(kernel.test)} of {len(selection.test)} "
            "test rows."
        )
    elif not kernel.measured.finished:
        notes.append("The run is unfinished: more shots are ordered than are stored.")
    return found, notes


def _check_pairs(kernel: TableKernel, states: States) -> dict[str, Any] | None:
    """How entries that were measured directly agree with the overlaps of the fitted states."""
    train, measured = kernel.fitted.train, kernel.measured
    direct = measured.counts.pairs(train, train)
    where = np.nonzero(np.triu(direct.shots > 0))
    if not len(where[0]):
        return None
    values, overlaps = direct.values[where], states.overlaps()[where]
    # A direct entry is shrunk by gate noise, which the fitted states are not.
    floor = 0.5**measured.conditions.qubits
    survival = np.dot(values - floor, overlaps - floor) / max(
        np.sum((overlaps - floor) ** 2), 1e-12
    )
    return {
        "pairs": len(values),
        "rmse": _rms(values - overlaps),
        "survival": float(survival),
        "rescaled_rmse": _rms(values - floor - survival * (overlaps - floor)),
        "shot_noise": float(np.sqrt(np.mean(values * (1 - values) / direct.shots[where]))),
    }


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(errors**2)))
