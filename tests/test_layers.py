"""Imports run one way, and nothing that estimates a kernel or fits a model can simulate."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import qjobs
from qjobs import registry

ROOT = Path(qjobs.__file__).parent
LAYERS = (
    *("show", "devices", "circuits", "simulate", "data", "orders", "kernels", "strategies"),
    *(
        "models",
        "encoding",
        "store",
        "plan",
        "emulator",
        "backends",
        "schedule",
        "jobs",
        "analysis",
    ),
    *("reporting", "api", "estimators", "", "cli", "__main__"),  # "" is `qjobs` itself.
)
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
}


def imports_of(source):
    """Every qjobs module that some code imports, at any depth and in any form."""
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                if alias.name != "__version__":
                    found.add(inner if inner in MODULES else node.module)
    return found & set(MODULES)


GRAPH = {module: imports_of(path.read_text("utf-8")) for module, path in MODULES.items()}


def package(module):
    return (f"{module}.").split(".")[1]


def layer(module):
    return LAYERS.index(package(module)) if package(module) in LAYERS else -1


def test_every_form_of_import_is_seen():
    source = "import qjobs\ndef f():\n from qjobs import submit, limits\n import qjobs.money"
    assert imports_of(source) == {"qjobs", "qjobs.limits", "qjobs.money"}


def test_imports_run_one_way():
    assert {path.parent.name for path in ROOT.glob("*/__init__.py")} <= set(LAYERS)
    assert not [(a, b) for a, used in GRAPH.items() for b in used if layer(b) > layer(a)]
    assert len(list(TopologicalSorter(GRAPH).static_order())) == len(MODULES)  # Raises on a cycle.


def test_estimating_and_fitting_cannot_reach_the_simulator():
    reached = {module for module in GRAPH if package(module) in ("kernels", "strategies", "models")}
    while more := set().union(*(GRAPH[module] for module in reached)) - reached:
        reached |= more
    assert not {module for module in reached if package(module) == "simulate"}


def test_only_connect_knows_braket():
    braket = {module for module in MODULES if module.startswith("qjobs.backends.braket")}
    users = {module for module, used in GRAPH.items() if used & braket}
    assert users - braket == {"qjobs.backends.connect"}


def test_nothing_tests_a_registered_name():
    # These words also name a kind of cell, a run's state and values of other options.
    tables = (registry.STRATEGIES, registry.KERNELS, registry.REPAIRS, registry.MODELS)
    names = set().union(*tables) - {"pairs", "auto", "none", "complete"}
    found = [
        (module, node.lineno)
        for module, path in MODULES.items()
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Compare)
        and package(module) != "simulate"  # Its noise has a "readout" of its own.
        and names & {each.value for each in ast.walk(node) if isinstance(each, ast.Constant)}
    ]
    assert not found
