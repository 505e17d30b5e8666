"""Runs as the routes describe them."""
