import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
# IPython is imported only inside a notebook, which has loaded it already.
PROVIDED = {"qjobs", "IPython", *sys.stdlib_module_names}


def imported_modules():
    for path in (ROOT / "qjobs").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def project_name(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_the_declared_dependencies_are_exactly_those_imported():
    distributions, imported = packages_distributions(), set()
    for top in (module.partition(".")[0] for module in imported_modules()):
        if top not in PROVIDED:
            imported.add(project_name(distributions.get(top, [top])[0]))
    declared = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dask"]
    assert imported | {"amazon-braket-sdk"} == set(map(project_name, declared))
