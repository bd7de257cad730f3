"""A job manager for quantum kernel methods."""

__version__ = "0.1.0"
