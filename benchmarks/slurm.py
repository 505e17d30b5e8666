"""A sweep of 1,000 on a real Slurm, beside submitit's `map_array` where that is installed.

The jobs are to begin in an hour, so none runs.
"""

from __future__ import annotations

import importlib.util
import time

from tests.remote.cluster import path_with
from tests.remote.daemons import SLURM_TARGETS, Slurm
from tests.support.hosts import Server, Standalone
from tests.support.kernels import Kernel
from tests.support.sandbox import Sandbox

from .workloads import Row, medians

JOBS, ROUNDS, FOLLOW_SECONDS = 1000, 11, 65
SETUP = f"""
import subprocess, time

def timed(submit, cancel):
    began = time.perf_counter()
    jobs = submit()
    spent = time.perf_counter() - began
    cancel(jobs)
    return spent

def fit(n):
    return n

def ours():
    return js.sweep(fit, over={{"n": range({JOBS})}}, on="held", jobs=50, wait=False, quiet=True)

def theirs():
    executor = submitit.SlurmExecutor("submitit")
    executor.update_parameters(array_parallelism=50, additional_parameters={{"begin": "now+1hour"}})
    return executor.map_array(fit, range({JOBS}))

def cancel(jobs):
    subprocess.run(["scancel", jobs[0].job_id.partition("_")[0]], check=True)
"""


def slurm(_: Server) -> list[Row]:
    sandbox = Sandbox()
    try:
        return _measure(sandbox)
    finally:
        sandbox.close()


def _measure(sandbox: Sandbox) -> list[Row]:
    cluster, log = Slurm(sandbox, nodes=2, config="MinJobAge=2\nMaxJobCount=100000"), sandbox.root / "calls"
    noting = {tool: f'echo {tool} "$*" >> {log}' for tool in ("sbatch", "squeue")}
    env = {**cluster.env, **path_with(sandbox, **noting)}
    sandbox.write("jupyter-sessions.toml", SLURM_TARGETS)
    Standalone(sandbox, env).start()
    kernel = Kernel(sandbox, env=env)
    kernel.patience = 300
    kernel.run(SETUP)

    # The peer is one run that waits under srun.
    kernel.run("sweep, run = ours(), js.start(command='true', on='held')")
    time.sleep(FOLLOW_SECONDS)
    calls = log.read_text().splitlines()
    kernel.run("sweep.stop(), run.stop()")
    sbatch = sum(call.startswith("sbatch") for call in calls)
    arrays = sum(call.startswith("squeue") and "--array" in call for call in calls)
    others = len(calls) - sbatch - arrays

    def timed(submit: str, cancel: str) -> float:
        kernel.run(f"spent = timed({submit}, {cancel})")
        return kernel.value("spent")

    contenders = [lambda: timed("ours", "js.Sweep.stop")]
    if importlib.util.find_spec("submitit"):
        kernel.run("import submitit")
        contenders.append(lambda: timed("theirs", "cancel"))
    ours, *peer = medians(ROUNDS, *contenders)
    beside = f"submitit {peer[0]:.2f} s" if peer else "submitit is not installed"
    return [
        Row(f"Submitting {JOBS:,} jobs", f"{ours:.2f} s", beside, "No longer", ours <= min(peer, default=0)),
        Row("Calls of `sbatch`", str(sbatch), "", "1", sbatch == 1),
        Row(
            f"Calls of `squeue` in {FOLLOW_SECONDS} s",
            str(arrays),
            f"One srun: {others}",
            "No more",
            arrays <= others,
        ),
    ]
