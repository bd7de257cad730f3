"""The commands. Each calls the API function of its name, and shows the result."""

import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import qjobs
from qjobs.cli.common import command, emit, show, wants_json
from qjobs.cli.flags import run_names

if TYPE_CHECKING:
    from qjobs.api.status import Listing
    from qjobs.jobs.status import Status
    from qjobs.show.sections import Shown

WATCH_SECONDS = 0.5
# So that a script can give one --store to every command.
unused_store = click.option("--store", hidden=True, expose_value=False)


@command(
    "qjobs estimate table.csv --target price --train 40 --test 40 --backend forte-1",
    options="EstimateOptions",
)
@unused_store
def estimate(**keywords: Any) -> "Shown":
    """Plan and price a run, offline.

    DATA is a table, or iris, wine, breast-cancer, digits or diabetes. With --budget, it also shows
    the best plan that this buys.
    """
    return qjobs.estimate(**keywords)


@command(
    "qjobs compare wine --feature-map suzuki,zz --qubits 4,6 --repeats 10",
    "qjobs compare pilot rehearsal",
    options="CompareOptions",
    repeatable=("features", "data"),
)
def compare(data: tuple[str, ...], features: tuple[str, ...], **keywords: Any) -> "Shown":
    """Rank a table's feature maps on the free simulator, or set stored runs side by side."""
    sets = [each.split(",") for each in features] or None
    return qjobs.compare(data if len(data) > 1 else data[0], features=sets, **keywords)


@command(
    "qjobs submit iris --noise 0.001,0.005 --fit",
    "qjobs submit wine --backend emulator:forte-1 --name rehearsal --budget 2500",
    options="SubmitOptions",
)
def submit(fit: bool | None, **keywords: Any) -> None:
    """Measure a table's kernel. Repeat it to resume.

    DATA is a table, or iris, wine, breast-cancer, digits or diabetes.
    """
    run = qjobs.submit(**keywords)
    status = run.status()
    if fit and status.state == "complete":
        fitted = run.fit(baselines=False) if keywords.get("baselines") is False else run.fit()
        emit(status.to_dict() | {"fit": fitted.to_dict()}, fitted.sections())
    else:
        show(status)


@command(
    "qjobs resume pilot", "qjobs resume pilot --shots 200 --budget 2000", options="ResumeOptions"
)
def resume(**keywords: Any) -> "Shown":
    """Collect and finish a run, or add shots."""
    return qjobs.resume(**keywords).status()


@command(
    "qjobs extend pilot table.csv --train 300 --test 100 --budget 5000", options="ExtendOptions"
)
def extend(**keywords: Any) -> "Shown":
    """Add rows to a run, measuring only what is new."""
    return qjobs.extend(**keywords).status()


@command("qjobs cancel pilot", "qjobs cancel pilot --drop", options="CancelOptions")
def cancel(**keywords: Any) -> "Shown":
    """Cancel a run's waiting tasks, keeping its results."""
    return qjobs.cancel(**keywords)


@command(
    "qjobs fit pilot",
    "qjobs fit pilot --repair suzuki --C 0.3 --epsilon 0 --name paper",
    options="FitOptions",
)
def fit(**keywords: Any) -> "Shown":
    """Repair the kernel and tune a model, offline.

    A setting that is left out is tuned, and several values are a grid to search.
    """
    return qjobs.fit(**keywords)


@command(
    "qjobs predict pilot new-rows.csv --out predictions.csv",
    "qjobs predict pilot many-rows.csv --out predictions.csv --backend local --probabilities",
    options="PredictOptions",
    required=("out",),
)
def predict(**keywords: Any) -> "Shown":
    """Score new rows, measuring only what the model needs, or simulating them."""
    return qjobs.predict(**keywords)


@command(
    "qjobs export pilot --out kernel.npz --repair none", options="ExportOptions", required=("out",)
)
def export(name: str, out: str, **keywords: Any) -> None:
    """Write the kernel, angles, targets, row numbers and test predictions as NumPy arrays."""
    from qjobs.show.sections import Section

    arrays = qjobs.export(name, out=out, **keywords)
    origin = {key: str(arrays.pop(key)) for key in ("source", "strategy")}
    shapes = {key: array.shape for key, array in arrays.items()}
    rows = [("Written to", out), ("Counts", ", ".join(origin.values()))]
    rows.append(("Repair", str(arrays["repair"])))
    rows += [(key, " × ".join(map(str, shape))) for key, shape in shapes.items() if shape]
    rows.append(("Also", ", ".join(key for key, shape in shapes.items() if not shape)))
    emit({"name": name, "out": out, **origin, "shapes": shapes}, [Section(rows)])


@command("qjobs report pilot --out pilot.html", options="ReportOptions")
def report(name: str, out: str, **keywords: Any) -> None:
    """Write one self-contained page of a run's kernels, scores and costs."""
    from qjobs.show.labels import describe_source
    from qjobs.show.sections import Section

    qjobs.report(name, out, **keywords)
    status = qjobs.open_run(name, keywords["store"]).status()
    counts = f"{describe_source(status.backend, status.source)}, {status.strategy}"
    emit(
        {"name": name, "out": out, "source": status.source, "strategy": status.strategy},
        [Section([("Written to", out), ("Counts", counts)])],
    )


@command(
    "qjobs import counts.csv --labels labels.csv --qubits 3 --name harmony",
    "qjobs import tomography.csv --readout-error 0.02 --name ions",
    name="import",
    options="ImportOptions",
)
def import_counts(**keywords: Any) -> "Shown":
    """Make a run from counts measured elsewhere.

    COUNTS has the columns i, j, zeros and shots for pairs, or sample, basis, bitstring and count
    for samples measured in Pauli bases. Samples are numbered from 0.
    """
    return qjobs.import_counts(**keywords).status()


@command("qjobs verify pilot --rebuild", options="VerifyOptions")
def verify(**keywords: Any) -> None:
    """Check a run for damage."""
    verification = qjobs.verify(**keywords)
    show(verification)
    sys.exit(0 if verification.ok else 1)


@command("qjobs status", "qjobs status pilot --watch")
@click.argument("name", metavar="[RUN]", required=False, shell_complete=run_names)
@click.option("--watch", is_flag=True, help="Follow it until no process is working on it.")
@click.option("--store", metavar="DIR", type=click.Path(), help="Where runs live.")
def status(name: str | None, watch: bool, store: str | None) -> "Shown":
    """Show one run or all, with their models and scores, without the network.

    In every command, RUN is a run's name or the path to its folder.
    """
    from qjobs.api.status import list_runs, run_status

    def look() -> "Status | Listing":
        return list_runs(store) if name is None else run_status(name, store)

    current = look()
    if watch and not current.running:
        click.echo("No process is at work. Only `resume` asks the service about tasks.", err=True)
    elif watch:
        from qjobs.show.watcher import following

        with following() as update:
            while current.running:
                update(current.sections())
                time.sleep(WATCH_SECONDS)
                current = look()
    return current


@command("qjobs devices")
@unused_store
def devices() -> "Shown":
    """List devices and their prices."""
    return qjobs.list_devices()


@command("qjobs emulate --port 8800 --faults throttle=0.1,fail_task=0.05")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="On 127.0.0.1: by default any free one.",
)
@click.option("--faults", metavar="A=X,B", help="What it should get wrong.")
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Keep its tasks here: by default they are forgotten on exit.",
)
def emulate(port: int, faults: str | None, state: Path | None) -> None:
    """Serve an emulated Braket on loopback until Ctrl-C."""
    from qjobs.emulator import Emulator, Faults
    from qjobs.money import dollars
    from qjobs.show.sections import Section

    with Emulator(state, faults=Faults.parse(faults or ""), port=port) as emulator:
        settings = {
            "AWS_ENDPOINT_URL": emulator.url,
            "AWS_ACCESS_KEY_ID": "emulator",
            "AWS_SECRET_ACCESS_KEY": "emulator",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        if not wants_json():
            click.echo("Emulating Braket until Ctrl-C. Point a client at it with:", err=True)
        lines = [(f"export {key}={value}",) for key, value in settings.items()]
        emit({"url": emulator.url, "environment": settings}, [Section(lines)])
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            threading.Event().wait()
        click.echo(f"The emulated bill is {dollars(emulator.bill())}.", err=True)
