"""The Slurm backend: a holder keeps a wrapper, which keeps srun."""

from __future__ import annotations

import asyncio
import hashlib
import json
import os
import shutil
import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ....wire.errors import ApiError
from ....wire.states import Exit, Mode
from .. import environment
from ..addresses import folder_on_target
from ..base import Backend, Handle, Launch, Process
from ..this_machine import LocalBackend
from . import srun_options, srun_wrapper
from .process import Allocation, SlurmProcess
from .queue import Cluster

# These choose the cluster and the credentials. Other SLURM_ variables describe the enclosing job.
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
# The user's own defaults, which Slurm reads but never sets.
USER_VARIABLES = (
    *("SLURM_ACCOUNT", "SLURM_PARTITION", "SLURM_QOS", "SLURM_RESERVATION", "SLURM_WCKEY"),
    *("SLURM_CONSTRAINT", "SLURM_TIMELIMIT"),
)
_JOB_IDS = ("SLURM_JOB_ID", "SLURM_JOBID")

NO_SLURM = (
    "{} is not on PATH, so this machine cannot submit to Slurm. "
    'Add "ssh" to the target, to go through a login node.'
)


class SlurmBackend(LocalBackend):
    name = "slurm"
    durable = True

    def __init__(self, holders: Backend) -> None:
        super().__init__()
        self._holders = holders
        self._clusters: dict[tuple[str | None, ...], Cluster] = {}

    async def start(self, handle: Handle, launch: Launch) -> Process:
        options, env = (launch.target or {})["slurm"], environment.of_request(launch.request)
        unset = enclosing_job_variables(env, launch.request.env or {})
        env = {name: value for name, value in env.items() if name not in unset}
        if launch.request.timeout is not None:
            srun_options.refuse_hidden_start(options, env)
        srun = await asyncio.to_thread(shutil.which, "srun", path=env.get("PATH", os.defpath))
        if srun is None:
            raise ApiError(400, "Failed to spawn terminal", "SLURM_MISSING", NO_SLURM.format("srun"))
        allocation = Allocation(self._cluster(launch, env), handle, launch)
        order = json.dumps({**_order(allocation, launch, srun, env), "unset": unset})
        wrapper = (sys.executable, "-I", "-S", "-X", "utf8", srun_wrapper.__file__, order)
        held = replace(launch, wrapper=wrapper, request=replace(launch.request, timeout=None))
        process = SlurmProcess(await self._holders.start(handle, held), allocation, launch)
        await process.until_it_can_be_stopped()
        return process

    async def adopt(self, handle: Handle, launch: Launch) -> Process | Exit | None:
        found = await self._holders.adopt(handle, launch)
        if found is None:
            return None
        request = launch.request
        if not isinstance(found, Exit) and found.memo is not None:
            request = replace(request, env=found.memo["env"], base_env=found.memo["baseEnv"])
        allocation = Allocation(self._cluster(launch, environment.of_request(request)), handle, launch)
        if isinstance(found, Exit):
            return await allocation.settle(found)
        return SlurmProcess(found, allocation, launch)

    async def close(self) -> None:
        for cluster in self._clusters.values():
            await cluster.tasks.close()

    def _cluster(self, launch: Launch, env: Mapping[str, str]) -> Cluster:
        named = srun_options.cluster((launch.target or {})["slurm"], env)
        env = srun_wrapper.tool_env(dict(env), None if srun_options.is_several(named) else named)
        key = tuple(env.get(name) for name in ("PATH", *CLUSTER_VARIABLES))
        if key not in self._clusters:
            name = f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]}.squeue"
            self._clusters[key] = Cluster(env, os.path.join(os.path.dirname(launch.host_socket), name))
        return self._clusters[key]


def enclosing_job_variables(env: Mapping[str, str], given: Mapping[str, object]) -> list[str]:
    """The variables to unset if Jupyter itself runs in a Slurm job, or srun would use that allocation."""
    if not any(name in env for name in _JOB_IDS):
        return []
    kept = {*CLUSTER_VARIABLES, *USER_VARIABLES, *given} - {*_JOB_IDS}
    return [name for name in env if name.startswith(("SLURM_", "SRUN_")) and name not in kept]


def _can_have_pty(launch: Launch, env: Mapping[str, str]) -> bool:
    """Whether srun can be given --pty, which shows only the first task's output and refuses --output."""
    options = (launch.target or {})["slurm"]
    return launch.request.mode is Mode.INTERACTIVE or not (
        srun_options.has_several_tasks(options, env) or srun_options.redirection(options, env)
    )


def _order(allocation: Allocation, launch: Launch, srun: str, env: Mapping[str, str]) -> dict[str, Any]:
    request, options = launch.request, (launch.target or {})["slurm"]
    has_pty = request.tty and _can_have_pty(launch, env)
    ours = [f"--job-name={request.name}"]
    if request.tty:
        ours.append("--pty" if has_pty else "--unbuffered")
    if not allocation.owns_job and not srun_options.has_flag(options, "--exclusive"):
        ours.append("--overlap")  # Without this, it waits for the job's other steps to end.
    comment = f"{srun_options.value_of(options, '--comment') or ''} {allocation.tag}".lstrip()
    cwd = os.path.expanduser(folder_on_target(launch, request.cwd))
    cluster = srun_options.cluster(options, env)
    return {
        "srun": [srun, *ours, *options, f"--comment={comment}"],  # The last --comment wins.
        "cluster": cluster,
        "knowsCluster": not srun_options.is_several(cluster),
        "cwd": os.path.join(request.project or request.cwd, cwd),
        "notes": allocation.notes_path,
        "answers": allocation.cluster.answers,
        "tag": allocation.tag,
        "ownsJob": allocation.owns_job,
        "tty": has_pty,
        "losesTasks": has_pty and request.mode is not Mode.INTERACTIVE,
        "stdin": request.stdin or request.input_id is not None,
        "echo": request.echo,
        "interactive": request.mode is Mode.INTERACTIVE,
        "timeout": request.timeout,
        "grace": request.grace_seconds,
    }
