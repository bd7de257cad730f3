"""Options that several commands take. Defaults and checks live in the API, so None means unset."""

from typing import Any

import click

from qjobs.cli.common import Decorator, Function


def option(flags: str, metavar: str, text: str, kind: Any = str, **settings: Any) -> Decorator:
    return click.option(*flags.split(), metavar=metavar, help=text, type=kind, **settings)


def flag(flags: str, text: str) -> Decorator:
    return click.option(*flags.split(), is_flag=True, default=None, help=text)


def choice(flags: str, choices: str, text: str) -> Decorator:
    words = click.Choice(choices.split(), case_sensitive=False)
    return click.option(*flags.split(), type=words, help=text)


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Function) -> Function:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def _run_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from qjobs.store.run import run_names

    return [name for name in run_names(context.params.get("store")) if name.startswith(typed)]


def _backends(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from qjobs.devices import known_devices

    paid = [prefix + device.name for prefix in ("", "emulator:") for device in known_devices()]
    return [name for name in ("local", "aer", *paid) if name.startswith(typed)]


def run_argument(*, required: bool = True) -> Decorator:
    metavar = "RUN" if required else "[RUN]"
    return click.argument("name", metavar=metavar, required=required, shell_complete=_run_names)


data = click.argument("data", type=click.Path(readable=False))
store = option(
    "--store", "DIR", "Where runs live. [default: $QJOBS_STORE or ./store]", click.Path()
)
faults = option("--faults", "A=X,B", "What an emulator backend should get wrong.")
sizes = together(
    option("--train", "N", "Training rows. [default: 80%]", int),
    option("--test", "N", "Test rows; may be 0. [default: the rest]", int),
)
reading = together(
    option("--sheet", "NAME", "The Excel sheet. [default: the first]"),
    option("--encoding", "NAME", "The text encoding. [default: UTF-8]"),
    option("--separator", "CHAR", "The column separator, if it cannot be told."),
    choice("--decimal", ". ,", "The decimal mark, if it cannot be told."),
    choice("--dates", "day-first month-first", "How to read 01/02/2024."),
    flag("--header/--no-header", "Whether the first row names the columns."),
)


def plan(*, lists: bool = False) -> Decorator:
    """The plan options. With `lists`, those that `compare` varies take several values."""
    several = " Takes a list." if lists else ""
    return together(
        option("--target", "COL", "The column to predict."),
        option(
            "--features",
            "A,B",
            "The columns to use." + " Repeat it to compare sets." * lists + " [default: the rest]",
            multiple=lists,
        ),
        option("--drop", "A,B", "Columns to leave out."),
        option("--categorical", "A,B", "Numeric columns to one-hot encode."),
        option("--classes", "0,1", "Keep only these classes."),
        choice("--task", "classify regress", "[default: inferred]"),
        sizes,
        choice("--split", "random ordered", "[default: random, stratified]"),
        option("--seed", "N", "[default: 0]", int),
        option("--split-seed", "N", "[default: --seed]", int),
        flag("--balance", "Use equally many rows of each class."),
        choice("--impute", "simple stochastic drop", "For missing values. [default: simple]"),
        flag("--drop-duplicates", "Leave out repeated rows."),
        flag("--drop-outliers", "Leave out training rows outside a 99% interval."),
        option("--outlier-columns", "A,B", "Where to look for outliers. [default: all numeric]"),
        option("--qubits", "N", f"[default: at most 4]{several}"),
        choice("--reduce", "pca autoencoder none", "[default: PCA if needed]"),
        choice("--scale", "minmax none", "[default: minmax, to [-1, 1]]"),
        option("--bandwidth", "X|auto", "A factor on every angle." + (several or " [default: 1]")),
        option(
            "--feature-map",
            "NAME|FILE.qasm",
            "suzuki, z, zz, product, ring, reupload or dense." + (several or " [default: suzuki]"),
        ),
        option("--reps", "N", "Repetitions of a built-in map.", int),
        choice(
            "--entanglement", "linear reverse_linear circular full pairwise", "Of a built-in map."
        ),
        choice("--kernel", "fidelity projected", "[default: fidelity]"),
        option(
            "--backend",
            "NAME",
            "local, aer, a device or its ARN, or emulator:DEVICE. [default: local]",
            shell_complete=_backends,
        ),
        option("--noise", "none|P1,P2|DEVICE", "Depolarising noise on local and aer."),
        option("--readout-error", "P", "The chance that a simulated bit is misread."),
        option("--relaxation", "T1,T2", "Thermal relaxation, in seconds; gate times may follow."),
        choice("--strategy", "auto pairs landmarks states", "[default: auto]"),
        option(
            "--shots", "N|exact", "In all, for each circuit. [default: 500 if free, else planned]"
        ),
        option("--error", "X", "The kernel RMSE to plan for. [default: 0.03 if paid]"),
        option("--pack", "auto|N", "Blocks side by side in a circuit; 1 turns packing off."),
        option("--landmarks", "N", "How many landmarks. [default: planned]", int),
        option("--bases", "N", "How many bases for states. [default: planned]", int),
        option("--check-pairs", "N", "Entries that states also measures directly.", int),
        flag("--diagonal/--no-diagonal", "Measure each sample against itself. [default: if free]"),
        flag("--controls/--no-controls", "Send a canary first. [default: if paid]"),
        reading,
        option("--config", "FILE.toml", "The same options, from a file.", click.Path()),
    )


budget = option("--budget", "USD", "The most that the run may spend in its whole life.")
spending = together(
    budget,
    flag("--yes -y", "Approve the spending without being asked."),
    flag("--repeat", "Pay for what another run, or another copy of this one, holds."),
    option("--cluster", "ADDRESS", "A Dask scheduler to compute on."),
    faults,
    flag("--quiet -q", "Show no notes or progress."),
    store,
)
stopping = together(
    flag("--partial", "Spend up to the budget and pause, if the work costs more."),
    flag("--detach", "Return once the tasks are queued; resume collects them."),
)
fit_elsewhere = flag("--fit-elsewhere", "Pay although this machine could not fit the kernel.")

repair = together(
    choice(
        "--repair",
        "auto none symmetrise clip shift flip depolarising readout complete low-rank suzuki",
        "[default: auto]",
    ),
    option("--rank", "N", "The rank of a low-rank repair. [default: chosen]", int),
    choice("--kernel", "fidelity projected", "[default: the one that was measured]"),
    flag("--partial", "Use the rows that an unfinished run has reached."),
)
model_name = option("--name model_name", "MODEL", "Which of the run's models. [default: default]")
