"""A stand-in for Amazon Braket, and the little of S3 and STS that it needs, on loopback.

A request passes through `server` (HTTP) and `gateway` (routes, rate limits, request faults) to
`tasks`, `catalogue`, `spending` or `s3`. All that they remember is in `database`. A task's
circuits are checked when it arrives (`actions`, `qasm`) and run when its results are first
read (`results`, `machine`).
"""

from qjobs.emulator.faults import Faults
from qjobs.emulator.server import Emulator, TaskRecord

__all__ = ["Emulator", "Faults", "TaskRecord"]
