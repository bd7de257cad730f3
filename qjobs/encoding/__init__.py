"""Training angles and circuit weights on the free simulator, from training rows alone."""
