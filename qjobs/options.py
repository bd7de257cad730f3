"""Every option, once. The flags, keywords, TOML names, checks and fingerprint follow from here.

An option's default never changes: it is how runs behaved before anyone could choose. A better one
goes in `later_defaults`. Each run stores those, so repeating its command keeps its settings.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import field
from decimal import Decimal
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from qjobs import limits
from qjobs.errors import InputError
from qjobs.keywords import Options, declared, option
from qjobs.registry import KERNELS, MODELS, REPAIRS, STRATEGIES
from qjobs.values import Choice, Count, Dollars, Flag, Number, Several, Text, Value

if TYPE_CHECKING:
    from numpy.typing import ArrayLike
    from pandas import DataFrame

LEARNED = {"feature_map": "untied", "reduce": "learned"}
_HAND_MADE = ("feature_map", "reps", "entanglement", "reduce", "scale", "bandwidth")


def later_defaults(given: Mapping[str, Any]) -> dict[str, Any]:
    """Today's defaults for a table, where they differ from the options' own.

    The angles are learnt unless the user shapes them by hand and names neither half of that.
    """
    names_learned = any(str(given.get(name)).lower() == value for name, value in LEARNED.items())
    if names_learned or not any(given.get(name) is not None for name in _HAND_MADE):
        return dict(LEARNED)
    return {}


Source: TypeAlias = "str | Path | DataFrame | ArrayLike | tuple[Any, Any]"
Location: TypeAlias = str | Path | None
Grid: TypeAlias = float | str | Sequence[float] | None

# For the options of format version 1 alone. A later one takes identifies="if used".
_identifying = partial(option, identifies="always")
_COLUMNS = Several(Text("COL"))
_SEED = Count(0, 2**32 - 1)
_SHOTS = Count(1, limits.SHOTS, "exact")
_QUBITS = Count(1, limits.QUBITS)
_POSITIVE = Number(0, between=True)
_TASK = Choice(("classify", "regress"))
_LARGEST_SETTING = 1e12  # Far past any use, and short of overflow inside libsvm.
_SETTINGS = Several(Number(1 / _LARGEST_SETTING, _LARGEST_SETTING))


class StoreOption(Options):
    store: Location = option(
        Value("DIR"), None, "Where runs live: by default $QJOBS_STORE or ./store."
    )


class OfRun(StoreOption):
    name: str | Path = field(
        kw_only=False, metadata=declared(Value("RUN"), "The run's name, or its folder.")
    )


class OfTable(Options):
    data: Source = field(
        kw_only=False,
        metadata=declared(
            Value("DATA"), "A table's path, a bundled set's name, a DataFrame, or arrays (X, y)."
        ),
    )


class ReadingOptions(Options):
    """How to read one file. None works it out."""

    heading = "Reading a file"
    sheet: str | None = option(Text("NAME"), None, "The Excel sheet: by default the first.")
    encoding: str | None = option(Text("NAME"), None, "The text encoding: by default UTF-8.")
    separator: str | None = option(Text("CHAR"), None, "The column separator, or 'tab'.")
    decimal: str | None = option(Choice((".", ",")), None, "The decimal mark.")
    dates: str | None = option(
        Choice(("day-first", "month-first")), None, "How to read 01/02/2024."
    )
    header: bool | None = option(
        Flag(negatable=True), None, "Whether the first row names the columns."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.separator in ("tab", r"\t"):
            self.separator = "\t"
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise InputError(f"--separator must be one character or 'tab', not {self.separator!r}.")


class SeedOption(Options):
    seed: int = _identifying(_SEED, 0, "Seeds everything that is random.")


class DataOptions(SeedOption, ReadingOptions):
    """How a table becomes angles."""

    heading = "From table to angles"
    target: str | None = _identifying(Text("COL"), None, "The column to predict.", common=True)
    features: Sequence[str] | None = _identifying(
        _COLUMNS, None, "The columns to use, in qubit order: by default all but identifiers."
    )
    drop: Sequence[str] = _identifying(_COLUMNS, (), "Columns to leave out.")
    categorical: Sequence[str] = _identifying(_COLUMNS, (), "Numeric columns to one-hot encode.")
    classes: Sequence[Any] | None = _identifying(
        Several(Text("LABEL")), None, "Keep only these classes."
    )
    task: str | None = _identifying(_TASK, None, "By default inferred from the target.")
    train: int | None = _identifying(Count(1), None, "Training rows: by default 80%.", common=True)
    test: int | None = _identifying(Count(), None, "Test rows: by default the rest.", common=True)
    split: str = _identifying(Choice(("random", "ordered")), "random", "Random is stratified.")
    split_seed: int = _identifying(_SEED, None, "Seeds the choice of rows: by default --seed.")
    balance: bool = _identifying(Flag(), False, "Use equally many rows of each class.")
    impute: str = _identifying(
        Choice(("simple", "stochastic", "drop")), "simple", "What to do about missing values."
    )
    drop_duplicates: bool = _identifying(Flag(), False, "Leave out repeated rows.")
    drop_outliers: bool = _identifying(
        Flag(), False, "Leave out training rows outside a 99% interval."
    )
    outlier_columns: Sequence[str] = _identifying(
        _COLUMNS, (), "Where to look for outliers: by default every numeric column."
    )
    reduce: str | None = _identifying(
        Choice(("learned", "pca", "autoencoder", "none")),
        None,
        "By default learned, or with hand-made angles PCA if there are too many columns.",
    )
    scale: str = _identifying(Choice(("minmax", "none")), "minmax", "Minmax scales to [-1, 1].")
    weights: Sequence[str] = option(
        Several(Text("NAME")),
        (),
        "Parameters of your circuit to train, and not to fill with columns.",
        identifies="if used",
    )
    loss: str = option(
        Choice(("likelihood", "alignment")),
        "likelihood",
        "What training the angles or weights improves.",
        identifies="if used",
    )
    train_error: float | None = option(
        Number(),
        None,
        "The kernel RMSE that angles or weights are trained for: by default that of the options.",
        identifies="if used",
    )
    bandwidth: float | str = _identifying(
        Number(0, float("inf"), "auto", between=True), 1.0, "A factor on every angle."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        self.features, self.classes = self.features or None, self.classes or None
        if self.split_seed is None:
            self.split_seed = self.seed
        if self.classes and self.task == "regress":
            raise InputError("--classes picks rows by label, so it cannot go with --task regress.")

    @property
    def angle_factor(self) -> float:
        """The bandwidth, which is 1 until `auto` has been tuned."""
        return 1.0 if isinstance(self.bandwidth, str) else self.bandwidth


class CircuitOptions(Options):
    """The circuit, and where it runs. A fingerprint covers what these resolve to."""

    heading = "Circuit and backend"
    feature_map: Any = option(
        Value("NAME|FILE.qasm"),
        "suzuki",
        "untied, suzuki, z, zz, product, ring, reupload, dense, amplitude, or a circuit of "
        "your own. For a table the default is untied, unless the angles are made by hand.",
    )
    qubits: int | None = option(_QUBITS, None, "By default at most 4.", common=True)
    reps: int | None = option(Count(1), None, "Repetitions of a built-in map.")
    entanglement: str | None = option(
        Choice(("linear", "reverse_linear", "circular", "full", "pairwise")),
        None,
        "Of a built-in map.",
    )
    backend: str = option(
        Text("NAME"), "local", "local, aer, a device or its ARN, or emulator:DEVICE.", common=True
    )
    noise: Any = option(
        Value("none|P1,P2|DEVICE"), None, "Depolarising noise on local and aer.", common=True
    )
    readout_error: float | None = option(
        Number(0, 1), None, "The chance that a simulated bit is misread."
    )
    relaxation: Sequence[float] | str | None = option(
        Several(Number()), None, "T1 and T2 in seconds; the two gate times may follow."
    )
    config: Location = option(Value("FILE.toml"), None, "The same options, from a file.")


class PlanOptions(SeedOption):
    """What is measured. Whatever is left open, the planner chooses."""

    heading = "What is measured"
    kernel: str = _identifying(Choice(KERNELS), "fidelity", "The kind of kernel.")
    strategy: str = _identifying(Choice(STRATEGIES, "auto"), "auto", "How it is estimated.")
    shots: int | str | None = option(
        _SHOTS, None, "In all, for each circuit: by default 500 if free, else planned."
    )
    error: float | None = _identifying(
        Number(0, 1, between=True), None, "The kernel RMSE to plan for: by default 0.03 if paid."
    )
    plan_for: str = option(
        Choice(("kernel", "score")),
        "kernel",
        "With score, the cheapest plan that scores within 0.01 of the default one.",
        identifies="if used",
        common=True,
    )
    landmarks: int | None = _identifying(Count(1, limits.SAMPLES), None, "How many landmarks.")
    bases: int | None = _identifying(Count(3, limits.BASES), None, "How many bases for states.")
    check_pairs: int | None = _identifying(
        Count(0, limits.CHECK_PAIRS),
        None,
        "Entries that states also measures directly: by default a few, if paid.",
    )
    pack: int | str | None = _identifying(
        Count(1, float("inf"), "auto"),
        None,
        "Blocks side by side in a circuit; 1 turns packing off.",
    )
    diagonal: bool | None = _identifying(
        Flag(negatable=True), None, "Measure each sample against itself: by default if free."
    )
    controls: bool = _identifying(
        Flag(negatable=True), True, "Send control circuits with paid work."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.pack == "auto":
            self.pack = None
        if self.plan_for == "score" and (fixed := self.fixed_sizes()):
            raise InputError(
                f"--plan-for score chooses the plan's size and shots, so it cannot go with "
                f"--{fixed[0]}. Leave one of them out."
            )

    def fixed_sizes(self) -> list[str]:
        """The options that were given and settle how much is measured."""
        return [name for name in ("error", "shots", "bases", "landmarks") if getattr(self, name)]


class ExperimentOptions(PlanOptions, CircuitOptions, DataOptions):
    """All that decides what a run measures."""

    pinned: bool = option(
        Flag(), False, "Take none of the newer defaults, such as learnt angles, unless named."
    )


class FaultsOption(Options):
    heading = "Circuit and backend"
    faults: str | None = option(Text("A=X,B"), None, "What an emulator backend should get wrong.")


class ClusterOption(Options):
    heading = "Circuit and backend"
    cluster: str | None = option(Text("ADDRESS"), None, "A Dask scheduler to compute on.")


class BudgetOption(Options):
    budget: Decimal | float | str | None = option(
        Dollars(), None, "The most that the run may spend in its whole life.", common=True
    )

    @property
    def dollars(self) -> Decimal | None:
        return None if self.budget is None else Decimal(self.budget)


class BucketOption(Options):
    heading = "Spending"
    s3: str | None = option(
        Text("s3://BUCKET/PREFIX"), None, "For results: a bucket of yours that Braket may write to."
    )


class SpendingOptions(BudgetOption, ClusterOption, FaultsOption):
    """What a command that measures may do. None of it changes what is measured."""

    heading = "Spending"
    yes: bool = option(
        Flag(), False, "Approve the spending without being asked.", common=True, flags="--yes -y"
    )
    repeat: bool = option(
        Flag(), False, "Pay for what another run, or another copy of this one, holds."
    )
    retry_canary: bool = option(Flag(), False, "Measure the controls again.")
    ignore_canary: bool = option(Flag(), False, "Go on although the controls were bad or are old.")
    resend_unsettled: bool = option(
        Flag(), False, "Send again what has no task, or no results, that can be found."
    )
    quiet: bool = option(Flag(), False, "Show no notes or progress.", flags="--quiet -q")


class StoppingOptions(SpendingOptions):
    heading = "Spending"
    partial: bool = option(
        Flag(), False, "Spend up to the budget and pause, if the work costs more."
    )
    detach: bool = option(Flag(), False, "Return once the tasks are queued; resume collects them.")
    fit_elsewhere: bool = option(
        Flag(), False, "Pay although this machine could not fit the kernel."
    )


class JobOptions(StoppingOptions, BucketOption):
    heading = "Spending"
    collect: str | None = option(
        Text("ID"), None, "Take over the tasks of a lost run, whose id a refusal gave."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.collect is not None and not re.fullmatch("[0-9a-f]{32}", self.collect):
            raise InputError(f"--collect must be an id of 32 hex digits, not {self.collect!r}.")


class KernelOptions(Options):
    """Which kernel to estimate from a run's counts, and how."""

    heading = "Kernel"
    kernel: str | None = option(Choice(KERNELS), None, "By default the one that was submitted.")
    repair: str = option(
        Choice(REPAIRS),
        "auto",
        "How measured pairs are cleaned. If it is left out, fit also tries none.",
        common=True,
    )
    rank: int | None = option(Count(1), None, "The rank of a low-rank repair: by default chosen.")


class RowsOptions(KernelOptions):
    heading = "Kernel"
    partial: bool = option(Flag(), False, "Use the rows that an unfinished run has reached.")


class ModelOptions(Options):
    """What to fit. A setting that is left out is tuned; several values are a grid to search."""

    heading = "Model"
    model: str = option(Choice(MODELS), "svm", "The kind of model.", common=True)
    C: Grid = option(_SETTINGS, None, "The weight of errors; for ridge and gp, 1 / the penalty.")
    epsilon: Grid = option(
        Several(Number(0, _LARGEST_SETTING)), None, "In standard deviations of the target."
    )
    gamma: Grid = option(_SETTINGS, None, "Of the projected kernel.")
    class_weight: Any = option(
        Value("auto|balanced|none|LABEL=X,...", ("auto", "balanced", "none")),
        "auto",
        "How much each class counts: auto is balanced if one is rare.",
    )
    metric: str | None = option(
        Choice(("accuracy", "balanced-accuracy", "auc", "r2", "mae", "mape")),
        None,
        "What tuning improves: by default r2, accuracy, or with class weights balanced-accuracy.",
    )
    box_cox: float | str | None = option(
        Number(-limits.POWER, limits.POWER, "auto", "none"),
        None,
        "Transform a positive target: by default only a skewed one.",
    )


class BaselinesOption(Options):
    heading = "Model"
    baselines: bool = option(
        Flag(negatable=True),
        True,
        "Compare with classical models, for which a run keeps the values of its table.",
    )


class AnalysisOptions(BaselinesOption, ModelOptions, RowsOptions):
    """All that decides a fitted model."""


class OfModel(OfRun):
    model_name: str = option(
        Value("MODEL"), "default", "Which of the run's models.", flags="--name"
    )


# One class for each command, and one for `QuantumKernel`.


class SubmitOptions(BaselinesOption, JobOptions, ExperimentOptions, StoreOption, OfTable):
    name: str | None = option(
        Value("RUN"), None, "The run's name, which a paid backend needs.", common=True
    )
    fit: bool = option(Flag(), False, "Fit a model once the run is complete.", common=True)


class EstimateOptions(BaselinesOption, BudgetOption, ExperimentOptions, OfTable):
    ignored = (SubmitOptions,)


class CompareOptions(StoreOption, ExperimentOptions):
    ignored = (SubmitOptions,)
    data: Any = field(
        kw_only=False,
        metadata=declared(
            Value("DATA|RUN..."), "A table, as for submit; or runs, as names, RUN:MODEL or objects."
        ),
    )
    repeats: int | None = option(
        Count(2, limits.REPEATS),
        None,
        "Score on so many splits of the training rows, with intervals.",
        common=True,
    )
    feature_map: Any = option(
        Value("NAME|FILE.qasm,..."), None, "By default every built-in map.", common=True
    )
    qubits: Any = option(Several(_QUBITS), None, "By default at most 4.", common=True)
    bandwidth: Any = option(
        Several(_POSITIVE, "auto"), "auto", "Factors on every angle.", common=True
    )
    features: Any = option(
        Value("COL,..."),
        None,
        "The columns to use. Repeat it, or give a list of lists, to compare sets.",
    )


class ResumeOptions(StoppingOptions, OfRun):
    shots: int | str | None = option(
        _SHOTS, None, "A higher total of shots; only the difference is measured.", common=True
    )


class ExtendOptions(StoppingOptions, ReadingOptions, OfTable, OfRun):
    train: int | None = option(
        Count(), None, "Training rows in all, with those that the run has.", common=True
    )
    test: int | None = option(
        Count(), None, "Test rows in all. Without either, every new row is added.", common=True
    )


class CancelOptions(FaultsOption, OfRun):
    drop: bool = option(
        Flag(), False, "Also give up the rows, shots and predictions that are still owed."
    )


class FitOptions(AnalysisOptions, OfModel):
    pass


class PredictOptions(SpendingOptions, ReadingOptions, OfTable, OfModel):
    out: Location = option(Value("FILE.csv"), None, "Where to write the predictions.", common=True)
    probabilities: bool = option(Flag(), False, "Also write each class's probability.")
    backend: str | None = option(
        Choice(("local",)), None, "Simulate the rows instead of measuring them, and store nothing."
    )


class GammaOption(Options):
    heading = "Kernel"
    gamma: float = option(_POSITIVE, 1.0, "The projected kernel's scale.")


class ExportOptions(GammaOption, RowsOptions, OfRun):
    out: Location = option(Value("FILE.npz"), None, "Where to write the arrays.", common=True)
    model_name: str | None = option(
        Value("MODEL"),
        None,
        "Whose test predictions to add: by default the run's own model's, if it is current.",
        flags="--name",
    )


class PlotsOptions(OfRun):
    model_name: str | None = option(
        Value("MODEL"),
        None,
        "A saved model: by default the run's own, or else a fit that is not kept.",
        flags="--name",
    )


class ReportOptions(PlotsOptions):
    out: str | Path = field(
        kw_only=False,
        metadata=declared(Value("FILE.html"), "Where to write the report.", flags="--out"),
    )


class VerifyOptions(OfRun):
    rebuild: bool = option(
        Flag(), False, "Fetch lost replies from S3 for nothing, and restore damaged arrays."
    )


class ImportOptions(ReadingOptions, StoreOption):
    counts: str | Path = field(
        kw_only=False,
        metadata=declared(
            Value("COUNTS"), "A table of i,j,zeros,shots or of sample,basis,bitstring,count."
        ),
    )
    name: str = field(metadata=declared(Value("RUN"), "The new run's name."))
    labels: Location = option(
        Value("FILE"), None, "A label or value for each sample, in order. fit needs them."
    )
    qubits: int | None = option(_QUBITS, None, "The width of the circuits, for counts of pairs.")
    test: int = option(Count(), 0, "Make the last N samples test rows.")
    task: str | None = option(_TASK, None, "By default inferred from the labels.")
    readout_error: float | None = option(
        Number(0, 1),
        None,
        "The chance of a misread bit, for --repair readout and for fitting states, where it is "
        "estimated by default.",
    )
    reverse_bits: bool = option(
        Flag(), False, "The bitstrings run the other way from the bases, as Qiskit's may."
    )
    intended: Location = option(
        Value("FILE"), None, "JSON of each sample's intended amplitudes, to compare with."
    )


class QuantumKernelOptions(
    BucketOption, ClusterOption, BudgetOption, StoreOption, GammaOption, PlanOptions, CircuitOptions
):
    ignored = (SubmitOptions,)
    bandwidth: float = option(_POSITIVE, 1.0, "A factor on every angle; tune it with GridSearchCV.")
    repair: str = option(
        Choice(REPAIRS),
        "none",
        "It is fitted on the columns, so those are measured among themselves too.",
    )
    name: str | None = option(
        Value("RUN"),
        None,
        "The run that keeps the counts. A free kernel with no name or store writes nothing.",
    )

    def __post_init__(self) -> None:
        if self.plan_for == "score":
            raise InputError(
                "A kernel has no targets to score, so it cannot plan for a score. "
                "Give it an error, or use qjobs.submit on a table."
            )
        super().__post_init__()


class MeasureOptions(JobOptions):
    X: Any = field(kw_only=False, metadata=declared(Value("X"), "Angles, (samples, features)."))
    Y: Any = field(default=None, kw_only=False, metadata=declared(Value("Y"), "By default X."))
    yes: bool = option(Flag(), True, "Calling this is the approval, unless it is False.")
