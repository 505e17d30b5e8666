"""Sweeps. A sweep is a run whose "process" is its jobs, and each job becomes a run only when needed."""
