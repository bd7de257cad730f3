"""Where circuits run. Backends know circuits, not files."""
