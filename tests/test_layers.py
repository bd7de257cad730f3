import ast
from graphlib import TopologicalSorter
from pathlib import Path

import qjobs

ROOT = Path(qjobs.__file__).parent
LAYERS = (
    *("devices", "circuits", "simulate", "data", "orders", "kernels", "strategies", "models"),
    *("store", "plan", "emulator", "backends", "schedule", "show", "jobs", "analysis"),
    *("reporting", "api", "estimators", "cli", "__main__"),
)
MODULES = {
    ".".join(path.relative_to(ROOT.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in ROOT.rglob("*.py")
    if path != ROOT / "__init__.py"
}


def imports_of(path):
    """Every qjobs module that a file imports from, at any depth."""
    found = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.ImportFrom):
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                found.add(inner if inner in MODULES else node.module)
    return found & set(MODULES)


def layer(module):
    package = module.split(".")[1]
    return LAYERS.index(package) if package in LAYERS else -1


def test_imports_run_one_way():
    graph = {module: imports_of(path) for module, path in MODULES.items()}
    upwards = [(a, b) for a, used in graph.items() for b in used if layer(b) > layer(a)]
    assert not upwards
    assert len(list(TopologicalSorter(graph).static_order())) == len(MODULES)  # Raises on a cycle.
