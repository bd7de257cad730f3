import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score
from sklearn.svm import SVR

import qjobs
from qjobs.cli import main
from tests.support import RAW, angle_table, qiskit_kernel, rmse, untied_circuit

TABLE = angle_table(60)


def test_the_main_job(cli):
    status = cli("submit iris --noise 0.001,0.005 --json").json
    assert (status["state"], status["source"], status["spent_usd"]) == ("complete", "simulated", 0)
    assert status["done"] == status["total"] > 10_000
    fitted = cli(f"fit {status['name']} --json").json
    assert min(fitted["test"]["accuracy"], fitted["classical"]["accuracy"]) > 0.85
    assert status["name"] in cli("status").stdout
    assert cli("submit iris --noise 0.001,0.005 --json").json["name"] == status["name"]


def test_fit_is_scikit_learns_svr_on_qiskits_kernel():
    fitted = qjobs.submit(TABLE, **RAW, shots="exact").fit(C=3, epsilon=0.1)
    X, y = TABLE.to_numpy()[:, :4], TABLE.y.to_numpy()
    reference = SVR(kernel=qiskit_kernel, C=3, epsilon=0.1)
    reference.fit(X[:48], (y[:48] - y[:48].mean()) / y[:48].std())
    expected = r2_score(y[48:], reference.predict(X[48:]) * y[:48].std() + y[:48].mean())
    assert fitted.test["r2"] == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("submit missing.csv --target y", "missing.csv"),
        ("submit t.csv --target z", "'z'"),
        ("submit t.csv --target y --shots 0", "shots"),
        ("submit t.csv --target y --shots 2000000000", "1,000,000,000"),
        ("submit t.csv --target y --noise 2,3", "2"),
        ("submit t.csv --target y --noise 0.1", "two error rates"),
        ("submit t.csv --target y --feature-map nope", "suzuki"),
        ("submit t.csv --target y --backend nope", "local and aer"),
        ("submit t.csv --target y --backend aria-1 --name a --budget 1", "forte-1"),
        ("submit t.csv --target y --train 500", "500"),
        ("submit t.csv --target y --qubits 9999", "2,048"),
        ("submit t.csv --target y --name ../x", "cannot name"),
        ("submit t.csv --target y --backend forte-1", "--budget"),
        ("submit t.csv --target y --backend forte-1 --name a --budget -1", "budget"),
        ("submit t.csv --target y --backend forte-1 --name a --budget nan", "budget"),
        ("submit t.csv --target y --backend forte-1 --name a --budget 9 --shots 10", "100"),
        ("submit t.csv --target y --faults offline", "emulator"),
        ("submit t.csv --config t.csv", "options"),
        ("submit digits --qubits 14 --noise 0.1,0.1 --backend aer --shots exact", "13"),
        ("submit t.csv --target y --store t.csv", "--store"),
        ("fit nothing", "no run"),
    ],
)
def test_bad_input_is_one_message_and_leaves_no_run(cli, store, line, message):
    TABLE.to_csv("t.csv", index=False)
    assert message in cli(line, 2).stderr.partition("Error:")[2]
    assert not list(store.glob("*")) + list(store.glob(".*"))


def test_a_config_file_gives_options_and_the_command_line_wins(cli, tmp_path):
    (tmp_path / "c.toml").write_text('feature-map = "zz"\ntrain = 20\ntest = 5\nshots = 7')
    found = cli("estimate iris --config c.toml --test 0 --json").json
    assert (found["data"]["feature_map"], found["shots"]) == ("zz", 210 * 7)


@pytest.mark.parametrize(
    "plan", ["--strategy pairs", "--strategy landmarks", "--strategy states", "--kernel projected"]
)
def test_predict_reproduces_fit_and_measures_nothing_twice(cli, plan):
    TABLE.to_csv("t.csv", index=False)
    TABLE[48:].iloc[::-1, ::-1].to_csv("held-out.csv", index=False)
    angle_table(5, seed=9).drop(columns="y").to_csv("new.csv", index=False)
    total = cli(f"submit t.csv --target y --split ordered --name r {plan} --json").json["total"]
    fitted = cli("fit r --epsilon 0.3 --json").json
    cli("predict r held-out.csv --out p.csv")
    predicted = pd.read_csv("p.csv").prediction
    assert r2_score(TABLE.y[48:][::-1], predicted) == pytest.approx(fitted["test"]["r2"], abs=1e-6)
    assert cli("status r --json").json["total"] == total
    first, again = (cli("predict r new.csv --out p.csv --json").json for _ in range(2))
    assert first["predictions"] == again["predictions"]
    if plan.endswith("pairs"):
        assert fitted["support_vectors"] < 48
        assert cli("status r --json").json["total"] == total + 5 * fitted["support_vectors"]


def test_extend_freezes_the_preprocessing_and_adds_only_new_entries(cli):
    TABLE.to_csv("t.csv", index=False)
    cli("submit t.csv --target y --train 10 --test 5 --name r")
    pilot = qjobs.export("r", repair="none")
    grown = cli("extend r t.csv --train 30 --test 10 --json")
    assert "range" in grown.stderr
    assert grown.json["total"] == 30 * 31 // 2 + 300
    full = qjobs.export("r", repair="none")
    assert np.array_equal(full["X_train"][:10], pilot["X_train"])
    assert np.array_equal(full["K_test"][:5, :10], pilot["K_test"])
    assert (
        rmse(full["K_test"], qiskit_kernel(full["X_test"], full["X_train"], untied_circuit)) < 0.03
    )
    assert cli("extend r t.csv --train 30 --test 10 --json").json["total"] == grown.json["total"]


def test_import_pools_repeats_and_both_triangles_and_leaves_gaps(cli, tmp_path):
    rows = ["0,1,10,100", "1,0,50,100", "0,1,30,100", "0,2,0,50", "2,3,40,50", "1,3,5,50"]
    (tmp_path / "c.csv").write_text("\n".join(["i,j,zeros,shots", *rows]))
    (tmp_path / "l.csv").write_text("label\na\na\nb\nb\n")
    assert (
        cli("import c.csv --labels l.csv --qubits 2 --name i --json").json["source"] == "imported"
    )
    plain = qjobs.export("i", repair="none")["K_train"]
    assert (plain[0, 1], plain[1, 0], plain[2, 0]) == (0.3, 0.3, 0)
    assert np.isnan(plain[0, 3])
    assert np.linalg.eigvalsh(qjobs.export("i")["K_train"]).min() > -1e-9
    assert cli("fit i --json").json["test"] is None


def test_models_are_kept_by_name(cli):
    TABLE.to_csv("t.csv", index=False)
    cli("submit t.csv --target y --name r")
    cli("fit r --name smooth --model ridge --C 0.01")
    assert "smooth" in cli("predict r t.csv --out p.csv", 2).stderr
    cli("fit r --C 10 --epsilon 0.1")
    smooth, default = (
        cli(f"predict r t.csv --out p.csv {name} --json").json["scores"]["r2"]
        for name in ("--name smooth", "")
    )
    assert smooth < default


def test_users_text_stays_text(cli):
    labels = np.where(TABLE.a0 > 0, "=cmd()", "[bold]x\x1b[2J")
    TABLE.assign(y=labels).to_csv("t.csv", index=False)
    shown = cli("submit t.csv --target y --name r --fit").output
    assert "[bold]x" in shown
    assert "\x1b" not in shown
    cli("predict r t.csv --out p.csv")
    assert "'=cmd()" in set(pd.read_csv("p.csv").prediction)
    assert "input" in cli("predict r t.csv --out t.csv", 2).stderr
    assert ".npz" in cli("export r --out t.csv", 2).stderr
    assert "part of a run" in cli("export r --out store/r/ledger.sqlite", 2).stderr


def test_compare_ranks_and_auto_takes_the_winning_bandwidth(cli):
    ranking = cli("compare iris --feature-map suzuki --json").json["ranking"]
    scores = [each["score"] for each in ranking]
    assert scores == sorted(scores, reverse=True)
    widest = np.abs(qjobs.submit("iris", bandwidth="auto", quiet=True).export()["X_train"]).max()
    assert widest in [
        pytest.approx(each["bandwidth"]) for each in ranking if each["score"] == scores[0]
    ]


@pytest.mark.parametrize("name", main.commands)
def test_every_command_has_an_example_and_json(cli, name):
    text = cli(f"{name} --help").stdout
    assert f"  qjobs {name}" in text
    assert "--json" in text


@pytest.mark.parametrize(
    ("line", "wanted", "unwanted"),
    [
        ("--help", "click", "rich numpy qjobs.options"),
        ("status", "rich", "numpy zarr qjobs.options"),
        (
            "submit t.csv --target y",
            "qjobs.plan.planning scipy",
            "sklearn qiskit botocore braket numba qjobs.plan.search qjobs.plan.rehearsal",
        ),
        ("submit t.csv --target y --feature-map suzuki", "qjobs.plan.planning", "scipy"),
        # The same watch does see them when they are needed.
        (
            "submit t.csv --target y --train 9 --test 0 --backend emulator:forte-1 --name p "
            "--budget 500 --yes",
            "botocore qjobs.plan.search qjobs.plan.rehearsal",
            "qiskit_aer braket pydantic",
        ),
    ],
    ids=["help", "status", "free", "by hand", "paid"],
)
def test_commands_import_only_what_they_need(tmp_path, line, wanted, unwanted):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    assert imports_of(line, tmp_path) & {*wanted.split(), *unwanted.split()} == set(wanted.split())


def test_commands_on_a_fitted_run_import_no_heavy_library(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False)
    run = qjobs.submit(TABLE[:12], target="y", name="r", store=tmp_path, quiet=True)
    run.fit(baselines=False)
    heavy = {"scipy", "pandas", "sklearn", "pyarrow", "rustworkx", "numba", "qiskit", "botocore"}
    for line in ("verify r", "export r --out k.npz", "predict r t.csv --out p", "extend r t.csv"):
        imported = imports_of(f"{line} --store .", tmp_path)
        assert imported & {"zarr", "qjobs.analysis.fit", *heavy} == {"zarr"}, line


def imports_of(line, folder):
    command = [sys.executable, "-X", "importtime", "-m", "qjobs", *line.split()]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=folder).stderr
    return {entry.rpartition("|")[2].strip() for entry in log.splitlines()}


def test_every_public_name_exists():
    assert all(getattr(qjobs, name).__name__ == name for name in qjobs.__all__)


def test_a_kernel_too_large_for_memory_is_refused_before_it_is_built(cli, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=2**30))
    repeated = pd.DataFrame({"a": np.arange(20_000) % 3, "y": np.arange(20_000) % 2})
    qjobs.submit(repeated, target="y", name="r", quiet=True)
    for line in ("fit r", "export r --out k.npz --repair none"):
        assert "GiB" in cli(line, 2).stderr


def test_suzukis_recipe_cuts_the_whole_test_matrix():
    run = qjobs.submit(TABLE, **RAW, shots=100)
    fitted = run.fit(repair="suzuki", rank=6, C=3, epsilon=0.3)
    plain, y = run.export(repair="none"), TABLE.y.to_numpy()
    values, vectors = np.linalg.eigh(plain["K_train"])
    left, strengths, right = np.linalg.svd(plain["K_test"])
    reference = SVR(kernel="precomputed", C=3, epsilon=0.3)
    reference.fit(
        vectors[:, -6:] * values[-6:] @ vectors[:, -6:].T, (y[:48] - y[:48].mean()) / y[:48].std()
    )
    expected = (
        reference.predict(left[:, :6] * strengths[:6] @ right[:6]) * y[:48].std() + y[:48].mean()
    )
    assert fitted.test["r2"] == pytest.approx(r2_score(y[48:], expected), abs=2e-3)
    assert run.predict(TABLE[48:]).predictions == pytest.approx(expected, abs=2e-3)
