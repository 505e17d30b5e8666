"""Jobs and sweeps that Slurm schedules: handing them to sbatch, and following what becomes of them."""
