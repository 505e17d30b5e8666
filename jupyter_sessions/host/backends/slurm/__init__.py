"""Running in a Slurm allocation, through srun."""
