"""What every command shares: `--json`, printing, and errors as messages with an exit status."""

import functools
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeAlias

import click

import qjobs
from qjobs.cli.flags import DeclaredCommand
from qjobs.errors import Interrupted, QjobsError, file_errors
from qjobs.text import inert

if TYPE_CHECKING:
    from qjobs.show.sections import Section, Shown

Function: TypeAlias = Callable[..., Any]

INTERRUPTED = 130


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        as_json = "--json" in context.args
        try:
            return super().invoke(context)
        except click.UsageError as error:
            if as_json:
                click.echo(json.dumps({"error": error.format_message()}))
            shown = inert(error.format_message(), sys.stderr.encoding)
            if shown != error.format_message():
                raise click.UsageError(shown, error.ctx) from None
            raise


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(qjobs.__version__, prog_name="qjobs")
def main() -> None:
    """Price, measure and fit quantum kernels, on a simulator or on Amazon Braket.

    \b
    Start with:  qjobs submit iris --fit
    Exit status: 0 done, 1 failure, 2 bad input, 3 stopped by the budget, 130 interrupted.
    """


def command(
    *examples: str, name: str | None = None, **settings: Any
) -> Callable[[Function], click.Command]:
    """Add a command. Its function returns the result to show, or None if it showed its own.

    `settings` are those of `DeclaredCommand`.
    """

    def register(function: Function) -> click.Command:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @functools.wraps(function)
        def run(as_json: bool, **options: Any) -> None:
            try:
                with file_errors():
                    if (result := function(**options)) is not None:
                        show(result)
            except Interrupted as stop:
                _fail(str(stop), INTERRUPTED, stop.run)
            except KeyboardInterrupt:
                _fail("Interrupted.", INTERRUPTED)
            except QjobsError as error:
                _fail(str(error), error.exit_status, error.run)
            except MemoryError as error:
                _fail(f"{str(error) or 'Out of memory'}. What was stored is safe.", 1)

        lines = "\n".join(f"  {example}" for example in examples)
        epilog = f"\b\nExample:\n{lines}"
        return main.command(name, cls=DeclaredCommand, epilog=epilog, **settings)(run)

    return register


def wants_json() -> bool:
    return bool(click.get_current_context().params["as_json"])


def show(result: "Shown") -> None:
    emit(result.to_dict(), result.sections())


def emit(document: dict[str, Any], sections: "list[Section]") -> None:
    from qjobs.show.sections import make_console, print_sections

    if wants_json():
        click.echo(json.dumps(document))
    else:
        print_sections(make_console(), sections)


def _fail(message: str, status: int, run: Path | None = None) -> NoReturn:
    line = message if status == INTERRUPTED else f"Error: {message}"
    click.echo(inert(line, sys.stderr.encoding), err=True)
    if wants_json():
        document = {"error": message}
        with suppress(QjobsError, OSError):
            document |= qjobs.open_run(run.name, run.parent).status().to_dict() if run else {}
        click.echo(json.dumps(document))
    sys.exit(status)
