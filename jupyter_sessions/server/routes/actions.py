"""Routes for a project's actions and their plans."""

from __future__ import annotations

import asyncio
import hashlib
import json
from pathlib import Path
from typing import Any

from ...model import requests
from ...model.create import RunActionRequest
from ...project.action import Definition
from ...project.project import Project, load_project
from ...runtime.folders import real_folder
from ...runtime.plans import Plan
from ..host import Host
from .sessions import folder_filter
from .table import Call, Reply, Routes

routes = Routes()


@routes.add("GET actions", requests.ActionsQuery)
async def list_actions(call: Call[requests.ActionsQuery]) -> Reply:
    """The actions of the project that holds a folder. It runs nothing."""
    folder = Path(real_folder(call.host.runtime.root, call.request.cwd))
    project = await asyncio.to_thread(load_project, folder)
    if call.request.name:
        actions = [_describe_in_full(project.resolve(call.request.name), project)]
    else:
        actions = [_describe(action) for action in project.actions]
    return {
        "root": str(project.root),
        "actions": actions,
        "problems": [str(problem) for problem in project.problems],
        "targets": list(project.targets),
    }


def _describe(action: Definition) -> dict[str, Any]:
    return {
        "id": action.id,
        "command": action.command,
        "description": action.description,
        "source": action.source,
        "cwd": str(action.cwd),
        "needs": action.needs,
        "service": action.ready is not None or action.background,
        "on": action.on,
        "problem": action.problem,
    }


def _describe_in_full(action: Definition, project: Project) -> dict[str, Any]:
    """With all else that decides what it runs. Its variables' values stay here, as they do in a record."""
    target = project.targets.get(action.on or "")
    env = {**action.late_env, **action.env}
    digested = json.dumps([str(project.root), action.id, sorted(env.items())])
    return {
        **_describe(action),
        "envNames": sorted(env),
        "envDigest": hashlib.sha256(digested.encode()).hexdigest() if env else None,
        "envFile": action.env_file and str(action.env_file),
        "target": target
        and {
            "ssh": target.ssh,
            "sshArgs": target.ssh_args,
            "python": target.python,
            "cwd": target.cwd,
            "slurm": target.slurm,
        },
    }


@routes.add("POST actions/run", RunActionRequest)
async def run_action(call: Call[RunActionRequest]) -> Reply:
    """Start or adopt an action, after what it needs. It answers at once, with the plan."""
    if call.request.ready and call.request.ready.regex:
        await call.host.runtime.searches.check(call.request.ready.regex)
    plan, adopted = await call.host.plans.run(call.request)
    return {**_plan(call.host, plan), "adopted": adopted}


@routes.add("GET plans", requests.ListQuery)
async def list_plans(call: Call[requests.ListQuery]) -> Reply:
    """The plans that are waiting for their needs."""
    wanted = await folder_filter(call.host, call.request.cwd, call.request.within)
    plans = [
        plan for plan in call.host.plans.waiting if wanted(plan.goal.request.cwd, plan.goal.request.project)
    ]
    return {"plans": [plan.to_wire() for plan in plans]}


@routes.add("GET plans/{id}", requests.PlanQuery, patient=True)
async def follow_plan(call: Call[requests.PlanQuery]) -> Reply:
    """A plan's state. It can wait for a change."""
    plan = call.host.plans.get(call.id)
    await plan.changes.until(lambda: plan.version != call.request.after, call.request.wait)
    return _plan(call.host, plan)


@routes.add("DELETE plans/{id}")
async def cancel_plan(call: Call[None]) -> Reply:
    """Start no more of a plan, and stop the unfinished runs that it started."""
    plan = call.host.plans.get(call.id)
    await call.host.plans.cancel(plan)
    return _plan(call.host, plan)


def _plan(host: Host, plan: Plan) -> dict[str, Any]:
    """Once the action has started, its session's fields stand beside the plan's."""
    return {**plan.to_wire(), **(host.summary(plan.session) if plan.session else {})}
