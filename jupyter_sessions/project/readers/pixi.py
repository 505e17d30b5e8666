"""Pixi's tasks, from pixi.toml or `[tool.pixi]`. Pixi itself runs what a task depends on."""

from __future__ import annotations

import platform
import shlex
import sys
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

from ...wire.errors import ApiError
from .. import values
from ..action import Definition
from ..folder import Folder
from ..formats import Table, parse_toml

_SYSTEM = "osx" if sys.platform == "darwin" else "linux"
_THIS_PLATFORM = {"unix", _SYSTEM, f"{_SYSTEM}-{platform.machine().replace('x86_64', '64')}"}


def read(folder: Folder) -> Iterator[Definition]:
    document = folder.open("pixi.toml", parse=parse_toml) or folder.configuring("pixi")
    if document is None:
        return
    base = () if document.path.name == "pixi.toml" else ("tool", "pixi")
    unreadable = document.unreadable_by("pixi", reads_bom=False)
    found: dict[str, Definition] = {}
    owners: defaultdict[str, Table] = defaultdict(dict)  # A task's name, to its definition in each feature.
    choices: dict[str, Table] = {}
    with document.reporting(*base):
        manifest = values.table_at(document.data, *base)
        features = {"default": manifest} | values.table_at(manifest, "feature")
        environments = _environments(manifest)
        for feature, name, task, obstacle in _tasks(features, environments):
            if (obstacle and name in found) or not document.accepts_name(*base, "tasks", name):
                continue
            found[name] = folder.action(
                name,
                ["pixi", "run", name],
                problem=obstacle or unreadable,
                unsafe_in_args=("'",),  # Pixi 0.69 puts each in single quotes, and escapes nothing.
                hidden=name.startswith("_"),
                **_of_task(task),
            )
            if not obstacle:
                owners[name][feature] = task
        foreign = {name for name, feature in features.items() if not _is_here(feature)}
        usable = {env: used for env, used in environments.items() if foreign.isdisjoint(used)}
        choices = {name: _menu(tasks, usable) for name, tasks in owners.items()}
    for name, action in found.items():
        menu = choices.get(name, {})
        each = {env: _in(action, env, name, task) for env, task in menu.items()}
        yield replace(each.get("default", action), adapt=partial(_in_active, menu, name)) if menu else action
        yield from (replace(each[env], id=f"{env}:{name}") for env in menu if values.is_name(f"{env}:{name}"))


def _of_task(task: object) -> Table:
    is_alias = not isinstance(task, str) and not (isinstance(task, dict) and task.keys() & {"cmd", "args"})
    about = values.summary(task, "description", "cmd")
    return {"description": about, "why_no_args": "only runs other tasks" if is_alias else None}


def _environments(manifest: Table) -> dict[str, tuple[str, ...]]:
    """Each environment's features, in the order in which they are searched for a task."""
    environments = {}
    declared: Table = {"default": [], **values.table_at(manifest, "environments")}
    for name, env in declared.items():
        settings = env if isinstance(env, dict) else {"features": env}
        default = () if settings.get("no-default-feature") else ("default",)
        environments[name] = (*values.texts(settings.get("features", []), "features"), *default)
    return environments


def _tasks(
    features: Table, environments: dict[str, tuple[str, ...]]
) -> Iterator[tuple[str, str, object, str | None]]:
    """Yield (feature, name, task, why it cannot run here) for every task."""
    used = {"default"}.union(*environments.values())
    for name, feature in features.items():
        unused = f"Its feature {values.quoted(name)} is in no environment. Add it to [environments]."
        for target in [None, *values.table_at(values.table(feature, name), "target")]:
            table = values.table_at(feature, "target", target) if target else feature
            foreign = values.only_for([target] if target else [], _THIS_PLATFORM)
            for task in values.table_at(table, "tasks").items():
                yield name, *task, foreign if name in used else unused


def _is_here(feature: Table) -> bool:
    platforms = values.one_or_many(feature.get("platforms", "unix"))
    return not _THIS_PLATFORM.isdisjoint(map(values.one_line, platforms))


def _menu(tasks: Table, environments: dict[str, tuple[str, ...]]) -> Table:
    """The task in each environment among which pixi would ask the user to choose, if it would."""
    owners = {env: next(filter(tasks.__contains__, used), None) for env, used in environments.items()}
    menu = {env: tasks[owner] for env, owner in owners.items() if owner}
    is_the_defaults = "default" in menu and len({owners[env] for env in menu}) == 1
    names_one = any(isinstance(task, dict) and "default-environment" in task for task in tasks.values())
    return {} if len(menu) < 2 or is_the_defaults or names_one else menu


def _in(action: Definition, env: str, name: str, task: object) -> Definition:
    return replace(action, command=shlex.join(["pixi", "run", "-e", env, name]), **_of_task(task))


def _in_active(menu: Table, name: str, action: Definition, variables: Mapping[str, str]) -> Definition:
    if env := next(filter(menu.__contains__, [variables.get("PIXI_ENVIRONMENT_NAME", ""), "default"]), None):
        return _in(action, env, name, menu[env])
    choices = [action.id.removesuffix(name) + f"{env}:{name}" for env in menu]
    message = f"Several environments have this task. Use {' or '.join(map(values.quoted, choices))}."
    raise ApiError(400, "Action name is ambiguous", "ACTION_AMBIGUOUS", message, candidates=choices)
