"""What a run has asked for, how that is cut into batches, and what it costs."""
