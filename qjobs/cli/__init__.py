"""The command line: parse, call the API, show. Only click is imported before a command runs."""

from qjobs.cli import commands
from qjobs.cli.common import main

__all__ = ["commands", "main"]
