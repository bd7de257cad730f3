"""Everything that is chosen by name, and where each lives. Adding one is a module and a line here.

The modules are imported on first use, so that listing the names costs nothing.
"""

# In order of plainness: a free backend takes the first that the options leave open.
STRATEGIES = {
    "pairs": "qjobs.strategies.pairs:Pairs",
    "landmarks": "qjobs.strategies.landmarks:Landmarks",
    "projected": "qjobs.strategies.bases:Axes",
    "states": "qjobs.strategies.bases:Tomography",
}

KERNELS = {
    "fidelity": "qjobs.kernels.fidelity:Fidelity",
    "projected": "qjobs.kernels.projected:Projected",
}

REPAIRS = {
    "auto": "qjobs.kernels.repair.auto:Auto",
    "none": "qjobs.kernels.repair.measured:AsMeasured",
    "symmetrise": "qjobs.kernels.repair.measured:Symmetrise",
    "clip": "qjobs.kernels.repair.eigenvalues:Clip",
    "shift": "qjobs.kernels.repair.eigenvalues:Shift",
    "flip": "qjobs.kernels.repair.eigenvalues:Flip",
    "depolarising": "qjobs.kernels.repair.depolarising:Depolarising",
    "readout": "qjobs.kernels.repair.depolarising:Readout",
    "complete": "qjobs.kernels.repair.measured:Complete",
    "low-rank": "qjobs.kernels.repair.truncated:Truncated",
    "suzuki": "qjobs.kernels.repair.suzuki:Suzuki",
}
UNREPAIRED = "none"  # What `fit` tries beside the default repair.

MODELS = {
    "svm": "qjobs.models.svm:Svm",
    "ridge": "qjobs.models.ridge:Ridge",
    "gp": "qjobs.models.gp:GaussianProcess",
}
