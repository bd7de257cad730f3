"""The small data sets that come with scikit-learn.

They are read from its files, because importing it takes longer than a whole small job.
"""

from importlib.util import find_spec
from pathlib import Path

import numpy as np

from qjobs.data.table import Table

_TUMOUR_TRAITS = (
    "radius,texture,perimeter,area,smoothness,compactness,concavity,concave points,symmetry,"
    "fractal dimension"
)
_COLUMNS = {
    "iris": "sepal length (cm),sepal width (cm),petal length (cm),petal width (cm)",
    "wine": "alcohol,malic_acid,ash,alcalinity_of_ash,magnesium,total_phenols,flavanoids,"
    "nonflavanoid_phenols,proanthocyanins,color_intensity,hue,od280/od315_of_diluted_wines,proline",
    "breast-cancer": ",".join(
        form.format(trait)
        for form in ("mean {}", "{} error", "worst {}")
        for trait in _TUMOUR_TRAITS.split(",")
    ),
    "digits": ",".join(f"pixel_{row}_{column}" for row in range(8) for column in range(8)),
    "diabetes": "age,sex,bmi,bp,s1,s2,s3,s4,s5,s6",
}
_FILES = {"iris": "iris.csv", "wine": "wine_data.csv", "breast-cancer": "breast_cancer.csv"}

BUNDLED = tuple(_COLUMNS)


def read_bundled(name: str) -> Table:
    """The set as `sklearn.datasets.load_*` gives it, with a last column named `target`."""
    package = find_spec("sklearn")
    assert package is not None and package.origin is not None
    folder = Path(package.origin).parent / "datasets" / "data"
    if name == "diabetes":
        raw = np.loadtxt(folder / "diabetes_data_raw.csv.gz")
        scaled = (raw - raw.mean(axis=0)) / raw.std(axis=0) / np.sqrt(len(raw))
        values = np.column_stack([scaled, np.loadtxt(folder / "diabetes_target.csv.gz")])
    elif name == "digits":
        values = np.loadtxt(folder / "digits.csv.gz", delimiter=",")
    else:
        values = np.loadtxt(folder / _FILES[name], delimiter=",", skiprows=1)
    headers = (*_COLUMNS[name].split(","), "target")
    return Table(name, headers, tuple(values.T), default_target="target")
