"""What each QPU accepts, charges and gets wrong. Needs only the standard library."""

from qjobs.devices.capabilities import PROGRAM, PROGRAM_SET, next_window, with_capabilities
from qjobs.devices.device import Calibration, Device
from qjobs.devices.table import find_device, known_devices, retired_devices

__all__ = [
    "PROGRAM",
    "PROGRAM_SET",
    "Calibration",
    "Device",
    "find_device",
    "known_devices",
    "next_window",
    "retired_devices",
    "with_capabilities",
]
