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

from ...model.errors import ApiError
from ...model.states import Exit, Mode
from .. import environment
from ..addresses import folder_on_target
from ..base import Backend, Handle, Launch, Process
from ..this_machine import OnThisMachine
from . import srun_options, srun_wrapper
from .process import Allocation, SlurmProcess
from .queue import Cluster

# These say which cluster to ask, and as whom. The others of that prefix describe the job that we are in.
_OF_THE_CLUSTER = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
_JOB_IDS = ("SLURM_JOB_ID", "SLURM_JOBID")


class SlurmBackend(OnThisMachine):
    name = "slurm"
    durable = True

    def __init__(self, holders: Backend) -> None:
        super().__init__()
        self._holders = holders
        self._clusters: dict[tuple[str | None, ...], Cluster] = {}

    async def start(self, handle: Handle, launch: Launch) -> Process:
        options, env = (launch.target or {})["slurm"], environment.of_request(launch.request)
        if launch.request.timeout is not None:
            srun_options.refuse_hidden_start(options, env, tty=launch.request.tty)
        srun = await asyncio.to_thread(shutil.which, "srun", path=env.get("PATH", os.defpath))
        if srun is None:
            message = (
                "srun is not on PATH, so this machine cannot submit to Slurm. "
                'Add "ssh" to the target, to go through a login node.'
            )
            raise ApiError(400, "Failed to spawn terminal", "SLURM_MISSING", message)
        allocation = Allocation(self._cluster(launch, env), handle, launch)
        order = json.dumps(_order(allocation, launch, srun, env))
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
        key = tuple(env.get(name) for name in ("PATH", *_OF_THE_CLUSTER))
        if key not in self._clusters:
            name = f"{hashlib.sha256(json.dumps(key).encode()).hexdigest()[:12]}.squeue"
            self._clusters[key] = Cluster(env, os.path.join(os.path.dirname(launch.host_socket), name))
        return self._clusters[key]


def _order(allocation: Allocation, launch: Launch, srun: str, env: Mapping[str, str]) -> dict[str, Any]:
    request, options = launch.request, (launch.target or {})["slurm"]
    # If Jupyter itself runs in a job, srun would take that for the allocation to use.
    inherited = [name for name in env if name.startswith(("SLURM_", "SRUN_")) and name not in _OF_THE_CLUSTER]
    in_a_job = any(name in env for name in _JOB_IDS)
    unset = [name for name in inherited if name in _JOB_IDS or (in_a_job and name not in (request.env or {}))]
    ours = [f"--job-name={request.name}", *(["--pty"] if request.tty else [])]
    comment = f"{srun_options.value_of(options, '--comment') or ''} {allocation.tag}".lstrip()
    cwd = os.path.expanduser(folder_on_target(launch, request.cwd))
    cluster = srun_options.cluster(options, env)
    return {
        "srun": [srun, *ours, *options, f"--comment={comment}"],  # The last of an option counts.
        "cluster": cluster,
        "knowsCluster": not srun_options.is_several(cluster),
        "unset": unset,
        "cwd": os.path.join(request.project or request.cwd, cwd),
        "notes": allocation.notes_path,
        "answers": allocation.cluster.answers,
        "tag": allocation.tag,
        "ownsJob": allocation.owns_job,
        "tty": request.tty,
        "stdin": request.stdin or request.input_id is not None,
        "echo": request.echo,
        "interactive": request.mode is Mode.INTERACTIVE,
        "timeout": request.timeout,
        "grace": request.grace_seconds,
    }
