"""What the fork server does once, so that each process which is to be killed starts at once."""

import gc
from importlib import import_module

from qjobs.backends.braket.service import Service

for module in (
    *("qjobs.api.submit", "qjobs.backends.braket.programs", "qjobs.backends.local"),
    *("qjobs.data.prepare", "qjobs.data.read.sources", "qjobs.plan.search", "qjobs.plan.rivals"),
    *("pandas", "rustworkx", "scipy.optimize"),
):
    import_module(module)
import_module("tests.crash.harness")
Service("us-east-1", "http://127.0.0.1").close()  # Reads the service models; connects to nothing.
gc.freeze()
