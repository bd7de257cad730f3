"""Everything that a user can say about a table and how it becomes angles."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from numbers import Integral, Real

from qjobs.errors import InputError

CHOICES: dict[str, tuple[str | None, ...]] = {
    "task": (None, "classify", "regress"),
    "split": ("random", "ordered"),
    "reduce": (None, "pca", "autoencoder", "none"),
    "scale": ("minmax", "none"),
    "impute": ("simple", "stochastic", "drop"),
    "decimal": (None, ".", ","),
    "dates": (None, "day-first", "month-first"),
}

# The options that concern one file, not the experiment.
READING = ("sheet", "encoding", "separator", "decimal", "dates", "header")


@dataclass(frozen=True)
class DataOptions:
    """How to read a table and turn it into angles. None means "work it out".

    Attributes:
        target: The column to predict.
        features: The columns to use, in qubit order. By default, all but identifiers.
        drop: Columns to leave out.
        categorical: Columns to one-hot encode even though they hold numbers.
        classes: Keep only the rows with these labels.
        train: Training rows. Alone, it leaves every other row for testing.
        test: Test rows. Alone, it leaves every other row for training.
        split_seed: Seeds the choice of rows.
        seed: Seeds the autoencoder and stochastic imputation.
        reduce: By default PCA, if there are more columns than the feature map takes.
        bandwidth: The factor on every angle.
        drop_outliers: Leave out training rows outside a 99% interval.
        outlier_columns: Where to look for outliers. By default, every numeric column.
        balance: Use equally many rows of each class.
        sheet: The name of an Excel sheet. By default, the first.
        header: Whether the first row names the columns.
    """

    target: str | None = None
    features: tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    categorical: tuple[str, ...] = ()
    classes: tuple[str, ...] | None = None
    task: str | None = None
    train: int | None = None
    test: int | None = None
    split: str = "random"
    split_seed: int = 0
    seed: int = 0
    reduce: str | None = None
    scale: str = "minmax"
    bandwidth: float = 1.0
    impute: str = "simple"
    drop_duplicates: bool = False
    drop_outliers: bool = False
    outlier_columns: tuple[str, ...] = ()
    balance: bool = False
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    dates: str | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        for name, allowed in CHOICES.items():
            if getattr(self, name) not in allowed:
                self._refuse(name, " or ".join(repr(choice) for choice in allowed if choice))
        for name in ("target", "sheet", "encoding", "separator"):
            if getattr(self, name) is not None:
                self._set(name, str(getattr(self, name)))
        for name in ("features", "classes"):
            self._set(name, _names(getattr(self, name)) or None)
        for name in ("drop", "categorical", "outlier_columns"):
            self._set(name, _names(getattr(self, name)))
        for name in ("drop_duplicates", "drop_outliers", "balance", "header"):
            if getattr(self, name) not in (True, False, None):
                self._refuse(name, "true or false")
        for name, least in (("train", 1), ("test", 0), ("split_seed", 0), ("seed", 0)):
            value = getattr(self, name)
            if value is None and name in ("train", "test"):
                continue
            if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
                self._refuse(name, f"a whole number from {least}")
            self._set(name, int(value))
        self._set("bandwidth", checked_bandwidth(self.bandwidth))
        if self.separator in ("tab", r"\t"):
            self._set("separator", "\t")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            self._refuse("separator", "one character, or 'tab'")
        if self.classes and self.task == "regress":
            raise InputError("--classes picks rows by label, so it cannot go with --task regress.")

    def _set(self, name: str, value: object) -> None:
        object.__setattr__(self, name, value)

    def _refuse(self, name: str, allowed: str) -> None:
        flag = name.replace("_", "-")
        raise InputError(f"--{flag} must be {allowed}, not {getattr(self, name)!r}.")


def checked_bandwidth(value: object) -> float:
    """Return `value` as a float, if it is a positive, finite number."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"--bandwidth must be a positive number, not {value!r}.")
    return float(value)


def _names(given: object) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (str(given),)
    return tuple(str(name) for name in given)
