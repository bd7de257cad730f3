"""Counts to kernel to model. Nothing here reaches a backend."""
