"""Runs the notebook, and every `python` and `sh` block of the README and the docs."""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import nbformat
import pytest
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

ROOT = Path(__file__).parents[2]
FENCE = re.compile(r"^( *)(`{3,})(\w*)[^\n]*\n(.*?)^\1\2 *$", re.MULTILINE | re.DOTALL)
TIMEOUT = 600


def blocks_of(page):
    """Each runnable block's language, code, and the number of lines before it."""
    text = page.read_text(encoding="utf-8")
    return [
        (match[3], textwrap.dedent(match[4]), text.count("\n", 0, match.start(4)))
        for match in FENCE.finditer(text)
        if match[3] in ("python", "sh")
    ]


def run_page(page, folder):
    """Run a page in a process of its own, so that its settings and imports end with it."""
    script = ["import subprocess", "namespace = {'__name__': '__main__'}"]
    for language, code, line in blocks_of(page):
        located = "\n" * line + code  # Errors then give the page's own line numbers.
        if language == "python":
            script.append(f"exec(compile({located!r}, {str(page)!r}, 'exec'), namespace)")
        else:
            script.append(f"subprocess.run({['bash', '-exc', located, page.name]!r}, check=True)")
    command = [sys.executable, "-u", "-c", "\n".join(script)]
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, timeout=TIMEOUT).returncode


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty folder, with the settings of a reader who has just installed qjobs."""
    monkeypatch.delenv("QJOBS_STORE")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "empty").mkdir()
    return tmp_path / "empty"


PAGES = [page for page in [*ROOT.glob("README.md"), *ROOT.glob("docs/*.md")] if blocks_of(page)]


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_page(page, folder):
    assert run_page(page, folder) == 0


@pytest.mark.parametrize(
    ("last", "status"),
    [("python\nassert x == 2", 0), ("python\nassert x == 3", 1), ("sh\nfalse\ntrue", 1)],
)
def test_blocks_run_in_order_and_a_failure_is_noticed(last, status, folder, tmp_path):
    blocks = ["sh\necho 2 > x", "text\nnot code", "python\nx = int(open('x').read())", last]
    page = tmp_path / "page.md"
    page.write_text("".join(f"Words.\n\n```{block}\n```\n" for block in blocks))
    assert run_page(page, folder) == status


def test_iris_notebook(folder, monkeypatch):
    monkeypatch.delenv("MPLBACKEND")
    notebook = nbformat.read(ROOT / "docs" / "iris.ipynb", as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    # With no folders of kernels to search, Jupyter falls back on this interpreter.
    manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
    client = NotebookClient(notebook, km=manager, timeout=TIMEOUT)
    client.execute(cwd=folder, cleanup_kc=True)
    shown = {
        cell.id: "".join(
            output.get("text") or output.get("data", {}).get("text/html", "")
            for output in cell.outputs
        )
        for cell in notebook.cells
        if cell.cell_type == "code"
    }
    # The original tutorial prints the same entry, accuracies and unsigned alignments.
    assert "0.33903138" in shown["entry"]
    for figure in ("1.000", "0.667", "0.485", "0.608", "0.844", "0.765", "0.051"):
        assert figure in shown["results"]
    for cell in ("estimate", "submit", "fit"):
        assert "<table" in shown[cell]
    assert "$" in shown["estimate"]
    assert "complete" in shown["submit"]
    assert "image/png" in notebook.cells[-2].outputs[-1].data
    assert (folder / "iris.html").exists()
