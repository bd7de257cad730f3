"""Known figures for two Iris features under Qiskit's Z and ZZ feature maps."""

import numpy as np
import pytest
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler

from qjobs.circuits import named_map
from qjobs.kernels.diagnostics import alignment, target_alignment
from qjobs.models.fitting import Tuning, fit_model
from qjobs.models.metrics import scores
from qjobs.simulate import Noise, kernel_matrix


@pytest.mark.parametrize(
    ("rows", "name", "entry", "accuracy", "aligned", "aligned_with_raw_labels"),
    [
        (slice(0, 100), "z", 0.33903138, 1.0, 0.30333, 0.60754),
        (slice(50, 150), "z", 0.68912533, 0.66667, 0.05053, 0.84360),
        (slice(50, 150), "zz", 0.53533016, 0.48485, 0.03131, 0.76473),
    ],
)
def test_iris_table(rows, name, entry, accuracy, aligned, aligned_with_raw_labels):
    X, y = load_iris(return_X_y=True)
    train, test, y_train, y_test = train_test_split(
        X[rows, :2], y[rows], test_size=0.33, random_state=42
    )
    scaler = MinMaxScaler((-0.9, 0.9)).fit(train)
    train, test = scaler.transform(train), scaler.transform(test)
    feature_map = named_map(name, 2)
    K = kernel_matrix(feature_map, Noise(), train)
    model = fit_model(K, y_train, "classify", Tuning(C=1))
    predicted = model.predict(kernel_matrix(feature_map, Noise(), test, train[model.support]))

    assert round(K[1, 0], 8) == entry
    assert round(scores("classify", y_test, predicted, "012")["accuracy"], 5) == accuracy
    assert round(target_alignment(K, y_train, "classify"), 5) == aligned
    # Labels never mapped to ±1 give an alignment that rises as accuracy falls.
    raw = y_train / np.where(y_train == 1, np.sum(y_train == 1), np.sum(y_train != 1))
    assert round(alignment(K, np.outer(raw, raw)), 5) == aligned_with_raw_labels
