import numpy as np
import pandas as pd

import qjobs


def test_a_row_that_repeats_a_training_sample_gets_its_training_row(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.uniform(size=(40, 2)), columns=["a", "b"])
    table["y"] = table["a"] + rng.normal(scale=0.3, size=40)
    twice = pd.concat([table, table])
    run = qjobs.submit(twice, target="y", train=40, split="ordered", store=tmp_path, quiet=True)

    arrays = run.export()
    np.testing.assert_array_equal(arrays["K_test"], arrays["K_train"])

    # `predict` starts from the stored model, which does not hold the matrix.
    fit = run.fit(C=100, epsilon=0.1)
    run.predict(table, out=tmp_path / "predicted.csv", quiet=True)
    errors = pd.read_csv(tmp_path / "predicted.csv")["prediction"] - table["y"]
    np.testing.assert_allclose(np.sqrt(np.mean(errors**2)), fit.test["rmse"])


def test_tuning_does_not_trust_the_repaired_rows_more_than_new_ones():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(200, 4)), columns=list("abcd"))
    table["y"] = table["a"] + table["b"] ** 2 / 2 + rng.normal(scale=0.3, size=200)
    fit = qjobs.submit(table, target="y", bandwidth=0.1, quiet=True).fit()
    assert fit.test["r2"] > max(0.3, fit.cv_score - 0.25)
