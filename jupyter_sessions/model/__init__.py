"""Requests, records, errors and frames: plain data, with no I/O."""
