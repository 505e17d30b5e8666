"""Hides an optional format checker of jsonschema's, whose import is half of a Jupyter server's start."""

raise ImportError("rfc3987_syntax is left out of the tests")
