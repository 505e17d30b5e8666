"""Routes about a project's targets."""

from __future__ import annotations

import asyncio
import re
from dataclasses import asdict
from pathlib import Path

from ....project.project import load_project
from ....wire import replies, requests
from ...backends.slurm.check import slurm_problems
from ...backends.ssh.command import connection_env
from ...folders import real_folder
from .table import Call, Routes

routes = Routes()

_IMAGE = re.compile(r"\b(apptainer|singularity) (?:-\S+ )*(?:exec|run) (?!.*instance://)")
_USE_AN_INSTANCE = (
    "`{0}` may unmount its image when the connection ends, and then jobs fail. "
    'Run `{0} instance start IMAGE NAME`, and give `via` "instance://NAME" in place of the image.'
)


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
    ours = [_USE_AN_INSTANCE.format(each) for each in _IMAGE.findall(" ".join(target["via"] or ()))]
    return {"problems": found["problems"], "warnings": [*found["warnings"], *ours]}
