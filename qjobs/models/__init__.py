"""Models on a precomputed kernel: fitting, tuning, scores and the classical baseline."""

from pkgutil import resolve_name

from qjobs.models.kind import ModelKind
from qjobs.registry import MODELS


def model_kind(name: str) -> ModelKind:
    """The kind of model with this name in the registry."""
    kind: ModelKind = resolve_name(MODELS[name])()
    return kind
