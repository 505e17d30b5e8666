"""Whether Slurm would take a target's request. Nothing is submitted."""

from __future__ import annotations

import asyncio
import os
import subprocess
from collections.abc import Mapping, Sequence

from . import srun_options
from .backend import NO_SLURM, enclosing_job_variables
from .srun_wrapper import ASK_SECONDS, rows


async def slurm_problems(options: Sequence[str], env: Mapping[str, str] = os.environ) -> list[str]:
    unset = enclosing_job_variables(env, {})
    argv = ["srun", "--test-only", *options, "true"]
    if job := srun_options.value_of(options, "--jobid"):  # --test-only knows only of new jobs.
        argv = ["squeue", "--noheader", f"--jobs={job}"]
    try:
        done = await asyncio.to_thread(
            subprocess.run,
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            env={name: value for name, value in env.items() if name not in unset},
            timeout=ASK_SECONDS,
        )
    except OSError:
        return [NO_SLURM.format("srun")]
    except subprocess.TimeoutExpired:
        return [f"Slurm's controller did not answer within {ASK_SECONDS} s."]
    if done.returncode:
        said = "; ".join(rows(done.stderr)[-2:]).rstrip(".")
        return [f'Slurm would refuse it ({said}). Check the target\'s "slurm".']
    return [f"Job {job} has ended. Correct the target's --jobid."] if job and not rows(done.stdout) else []
