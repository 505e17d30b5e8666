"""The `jupyter sessions` command."""
