"""Models on a precomputed kernel: fitting, tuning, scores and classical rivals."""

from pkgutil import resolve_name

from qjobs.arrays import Floats
from qjobs.models.kind import ModelKind
from qjobs.registry import MODELS


def model_kind(name: str, class_weights: Floats | None = None) -> ModelKind:
    """The kind of model with this name in the registry."""
    kind: ModelKind = resolve_name(MODELS[name])(class_weights)
    return kind
