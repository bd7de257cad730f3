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
