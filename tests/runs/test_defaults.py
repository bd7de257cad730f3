"""A run is what its command asked for, under the defaults of the day that it was made."""

import numpy as np
import pytest

import qjobs
from qjobs import options
from qjobs.keywords import identifying, option
from qjobs.options import DataOptions
from qjobs.values import Flag

COMMAND = {"train": 12, "test": 4, "quiet": True}


@pytest.mark.parametrize("name", [None, "named"])
def test_repeating_a_command_resumes_its_run_under_later_defaults(monkeypatch, name):
    first = qjobs.submit("iris", name=name, **COMMAND)
    monkeypatch.setattr(
        options, "later_defaults", lambda _: {"feature_map": "zz", "bandwidth": 0.5}
    )
    assert qjobs.submit("iris", name=name, shots=800, **COMMAND).name == first.name
    assert first.status().shots == 800

    second = qjobs.submit("wine", name=name and "other", **COMMAND)
    assert np.abs(second.export()["X_train"]).max() == 0.5
    monkeypatch.setattr(options, "later_defaults", lambda _: {"bandwidth": 2})
    assert qjobs.submit("wine", name=name and "other", **COMMAND).name == second.name
    assert len(qjobs.list_runs().runs) == 2


def test_another_command_is_still_another_experiment(monkeypatch):
    qjobs.submit("iris", name="run", bandwidth=0.5, **COMMAND)
    monkeypatch.setattr(options, "later_defaults", lambda _: {"bandwidth": 0.5})
    with pytest.raises(qjobs.InputError, match=r"bandwidth was 0\.5"):
        qjobs.submit("iris", name="run", **COMMAND)


def test_a_new_option_changes_no_fingerprint_until_it_is_used():
    class Later(DataOptions):
        whiten: bool = option(Flag(), False, "A later option.", identifies="if used")

    before = identifying(DataOptions(), DataOptions)
    assert identifying(Later(), Later) == before
    assert identifying(Later(whiten=True), Later) == before | {"whiten": True}


def test_fit_and_export_use_the_kernel_that_was_submitted():
    run = qjobs.submit("iris", kernel="projected", strategy="states", **COMMAND)
    assert (run.fit().kernel, run.fit(kernel="fidelity").kernel) == ("projected", "fidelity")
    assert np.array_equal(run.export()["K_test"], run.export(kernel="projected")["K_test"])
