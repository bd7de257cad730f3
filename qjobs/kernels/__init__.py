"""From counts to a kernel matrix. Nothing here can reach a simulator."""

from pkgutil import resolve_name

from qjobs.kernels.kind import KernelKind
from qjobs.registry import KERNELS


def kernel_kind(name: str) -> KernelKind:
    """The kind of kernel with this name in the registry."""
    kind: KernelKind = resolve_name(KERNELS[name])()
    return kind
