"""The report's one file. Text is escaped, and plots are embedded as images, which run nothing."""

import base64
from contextlib import AbstractContextManager
from importlib.resources import files
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup
from matplotlib import style

from qjobs.reporting.canvas import Plot
from qjobs.text import inert


def page_style() -> AbstractContextManager[None]:
    """Draw alike whatever style the user has set, and leave text for the browser to set."""
    return style.context(["default", {"svg.fonttype": "none", "svg.hashsalt": "qjobs"}])


def render(**content: Any) -> str:
    """Fill in `page.html`, which lists what it takes."""
    environment = Environment(
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: value if isinstance(value, Markup) else inert(str(value)),
    )
    environment.filters["embedded"] = _embedded
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(content)


def _embedded(plot: Plot) -> str:
    image = plot.encoded("svg", dpi=200, metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(image).decode()}"
