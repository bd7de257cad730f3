"""Running batches on any backend. The scheduler knows batches and dollars, not kernels."""
