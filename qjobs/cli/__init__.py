"""The command line: parse, call the API, show. Only click is imported before a command runs."""

from qjobs.cli import inspecting, learning, measuring
from qjobs.cli.common import main

__all__ = ["inspecting", "learning", "main", "measuring"]
