"""Routes about a project's targets."""

from __future__ import annotations

import asyncio
from dataclasses import asdict
from pathlib import Path

from ....project.project import load_project
from ....wire import replies, requests
from ...backends.slurm.check import slurm_problems
from ...backends.ssh.command import connection_env
from ...folders import real_folder
from .table import Call, Routes

routes = Routes()


@routes.add("POST targets/check", requests.CheckRequest)
async def check_target(call: Call[requests.CheckRequest]) -> replies.TargetCheck:
    """Connect to a target, and say what would keep a run from working there. It starts no job."""
    runtime = call.host.runtime
    project = await asyncio.to_thread(load_project, Path(real_folder(runtime.root, call.request.cwd)))
    target = asdict(project.target(call.request.on))
    if runtime.backend_for(target) is not runtime.far:
        problems = await slurm_problems(target["slurm"], connection_env(call.request.base_env))
        return {"problems": problems, "warnings": []}
    found = await runtime.far.check(target, str(project.root), call.request.base_env)
    return {"problems": found["problems"], "warnings": found["warnings"]}
