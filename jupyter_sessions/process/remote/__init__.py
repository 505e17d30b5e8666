"""Backends for targets: another machine through ssh, and a Slurm allocation through srun."""
