"""The path at which a host of the first release runs the srun wrapper."""

import runpy
from pathlib import Path

runpy.run_path(str(Path(__file__).parents[2] / "backends/slurm/srun_wrapper.py"), run_name="__main__")
