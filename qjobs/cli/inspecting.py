"""Commands that look at runs and devices, and the emulator."""

import signal
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

import qjobs
from qjobs.cli import options
from qjobs.cli.common import command, emit, show, wants_json
from qjobs.cli.options import flag, option

if TYPE_CHECKING:
    from qjobs.jobs.status import Listing, Status
    from qjobs.show.sections import Shown

WATCH_SECONDS = 0.5


@command("qjobs status", "qjobs status pilot --watch")
@options.run_argument(required=False)
@flag("--watch", "Follow it until no process is working on it.")
@options.store
def status(name: str | None, watch: bool | None, store: str | None) -> "Shown":
    """Show one run or all, without the network."""

    def look() -> "Status | Listing":
        return qjobs.list_runs(store) if name is None else qjobs.open_run(name, store).status()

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


@command("qjobs verify pilot --rebuild")
@options.run_argument()
@flag("--rebuild", "Fetch lost replies from S3 for nothing, and restore damaged arrays.")
@options.store
def verify(name: str, rebuild: bool | None, store: str | None) -> None:
    """Check a run for damage."""
    verification = qjobs.verify(name, store=store, rebuild=bool(rebuild))
    show(verification)
    sys.exit(0 if verification.ok else 1)


@command("qjobs devices")
@click.option("--store", hidden=True)
def devices(store: str | None) -> "Shown":
    """List devices and their prices."""
    return qjobs.list_devices()


@command("qjobs emulate --port 8800 --faults throttle=0.1,fail_task=0.05")
@option("--port", "N", "On 127.0.0.1. [default: any free one]", click.IntRange(0, 65535), default=0)
@options.faults
@option(
    "--state",
    "DIR",
    "Keep its tasks here. [default: forgotten on exit]",
    click.Path(path_type=Path),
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
