"""Models on a precomputed kernel: fitting, tuning, scores and the classical baseline."""
