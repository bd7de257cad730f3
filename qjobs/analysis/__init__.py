"""From a stored run to its matrices, diagnostics and models. Offline."""
