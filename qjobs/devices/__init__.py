"""What each QPU accepts, charges and gets wrong. Importing it loads no library."""

from qjobs.devices.calibration import Calibration
from qjobs.devices.capabilities import PROGRAM, PROGRAM_SET, next_window, with_capabilities
from qjobs.devices.chip import Chip, Qubit, edge
from qjobs.devices.device import BRAKET_NAMES, TASK_GATES, Device
from qjobs.devices.live import LiveDevice
from qjobs.devices.table import find_device, known_devices, retired_devices

__all__ = [
    "BRAKET_NAMES",
    "PROGRAM",
    "PROGRAM_SET",
    "TASK_GATES",
    "Calibration",
    "Chip",
    "Device",
    "LiveDevice",
    "Qubit",
    "edge",
    "find_device",
    "known_devices",
    "next_window",
    "retired_devices",
    "with_capabilities",
]
