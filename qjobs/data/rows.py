"""What the rest of qjobs sees of a table: rows of angles, and what they should predict."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from qjobs.arrays import Array, Floats, Ints, State


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows of a table, ready for a feature map.

    Attributes:
        angles: (n, width) radians.
        targets: (n,) class index, or the target in its own units; NaN where unknown.
        keys: (n, 16) uint8 digest of the cleaned input values, without the target.
        positions: (n,) place among the table's data rows, from 0.
    """

    angles: Floats
    targets: Floats
    keys: Array
    positions: Ints

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, which: Array | slice) -> Self:
        """The rows that an index array, a mask or a slice picks."""
        return type(self)(*(values[which] for values in vars(self).values()))

    def joined(self, other: "Rows") -> Self:
        """These rows followed by `other`."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return type(self)(*map(np.concatenate, pairs))


@dataclass(frozen=True)
class Target:
    """The column to predict.

    Attributes:
        name: Its header.
        task: "classify" or "regress".
        classes: The label of each class index, in numeric order when all are numbers.
        notation: That of its `Column`, if it is regressed.
    """

    name: str
    task: str
    classes: tuple[str, ...] = ()
    notation: dict[str, str | None] = field(default_factory=dict, compare=False)

    def state(self) -> State:
        return vars(self) | {"classes": list(self.classes)}

    @classmethod
    def from_state(cls, state: State) -> Self:
        return cls(state["name"], state["task"], tuple(state["classes"]), state.get("notation", {}))
