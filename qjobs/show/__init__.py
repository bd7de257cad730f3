"""Results as tables, for terminals and notebooks, and progress while a run works."""
