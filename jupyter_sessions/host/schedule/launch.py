"""Turn "run this action" into create requests for it and all that it needs. Does blocking I/O."""

from __future__ import annotations

import hashlib
import os
import re
import secrets
import shutil
from collections.abc import Sequence
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

from ... import globs
from ...project.action import Definition
from ...project.project import Project, find_root, load_project
from ...store.record import Record
from ...wire.create import CreateRequest, RunActionRequest, StartFields
from ...wire.errors import ApiError
from ...wire.fields import invalid
from ...wire.limits import MAX_NAME_CHARS
from ...wire.service import Ready
from ...wire.states import Lifetime, Mode, Purpose
from ..backends import environment
from ..folders import real_folder
from ..runs.joining import target_digest
from ..runs.starting import Step

# What a need takes from the request. The other options are for the action that was asked for.
_SHARED = (
    *("env", "base_env", "python_folder", "cols", "rows", "tty", "stdin", "lifetime"),
    *("rc", "limits", "started_by", "any_code"),
    *("theme_mode", "terminal_background", "terminal_foreground"),
)
NEED_COLS = 100
# What an action defines, and a request may override.
_GLOBS = ("sources", "generates", "watch")
_DEFINED = ("ready", "port", "timeout", "grace", "on", "snapshot", *_GLOBS)


def steps_for(asked: RunActionRequest, root: Path) -> list[Step]:
    """Plan a request as steps: its needs first, and last the action or command that was asked for."""
    folder = Path(real_folder(root, asked.cwd))
    options = {field.name: getattr(asked, field.name) for field in fields(StartFields)}
    options["cwd"] = real_folder(folder, asked.run_in) if asked.run_in else None
    options["shell"] = "posix" if asked.shell == "auto" else asked.shell
    execution_id = asked.execution_id or secrets.token_hex(8)
    if asked.command is not None:
        name = asked.name or name_for(asked.command, is_script=asked.script)
        options["cwd"] = options["cwd"] or str(folder)
        request = _request(name, execution_id, find_root(folder), options)
        return [on_its_target(Step(request, may_reuse=_may_reuse(request) and not asked.force))]

    project = load_project(folder)
    *needs, goal = actions = project.order(project.resolve(asked.action_id or ""))
    if asked.name and asked.name.strip() in (need.id for need in needs):
        raise invalid("Invalid name", f'"{goal.id}" needs "{asked.name}", so give its run another name.')
    for name in _GLOBS if not asked.run_in else ():  # The caller's globs are relative to the caller's folder.
        options[name] = globs.rebased(options[name], str(folder), os.path.realpath(goal.cwd))
    goal = replace(goal, ready=asked.ready or _ready_as_asked(goal, asked))
    after = {action.id: [project.resolve(need).id for need in action.needs] for action in actions}
    for action in actions:
        if action.needs_in_order:
            _put_in_order(after, after[action.id])
    shared = {"shell": "posix", **{name: options[name] for name in _SHARED}}
    if asked.metrics:  # The wide terminal is for the run that has them.
        shared["cols"] = min(asked.cols, NEED_COLS)
    steps = [_step(project, execution_id, need, (), shared, after[need.id]) for need in needs]
    last = _step(project, execution_id, goal, asked.args or (), options, after[goal.id])
    origin = {**(last.origin or {}), "readyTimeout": asked.ready_timeout}
    steps.append(replace(last, origin=origin, may_reuse=last.may_reuse and not asked.force))
    return _with_needs(project, actions, steps)


def _with_needs(project: Project, actions: Sequence[Definition], steps: list[Step]) -> list[Step]:
    """Record in each step's origin the services that it needs, directly or not, in start order."""
    places = {action.id: index for index, action in enumerate(actions)}
    below: list[set[int]] = []
    for action in actions:
        direct = [places[project.resolve(need).id] for need in action.needs]
        below.append({*direct, *(each for index in direct for each in below[index])})

    def origin(index: int) -> dict[str, Any]:
        requests = (steps[each].request for each in sorted(below[index]))
        needs = [[each.name, each.cwd] for each in requests if each.is_service or each.watch]
        return {**(steps[index].origin or {}), "services": needs}

    return [replace(step, origin=origin(index)) if below[index] else step for index, step in enumerate(steps)]


def steps_again(record: Record, root: Path) -> list[Step]:
    """Plan a rerun from the project's current files, with the options that the user gave."""
    request, origin = record.request, record.origin or {}
    given = {field.name: getattr(request, field.name) for field in fields(StartFields)}
    given.update(dict.fromkeys({"command", *_DEFINED} - set(origin["overrides"])))
    env = {name: value for name, value in (request.env or {}).items() if name in origin["envNames"]}
    given.update(
        cwd=request.project, env=env, tty=request.tty or request.capture
    )  # Its needs had a terminal.
    run_in = request.cwd if "cwd" in origin["overrides"] else None
    for name in _GLOBS if run_in is None else ():
        given[name] = globs.rebased(given[name], request.cwd, request.project or request.cwd)
    given.update(action_id=origin["actionId"], args=tuple(origin["args"]), run_in=run_in)
    return steps_for(RunActionRequest(**given, ready_timeout=origin.get("readyTimeout"), force=True), root)


def on_its_target(step: Step, project: Project | None = None) -> Step:
    """Give a step its target, as the project now defines it."""
    target = target_of(step.request, project)
    request = replace(step.request, target_digest=target_digest(target))
    if request.snapshot is None and target:
        request = replace(request, snapshot=target.get("snapshot"))
    return replace(step, request=request, target=target)


def target_of(request: CreateRequest, project: Project | None = None) -> dict[str, Any] | None:
    if request.slurm is not None:
        return {"slurm": list(request.slurm)}
    target = asdict((project or load_project(Path(request.root))).target(request.on)) if request.on else None
    if not request.slurm_options:
        return target
    if target is None or target["slurm"] is None:
        raise invalid("Invalid slurm", '--slurm is for a target that has "slurm". Name one with --on.')
    return {**target, "slurm": (*target["slurm"], *request.slurm_options)}


def _ready_as_asked(action: Definition, asked: RunActionRequest) -> Ready | None:
    """The action's readiness test with the request's port and timeout."""
    ready = action.ready
    if ready and asked.port and ready.port and ready.port == action.port:
        ready = replace(ready, port="auto")
    if asked.ready_timeout is not None:
        if ready is None:
            raise _cannot_run(action, "it has no `ready`, so a timeout for readiness has nothing to wait for")
        ready = replace(ready, timeout=asked.ready_timeout)
    return ready


def _put_in_order(after: dict[str, list[str]], sequence: list[str]) -> None:
    """Update `after` so that `sequence` runs in order.

    Each member waits for the one before it, and so do those of its needs that no earlier member had.
    """
    placed: set[str] = set()
    previous: list[str] = []
    for member in sequence:
        if member in placed:
            continue
        waiting = [member]
        while waiting:
            if (step := waiting.pop()) not in placed:
                placed.add(step)
                waiting += after[step]
                after[step] += previous
        previous = [member]


def _step(
    project: Project,
    execution_id: str,
    action: Definition,
    args: tuple[str, ...],
    given: dict[str, Any],
    after: list[str],
) -> Step:
    if action.problem:
        raise _cannot_run(action, action.problem)
    defined = {
        "cwd": str(action.cwd),
        **{name: getattr(action, name) for name in _DEFINED},
    }
    command, env = action.launch(args, given["env"] or {}, given["base_env"])
    options = {
        **defined,
        **{name: value for name, value in given.items() if value is not None},
        "command": command or None,
        "env": env,
        "restart": action.restart,
        "background": action.background,
        "setup": (action.setup,) if action.setup else None,
    }
    options["cwd"] = real_folder(project.root, options["cwd"])
    if not command and options.pop("on") and given.get("on"):
        raise _cannot_run(action, "it only runs other actions, which --on does not reach. Give each an `on`")
    request = _request(given.get("name") or action.id, execution_id, project.root, options)
    knows_path = not (request.on or request.rc or request.setup)
    if action.adapt:
        seen = environment.of_request(replace(request, base_env={}) if request.on else request)
        seen = {name: value for name, value in seen.items() if knows_path or name != "PATH"}
        return _step(project, execution_id, action.adapted(seen), args, given, after)
    if action.tool and knows_path:
        path = environment.of_request(request).get("PATH", os.defpath)
        if shutil.which(action.tool, path=path) is None:
            raise _cannot_run(action, f"{action.tool} is not installed, or is not on PATH", "TOOL_MISSING")
    origin = {
        "actionId": action.id,
        "source": action.source,
        "args": list(args),
        "envNames": sorted(given["env"] or {}),
        "overrides": [name for name in ("cwd", *_DEFINED) if given.get(name) is not None],
    }
    targets = load_project(action.home) if action.home and action.on and not given.get("on") else project
    names = tuple(map(_as_name, after))
    return on_its_target(Step(request, origin=origin, needs=names, may_reuse=_may_reuse(request)), targets)


def _may_reuse(request: CreateRequest) -> bool:
    return request.names_files and not request.watch  # A watch begins with a run of its own.


def _request(name: str, execution_id: str, root: Path, options: dict[str, Any]) -> CreateRequest:
    name = _as_name(name)
    for key in _GLOBS:
        if options.get(key) and (problem := globs.problem(options[key])):
            raise invalid(f"Invalid {key}", f"In {key}, {problem}")
    if options.get("watch"):  # A watch must outlive its caller.
        options = {**options, "lifetime": Lifetime.PERSISTENT}
    request = CreateRequest(**options, mode=Mode.COMMAND, rc_files=False, project=os.path.realpath(root))
    if request.watch and request.has_unkept_input:
        message = "Its input is not kept, so it could not be run again. Read a file instead."
        raise invalid("Invalid watch", message)
    return replace(request, name=name, purpose=Purpose.of_action(name, execution_id)).with_pipes_if_captured()


def _as_name(action_id: str) -> str:
    return action_id.strip()[:MAX_NAME_CHARS]


def name_for(command: str, *, is_script: bool, number: int = 0) -> str:
    """Name a command by its program and a digest. The rest of its text may be secret."""
    first = re.match(r"\s*(?:[\w./~-]*/)?([A-Za-z][\w.-]{0,23})(?:\s|$)", command)
    digest = hashlib.sha256((command.strip() + "\0" * number).encode(errors="replace")).hexdigest()[:6]
    return f"{'script' if is_script else first[1] if first else 'command'}-{digest}"


def _cannot_run(action: Definition, reason: str, code: str = "ACTION_CANNOT_RUN") -> ApiError:
    return ApiError(400, "Action cannot run", code, f'"{action.id}" cannot run: {reason.rstrip(".")}.')
