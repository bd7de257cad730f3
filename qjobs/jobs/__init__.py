"""Placing work on a run: approval, measuring and stopping."""
