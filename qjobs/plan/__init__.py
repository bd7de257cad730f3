"""Choosing what to measure, and what it costs."""
