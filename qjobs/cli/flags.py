"""A command whose arguments and flags come from a class of `qjobs.options`."""

import sys
from dataclasses import MISSING, Field, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import click

from qjobs.text import inert

if TYPE_CHECKING:
    from qjobs.keywords import Declaration, Options

COMMON, OTHER = "Common options", "Other options"


class DeclaredCommand(click.Command):
    """Passes on what was typed, as text. The API checks it, and supplies the defaults.

    Args:
        options: The class's name. It is imported only when this very command is used.
        required, repeatable: Options that are so on the command line alone.
    """

    def __init__(
        self,
        *arguments: Any,
        options: str | None = None,
        required: tuple[str, ...] = (),
        repeatable: tuple[str, ...] = (),
        **settings: Any,
    ) -> None:
        super().__init__(*arguments, **settings)
        self._options, self._required, self._repeatable = options, required, repeatable

    def get_params(self, context: click.Context) -> list[click.Parameter]:
        return [*self._declared, *super().get_params(context)]

    def get_help(self, context: click.Context) -> str:
        return inert(super().get_help(context), sys.stdout.encoding)

    def format_options(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {COMMON: []}
        for parameter in self.get_params(context):
            record = parameter.get_help_record(context)
            if record and isinstance(parameter, click.Option):
                groups.setdefault(self._declared.get(parameter, OTHER), []).append(record)
        groups[OTHER] = groups.pop(OTHER)
        if sum(map(len, groups.values())) <= 12:  # Few enough to take in at once.
            groups = {"Options": [record for records in groups.values() for record in records]}
        for heading, records in groups.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records)

    @cached_property
    def _declared(self) -> dict[click.Parameter, str]:
        """Each parameter, with the heading that it is listed under."""
        if self._options is None:
            return {}
        from qjobs import options

        kind: type[Options] = getattr(options, self._options)
        return {self._parameter(field): _heading(kind, field) for field in fields(kind)}

    def _parameter(self, field: Field[Any]) -> click.Parameter:
        from qjobs.keywords import flag_of
        from qjobs.values import Choice, Flag

        declaration: Declaration = field.metadata["option"]
        value, name = declaration.value, field.name
        if not field.kw_only and not declaration.flags:
            if name == "name":
                return click.Argument([name], metavar=value.metavar, shell_complete=run_names)
            count, path = -1 if name in self._repeatable else 1, click.Path(readable=False)
            return click.Argument([name], True, metavar=value.metavar, type=path, nargs=count)
        flags, text = (declaration.flags or flag_of(name)).split(), declaration.help
        if isinstance(value, Flag):
            flags = [f"{flags[0]}/--no{flags[0][1:]}"] if value.negatable else flags
            return click.Option([*flags, name], is_flag=True, default=None, help=text)
        if field.default not in (None, (), 0, MISSING):
            text += f" [default: {field.default}]"
        words = value.allowed() if isinstance(value, Choice) else []
        complete = partial(_words, words) if words else None
        is_path = "FILE" in value.metavar or value.metavar == "DIR"
        return click.Option(
            [*flags, name],
            metavar=f"[{'|'.join(words)}]" if words else value.metavar,
            help=text,
            type=click.Path(readable=False) if is_path else click.STRING,
            required=field.default is MISSING or name in self._required,
            multiple=name in self._repeatable,
            shell_complete=_backends if name == "backend" else complete,
        )


def run_names(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from qjobs.store import run

    return _words(run.run_names(context.params.get("store")), context, parameter, typed)


def _backends(context: click.Context, parameter: click.Parameter, typed: str) -> list[str]:
    from qjobs.devices import known_devices

    paid = [prefix + device.name for prefix in ("", "emulator:") for device in known_devices()]
    return _words(["local", "aer", *paid], context, parameter, typed)


def _words(words: list[str], _: click.Context, __: click.Parameter, typed: str) -> list[str]:
    return [word for word in words if word.startswith(typed)]


def _heading(kind: "type[Options]", field: Field[Any]) -> str:
    if field.metadata["option"].common:
        return COMMON
    owner = next(base for base in kind.__mro__ if field.name in base.__annotations__)
    return str(vars(owner).get("heading", OTHER))
