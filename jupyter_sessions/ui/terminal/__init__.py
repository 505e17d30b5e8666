"""Showing runs on a terminal or a pipe."""
