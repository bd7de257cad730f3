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

_CELL = "text-align:left;padding:0.2em 0.6em"
# A first column this narrow holds names or labels, which are never broken.
_SHORT_CELL = 30
_NUMBER = re.compile(r"[-–$]*[\d,.]*[%×]?")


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


def plain(text: str) -> Text:
    """Text with no markup, and no control character that a terminal would obey."""
    return Text(re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\ufffd", text))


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
            console.print(plain(section.title), style="bold")
        if len(section.rows[0]) == 1 and not section.header:
            for (remark,) in section.rows:
                console.print(plain(remark), soft_wrap=not console.is_terminal)
        else:
            console.print(terminal_table(section))


def terminal_table(section: Section) -> Table:
    table = Table(
        box=box.SIMPLE_HEAD if section.header else None,
        show_header=bool(section.header),
        show_edge=False,
        pad_edge=False,
    )
    for index, cells in enumerate(zip(*section.rows, strict=True)):
        numeric = section.header and all(_NUMBER.fullmatch(cell) for cell in cells)
        table.add_column(
            plain(section.header[index] if section.header else ""),
            justify="right" if numeric else "left",
            style="dim" if not section.header and index < len(section.rows[0]) - 1 else "",
            overflow="fold",
            no_wrap=bool(numeric) or (index == 0 and max(map(len, cells)) <= _SHORT_CELL),
        )
    for row in section.rows:
        table.add_row(*map(plain, row))
    return table


def span(ends: Sequence[float] | None) -> str:
    return " to ".join(map(number, ends)) if ends else "–"


def number(value: float | None, digits: int = 3) -> str:
    return "–" if value is None else f"{value:,.{digits}f}"


def _html(section: Section) -> str:
    def line(cells: Sequence[str], tag: str) -> str:
        row = "".join(f'<{tag} style="{_CELL}">{html.escape(cell)}</{tag}>' for cell in cells)
        return f"<tr>{row}</tr>" if cells else ""

    if not section.rows:
        return ""
    caption = f'<caption style="text-align:left"><b>{html.escape(section.title)}</b></caption>'
    body = line(section.header, "th") + "".join(line(row, "td") for row in section.rows)
    # Jupyter would set the text between two dollar signs as mathematics.
    opening = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{opening}{caption if section.title else ''}{body}</table>"
