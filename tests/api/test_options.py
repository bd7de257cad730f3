"""Every option is read in one way, from Python, the command line and a file."""

import inspect
import json
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest

import qjobs
from qjobs import options
from qjobs.cli import main
from qjobs.keywords import Options, declarations
from qjobs.options import PlanOptions
from qjobs.strategies import open_strategies
from qjobs.values import Count, Flag, Number

COMMANDS = "submit estimate compare resume extend cancel fit predict export report verify".split()  # noqa: SIM905
DECLARED = [
    pytest.param(kind, name, declaration.value, id=f"{kind.__name__}.{name}")
    for kind in vars(options).values()
    if isinstance(kind, type) and issubclass(kind, Options) and kind is not Options
    for name, (declaration, _) in declarations(kind).items()
    if name in kind.__annotations__ and isinstance(declaration.value, Number | Flag)
]


def make(kind, **given):
    needed = inspect.signature(kind).parameters.values()
    return kind(**{each.name: "1" for each in needed if each.default is each.empty} | given)


@pytest.mark.parametrize(("kind", "name", "value"), DECLARED)
def test_numbers_may_be_text_and_bad_values_name_their_option(kind, name, value):
    if isinstance(value, Number):
        good = 3 if isinstance(value, Count) else 0.5
        for spelling in (str(good), np.array(good)[()], float(good)):
            read = getattr(make(kind, **{name: spelling}), name)
            assert (read, type(read)) == (good, type(good))
    for bad in ("no", [1, 2], float("nan"), -7, 1 if isinstance(value, Flag) else True):
        with pytest.raises(qjobs.InputError, match=f"--{name.replace('_', '-')} must be"):
            make(kind, **{name: bad})


@pytest.mark.parametrize("name", COMMANDS)
def test_a_function_has_the_keywords_of_its_command(name):
    function, command = getattr(qjobs, name), main.commands[name]
    flags = {each.name for each in command.get_params(click.Context(command)) if each.expose_value}
    assert set(inspect.signature(function).parameters) == flags - {"as_json"}
    assert all(f"    {keyword}: " in function.__doc__ for keyword in flags - {"as_json"})


def test_mypy_sees_the_keywords(tmp_path):
    lines = [
        "import qjobs",
        "run = qjobs.submit('iris', train=30, features=['a'], budget=5)",
        "run.fit(rank=3).train_rows + qjobs.QuantumKernel('zz', reps=2).measure([[1]]).size",
        "qjobs.submit('iris', trian=30)",
        "run.fit(rank=[3])",
    ]
    (tmp_path / "use.py").write_text("\n".join(lines))
    command = [sys.executable, "-m", "mypy", tmp_path / "use.py"]
    root = Path(qjobs.__file__).parents[1]
    said = subprocess.run(command, capture_output=True, text=True, cwd=root).stdout
    assert [line.split(":")[1] for line in said.splitlines() if "error:" in line] == ["4", "5"]


def test_common_options_come_first(cli):
    text = cli("submit --help").stdout
    assert text.index("Common options") < text.index("--budget") < text.index("--outlier-columns")


@pytest.mark.parametrize(
    ("given", "strategies"),
    [
        ({}, ["pairs", "landmarks", "states"]),
        ({"landmarks": 5}, ["landmarks"]),
        ({"bases": 9}, ["states"]),
        ({"check_pairs": 9}, ["states"]),
        ({"kernel": "projected"}, ["projected", "states"]),
        ({"kernel": "projected", "strategy": "states"}, ["states"]),
    ],
)
def test_options_narrow_the_strategies(given, strategies):
    assert [each.name for each in open_strategies(PlanOptions(**given))] == strategies


@pytest.mark.parametrize(
    "given",
    [
        {"strategy": "pairs", "bases": 9},
        {"strategy": "pairs", "check_pairs": 9},
        {"kernel": "projected", "landmarks": 4},
    ],
)
def test_an_option_of_another_strategy_is_refused(given):
    with pytest.raises(qjobs.InputError, match="No strategy takes"):
        qjobs.estimate("iris", **given)


def test_unknown_keywords_are_refused_everywhere():
    run = qjobs.submit("iris", train="12", test=3, quiet=True)
    for call in (
        run.fit,
        run.resume,
        run.export,
        lambda **k: qjobs.QuantumKernel().measure([1], **k),
    ):
        with pytest.raises(qjobs.InputError, match="Unknown option 'bogus'"):
            call(bogus=1)


def test_a_quantum_kernel_takes_a_config_file_and_check_pairs(tmp_path, store):
    (tmp_path / "plan.toml").write_text('feature-map = "z"\nshots = 50\ntarget = "unused"')
    kernel = qjobs.QuantumKernel(config=tmp_path / "plan.toml", check_pairs=2, name="k")
    kernel.evaluate(np.eye(3))
    manifest = json.loads((store / "k" / "run.json").read_text())
    assert (manifest["feature_map"]["name"], manifest["plan"]["shots"]) == ("z", 50)
    assert qjobs.open_run("k").status().total == 3 * 27 + 2
