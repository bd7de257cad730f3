"""A whole strategy in one file: Z-basis histograms, and their Bhattacharyya overlap."""

from dataclasses import dataclass

import numpy as np

from qjobs.orders.orders import Order
from qjobs.orders.plan import Plan
from qjobs.strategies.strategy import Estimator, Strategy

ENTRY = "tests.toys.strategy:Populations"


def magnitudes(data, samples):
    counts = data.counts.histograms(samples)
    table = np.zeros((len(samples), 2**data.qubits))
    np.add.at(table, (counts.sample, counts.bits @ 2 ** np.arange(data.qubits)), counts.count)
    return np.sqrt(table / table.sum(axis=1, keepdims=True))


@dataclass(frozen=True)
class Overlaps(Estimator):
    held: np.ndarray

    description = "overlaps of magnitudes"

    @classmethod
    def fit(cls, data, options, train):
        held = magnitudes(data, train)
        return (held @ held.T) ** 2, cls(held)

    def against(self, data, options, samples, train, columns):
        return (magnitudes(data, samples) @ self.held[columns].T) ** 2

    def state(self):
        return self.held

    @classmethod
    def from_state(cls, state):
        return cls(state)


class Populations(Strategy):
    estimators = {"fidelity": Overlaps}
    keeps_outcomes = True

    def plan(self, problem, size, shots):
        return Plan(self.name, shots, bases=("Z" * problem.feature_map.qubits,))

    def order(self, plan, shots, samples, against):
        return Order("bases", np.union1d(samples, against), np.arange(1), shots)

    def describe(self, plan):
        return "Each sample is read along Z, and phases are ignored."
