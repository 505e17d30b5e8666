"""Routes for a project's actions and their plans."""

from __future__ import annotations

import asyncio
import hashlib
import json
from pathlib import Path
from typing import cast

from ....project.action import Definition, Target
from ....project.project import Project, load_project
from ....wire import replies, requests
from ....wire.create import ShownRunRequest
from ... import metrics
from ...folders import real_folder
from ...reports import describe
from ...runs import stopping
from ...schedule.launch import steps_for
from ...schedule.plans import Plan
from ..host import Host
from .folder_filter import folder_filter
from .table import Call, Routes

routes = Routes()

MOMENT_SECONDS = 0.05  # Most short commands end within it, and a person does not notice the wait.


@routes.add("GET actions", requests.ActionsQuery)
async def list_actions(call: Call[requests.ActionsQuery]) -> replies.Project:
    """The actions of the project that holds a folder. It runs nothing."""
    folder = Path(real_folder(call.host.runtime.root, call.request.cwd))
    return await asyncio.to_thread(_describe_project, folder, call.request.name)


def _describe_project(folder: Path, name: str | None) -> replies.Project:
    project = load_project(folder)
    problems = list(map(str, project.problems))
    actions = [_describe_in_full(project.resolve(name), project)] if name else map(_describe, project.actions)
    return {
        "root": str(project.root),
        "actions": list(actions),
        "problems": problems,
        "targets": list(project.targets),
    }


def _describe(action: Definition) -> replies.Action:
    return {
        "id": action.id,
        "command": action.command,
        "description": action.description,
        "source": action.source,
        "cwd": str(action.cwd),
        "needs": list(action.needs),
        "service": action.ready is not None or action.background,
        "on": action.on,
        "problem": action.problem,
    }


def _describe_in_full(action: Definition, project: Project) -> replies.Action:
    """Describe everything that decides what an action runs, except its variables' values."""
    target = (load_project(action.home) if action.home and action.on else project).targets.get(
        action.on or ""
    )
    env = {**action.late_env, **action.env}
    digested = json.dumps([str(project.root), action.id, sorted(env.items())])
    return {
        **_describe(action),
        "script": "\n".join(filter(None, [target.setup if target else None, action.setup, action.script])),
        "envNames": sorted(env),
        "envDigest": hashlib.sha256(digested.encode()).hexdigest() if env else None,
        "envFile": str(action.env_file) if action.env_file else None,
        "target": _describe_target(target) if target else None,
    }


def _describe_target(target: Target) -> replies.Target:
    described: replies.Target = {
        "ssh": target.ssh,
        "sshArgs": list(target.ssh_args),
        "python": target.python,
        "cwd": target.cwd,
        "slurm": None if target.slurm is None else list(target.slurm),
    }
    return {**described, "via": list(target.via)} if target.via else described


@routes.add("POST actions/run", ShownRunRequest)
async def run_action(call: Call[ShownRunRequest]) -> replies.Planned:
    """Start or adopt an action after its needs. Returns the plan once it has started or has to wait."""
    if call.request.ready and call.request.ready.regex:
        await call.host.runtime.searches.check(call.request.ready.regex)
    await metrics.check(call.host.runtime.searches, call.request.metrics)
    with call.host.using_input(call.request.upload_id):
        steps = await asyncio.to_thread(steps_for, call.request, call.host.runtime.root)
        plan, differs = await call.host.plans.carry_out(call.request, steps)
    if call.request.lines is None or (run := plan.session) is None:
        return planned(call.host, plan, differs)
    await run.changes.until(lambda: run.exit, MOMENT_SECONDS)
    screen = await describe.screen(run, requests.ScreenQuery(call.request.lines), call.host.summary)
    return planned(call.host, plan, differs, screen)


def planned(
    host: Host, plan: Plan, differs: list[str] | None, screen: replies.Screen | None = None
) -> replies.Planned:
    return {**_plan(host, plan), "adopted": differs is not None, "differs": differs or [], "screen": screen}


@routes.add("GET plans", requests.ListQuery)
async def list_plans(call: Call[requests.ListQuery]) -> replies.Plans:
    """The plans whose actions have yet to start."""
    wanted = await folder_filter(call.host, call.request.cwd, call.request.within)
    plans = call.host.plans.waiting()
    return {"plans": [_plan(call.host, plan) for plan in plans if wanted.has(plan.goal)]}


@routes.add("GET plans/{id}", requests.PlanQuery, cancellable=True)
async def follow_plan(call: Call[requests.PlanQuery]) -> replies.Plan:
    """A plan's state, optionally after waiting for a change."""
    plan = call.host.plans.get(call.id)
    await plan.sessions.changes.until(
        lambda: plan.to_wire()["version"] != call.request.after, call.request.wait
    )
    return _plan(call.host, plan)


@routes.add("DELETE plans/{id}")
async def cancel_plan(call: Call[None]) -> replies.Plan:
    """Start no more of a plan, and stop the unfinished runs that it started."""
    plan = call.host.plans.get(call.id)
    if plan.session is None:
        await stopping.stop(call.host.runtime, plan.goal)
    return _plan(call.host, plan)


def _plan(host: Host, plan: Plan) -> replies.Plan:
    goal = host.summary(plan.session or plan.goal)
    return cast(replies.Plan, {**plan.to_wire(), **(goal if plan.session else {}), "goal": goal})
