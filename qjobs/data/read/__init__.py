"""From a file, a DataFrame or a bundled set to a `Table`."""
