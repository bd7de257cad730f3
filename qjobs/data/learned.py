"""The last step from a table to angles, where training rows' targets have shaped it."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self

import numpy as np

from qjobs.arrays import Floats, Ints, State
from qjobs.data.conditioning import Conditioner, Scaler
from qjobs.data.encode import Encoding
from qjobs.digest import digest, rounded
from qjobs.text import listing

# Two angles within ±π/2 are at most half a turn apart, so moving further never comes back.
QUARTER_TURN = np.pi / 2
_LEANED_ON = 5  # Columns named in a note.
_LEAST_SHARE = 0.02  # Of the first column's share. One with less is not worth naming.


@dataclass(frozen=True, eq=False)
class Curves:
    """For each column, a smooth |score| less its best straight line. Shapes are (columns,)."""

    knee: Floats
    slope: Floats
    level: Floats

    @classmethod
    def fit(cls, scores: Floats) -> Self:
        knee, centred = scores.std(axis=0), scores - scores.mean(axis=0)
        curved = np.hypot(scores, knee)
        slope = np.mean(curved * centred, axis=0) / np.where(knee > 0, knee**2, 1)
        return cls(knee, slope, np.mean(curved - slope * scores, axis=0))

    def apply(self, scores: Floats) -> Floats:
        return np.asarray(np.hypot(scores, self.knee) - self.slope * scores - self.level)


def saturate(sums: Floats) -> tuple[Floats, Floats]:
    """Level `sums` off at a quarter turn, and give the derivative too.

    This stays straight for longer than tanh, which would distort the training rows' own range.
    """
    shrink = 1 / np.sqrt(np.sqrt(1 + np.square(np.square(sums / QUARTER_TURN))))
    return sums * shrink, shrink**5


@dataclass(frozen=True, eq=False)
class LearnedEncoding:
    """A frozen map from encoded columns to angles. There is one more score than columns.

    Attributes:
        bends: How much of its curve is added to each score, shape (scores,).
        weights: Shape (scores, features).
        units: Each of the feature map's inputs for an angle of one radian, shape (features,).
        shares: How much of the angles' variation each score brings, summing to 1. The last is
            the row's distance from the typical row.
        note: Why there was no training, if there was none.
    """

    conditioner: Conditioner
    curves: Curves
    bends: Floats
    weights: Floats
    units: Floats
    shares: Floats
    note: str | None

    def apply(self, matrix: Floats) -> Floats:
        """Angles (rows, features) for encoded rows (rows, columns). They saturate, never wrap."""
        # One memory order, so that equal rows give equal digits however they arrive.
        scores = self.conditioner.apply(np.ascontiguousarray(matrix))
        bent = scores + self.bends * self.curves.apply(scores)
        return saturate(bent @ self.weights)[0] * self.units

    def column_shares(self, encodings: Sequence[Encoding]) -> dict[str, float]:
        """How much of the angles each of the table's columns brings, most first."""
        *pieces, _ = np.split(self.shares, np.cumsum([each.width for each in encodings]))
        found = {each.name: float(p.sum()) for each, p in zip(encodings, pieces, strict=True)}
        return dict(sorted(found.items(), key=lambda item: -item[1]))

    def describe(self, encodings: Sequence[Encoding]) -> str:
        if self.note:
            return self.note
        shares = [(share, listing([name])) for name, share in self.column_shares(encodings).items()]
        shares.append((self.shares[-1], "a row's distance from the typical row"))
        most = sorted(shares, reverse=True)[:_LEANED_ON]
        least = _LEAST_SHARE * most[0][0]
        leans = ", ".join(f"{name} ({share:.0%})" for share, name in most if share >= least)
        return f"The angles are learnt from the training rows' targets, and lean most on {leans}."

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = state["conditioner"]
        conditioner = Conditioner(
            Scaler(**saved["columns"]), saved["mean"], Scaler(**saved["distance"])
        )
        parts: State = {"conditioner": conditioner, "curves": Curves(**state["curves"])}
        return cls(**(state | parts))


def with_weights(angles: Floats, places: Ints, weights: Floats) -> Floats:
    """`angles` with a constant column for each weight, at the ascending `places` of the result."""
    return np.insert(angles, places - np.arange(len(places)), weights, axis=1)


@dataclass(frozen=True, eq=False)
class Trained:
    """What was trained, with what it takes to train it again inside each fold.

    Attributes:
        encoding: From columns to the circuit's data inputs, unless they are those already.
        places, weights: Which of the circuit's inputs are weights, ascending, and their values.
        settings: Those of the trainer.
        rows, targets: Some of the training rows, as they reach this step, in their order.
    """

    encoding: LearnedEncoding | None
    places: Ints
    weights: Floats
    settings: State
    rows: Floats
    targets: Floats

    @property
    def saw_targets(self) -> bool:
        """Whether a score of the training rows on these angles would flatter."""
        return bool(len(self.places)) or (self.encoding is not None and not self.encoding.note)

    def apply(self, matrix: Floats) -> Floats:
        """Every input of the circuit, shape (rows, features). A weight is the same in each row."""
        angles = self.encoding.apply(matrix) if self.encoding else matrix
        return with_weights(angles, self.places, self.weights)

    def origin(self) -> str:
        """A digest of the rows and the aim of the training.

        Its angles cannot tell a repeated experiment: they move with the shots that were planned,
        and a little from machine to machine.
        """
        aim = {name: self.settings[name] for name in self.settings.keys() - {"error", "seed"}}
        return digest(rounded(self.rows).tobytes(), self.targets.tobytes(), aim)

    def state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> Self:
        saved = state["encoding"]
        restored: State = {"encoding": saved and LearnedEncoding.from_state(saved)}
        return cls(**state | restored)
