"""One description of a result, drawn as a terminal table or as HTML. Text stays text in both."""

import html
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from qjobs.text import inert

_CELL = "text-align:left;padding:0.2em 0.6em"
# A first column this narrow holds names or labels, which are never broken.
_SHORT_CELL = 30
_NUMBER = re.compile(r"[-–$]*[\d,.]*[%×]?")
# A line break would spoil a command for whoever copies it.
_COMMAND = re.compile(r"\bqjobs [a-z]+ ")
_UNBROKEN = 10_000  # Columns: more than any command has.


@dataclass(frozen=True)
class Section:
    """A table. Without a header, each row is a label and its value, or a single remark."""

    rows: Sequence[Sequence[str]]
    title: str = ""
    header: Sequence[str] = ()


class Shown:
    """A dataclass that shows as tables in a terminal and a notebook."""

    def sections(self) -> list[Section]:
        raise NotImplementedError

    def to_dict(self) -> dict[str, Any]:
        """The object that the command prints under `--json`."""
        return asdict(self)  # type: ignore[call-overload, no-any-return]

    def __getitem__(self, key: str) -> Any:
        return self.to_dict()[key]

    def __str__(self) -> str:
        console = Console(color_system=None, force_jupyter=False)
        with console.capture() as captured:
            print_sections(console, self.sections())
        return captured.get()

    def _repr_html_(self) -> str:
        return "".join(map(_html, self.sections()))


def plain(text: str, encoding: str = "utf-8") -> Text:
    """`inert` text, with no markup."""
    return Text(inert(text, encoding))


def print_line(console: Console, line: str) -> None:
    is_whole = not console.is_terminal or bool(_COMMAND.search(line))
    console.print(plain(line, console.encoding), soft_wrap=is_whole)


def make_console(*, stderr: bool = False) -> Console:
    console = Console(stderr=stderr, highlight=False)
    if not console.is_terminal:
        console.width = 120
    return console


def print_sections(console: Console, sections: Sequence[Section]) -> None:
    for index, section in enumerate(section for section in sections if section.rows):
        if index:
            console.print()
        if section.title:
            console.print(plain(section.title, console.encoding), soft_wrap=True, style="bold")
        if len(section.rows[0]) == 1 and not section.header:
            for (remark,) in section.rows:
                print_line(console, remark)
        elif console.is_jupyter:
            console.print(terminal_table(section, console.encoding))
        else:
            _print_table(console, section)


def _print_table(console: Console, section: Section) -> None:
    """Without the spaces that fill out each line, and with any command on one line."""
    options, table = console.options, terminal_table(section, console.encoding)
    if any(_COMMAND.search(cell) for row in section.rows for cell in row):
        options = options.update_width(_UNBROKEN)
    for pieces in console.render_lines(table, options, pad=False):
        line = Text.assemble(*((piece.text, piece.style or "") for piece in pieces))
        line.rstrip()
        console.print(line, soft_wrap=True)


def terminal_table(section: Section, encoding: str) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD if section.header else None,
        show_header=bool(section.header),
        show_edge=False,
        pad_edge=False,
    )
    for index, cells in enumerate(zip(*section.rows, strict=True)):
        numeric = section.header and all(_NUMBER.fullmatch(cell) for cell in cells)
        table.add_column(
            plain(section.header[index] if section.header else "", encoding),
            justify="right" if numeric else "left",
            style="dim" if not section.header and index < len(section.rows[0]) - 1 else "",
            overflow="fold",
            no_wrap=bool(numeric) or (index == 0 and max(map(len, cells)) <= _SHORT_CELL),
        )
    for row in section.rows:
        table.add_row(*(plain(cell, encoding) for cell in row))
    return table


def span(ends: Sequence[float] | None) -> str:
    return " to ".join(map(number, ends)) if ends else "–"


def number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _html(section: Section) -> str:
    def escaped(text: str) -> str:
        return html.escape(inert(text))

    def line(cells: Sequence[str], tag: str) -> str:
        row = "".join(f'<{tag} style="{_CELL}">{escaped(cell)}</{tag}>' for cell in cells)
        return f"<tr>{row}</tr>" if cells else ""

    if not section.rows:
        return ""
    caption = f'<caption style="text-align:left"><b>{escaped(section.title)}</b></caption>'
    body = line(section.header, "th") + "".join(line(row, "td") for row in section.rows)
    # Jupyter would set the text between two dollar signs as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}{caption if section.title else ''}{body}</table>"
