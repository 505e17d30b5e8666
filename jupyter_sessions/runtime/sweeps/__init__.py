"""Sweeps. Each is a run of its own, whose "process" is its jobs, and these are runs once they are wanted."""
