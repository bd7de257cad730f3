"""A run on disk. `docs/store-format.md` describes the files."""
