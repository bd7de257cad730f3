"""`fit`: counts to a tuned model, beside the noiseless kernel's and a classical one. Offline."""

from contextlib import suppress
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from qjobs.analysis.diagnostics import diagnose
from qjobs.analysis.fit import Fit
from qjobs.analysis.matrices import TableKernel
from qjobs.analysis.saved_models import DEFAULT_MODEL, model_path, table_extent
from qjobs.arrays import Array, Floats
from qjobs.data.rows import Target
from qjobs.errors import InputError
from qjobs.keywords import read_number, split_list
from qjobs.models.baselines import TUNING_ROWS, fit_classical
from qjobs.models.fitting import Model, ModelOptions, fit_model
from qjobs.models.metrics import scores
from qjobs.plan.screening import exact_kernel
from qjobs.simulate import Noise
from qjobs.store import staleness
from qjobs.store.run import Location, StoredRun
from qjobs.store.states import save_state
from qjobs.strategies.fitted import KernelOptions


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
    extent = table_extent(
        run
    )  # First, so that whatever a writer adds meanwhile outdates the model.
    analysis = analyse(run, model_name, options)
    kernel, model = analysis.kernel, analysis.model
    saved = {
        "options": {key: value for key, value in options.items() if value is not None},
        "contents": {
            "learnt_from": staleness.learnt_from(run, int(kernel.fitted.train.max())),
            "extent": extent,
        },
        "fit": analysis.fit.to_dict(),
        "model": model.state(),
        "kernel": kernel.fitted.state(),
        "support": kernel.train.samples[model.support],
        "shots": analysis.fit.shots,
        "train_predictions": model.predict(
            kernel.training_rows(kernel.fitted.train, model.support)
        ),
    }
    try:
        save_state(path, saved)
    except OSError as error:  # A read-only copy of a run still gives its scores.
        analysis.fit.notes.append(f"The model was not kept: {error.strerror}.")
    return analysis.fit


def analyse(run: StoredRun, model_name: str, options: dict[str, Any]) -> Analysis:
    recipe, tuning, partial = _parse(run, options)
    kernel, target = TableKernel.of(run, recipe, partial=partial), run.target
    projected = kernel.fitted.method == "projected"
    # Other estimates treat every sample alike, and an exact kernel is not repaired.
    repaired = kernel.fitted.method in ("pairs", "landmarks") and kernel.measured.shots is not None
    as_new = kernel.as_new if repaired and recipe.repair != "none" else None
    model = _tuned(kernel.train_matrix, kernel, target, tuning, as_new=as_new)
    predictions = model.predict(kernel.test_matrix(model.support))
    noiseless = noiseless_fit = classical = None
    if run.manifest.source != "imported":
        classical = _classical(kernel, target, tuning)
        with suppress(InputError):  # Too wide to simulate.
            noiseless, noiseless_fit = _noiseless(kernel, target, tuning, model)
    diagnostics, notes = diagnose(kernel, model, noiseless, target)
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


def _angles(kernel: TableKernel) -> tuple[Floats, Floats]:
    angles = kernel.measured.run.angles()
    return angles[kernel.train.samples], angles[kernel.test.samples]


def _classical(kernel: TableKernel, target: Target, tuning: ModelOptions) -> dict[str, Any]:
    train, test = _angles(kernel)
    guesses, params, cv_score = fit_classical(
        train, kernel.train.targets, test, target.task, tuning
    )
    return _tested(guesses, kernel, target) | {"params": params, "cv_score": cv_score}


def _noiseless(
    kernel: TableKernel, target: Target, tuning: ModelOptions, measured: Model
) -> tuple[Floats, dict[str, Any]]:
    """The noiseless training kernel, and the scores of a model tuned on it."""
    (train, test), projected = _angles(kernel), kernel.fitted.method == "projected"
    feature_map = kernel.measured.run.feature_map
    matrix = exact_kernel(feature_map, Noise(), train, None, projected)
    same = kernel.measured.shots is None and np.allclose(matrix, kernel.train_matrix, 0, 1e-12)
    # On as few rows as the classical baseline: without noise C climbs, and libsvm slows down.
    model = measured if same else _tuned(matrix, kernel, target, tuning, most_tuned=TUNING_ROWS)
    rows = np.empty((len(test), len(model.support)))
    if rows.size:
        rows = exact_kernel(feature_map, Noise(), test, train[model.support], projected)
    settings = {"params": model.params, "cv_score": model.cv_score}
    return matrix, _tested(model.predict(rows), kernel, target) | settings


def _parse(run: StoredRun, options: dict[str, Any]) -> tuple[KernelOptions, ModelOptions, bool]:
    given = {name: value for name, value in options.items() if value is not None}
    partial = bool(given.pop("partial", False))
    recipe = KernelOptions(
        **{f.name: given.pop(f.name) for f in fields(KernelOptions) if f.name in given}
    )
    if unknown := set(given) - {"model", "C", "epsilon", "gamma", "box_cox"}:
        raise InputError(f"Unknown option: {', '.join(sorted(unknown))}.")
    for name in given.keys() & {"C", "epsilon", "gamma"}:
        grid = tuple(read_number(name, value) for value in split_list(given[name]))
        given[name] = grid[0] if len(grid) == 1 else grid
    if "box_cox" in given:
        given["box_cox"] = read_number("box-cox", given["box_cox"], "auto")
    ordered = run.table["options"].get("split") == "ordered"
    return recipe, ModelOptions(**given, ordered=ordered, seed=run.manifest.seed), partial


def _tuned(
    matrix: Floats, kernel: TableKernel, target: Target, tuning: ModelOptions, **how: Any
) -> Model:
    projected, train = kernel.fitted.method == "projected", kernel.train
    return fit_model(
        matrix, train.targets, target.task, tuning, distances=projected, groups=train.samples, **how
    )


def _tested(predictions: Array, kernel: TableKernel, target: Target) -> dict[str, Any]:
    if not len(kernel.test):
        return {}
    return scores(target.task, kernel.test.targets, predictions, target.classes)
